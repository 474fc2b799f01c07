//! The logins that `docker login` and `podman login` store.

use std::collections::BTreeMap;
use std::env;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use serde::Deserialize;

use super::reference::canonical_host;
use super::{Reference, helper};
use crate::bom::without_bom;
use crate::weigh::{Run, limits};

pub(super) struct Login {
    pub secret: Secret,
    /// The file or helper that gave it.
    pub source: String,
}

/// It has no `Debug`, so that it cannot be printed.
pub(super) enum Secret {
    Password {
        user: String,
        password: String,
    },
    /// Traded for a token at the token service.
    RefreshToken(String),
    /// Sent to the registry as it is.
    AccessToken(String),
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct LoginFile {
    auths: Option<BTreeMap<String, Entry>>,
    cred_helpers: Option<BTreeMap<String, String>>,
    creds_store: Option<String>,
}

#[derive(Deserialize)]
struct Entry {
    auth: Option<String>,
    username: Option<String>,
    password: Option<String>,
    identitytoken: Option<String>,
    registrytoken: Option<String>,
}

/// The first stored login for `reference`. A file or helper that fails is reported and passed over,
/// since the image may be public.
pub(super) fn find(reference: &Reference, run: &Run) -> Option<Login> {
    let or_warn = |outcome: Result<Option<Login>>| {
        outcome.unwrap_or_else(|error| {
            run.watch.notice(&format!("{error:#}; carrying on without it"));
            None
        })
    };
    files().into_iter().find_map(|path| {
        let source = path.display().to_string();
        let cannot_use = || format!("cannot use the login file {source}");
        or_warn(read(&path).with_context(cannot_use).and_then(|file| {
            let helped = file.helper(&reference.host).and_then(|name| or_warn(helper::ask(name, &reference.host, run)));
            let stored = || {
                Ok(file
                    .secret(reference)
                    .with_context(cannot_use)?
                    .map(|secret| Login { secret, source: source.clone() }))
            };
            helped.map_or_else(stored, |login| Ok(Some(login)))
        }))
    })
}

/// Those that the user names come first, and then Podman's own order.
fn files() -> Vec<PathBuf> {
    let named = |variable| env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from);
    let at_home = |path| dirs::home_dir().map(|home| home.join(path));
    let podman = |base: PathBuf| base.join("containers/auth.json");
    let docker = |base: PathBuf| base.join("config.json");
    let without_session = || Some(format!("/run/containers/{}/auth.json", nix::unistd::getuid()).into());
    let files = [
        named("REGISTRY_AUTH_FILE"),
        named("DOCKER_CONFIG").map(docker),
        named("XDG_RUNTIME_DIR").map(podman).or_else(without_session),
        named("XDG_CONFIG_HOME").or_else(|| at_home(".config")).map(podman),
        at_home(".docker").filter(|_| named("DOCKER_CONFIG").is_none()).map(docker),
    ];
    files.into_iter().flatten().collect()
}

fn read(path: &Path) -> Result<LoginFile> {
    match File::open(path) {
        Ok(file) => LoginFile::parse(&limits::DOCUMENT.read_all(file)?),
        // Another user's directory under /run holds no login of ours.
        Err(error) if error.kind() == io::ErrorKind::NotFound || !path.exists() => Ok(LoginFile::default()),
        Err(error) => Err(error.into()),
    }
}

impl LoginFile {
    fn parse(bytes: &[u8]) -> Result<Self> {
        let bytes = without_bom(bytes);
        if bytes.trim_ascii().is_empty() {
            return Ok(Self::default());
        }
        // The parser's own complaint could quote a password.
        serde_json::from_slice(bytes)
            .map_err(|it| anyhow!("it is not valid UTF-8 JSON at line {}, column {}", it.line(), it.column()))
    }

    fn helper(&self, host: &str) -> Option<&str> {
        let own = self.cred_helpers.iter().flatten().find(|(key, _)| scope(key) == host).map(|(_, helper)| helper);
        own.or(self.creds_store.as_ref()).map(|name| name.trim()).filter(|name| !name.is_empty())
    }

    /// Podman can keep a login for one namespace or repository, and the narrowest wins.
    fn secret(&self, reference: &Reference) -> Result<Option<Secret>> {
        let name = format!("{}/{}/", reference.host, reference.repository);
        let entries = self.auths.iter().flatten().map(|(key, entry)| (scope(key), entry));
        let mut entries: Vec<_> = entries.filter(|(scope, _)| name.starts_with(&format!("{scope}/"))).collect();
        entries.sort_by_key(|(scope, _)| std::cmp::Reverse(scope.len()));
        entries.into_iter().find_map(|(_, entry)| entry.secret().transpose()).transpose()
    }
}

/// `HOST[/PATH]`. A key that is a URL, such as `https://index.docker.io/v1/`, stands for its whole host.
fn scope(key: &str) -> String {
    let key = key.trim().trim_end_matches('/');
    let key = key.split_once("://").map_or(key, |(_, rest)| rest.split('/').next().unwrap_or(rest));
    match key.split_once('/') {
        Some((host, "v1" | "v2")) => canonical_host(host),
        Some((host, path)) => format!("{}/{path}", canonical_host(host)),
        None => canonical_host(key),
    }
}

impl Entry {
    fn secret(&self) -> Result<Option<Secret>> {
        let given =
            |field: &Option<String>| field.as_deref().map(str::trim).filter(|it| !it.is_empty()).map(str::to_owned);
        let token = given(&self.registrytoken)
            .map(Secret::AccessToken)
            .or(given(&self.identitytoken).map(Secret::RefreshToken));
        let (None, Some(encoded)) = (&token, given(&self.auth)) else {
            let pair = given(&self.username).zip(self.password.clone());
            return Ok(token.or(pair.map(|(user, password)| Secret::Password { user, password })));
        };
        // `echo user:password | base64` adds a newline to the password and wraps long lines.
        let encoded = encoded.replace(|c: char| c.is_whitespace() || c == '=', "");
        let pair = BASE64_STANDARD_NO_PAD.decode(encoded).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        let pair = pair.as_deref().and_then(|pair| pair.trim_end_matches(['\r', '\n']).split_once(':'));
        let (user, password) = pair.context("its `auth` for this registry is not USER:PASSWORD in base64")?;
        Ok(Some(Secret::Password { user: user.to_owned(), password: password.to_owned() }))
    }
}

#[cfg(fuzzing)]
pub(in crate::weigh) fn fuzz(bytes: &[u8]) {
    if let Ok(file) = LoginFile::parse(bytes) {
        let _ = (file.helper("a.test"), file.secret(&"a.test/b/c".parse().unwrap()));
    }
}
