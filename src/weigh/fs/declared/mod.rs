//! What a file says about language packages. Each is read as it streams by, and only the answer is kept.

mod built_in;
mod declaration;
mod go;
mod jar;
mod manifests;
mod role;
mod rust;
pub(crate) mod store;
mod zip;

use std::io::{self, BufRead};

pub(crate) use built_in::Lookout;
pub(crate) use declaration::{Declared, Named};
pub(crate) use role::Role;

/// `name` is the file's, and `size` its length. A fault in the file is an answer too, as it spoils no other figure.
pub(crate) fn read(role: Role, name: &[u8], size: u64, mut file: impl BufRead) -> Option<Declared> {
    let outcome: io::Result<_> = match role {
        Role::PythonMetadata => manifests::python(file).map(Some),
        Role::PythonRecord => manifests::python_record(file).map(Some),
        Role::PythonLines => manifests::lines(file).map(Some),
        Role::NpmManifest => manifests::npm(file),
        Role::Gemspec => manifests::gemspec(file).map(Some),
        Role::JavaArchive => jar::read(name, size, &mut file).map(Some),
        Role::OsRelease => Ok(manifests::os_release(file).ok().flatten()),
    };
    outcome.unwrap_or_else(|error| Some(Declared::unread(&error)))
}
