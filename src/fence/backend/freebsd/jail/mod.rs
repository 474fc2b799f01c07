//! `jail`: a throwaway jail, or one of the user's that is already running.

mod entry;
mod running;
mod throwaway;

use anyhow::Result;

use crate::fence::backend::context::Context;
use crate::fence::backend::fence::{Backend, Fence};

pub const BACKEND: Backend = Backend { prepare, enter: |plan, _| entry::inside::enter(plan.read()?) };

fn prepare(context: &Context) -> Result<Box<dyn Fence>> {
    match &context.options.jail.running {
        Some(name) => running::prepare(context, name),
        None => throwaway::prepare(context),
    }
}
