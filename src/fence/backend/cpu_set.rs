//! A set of CPUs other than the host's, as `--cpuset-cpus`, `taskset` or `cpuset` gives. Only `--explain` raises
//! it alone.

use anyhow::{Context as _, Result};

use crate::fence::backend::fence::{Backend, Context, Fence, Launch};
use crate::fence::explain::Mechanism;
use crate::record::FenceShape;

pub const LAYER: Mechanism = Mechanism {
    name: "cpu-set",
    seen: |_, inspection, _| inspection.cpus.is_some(),
    alone: Ok(&Backend { name: "cpu-set", launches: false, prepare }),
    change: "give it the CPUs that it has on the host (--cpuset-cpus, taskset, cpuset)",
    price: "it then competes with whatever those CPUs were kept for",
    ..Mechanism::USUAL
};

struct CpuSet(Vec<usize>);

fn prepare(context: &Context) -> Result<Box<dyn Fence>> {
    let cpus = context.taking_apart.and_then(|fence| fence.cpus.clone());
    Ok(Box::new(CpuSet(cpus.context("no set of CPUs was seen")?)))
}

impl Fence for CpuSet {
    fn raise(&mut self, _: &Context, launch: &mut Launch) -> Result<()> {
        launch.cpus = Some(self.0.clone());
        Ok(())
    }

    fn describe(&self, _: &Context, shape: &mut FenceShape) {
        shape.set("cpus", ranges(&self.0));
    }
}

/// As in `0-3,8`.
pub fn ranges(cpus: &[usize]) -> String {
    let range = |run: &[usize]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    cpus.chunk_by(|a, b| b.checked_sub(*a) == Some(1)).map(range).collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    #[test]
    fn neighbours_are_written_as_a_range() {
        assert_eq!(super::ranges(&[0, 1, 2, 5, 7, 8]), "0-2,5,7-8");
    }
}
