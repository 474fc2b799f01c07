//! Asks a `docker-credential-*` program for a login.

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::logins::{Login, Secret};
use super::reference::DOCKER_HUB;
use crate::weigh::interruptible::Interruptible;
use crate::weigh::{Run, limits, path};

/// The name under which Docker files its login for Docker Hub.
const DOCKER_HUB_KEY: &str = "https://index.docker.io/v1/";
/// The user name that marks the secret as a token.
const TOKEN_USER: &str = "<token>";

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Answer {
    username: String,
    secret: String,
}

pub(super) fn ask(name: &str, host: &str, run: &Run) -> Result<Option<Login>> {
    let program = format!("docker-credential-{name}");
    let output = get(&program, if host == DOCKER_HUB { DOCKER_HUB_KEY } else { host }, run);
    let output = output.with_context(|| format!("cannot use the credential helper {program}"))?;
    let secret = match serde_json::from_slice(&output) {
        Ok(Answer { secret, .. }) if secret.is_empty() => return Ok(None),
        Ok(Answer { username, secret }) if username == TOKEN_USER => Secret::RefreshToken(secret),
        Ok(Answer { username, secret }) => Secret::Password { user: username, password: secret },
        Err(_) if path::text(&output).contains("credentials not found") => return Ok(None),
        // What it printed instead may hold a secret.
        Err(_) => bail!("the credential helper {program} gave no login; `echo {host} | {program} get` shows why"),
    };
    Ok(Some(Login { secret, source: program }))
}

fn get(program: &str, server: &str, run: &Run) -> Result<Vec<u8>> {
    ensure!(!program.contains('/'), "a helper is found on PATH, and its name holds no slash");
    let mut child =
        Command::new(program).arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    // A helper that has no use for the name may be gone already.
    let _ = child.stdin.take().map(|mut input| input.write_all(server.as_bytes()));
    let began = Instant::now();
    let give_up = || began.elapsed() > run.options.timeout || run.watch.stop_requested();
    let output = child.stdout.take().map(|input| limits::DOCUMENT.read_all(Interruptible { input, give_up }));
    let _ = child.kill();
    child.wait()?;
    Ok(output.transpose()?.unwrap_or_default())
}
