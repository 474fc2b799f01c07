//! Sets isoprof's plans beside a package manager's own.

use std::collections::BTreeSet;
use std::fmt;

use serde_json::Value;

use crate::support;

/// `NAME=VERSION` for each package that is fetched, or `None` if there is no plan.
pub type Answer = Option<BTreeSet<String>>;

#[derive(Default)]
pub struct Tally {
    pub equal: usize,
    /// Of the equal ones, those for which neither has a plan.
    pub refused: usize,
    /// Of the equal ones, those that isoprof flags all the same.
    pub flagged_needlessly: usize,
    /// isoprof says that its plan may differ, or it has none.
    pub flagged: Vec<String>,
    pub wrong: Vec<String>,
}

impl Tally {
    /// Weighs `PREFIX:NAME` for each name in one run, and asks `oracle` about the same names.
    pub fn add(&mut self, prefix: &str, names: &[String], flags: &[String], oracle: impl Fn(&str) -> Answer) {
        let home = tempfile::tempdir().unwrap();
        let mut isoprof = support::isoprof(home.path());
        isoprof.args(["weigh", "--format=json"]).args(flags).args(names.iter().map(|name| format!("{prefix}:{name}")));
        let record = support::json(&isoprof.output().unwrap());
        for (at, name) in names.iter().enumerate() {
            let parcel = &record["parcels"][at];
            assert!(parcel["repository"].is_object(), "{}", parcel["gaps"]);
            let (ours, theirs) = (answer(parcel), oracle(name));
            let is_flagged = parcel["gaps"].as_array().unwrap().iter().any(|gap| gap["code"] == "plan_may_differ");
            if ours == theirs {
                self.equal += 1;
                self.refused += usize::from(ours.is_none());
                self.flagged_needlessly += usize::from(is_flagged);
                continue;
            }
            let list = if is_flagged || ours.is_none() { &mut self.flagged } else { &mut self.wrong };
            list.push(match (ours, theirs) {
                (Some(ours), Some(theirs)) => {
                    format!("{name}: only isoprof has {:?}, and it lacks {:?}", &ours - &theirs, &theirs - &ours)
                }
                (Some(_), None) => format!("{name}: only isoprof has a plan"),
                (None, _) => format!("{name}: isoprof has no plan: {}", parcel["gaps"]),
            });
        }
    }

    pub fn total(&self) -> usize {
        self.equal + self.flagged.len() + self.wrong.len()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { equal, refused, flagged_needlessly, flagged, wrong } = self;
        write!(f, "{equal} of {} equal ({refused} refused by both, {flagged_needlessly} flagged), ", self.total())?;
        write!(f, "{} different and flagged, {} different and not flagged", flagged.len(), wrong.len())?;
        flagged.iter().try_for_each(|line| write!(f, "\n  flagged {line:.600}"))?;
        wrong.iter().try_for_each(|line| write!(f, "\n  not flagged {line:.600}"))
    }
}

fn answer(parcel: &Value) -> Answer {
    let label = |item: &Value| format!("{}={}", item["name"].as_str().unwrap(), item["version"].as_str().unwrap());
    Some(parcel["packages"]["items"].as_array()?.iter().map(label).collect())
}

/// `count` of `names`, the same for each `ISOPROF_TEST_SEED`. `ISOPROF_TEST_NAMES` asks for another count.
pub fn draw(names: BTreeSet<&str>, count: usize) -> Vec<String> {
    let mut names: Vec<_> = names.into_iter().map(str::to_owned).collect();
    fastrand::Rng::with_seed(seed()).shuffle(&mut names);
    names.truncate(std::env::var("ISOPROF_TEST_NAMES").map_or(count, |count| count.parse().unwrap()));
    names
}

pub fn seed() -> u64 {
    std::env::var("ISOPROF_TEST_SEED").map_or(1, |seed| seed.parse().unwrap())
}

/// An answer as the tables of the tests write it: names in order, with any version other than 1.
pub fn brief(answer: &BTreeSet<String>) -> String {
    let mut names: Vec<_> = answer.iter().map(|label| label.trim_end_matches("=1")).collect();
    names.sort_by_key(|label| label.split('=').next());
    names.join(" ")
}

pub fn brief_of(parcel: &Value) -> String {
    brief(&answer(parcel).unwrap_or_else(|| panic!("{}", parcel["gaps"])))
}
