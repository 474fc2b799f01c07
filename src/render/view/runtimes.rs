//! What decides each runtime's figures.

use crate::record::{FenceShape, RuntimeSetup};
use crate::render::document::{Fact, fact};
use crate::render::text::{clip, join};

const LONGEST_LINE: usize = 400;

/// One for each runtime, to stand beside the headline.
pub(super) fn limits(shapes: &[FenceShape]) -> Vec<Fact> {
    let mut limits = Vec::new();
    for shape in shapes {
        if let Some(runtime) = &shape.runtime {
            let line = format!("{}: {}", shape.fence, summary(runtime));
            limits.push(fact("Runtimes", clip(&line, LONGEST_LINE)));
        }
    }
    limits
}

fn summary(runtime: &RuntimeSetup) -> String {
    let platform = runtime.platform.as_ref().map(|platform| format!("platform {platform}"));
    let user = if runtime.rootless { "rootless" } else { "as root" };
    let filter = if runtime.seccomp_filter { "with a seccomp filter" } else { "with no seccomp filter" };
    let how = join([Some(runtime.version.clone()), platform, Some(user.to_owned()), Some(filter.to_owned())], ", ");
    join([Some(how), Some(runtime.files.clone())], "; ")
}
