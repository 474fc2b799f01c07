//! `isoprof completions` and `isoprof man`, both drawn from the command line's own definition.

use std::io::{self, Write};

use anyhow::Result;
use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use super::exit::Exit;

pub(super) const COMPLETIONS_EXAMPLES: &str = "Examples:
  # Complete commands in this shell.
  source <(isoprof completions bash)

  # Install the completions for fish.
  isoprof completions fish > ~/.config/fish/completions/isoprof.fish";

pub(super) const MAN_EXAMPLES: &str = "Examples:
  # Read the page.
  isoprof man > isoprof.1 && man ./isoprof.1

  # Install it for every user.
  isoprof man > /usr/local/share/man/man1/isoprof.1";

const DESCRIPTION: [&str; 3] = [
    "isoprof tells you what isolation costs. It times the same work on the host and inside a fence, which is an \
     isolation mechanism such as a FreeBSD jail, a Linux sandbox or a container runtime. It also weighs a parcel, \
     which is what gets shipped: an image, a package with its dependencies, or a root directory.",
    "Every run makes a record in JSON, and every other output is a rendering of a record. A figure comes with its \
     uncertainty and its conditions, or it is absent with a reason.",
    "Results go to standard output, or to the file that -o names. Progress and diagnostics go to standard error. \
     SIGINT, SIGTERM and SIGHUP make a run tidy up and give its results so far.",
];

const ENVIRONMENT: [(&str, &str); 10] = [
    ("TMPDIR", "Where a run keeps its own directory. The default is /tmp."),
    ("XDG_CACHE_HOME", "The directory that holds the cache. The default is ~/.cache."),
    ("NO_COLOR, CLICOLOR, CLICOLOR_FORCE", "Whether the table is coloured. By default it is on a terminal."),
    ("REGISTRY_AUTH_FILE, DOCKER_AUTH_CONFIG, DOCKER_CONFIG", "Where logins to registries are found."),
    ("SSL_CERT_FILE, SSL_CERT_DIR", "Certificate authorities to trust in place of the system's."),
    ("CONTAINERS_REGISTRIES_CONF", "The only registries.conf to read."),
    ("HTTPS_PROXY, HTTP_PROXY, NO_PROXY", "The proxy for registries and package repositories."),
    ("HTTP_PROXY_AUTH, SOCKS5_PROXY", "On FreeBSD, further proxy settings for pkg repositories, as in fetch(3)."),
    ("ABI, OSVERSION, REPOS_DIR", "On FreeBSD, settings that override those of pkg.conf(5)."),
    ("DOCKER_HOST", "The daemon behind the docker fence."),
];

const FILES: [(&str, &str); 8] = [
    ("$TMPDIR/isoprof-*", "A run's own directory. After a killed run, remove it with isoprof clean and not with rm."),
    ("~/.cache/isoprof", "Layer summaries, manifests and catalogues. It can be deleted at any time."),
    ("~/.docker/config.json, $XDG_RUNTIME_DIR/containers/auth.json", "Logins to registries."),
    ("/etc/containers/certs.d, /etc/docker/certs.d", "Certificates for each registry."),
    ("/etc/containers/registries.conf", "Mirrors of registries, and aliases of short names."),
    ("/usr/local/etc/pkg.conf, /etc/pkg, /usr/local/etc/pkg/repos", "On FreeBSD, the default pkg repositories."),
    ("/usr/share/keys/pkg*", "Fingerprints of trusted and revoked pkg signing keys."),
    ("/usr/share/keyrings/debian-archive-keyring.gpg, /etc/apk/keys", "Further keys that may sign for apt and apk."),
];

const SEE_ALSO: &str = "jail(8), capsicum(4), pkg(8), namespaces(7), seccomp(2), containers-registries.conf(5). \
                        The full manual is in the docs directory of isoprof's source.";

pub(super) fn completions(shell: clap_complete::Shell, mut cli: Command) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut cli, "isoprof", &mut script);
    print(&script)
}

/// One page, with a section for each command.
pub(super) fn man(cli: Command) -> Result<Exit> {
    let mut cli = cli.disable_help_subcommand(true);
    cli.build();
    let mut page = Vec::new();
    let front = Man::new(cli.clone());
    front.render_title(&mut page)?;
    front.render_name_section(&mut page)?;
    front.render_synopsis_section(&mut page)?;
    paragraphs("DESCRIPTION", &DESCRIPTION).to_writer(&mut page)?;
    for command in cli.get_subcommands() {
        write_command(command, &mut page)?;
    }

    let exit_codes = cli.get_after_help().map(ToString::to_string).unwrap_or_default();
    paragraphs("EXIT STATUS", &[&exit_codes]).to_writer(&mut page)?;
    definitions("ENVIRONMENT", &ENVIRONMENT).to_writer(&mut page)?;
    definitions("FILES", &FILES).to_writer(&mut page)?;
    paragraphs("SEE ALSO", &[SEE_ALSO]).to_writer(&mut page)?;
    print(&page)
}

fn write_command(command: &Command, page: &mut Vec<u8>) -> Result<()> {
    let heading = format!("ISOPROF {}", command.get_name().to_uppercase());
    let about = command.get_about().map(ToString::to_string).unwrap_or_default();
    paragraphs(&heading, &[&about]).to_writer(page)?;

    let man = Man::new(command.clone());
    let mut sections = Vec::new();
    man.render_synopsis_section(&mut sections)?;
    man.render_options_section(&mut sections)?;
    examples(command).to_writer(&mut sections)?;
    let subsections = String::from_utf8(sections)?.replace("\n.SH ", "\n.SS ");
    page.extend(subsections.bytes());
    Ok(())
}

/// Those of the command's `--help`, under a heading of the manual's own.
fn examples(command: &Command) -> Roff {
    let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let mut roff = Roff::new();
    roff.control("SH", ["EXAMPLES"]).control("nf", []);
    for line in help.lines().skip(1) {
        roff.text([roman(line.strip_prefix("  ").unwrap_or(line))]);
    }
    roff.control("fi", []);
    roff
}

fn paragraphs(heading: &str, paragraphs: &[&str]) -> Roff {
    let mut roff = Roff::new();
    roff.control("SH", [heading]);
    for (index, paragraph) in paragraphs.iter().enumerate() {
        if index > 0 {
            roff.control("PP", []);
        }
        roff.text([roman(*paragraph)]);
    }
    roff
}

fn definitions(heading: &str, entries: &[(&str, &str)]) -> Roff {
    let mut roff = Roff::new();
    roff.control("SH", [heading]);
    for (term, meaning) in entries {
        roff.control("TP", []).text([bold(*term)]).text([roman(*meaning)]);
    }
    roff
}

fn print(text: &[u8]) -> Result<Exit> {
    match io::stdout().write_all(text) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(Exit::Complete),
    }
}
