//! Where logins are looked for, and in which order.

use std::path::PathBuf;
use std::{env, fmt};

use anyhow::{Context, Result};

use super::helper;
use super::login::Login;
use super::login_file::LoginFile;
use super::reference::Reference;
use crate::Watch;
use crate::weigh::io::settings_files::{SettingsFiles, path_in};

/// It holds what a `config.json` would, and is how GitLab CI hands over logins.
const VARIABLE: &str = "DOCKER_AUTH_CONFIG";
/// Stands for the login files in the `credential-helpers` of registries.conf.
const THE_FILES: &str = "containers-auth.json";

pub(super) struct Logins<'a> {
    /// The `credential-helpers` of registries.conf.
    pub helpers: Vec<String>,
    pub files: &'a SettingsFiles<'a>,
    pub watch: &'a dyn Watch,
}

enum Place {
    Variable,
    File(PathBuf),
    Dockercfg(PathBuf),
    Helper(String),
}

impl Logins<'_> {
    /// The first stored login for `reference`.
    pub(super) fn find(&self, reference: &Reference) -> Option<Login> {
        self.places().iter().find_map(|place| self.or_warning(self.look_in(place, reference)))
    }

    fn places(&self) -> Vec<Place> {
        let mut places = Vec::new();
        for name in &self.helpers {
            if name == THE_FILES {
                places.extend(login_files());
            } else {
                places.push(Place::Helper(name.clone()));
            }
        }
        // Docker reads its files whatever registries.conf says.
        if !self.helpers.iter().any(|name| name == THE_FILES) {
            places.extend(login_files());
        }
        places
    }

    fn look_in(&self, place: &Place, reference: &Reference) -> Result<Option<Login>> {
        if self.watch.stop_requested() {
            return Ok(None);
        }
        let read = |path| anyhow::Ok(self.files.optional_text(path)?.unwrap_or_default());
        let file = match place {
            Place::Helper(name) => return helper::ask(name, &reference.host, self.files),
            Place::Variable => LoginFile::parse(&env::var(VARIABLE).unwrap_or_default()),
            Place::File(path) => read(path).and_then(|text| LoginFile::parse(&text)),
            Place::Dockercfg(path) => read(path).and_then(|text| LoginFile::parse_dockercfg(&text)),
        };
        let cannot_use = || format!("cannot use the login file {place}");
        let file = file.with_context(cannot_use)?;
        if let Some(name) = file.helper(&reference.host)
            && let Some(login) = self.or_warning(helper::ask(name, &reference.host, self.files))
        {
            return Ok(Some(login));
        }
        let secret = file.secret(reference).with_context(cannot_use)?;
        Ok(secret.map(|secret| Login { secret, source: place.to_string() }))
    }

    /// A file or helper that fails is reported and passed over, since the image may be public.
    fn or_warning(&self, outcome: Result<Option<Login>>) -> Option<Login> {
        if let Err(error) = &outcome
            && !self.watch.stop_requested()
        {
            self.watch.notice(&format!("{error:#}; carrying on without it"));
        }
        outcome.ok().flatten()
    }
}

pub(super) fn paths() -> Vec<PathBuf> {
    let path_of = |place| match place {
        Place::File(path) | Place::Dockercfg(path) => Some(path),
        Place::Variable | Place::Helper(_) => None,
    };
    login_files().into_iter().filter_map(path_of).collect()
}

/// Those that the user names come first, and then Podman's own order.
fn login_files() -> Vec<Place> {
    let at_home = |path| dirs::home_dir().map(|home| home.join(path));
    let docker_named = path_in("DOCKER_CONFIG");
    let docker_usual = if docker_named.is_none() { at_home(".docker/config.json") } else { None };
    let podman_session = match path_in("XDG_RUNTIME_DIR") {
        Some(directory) => directory.join("containers/auth.json"),
        None => format!("/run/containers/{}/auth.json", nix::unistd::getuid()).into(),
    };
    let configuration = path_in("XDG_CONFIG_HOME").or_else(|| at_home(".config"));
    let places = [
        path_in("REGISTRY_AUTH_FILE").map(Place::File),
        Some(Place::Variable),
        docker_named.map(|directory| Place::File(directory.join("config.json"))),
        Some(Place::File(podman_session)),
        configuration.map(|directory| Place::File(directory.join("containers/auth.json"))),
        docker_usual.map(Place::File),
        at_home(".dockercfg").map(Place::Dockercfg),
    ];
    places.into_iter().flatten().collect()
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Variable => write!(f, "${VARIABLE}"),
            Self::File(path) | Self::Dockercfg(path) => path.display().fmt(f),
            Self::Helper(name) => f.write_str(name),
        }
    }
}
