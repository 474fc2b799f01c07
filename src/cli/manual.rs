//! `isoprof completions` and `isoprof man`, both drawn from the command line's own definition.

use std::io::{self, Write};

use clap::CommandFactory;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use super::Cli;
use super::exit::Exit;

pub(super) fn completions(shell: clap_complete::Shell) -> anyhow::Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "isoprof", &mut script);
    print(&script)
}

/// One page, with a section for each command.
pub(super) fn man() -> anyhow::Result<Exit> {
    let mut cli = Cli::command().disable_help_subcommand(true);
    cli.build();
    let (front, mut page) = (Man::new(cli.clone()), Vec::new());
    front.render_title(&mut page)?;
    front.render_name_section(&mut page)?;
    front.render_synopsis_section(&mut page)?;
    front.render_description_section(&mut page)?;
    for command in cli.get_subcommands() {
        let (man, mut sections) = (Man::new(command.clone()), Vec::new());
        man.render_synopsis_section(&mut sections)?;
        man.render_options_section(&mut sections)?;
        let about = command.get_about().map(ToString::to_string).unwrap_or_default();
        let heading = format!("ISOPROF {}", command.get_name().to_uppercase());
        Roff::new().control("SH", [heading.as_str()]).text([roman(about)]).to_writer(&mut page)?;
        page.extend(String::from_utf8(sections)?.replace("\n.SH ", "\n.SS ").bytes());
    }
    let exits = cli.get_after_help().map(ToString::to_string).unwrap_or_default();
    Roff::new().control("SH", ["EXIT STATUS"]).text([roman(exits)]).to_writer(&mut page)?;
    print(&page)
}

fn print(text: &[u8]) -> anyhow::Result<Exit> {
    match io::stdout().write_all(text) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(Exit::Complete),
    }
}
