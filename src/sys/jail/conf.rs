//! Reading jail.conf files. jail(8) parses them, with all their variables and includes, and prints the result.

use std::fmt;
use std::path::Path;

use anyhow::Result;

use super::tool;
use crate::Watch;

const SEPARATOR: char = '\x1f';

/// One line of a jail's configuration.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Setting {
    pub name: String,
    pub value: Option<String>,
}

impl Setting {
    pub(super) fn parse(text: &str) -> Self {
        match text.split_once('=') {
            Some((name, value)) => Self { name: name.to_owned(), value: Some(value.to_owned()) },
            None => Self { name: text.to_owned(), value: None },
        }
    }

    /// For a record, which people publish. Commands and environments may hold secrets.
    pub fn to_public(&self) -> String {
        let family = self.name.split('.').next().unwrap_or_default();
        let is_private = ["exec", "command", "env", "meta"].contains(&family);
        if is_private { self.name.clone() } else { self.to_string() }
    }

    /// As jail.conf(5) spells it.
    pub(super) fn to_line(&self) -> String {
        let value = self.value.as_ref().map(|value| format!(" = {}", quoted(value)));
        format!("\t{}{};\n", self.name, value.unwrap_or_default())
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.value {
            Some(value) => write!(f, "{}={value}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

/// A jail as its file defines it.
#[derive(Debug)]
pub(super) struct Definition {
    pub name: String,
    pub settings: Vec<Setting>,
}

impl Definition {
    fn value_of(&self, name: &str) -> Option<&str> {
        self.settings.iter().find(|setting| setting.name == name)?.value.as_deref()
    }
}

pub(super) fn read(file: &Path, watch: &dyn Watch) -> Result<Vec<Definition>> {
    // To jail(8), a bare `-` is its input.
    let file = std::path::absolute(file)?;
    let mut print = tool::command("/usr/sbin/jail");
    print.arg("-f").arg(file).arg("-e").arg(SEPARATOR.to_string());
    let printed = tool::ask(&mut print, tool::until_stopped(watch))?;
    Ok(parse(&printed))
}

/// jail(8) prints every setting but `jid`, so a second file includes the first and copies it under another name.
pub(super) fn read_jid(file: &Path, jail: &str, scratch: &Path, watch: &dyn Watch) -> Result<Option<Setting>> {
    let copier = scratch.join("jid.conf");
    let pattern = glob::Pattern::escape(&std::path::absolute(file)?.to_string_lossy());
    std::fs::write(&copier, format!(".include {};\ncopied_jid = \"$jid\";\n", quoted(&pattern)))?;
    let jails = read(&copier, watch)?;
    let definition = jails.iter().find(|found| found.name == jail);
    let jid = definition.and_then(|found| found.value_of("copied_jid")).unwrap_or_default();
    Ok((!jid.is_empty()).then(|| Setting::parse(&format!("jid={jid}"))))
}

/// Nothing is substituted between single quotes.
fn quoted(value: &str) -> String {
    format!("'{}'", value.replace('\\', "\\\\").replace('\'', "\\'"))
}

/// One jail a line. A value may be quoted, and may then hold a newline.
fn parse(printed: &str) -> Vec<Definition> {
    let mut jails = Vec::new();
    let mut settings = Vec::new();
    let mut field = String::new();
    let mut quote = None;
    let mut characters = printed.chars();
    while let Some(character) = characters.next() {
        match (character, quote) {
            ('\\', _) => field.extend(characters.next()),
            ('"' | '\'', None) => quote = Some(character),
            (_, Some(open)) if character == open => quote = None,
            (SEPARATOR | '\n', None) => settings.push(Setting::parse(&std::mem::take(&mut field))),
            _ => field.push(character),
        }
        if character == '\n' && quote.is_none() {
            let mut jail = Definition { name: String::new(), settings: std::mem::take(&mut settings) };
            if let Some(name) = jail.value_of("name") {
                jail.name = name.to_owned();
                jails.push(jail);
            }
        }
    }
    jails
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_values_keep_their_newlines_and_quotes() {
        let jails = parse("name=web\x1fexec.start=\"echo 'a'\nname=b\",\"c \\\"d\"\x1fpersist\nvnet\x1fname=7\n");
        let settings: Vec<_> = jails[0].settings.iter().map(Setting::to_string).collect();
        assert_eq!(settings, ["name=web", "exec.start=echo 'a'\nname=b,c \"d", "persist"]);
        assert_eq!(jails.iter().map(|jail| jail.name.as_str()).collect::<Vec<_>>(), ["web", "7"]);
    }

    #[test]
    fn jail_reads_a_written_value_back_unchanged() {
        let setting = Setting::parse("path=/a b/'$name'/\"\\n;");
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, format!("a {{\n{}}}\n", setting.to_line())).unwrap();
        assert_eq!(read(file.path(), &()).unwrap()[0].settings[1], setting);
    }
}
