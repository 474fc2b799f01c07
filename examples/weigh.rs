//! Weighs the parcels named on the command line, or the sample image.
//!
//!     cargo run --example weigh -- oci:fixtures/sample-image

use std::process::ExitCode;

use isoprof::weigh::{self, Options};

fn main() -> ExitCode {
    let mut options = Options::new(std::env::args().skip(1));
    if options.parcels.is_empty() {
        options.parcels.push(concat!("oci:", env!("CARGO_MANIFEST_DIR"), "/fixtures/sample-image").into());
    }
    // `()` is the watcher that shows no progress and never asks to stop.
    let record = weigh::measure(&options, &());
    for parcel in &record.parcels {
        // A figure that is not known is `None`, and `parcel.gaps` says why.
        if let (Some(installed), Some(needed)) = (parcel.installed_bytes, &parcel.needed) {
            println!("{:?} needs at least {} of its {} bytes", parcel.name, needed.bytes.0, installed.0);
        }
    }
    let failures = record.failures();
    failures.iter().for_each(|failure| eprintln!("{failure:?}"));
    if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
