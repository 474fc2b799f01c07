//! Times `isoprof weigh` on the Debian nginx image from a loopback registry. docs/weigh-speed.md has the method.
//!
//!     ISOPROF_DEBIAN_NGINX=LAYOUT cargo bench --bench weigh [-- peers|growth|unpack]

#[allow(dead_code, unused_imports)]
#[path = "../../tests/weigh/rig/mod.rs"]
mod rig;
#[path = "../../tests/support/mod.rs"]
mod support;

mod bare;
mod race;
mod tenfold;
mod unpack;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::json;

use race::race;
use rig::{Distribution, Home};

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    // A child's peak memory starts at its parent's, so all heavy work is done in children.
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["bare", image] => bare::pull(image),
        ["tenfold"] => tenfold::make(&debian()?, &tenfold_layout()),
        ["peers"] => peers(),
        ["growth"] => growth(),
        ["unpack-once", name, dir] => unpack::once(name, Path::new(dir)),
        ["unpack"] => unpack::beside_umoci(&debian()?),
        _ => {
            peers()?;
            growth()?;
            unpack::beside_umoci(&debian()?)
        }
    }
}

fn debian() -> Result<PathBuf> {
    let layout = std::env::var_os("ISOPROF_DEBIAN_NGINX");
    Ok(std::path::absolute(
        layout.context("set ISOPROF_DEBIAN_NGINX to what tests/weigh/build-debian-images.sh made")?,
    )?)
}

/// Kept from run to run, as it takes a minute to make.
fn tenfold_layout() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("tenfold")
}

fn this_program(arguments: &[&str]) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(arguments);
    Ok(command)
}

/// Pushes the layout, says what it holds, and returns its name in the registry.
fn push(home: &Home, registry: &Distribution, layout: &Path, name: &str) -> String {
    let image = registry.push(home, &format!("oci:{}:latest", layout.display()), name, &[]);
    let run = home.weigh(&[&image]);
    let (download, installed) = (&run.parcel()["download_bytes"], &run.parcel()["installed_bytes"]);
    let (packages, record) = (&run.parcel()["packages"]["count"], run.output.stdout.len());
    println!(
        "{name}: {download} bytes to download, {installed} installed, {packages} packages, a record of {record} bytes"
    );
    image
}

fn peers() -> Result<()> {
    let home = Home::new();
    let registry = Distribution::start(&home, json!({}));
    let image = push(&home, &registry, &debian()?, "nginx");
    let peer = |program: &str, arguments: &[&str]| -> Result<Command> {
        let mut command = Command::new(which::which(program).with_context(|| format!("{program} is not on PATH"))?);
        command
            .args(arguments)
            .current_dir(home.path(""))
            .env_clear()
            .env("HOME", home.path(""))
            .env("TMPDIR", home.path(""));
        command.env("SYFT_CHECK_FOR_APP_UPDATE", "false").env("SYFT_REGISTRY_INSECURE_USE_HTTP", "true");
        Ok(command)
    };
    // dive cannot pull without a container engine, so it is spared the download and the decompression.
    rig::skopeo_copy(&home, &format!("oci:{}:latest", debian()?.display()), "docker-archive:nginx.tar", &[]);
    race(
        61,
        &mut [
            ("isoprof, no cache", home.command(&[&image, "--no-cache"])),
            ("isoprof, cached", home.command(&[&image])),
            ("bare loop", this_program(&["bare", &image])?),
            ("crane export", peer("crane", &["export", "--insecure", &image, "-"])?),
            ("dive", peer("dive", &["docker-archive://nginx.tar", "--json", "dive.json"])?),
            ("syft", peer("syft", &[&format!("registry:{image}"), "--quiet", "--output", "json"])?),
        ],
    )
}

fn growth() -> Result<()> {
    if !tenfold_layout().join("index.json").exists() {
        race::once(&mut this_program(&["tenfold"])?)?;
    }
    let home = Home::new();
    let registry = Distribution::start(&home, json!({}));
    let (usual, large) =
        (push(&home, &registry, &debian()?, "nginx"), push(&home, &registry, &tenfold_layout(), "tenfold"));
    race(
        15,
        &mut [
            ("nginx", home.command(&[&usual, "--no-cache"])),
            ("tenfold", home.command(&[&large, "--no-cache"])),
            ("tenfold, cached", home.command(&[&large])),
        ],
    )
}
