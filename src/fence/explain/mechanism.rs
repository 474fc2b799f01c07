//! The parts into which a slow fence is taken. The record calls them layers.

use super::apportion::Joins;
use crate::fence::backend::table::FenceId;
use crate::fence::measure::inspect::Inspection;
use crate::fence::measure::stack::Stack;
use crate::fence::options::Options;
use crate::fence::wire::Fact;

/// One thing that can be in force inside a fence.
pub struct Mechanism {
    pub name: &'static str,
    pub is_in_force: fn(&Stack, &Inspection) -> bool,
    pub alone: Alone,
    /// What is raised alone, where that may cost other than the fence's own mechanism does.
    pub stand_in: fn(&Stack, &Options) -> Option<String>,
    pub joins: Joins,
    /// What the user can do about its cost.
    pub change: &'static str,
    /// What that gives up.
    pub price: &'static str,
}

/// How to measure a mechanism apart from the rest.
#[derive(Clone, Copy)]
pub enum Alone {
    /// This fence holds it and nothing else.
    As(FenceId),
    /// It cannot be done, for this reason.
    Impossible(&'static str),
}

impl Mechanism {
    /// For `stand_in` and `joins`, in which most mechanisms agree.
    pub const USUAL: Self = Self {
        name: "",
        is_in_force: |_, _| false,
        alone: Alone::Impossible(""),
        stand_in: |_, _| None,
        joins: Joins::Adds,
        change: "",
        price: "",
    };
}

pub const OTHER_KERNEL: Mechanism = Mechanism {
    name: "kernel",
    is_in_force: |_, seen| seen.adds(&Fact::Kernel) || seen.adds(&Fact::Os),
    alone: Alone::Impossible("another kernel cannot be raised apart from the rest of the fence"),
    change: "run on the host's kernel, or make fewer system calls",
    price: "a fault in the shared kernel then reaches the host",
    ..Mechanism::USUAL
};

pub const CPU_SET: Mechanism = Mechanism {
    name: "cpu-set",
    is_in_force: |_, seen| seen.cpus.is_some(),
    alone: Alone::As(FenceId::CpuSet),
    change: "give it the CPUs that it has on the host (--cpuset-cpus, taskset, cpuset)",
    price: "it then competes with whatever those CPUs were kept for",
    ..Mechanism::USUAL
};
