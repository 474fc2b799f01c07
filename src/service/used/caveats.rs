//! What a slim image's reader must know of the run that made it.

use super::proof::Likeness;
use crate::record::{Field, Gap};
use crate::service::options::Options;

pub fn of_the_run(options: &Options, likeness: Likeness) -> Vec<Gap> {
    let mut reasons = Vec::new();
    if likeness.statuses == 0 {
        let shown = match options.load_command {
            Some(_) => "the --load-command succeeded",
            None => "it took connections",
        };
        reasons.push(format!(
            "the slim image is not proven: {shown}, but no answer was compared; --load http or --load redis compares them"
        ));
    }
    if !options.fences.command.is_empty() {
        reasons.push("the slim image was made for the command after --, which its configuration does not hold".into());
    }
    if !options.environment.is_empty() {
        // A value may be a secret.
        let names = Vec::from_iter(options.environment.iter().map(|(name, _)| name.as_str())).join(", ");
        reasons
            .push(format!("the slim image was served only with --env {names}, which its configuration does not hold"));
    }
    if !options.mounts.is_empty() {
        let points = Vec::from_iter(options.mounts.iter().map(|mount| mount.to.to_string_lossy())).join(", ");
        reasons.push(format!(
            "the slim image was served only with a --mount at {points}; of the parcel's own files there, it has those \
             whose paths the service touched"
        ));
    }
    reasons.into_iter().map(|reason| Gap::note(Field::Used, reason)).collect()
}
