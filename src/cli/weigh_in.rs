//! `isoprof weigh-in`: both halves in one record.

use super::exit::Exit;
use super::fence::{FenceArgs, usage};
use super::output::{BandwidthArgs, BudgetArgs, OutputArgs};
use super::serve::ServiceArgs;
use super::terminal::Terminal;
use super::weigh::WeighArgs;
use crate::{fence, weigh, weigh_in};

const EXAMPLES: &str = "Examples:
  # Set an image beside FreeBSD's package, with this machine's fences.
  isoprof weigh-in nginx:latest pkg:nginx -o report.html

  # Set one runtime against the size of a saved image.
  isoprof weigh-in app.tar --fence podman --bandwidth 1Gbit

  # Run the image too, and let the probes explain what its service pays.
  isoprof weigh-in app.tar --serve --fence runc+nat,gvisor";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_group("service", |group| group.requires("serve")))]
pub(super) struct Args {
    #[command(flatten)]
    weigh: WeighArgs,
    #[command(flatten)]
    fence: FenceArgs,
    /// Also run each parcel under the fences, as isoprof serve does
    #[arg(long, help_heading = "The service and its load")]
    serve: bool,
    #[command(flatten)]
    service: ServiceArgs,
    #[command(flatten)]
    bandwidth: BandwidthArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    budgets: BudgetArgs,
}

pub(super) fn run(args: Args, terminal: &Terminal) -> anyhow::Result<Exit> {
    let (parcels, fences) = (args.weigh.into_options(), args.fence.into_options());
    let (output, mut record);
    if args.serve {
        fence::check(&weigh_in::for_probes(&fences)).map_err(usage)?;
        let options = args.service.into_options(parcels, fences)?;
        output = args.output.open(&super::serve::inputs(&options))?;
        terminal.signals.catch()?;
        record = weigh_in::measure_and_serve(&options, terminal).map_err(usage)?;
    } else {
        fence::check(&fences).map_err(usage)?;
        output = args.output.open(&[weigh::inputs(&parcels), super::fence::inputs(&fences)].concat())?;
        terminal.signals.catch()?;
        record = weigh_in::measure(&parcels, &fences, terminal);
    }
    args.bandwidth.apply(&mut record);
    output.deliver(record, &args.budgets.limits, terminal)
}
