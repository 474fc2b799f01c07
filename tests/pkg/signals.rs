//! A run that is told to stop does so, and never waits on a FIFO.

use std::sync::atomic::{AtomicUsize, Ordering};

use isoprof::Watch;
use isoprof::weigh::{Options, measure};
use nix::sys::stat::Mode;
use serde_json::json;

use crate::repository::{Repository, deps, record};

/// Counts how often it is asked, and asks to stop from the `patience`th time.
struct Impatient {
    asked: AtomicUsize,
    patience: usize,
}

impl Watch for Impatient {
    fn stop_requested(&self) -> bool {
        self.asked.fetch_add(1, Ordering::Relaxed) >= self.patience
    }
}

/// How often the run asked, and whether it was cut short.
fn run(repository: &Repository, parcel: &str, patience: usize) -> (usize, bool) {
    let mut options = Options::new([parcel]);
    options.pkg_repos = vec![repository.path().to_owned()];
    // Otherwise a FreeBSD host goes on to weigh its own base system, and asks all the while.
    options.wire_only = true;
    let watch = Impatient { asked: AtomicUsize::new(0), patience };
    let record = measure(&options, &watch);
    assert!(!record.partial || record.parcels[0].packages.is_none());
    (watch.asked.into_inner(), record.partial)
}

#[test]
fn planning_and_the_search_for_a_similar_name_can_be_stopped() {
    let link = |at: usize| record(&format!("p{at}"), json!({ "deps": deps(&[&format!("p{}", (at + 1) % 500)]) }));
    let records: Vec<_> = (0..500).map(link).chain([record("alone", json!({}))]).collect();
    let repository = Repository::of(&records);
    let (asked_while_reading, _) = run(&repository, "pkg:alone", usize::MAX);
    for parcel in ["pkg:p0", "pkg:misspelt"] {
        let (_, stopped) = run(&repository, parcel, asked_while_reading + 250);
        assert!(stopped, "{parcel}");
    }
}

#[test]
fn reading_can_be_stopped_where_no_record_comes() {
    let repository = Repository::of(&[record("app", json!({}))]);
    let archive = std::fs::read(repository.file("data.pkg")).unwrap();
    let skippable_frame =
        [&0x184d_2a50_u32.to_le_bytes()[..], &(1_u32 << 20).to_le_bytes(), &vec![0; 1 << 20]].concat();
    let (asked_without, _) = run(&repository, "pkg:app", usize::MAX);
    repository.write("data.pkg", [skippable_frame.repeat(8), archive].concat());
    let (_, stopped) = run(&repository, "pkg:app", asked_without + 8);
    assert!(stopped);
}

#[test]
fn a_fifo_in_a_files_place_is_refused() {
    for (file, field) in [("meta.conf", "*"), ("data.pkg", "*"), ("All/app-1.0.pkg", "executables")] {
        let repository = Repository::empty();
        repository.publish(&[repository.add_package("app", json!({}), &[])]);
        std::fs::remove_file(repository.file(file)).unwrap();
        nix::unistd::mkfifo(&repository.file(file), Mode::S_IRWXU).unwrap();
        repository.weigh(&["pkg:app", "--pkg-files"]).failed(field, "not a regular file");
    }
    let repository = Repository::of(&[record("app", json!({}))]);
    std::fs::create_dir(repository.file("trusted")).unwrap();
    nix::unistd::mkfifo(&repository.file("trusted/key"), Mode::S_IRWXU).unwrap();
    repository.weigh(&["pkg:app", "--pkg-keys", repository.path()]).refused("not a regular file");
}
