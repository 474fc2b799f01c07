//! What each default fence adds to the latency of the built-in server.

use std::time::Duration;

fn main() -> Result<(), isoprof::fence::Error> {
    isoprof::fence::serve_if_worker();

    let mut options = isoprof::service::Options::default();
    options.fences.time = Some(Duration::from_secs(10));
    let record = isoprof::service::measure(&options, &())?;
    for result in &record.services[0].results {
        if let Some(latency) = result.latency {
            println!("{}: {:+.1}% on latency", result.fence, latency.overhead_pct.0);
        }
    }
    Ok(())
}
