//! Writes the image's root to disk, beside `umoci`.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use isoprof::weigh::{self, Options};

use crate::race::race;
use crate::rig::Home;

pub fn once(name: &str, dir: &Path) -> Result<()> {
    let mut options = Options::new([name]);
    options.cache = false;
    weigh::unpack(name, &options, dir, &())?;
    Ok(())
}

pub fn beside_umoci(layout: &Path) -> Result<()> {
    let home = Home::new();
    // Each run gets a directory of its own, named after its shell's process, so that no removal is timed.
    let into_new_directory = |program: &Path, arguments: &[&str]| {
        let mut command = Command::new("sh");
        command.args(["-c", r#"exec "$@" "$$""#, "sh"]).arg(program).args(arguments).current_dir(home.path(""));
        command
    };
    let (image, umoci) = (format!("{}:latest", layout.display()), which::which("umoci")?);
    race(
        15,
        &mut [
            (
                "isoprof, no cache",
                into_new_directory(&std::env::current_exe()?, &["unpack-once", &format!("oci:{image}")]),
            ),
            ("umoci raw unpack", into_new_directory(&umoci, &["raw", "unpack", "--image", &image])),
            ("umoci unpack", into_new_directory(&umoci, &["unpack", "--image", &image])),
        ],
    )
}
