//! Outside: the layers of a fence that `--explain` raises alone around a service.

use anyhow::Result;

use super::choice::Choice;
use super::site::Site;
use super::venue::Venue;
use super::workload::{OriginKind, Workload};
use crate::fence::backend::network_path::NetworkPath;
use crate::fence::backend::table::FenceId;
use crate::fence::explain::apportion::{Joins, apportion};
use crate::record::{Explanation, FenceShape, LayerCost};
use crate::sampling::stats::Estimate;

/// What [`Explanation::probe`] holds for a service.
const FIGURE: &str = "latency";

pub struct Layer {
    /// Its name and advice. It has a reason already if it is not to be measured.
    pub cost: LayerCost,
    /// The thinnest fence with this layer and no other.
    alone: Option<Choice>,
    seccomp_profile: Option<std::path::PathBuf>,
}

impl Layer {
    fn new(name: &str, alone: Result<Choice, &str>, change: &str, price: &str) -> Self {
        let cost = LayerCost {
            layer: name.to_owned(),
            overhead_pct: None,
            ci95_pct: None,
            reason: alone.as_ref().err().map(|reason| (*reason).to_owned()),
            stand_in: None,
            change: change.to_owned(),
            price: price.to_owned(),
        };
        Self { cost, alone: alone.ok(), seccomp_profile: None }
    }

    /// `None` for one that is not to be measured.
    pub fn venue<'a>(&self, site: &'a Site, workload: &'a Workload, cpu: Option<usize>) -> Option<Result<Venue<'a>>> {
        let venue = site.venue(self.alone.as_ref()?, workload, cpu);
        Some(venue.map(|venue| venue.with_seccomp_profile(self.seccomp_profile.clone())))
    }
}

/// The network path, the filter and the file system of a fence that has more than one part to blame.
/// `usual` is the default baseline, against which each is timed.
pub fn of(venue: &Venue, shape: &FenceShape, baseline: &Choice, usual: &Choice, origin: OriginKind) -> Vec<Layer> {
    let choice = venue.choice();
    let alone = |id, path| Choice::of(id, path).completed(usual, origin);
    let has_own_kernel = choice.holds(FenceId::Gvisor);

    let network = match choice.path {
        None => Err("it has no network path; a published port would add one"),
        path if path == baseline.path => Err("the baseline has the same one"),
        path => Ok(alone(None, path)),
    };
    let is_relayed = choice.path.is_some_and(NetworkPath::is_relayed);
    let (change, price) = if is_relayed {
        ("pass it a listening socket, or publish the port with root's NAT", "it needs socket activation, or root")
    } else {
        ("share the host's network, as with --network host", "the service then sees all of the host's ports")
    };
    let network = Layer::new("network path", network, change, price);

    let has_filter = choice.holds(FenceId::Seccomp) || shape.runtime.as_ref().is_some_and(|setup| setup.seccomp_filter);
    let filter = if !has_filter {
        Err("the service has no seccomp filter")
    } else if baseline.holds(FenceId::Seccomp) {
        Err("the baseline has the same one")
    } else {
        Ok(alone(Some(FenceId::Seccomp), None))
    };
    let price = "with no filter, every system call of the kernel is open to attack from inside";
    let mut filter = Layer::new("filter", filter, "run with --security-opt seccomp=unconfined", price);
    if filter.alone.is_some() && shape.runtime.is_some() {
        filter.seccomp_profile = venue.runtimes_profile();
        filter.cost.stand_in = Some(match &filter.seccomp_profile {
            Some(path) => format!("{} as isoprof compiles it", path.display()),
            None => "isoprof's own filter, unless --seccomp-profile names the runtime's".to_owned(),
        });
    }

    let files = match origin {
        _ if has_own_kernel => Err("its own kernel serves the files, so their cost is part of the kernel's"),
        OriginKind::Parcel => Err("both sides keep the same files in the same way, so it is no part of the overhead"),
        _ if choice.holds(FenceId::Overlayfs) => Ok(alone(Some(FenceId::Overlayfs), None)),
        _ => Err("both sides use the host's own files"),
    };
    let change = "keep busy files on a volume, a bind mount or a tmpfs";
    let files = Layer::new("file system", files, change, "what is written to a volume outlives the container");

    let mut layers = vec![network, filter, files];
    if has_own_kernel {
        let reason = Err("another kernel cannot be raised apart from the rest of the fence");
        let price = "a fault in the shared kernel then reaches the host";
        layers.push(Layer::new(KERNEL, reason, "run on the host's kernel, or make fewer system calls", price));
    }
    layers
}

const KERNEL: &str = "kernel";

/// Sets the layers' costs against the `whole` overhead on latency.
pub fn explanation(fence: &str, whole: Estimate, layers: Vec<Layer>) -> Explanation {
    let has_own_kernel = layers.iter().any(|layer| layer.cost.layer == KERNEL);
    let costs = layers.into_iter().map(|layer| (Joins::Adds, layer.cost)).collect();
    let mut explanation = apportion(fence, FIGURE, whole, costs);
    if has_own_kernel && explanation.unexplained_ci95_pct[0].0 > explanation.overhead_pct.0 / 2.0 {
        explanation.cause = Some(KERNEL.to_owned());
    }
    explanation
}
