//! A stranger's SQLite database, opened in memory and held to work in step with its size.

use anyhow::{Context, Result, ensure};
use rusqlite::config::DbConfig;
use rusqlite::limits::Limit;
use rusqlite::{Connection, Row};

use super::limited_files::LimitedFiles;
use super::wal::Checkpointed;
use crate::Watch;
use crate::weigh::interruptible;

/// A scan of a sound table takes fewer virtual-machine steps than the table has bytes.
const STEPS_PER_CHECK: u16 = 1000;

pub(super) struct Sqlite<'a> {
    connection: Connection,
    size: usize,
    watch: &'a dyn Watch,
}

impl<'a> Sqlite<'a> {
    /// The database at `path` with what its `-wal` file has committed, or `None` if there is none.
    pub fn open(files: &LimitedFiles<'a>, path: &str) -> Result<Option<Self>> {
        let Some(main) = files.database(path)? else { return Ok(None) };
        let log = files.contents(&format!("{path}-wal"))?.unwrap_or_default();
        Self::load(&main, &log, files.watch).with_context(|| path.to_owned()).map(Some)
    }

    fn load(main: &[u8], log: &[u8], watch: &'a dyn Watch) -> Result<Self> {
        let image = Checkpointed::new(main, log)?;
        let size = image.size();
        let mut connection = Connection::open_in_memory()?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_TRUSTED_SCHEMA, false)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW, false)?;
        connection.deserialize_read_exact(rusqlite::MAIN_DB, image, size, true)?;
        connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, size.try_into().unwrap_or(i32::MAX))?;
        let mut checks_left = 100 + 2 * size / usize::from(STEPS_PER_CHECK);
        let exhausted = move || {
            checks_left = checks_left.saturating_sub(1);
            checks_left == 0
        };
        connection.progress_handler(STEPS_PER_CHECK.into(), Some(exhausted))?;
        connection.execute_batch("PRAGMA cell_size_check = ON; PRAGMA cache_size = 64")?;
        Ok(Self { connection, size, watch })
    }

    pub fn each_row(&self, table: &str, columns: &str, mut take: impl FnMut(&Row) -> Result<()>) -> Result<()> {
        // One step of a computed column or a virtual table can take any time.
        let mut computed = false;
        self.connection.pragma(None, "table_xinfo", table, |column| {
            computed |= column.get::<_, bool>("hidden")?;
            Ok(())
        })?;
        ensure!(!computed, "its table {table} is computed, not stored");
        let mut statement = self.connection.prepare(&format!("SELECT {columns} FROM {table}"))?;
        let columns = statement.column_count();
        let mut rows = statement.query([])?;
        let mut yielded = 0;
        while let Some(row) = rows.next()? {
            interruptible::check(self.watch)?;
            yielded += (0..columns).map(|column| bytes(row, column).map_or(0, <[u8]>::len)).sum::<usize>();
            ensure!(yielded <= self.size, "its rows hold more bytes than the file does");
            take(row)?;
        }
        Ok(())
    }
}

/// A text or blob column.
pub(super) fn bytes<'a>(row: &'a Row, column: usize) -> Result<&'a [u8]> {
    Ok(row.get_ref(column)?.as_bytes()?)
}
