//! The images that the tests serve.

use crate::support::{is_root, need};

/// Debian's own, as `tests/weigh/build-debian-images.sh` builds it. `None` without it, or without root.
fn debian(variable: &str) -> Option<String> {
    let layout = std::env::var(variable).ok();
    (need("debian-images", layout.is_some()) && need("root", is_root())).then(|| format!("oci:{}", layout.unwrap()))
}

pub fn nginx() -> Option<String> {
    debian("ISOPROF_DEBIAN_NGINX")
}

pub fn redis() -> Option<String> {
    debian("ISOPROF_DEBIAN_REDIS")
}

pub fn flask() -> Option<String> {
    debian("ISOPROF_DEBIAN_FLASK")
}
