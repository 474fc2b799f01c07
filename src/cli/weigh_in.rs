//! `isoprof weigh-in`: both halves in one record.

use super::fence::FenceArgs;
use super::output::{BandwidthArgs, BudgetArgs, OutputArgs};
use super::weigh::WeighArgs;
use super::{Exit, Terminal};
use crate::record::{FenceRun, Gap};
use crate::{Watch, fence, weigh};

#[derive(clap::Args)]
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
    // One after the other, since weighing would disturb the timing.
    let mut record = weigh::measure(&weigh_options, terminal);
    if !terminal.stop_requested() {
        match fence::measure(&fence_options, terminal) {
            Ok(fenced) => (record.host, record.fence) = (fenced.host, fenced.fence),
            Err(error) => {
                record.fence =
                    Some(FenceRun { gaps: vec![Gap::failed("*", error.to_string())], ..FenceRun::default() });
            }
        }
    }
    record.partial = terminal.stop_requested();
    args.bandwidth.apply(&mut record);
    output.deliver(&record, &args.budgets.limits, terminal)
}
