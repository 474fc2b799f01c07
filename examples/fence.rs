//! Prints what each of this machine's fences adds to a system call.

use std::time::Duration;

fn main() -> Result<(), isoprof::fence::Error> {
    isoprof::fence::serve_if_worker();

    let mut options = isoprof::fence::Options::default();
    options.probes = vec!["syscall".to_owned()];
    options.time = Some(Duration::from_secs(5));
    let record = isoprof::fence::measure(&options, &())?;
    for result in record.fence.iter().flat_map(|run| &run.results) {
        match result.ci95_pct {
            Some([low, high]) => println!("{}: {:+.1}% to {:+.1}%", result.fence, low.0, high.0),
            None => println!("{}: {}", result.fence, result.reason.as_deref().unwrap_or_default()),
        }
    }
    Ok(())
}
