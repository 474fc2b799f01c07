//! Asks a `docker-credential-*` program for a login.

use std::io::Write;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::login::{Login, Secret};
use super::reference::DOCKER_HUB;
use crate::weigh::io::settings_files::SettingsFiles;

/// The name under which Docker files its login for Docker Hub.
const DOCKER_HUB_KEY: &str = "https://index.docker.io/v1/";
/// The user name that marks the secret as a token.
const TOKEN_USER: &str = "<token>";
/// The helpers' protocol has no other way to say that there is no login.
const NO_LOGIN: &str = "credentials not found";

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Answer {
    username: String,
    secret: String,
}

pub(super) fn ask(name: &str, host: &str, files: &SettingsFiles) -> Result<Option<Login>> {
    if host != DOCKER_HUB {
        return ask_for(name, host, files);
    }
    // Docker and Podman file this one login under different names.
    match ask_for(name, DOCKER_HUB_KEY, files)? {
        None => ask_for(name, DOCKER_HUB, files),
        login => Ok(login),
    }
}

fn ask_for(name: &str, server: &str, files: &SettingsFiles) -> Result<Option<Login>> {
    let program = format!("docker-credential-{name}");
    let output = run(&program, server, files).with_context(|| format!("cannot use the credential helper {program}"))?;
    let secret = match serde_json::from_slice(&output) {
        Ok(Answer { secret, .. }) if secret.is_empty() => return Ok(None),
        Ok(Answer { username, secret }) if username == TOKEN_USER => Secret::RefreshToken(secret),
        Ok(Answer { username, secret }) => Secret::Password { user: username, password: secret },
        Err(_) if String::from_utf8_lossy(&output).contains(NO_LOGIN) => return Ok(None),
        // What it printed instead may hold a secret.
        Err(_) => bail!("the credential helper {program} gave no login; `echo {server} | {program} get` shows why"),
    };
    Ok(Some(Login { secret, source: program }))
}

fn run(program: &str, server: &str, files: &SettingsFiles) -> Result<Vec<u8>> {
    ensure!(!program.contains('/'), "a helper is found on PATH, and its name holds no slash");
    let mut command = Command::new(program);
    command.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn()?;
    let mut input = child.stdin.take().expect("it was piped");
    let output = child.stdout.take().expect("it was piped");
    // A helper that has no use for the name may be gone already.
    let _ = input.write_all(server.as_bytes());
    drop(input);
    let answer = files.read_to_end(output);
    let _ = child.kill();
    child.wait()?;
    Ok(answer?)
}
