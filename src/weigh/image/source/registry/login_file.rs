//! The format in which `docker login` and `podman login` store logins.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow};
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::login::Secret;
use super::reference::{Reference, canonical_host};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct LoginFile {
    auths: Option<BTreeMap<String, Entry>>,
    cred_helpers: Option<BTreeMap<String, String>>,
    creds_store: Option<String>,
}

#[derive(Deserialize)]
struct Entry {
    auth: Option<String>,
    username: Option<String>,
    password: Option<String>,
    #[serde(alias = "identityToken")]
    identitytoken: Option<String>,
    #[serde(alias = "registryToken")]
    registrytoken: Option<String>,
}

impl LoginFile {
    pub(super) fn parse(text: &str) -> Result<Self> {
        json(text)
    }

    /// A `.dockercfg` is what later files keep under `auths`.
    pub(super) fn parse_dockercfg(text: &str) -> Result<Self> {
        Ok(Self { auths: json(text)?, ..Self::default() })
    }

    /// The name of the helper for this host, or else of the one for all hosts.
    pub(super) fn helper(&self, host: &str) -> Option<&str> {
        let mut helpers = self.cred_helpers.iter().flatten();
        let own = helpers.find(|(key, _)| scope(key) == host).map(|(_, helper)| helper);
        filled(own.or(self.creds_store.as_ref()))
    }

    /// Podman can keep a login for one namespace or repository, and the narrowest wins.
    pub(super) fn secret(&self, reference: &Reference) -> Result<Option<Secret>> {
        let name = format!("{}/{}/", reference.host, reference.repository);
        let mut entries: Vec<_> = self.auths.iter().flatten().map(|(key, entry)| (scope(key), entry)).collect();
        entries.retain(|(scope, _)| name.starts_with(&format!("{scope}/")));
        entries.sort_by_key(|(scope, _)| Reverse(scope.len()));
        for (_, entry) in entries {
            if let Some(secret) = entry.secret()? {
                return Ok(Some(secret));
            }
        }
        Ok(None)
    }
}

fn json<T: DeserializeOwned + Default>(text: &str) -> Result<T> {
    if text.trim().is_empty() {
        return Ok(T::default());
    }
    // The parser's own complaint could quote a password.
    serde_json::from_str(text)
        .map_err(|it| anyhow!("its JSON is not valid at line {}, column {}", it.line(), it.column()))
}

fn filled(field: Option<&String>) -> Option<&str> {
    field.map(|text| text.trim()).filter(|text| !text.is_empty())
}

/// `HOST[/PATH]`. A key that is a URL, such as `https://index.docker.io/v1/`, stands for its whole host.
fn scope(key: &str) -> String {
    let key = key.trim().trim_end_matches('/');
    if let Some((_, url)) = key.split_once("://") {
        return canonical_host(url.split('/').next().unwrap_or(url));
    }
    match key.split_once('/') {
        Some((host, "v1" | "v2")) => canonical_host(host),
        Some((host, path)) => format!("{}/{path}", canonical_host(host)),
        None => canonical_host(key),
    }
}

impl Entry {
    fn secret(&self) -> Result<Option<Secret>> {
        if let Some(token) = filled(self.registrytoken.as_ref()) {
            return Ok(Some(Secret::AccessToken(token.to_owned())));
        }
        if let Some(token) = filled(self.identitytoken.as_ref()) {
            return Ok(Some(Secret::RefreshToken(token.to_owned())));
        }
        if let Some(encoded) = filled(self.auth.as_ref()) {
            return decode_pair(encoded)
                .context("its `auth` for this registry is not USER:PASSWORD in base64")
                .map(Some);
        }
        let pair = filled(self.username.as_ref()).zip(self.password.clone());
        Ok(pair.map(|(user, password)| Secret::Password { user: user.to_owned(), password }))
    }
}

fn decode_pair(encoded: &str) -> Option<Secret> {
    // `echo user:password | base64` adds a newline to the password and wraps long lines.
    let encoded = encoded.replace(|c: char| c.is_whitespace() || c == '=', "");
    let pair = String::from_utf8(BASE64_STANDARD_NO_PAD.decode(encoded).ok()?).ok()?;
    let (user, password) = pair.trim_end_matches(['\r', '\n']).split_once(':')?;
    Some(Secret::Password { user: user.to_owned(), password: password.to_owned() })
}
