//! `--jail NAME`: measuring in a jail that is already running, and may be someone else's.
//!
//! Both workers become `nobody` and work in the jail's temporary directory, so they share a file system.

use std::path::Path;

use anyhow::Result;

use super::super::privilege::require_root;
use super::entry::{Attach, Entry, Settle};
use crate::fence::backend::context::Context;
use crate::fence::backend::fence::{Fence, Plans};
use crate::fence::backend::job::Files;
use crate::fence::backend::launch::{Launch, Phases};
use crate::fence::wire::{Plan, Refusal};
use crate::record::{FenceShape, Field, Gap};
use crate::sys::jail::Visit;

struct Running {
    name: String,
    visit: Visit,
}

pub fn prepare(context: &Context, name: &str) -> Result<Box<dyn Fence>> {
    require_root("enter a jail")?;
    if context.job.files == Files::Host {
        let reason = "a running jail has its own files, so the command would not do the same work there";
        return Err(Refusal::unavailable(reason, "measure the jail's twin with --jail-conf").into());
    }
    let visit = Visit::begin(context.run_dir, name)?;
    Ok(Box::new(Running { name: name.to_owned(), visit }))
}

impl Fence for Running {
    fn raise(&mut self, _: &Context, _: &mut Launch) -> Result<Plans> {
        let attach = Some(Attach { jid: self.visit.jid, work_root: None });
        let Some(tmp) = self.visit.tmp else {
            let settle = Some(Settle { parent: "/".into(), name: None });
            return Plans::fenced(&Entry { attach, settle });
        };
        let [hosts_name, jails_name] = self.visit.names();
        let on_the_host = Settle { parent: self.visit.root.join(tmp), name: Some(hosts_name) };
        let in_the_jail = Settle { parent: Path::new("/").join(tmp), name: Some(jails_name) };
        Ok(Plans {
            fenced: Some(Plan::of(&Entry { attach, settle: Some(in_the_jail) })?),
            host: Some(Plan::of(&Entry { attach: None, settle: Some(on_the_host) })?),
        })
    }

    fn lower(&mut self, _: &Context, _: &mut Phases) -> Result<()> {
        self.visit.tidy()
    }

    fn describe(&self, context: &Context, shape: &mut FenceShape) {
        shape.set("running jail", &self.name);
        shape.gaps.push(Gap::note(Field::ColdStart, "the jail was already running, so this is the time to enter it"));
        if context.job.starts_true {
            shape
                .gaps
                .push(Gap::note(Field::Results, "spawn starts the jail's own `true`, and on the host the host's"));
        }
        if self.visit.tmp.is_none() {
            shape.gaps.push(Gap::note(Field::Results, "the jail has no /tmp or /var/tmp in which `nobody` may write"));
        }
    }
}
