//! Which paths are seen, and what is said when they cannot be.

use std::os::unix::process::CommandExt;

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use super::specimen::{SEEN_FILES, Specimen, members};
use crate::rig::Served;
use crate::scene::Scene;
use crate::support::need;

const OTHERS_USED: &str = "/links /links/first /links/interpreter /links/second /links/seen /mounted /moved /moved/inside \
    /seen /seen/chrooted-link /seen/hard-2 /seen/lstat /seen/readlink /server /sockets /start /work";

#[test]
fn every_way_to_a_file_is_seen_and_a_plain_user_gets_the_same_image_as_root() {
    let Some(specimen) = Specimen::new() else { return };
    let mut expected: Vec<_> = SEEN_FILES.split(' ').map(|name| format!("/seen/{name}")).collect();
    expected.extend(OTHERS_USED.split(' ').map(str::to_owned));
    expected.sort();
    // The mount hides these. The service looks for the first, so the image needs it wherever there is no mount.
    specimen.link("mounted/file", "default");
    specimen.write("mounted/default", "");
    specimen.write("mounted/other", "");
    let mut held = [&expected[..], &["/mounted/default".to_owned(), "/mounted/file".to_owned()]].concat();
    held.sort();

    let digests = [Scene::new, Scene::unprivileged].map(|scene| {
        let scene = scene();
        let mount = format!("--mount={}:/mounted", specimen.path("unseen").display());
        let served = specimen.serve(&scene, &["--slim=out", "--env=MANNER=i386", &mount]);
        served.assert_proven();
        assert_eq!(served.used_paths(), expected);
        assert_eq!(Vec::from_iter(members(&scene.path("cwd/out")).into_keys()), held);
        let caveats = served.gaps_on_use();
        assert!(caveats.contains("--mount at /mounted;") && caveats.contains("--env MANNER,"), "{caveats}");
        assert!(!caveats.contains("i386"), "{caveats}");

        let files = expected.iter().filter(|path| *path != "/seen/hard-2");
        let files = files.map(|path| specimen.path(&path[1..]).symlink_metadata().unwrap()).filter(|it| it.is_file());
        let sizes: Vec<_> = files.map(|file| file.len()).collect();
        assert_eq!(served.used()["files"], sizes.len());
        assert_eq!(served.used()["bytes"], sizes.iter().sum::<u64>());
        assert_eq!(served.used()["bytes"], served.used()["slim"]["installed_bytes"]);
        served.used()["slim"]["digest"].as_str().unwrap().to_owned()
    });
    assert_eq!(digests[0], digests[1]);
}

#[test]
fn a_trace_that_lost_events_gives_no_figure_and_no_image() {
    let has_io_uring = std::fs::read_to_string("/proc/sys/kernel/io_uring_disabled").is_ok_and(|it| it.trim() == "0");
    let Some(specimen) = Specimen::new().filter(|_| need("io_uring", has_io_uring)) else { return };
    let scene = Scene::new();
    let served = specimen.serve(&scene, &["--env=MANNER=uring", "--slim=out"]);
    served.assert_no_image("the trace lost events, since the service uses io_uring");
    served.assert_measured("control");
    assert!(served.used().is_null() && !scene.path("cwd/out").exists());

    // A ring that is refused hides nothing.
    let refusal = r#"{"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": ["io_uring_setup"], "action": "SCMP_ACT_ERRNO"}]}"#;
    let profile = format!("--seccomp-profile={}", scene.write("profile.json", refusal));
    specimen.serve(&scene, &["--env=MANNER=uring", "--slim=out", "--baseline=seccomp", &profile]).assert_proven();
}

#[test]
fn a_machine_that_forbids_tracing_still_gets_its_timings() {
    let Some(specimen) = Specimen::new() else { return };
    let scene = Scene::new();
    let (calls, arch) = ([(libc::SYS_ptrace, Vec::new())].into(), std::env::consts::ARCH.try_into().unwrap());
    let filter = SeccompFilter::new(calls, SeccompAction::Allow, SeccompAction::Errno(libc::EPERM as u32), arch);
    let filter = BpfProgram::try_from(filter.unwrap()).unwrap();
    let mut command = specimen.command(&scene, &["-o", "report.md", "-o", "record.json"]);
    // SAFETY: the hook makes two system calls, and allocates nothing.
    unsafe { command.pre_exec(move || seccompiler::apply_filter(&filter).or(Err(std::io::ErrorKind::Other.into()))) };
    let mut output = command.output().unwrap();
    scene.assert_nothing_left();
    output.stdout = std::fs::read(scene.path("cwd/record.json")).unwrap();
    let served = Served::of(&output);
    served.assert_measured("control");
    assert_eq!((served.code, served.used().is_null()), (Some(0), true), "{}", served.stderr);
    assert!(served.gaps_on_use().starts_with("absent: this machine forbids tracing"), "{}", served.gaps_on_use());
    assert!(std::fs::read_to_string(scene.path("cwd/report.md")).unwrap().contains("forbids tracing"));
}
