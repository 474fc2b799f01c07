//! `isoprof weigh-in`: both halves in one record.

use super::exit::Exit;
use super::fence::FenceArgs;
use super::output::{BandwidthArgs, BudgetArgs, OutputArgs};
use super::terminal::Terminal;
use super::weigh::WeighArgs;
use crate::{weigh, weigh_in};

const EXAMPLES: &str = "Examples:
  # Set an image beside FreeBSD's package, with this machine's fences.
  isoprof weigh-in nginx:latest pkg:nginx -o report.html

  # Set one runtime against the size of a saved image.
  isoprof weigh-in app.tar --fence podman --bandwidth 1Gbit";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[command(flatten)]
    weigh: WeighArgs,
    #[command(flatten)]
    fence: FenceArgs,
    #[command(flatten)]
    bandwidth: BandwidthArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    budgets: BudgetArgs,
}

pub(super) fn run(args: Args, terminal: &Terminal) -> anyhow::Result<Exit> {
    let fence_options = args.fence.into_options()?;
    let weigh_options = args.weigh.into_options();
    let inputs = [weigh::inputs(&weigh_options), super::fence::inputs(&fence_options)].concat();
    let output = args.output.open(&inputs)?;
    terminal.signals.catch()?;
    let mut record = weigh_in::measure(&weigh_options, &fence_options, terminal);
    args.bandwidth.apply(&mut record);
    output.deliver(record, &args.budgets.limits, terminal)
}
