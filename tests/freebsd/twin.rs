use std::fs;
use std::os::unix::fs::OpenOptionsExt;

use nix::sys::signal::Signal;
use nix::sys::stat::Mode;
use nix::unistd::mkfifo;

use crate::rig::{Rig, UsersJail, wait_for};
use crate::support;

/// Defines the running jail `name` and one other. Each command would leave a file called `ran`.
fn write_conf(rig: &Rig, name: &str) {
    let dir = rig.path("");
    let dir = dir.display();
    let text = format!(
        "path = \"{dir}users-jail\";\r\nexec.prestart = \"touch {dir}ran\";\r\n\
         other {{ securelevel = 1; }}\r\n\
         {name} {{\n jid = 98765; host.hostname = \"$name.example\"; securelevel = 3; allow.raw_sockets;\n\
         allow.noset_hostname; allow.reserved_ports = false; enforce_statfs = 1; sysvshm = new;\n\
         ip4.addr = \"lo0|127.0.99.1\"; interface = lo0; mount.procfs;\n\
         exec.created = \"touch {dir}ran\nsecurelevel=2\"; exec.start = \"/bin/sh /etc/rc\";\n}}\n"
    );
    fs::write(rig.path("jail.conf"), text).unwrap();
}

#[test]
fn the_twin_has_the_kernel_parameters_and_none_of_the_identity() {
    let Some(rig) = Rig::as_root() else { return };
    let original = UsersJail::start(&rig);
    write_conf(&rig, &original.name);
    let before = original.state();
    let mut run = rig.start(&format!("--fence jail --jail-conf jail.conf:{}", original.name));
    let twin = run.pause_in_jail(None);
    assert_eq!(twin.sh("hostname; sysctl -n kern.securelevel"), format!("{}.example\n3", original.name));
    let taken = twin.parameter("allow.raw_sockets allow.set_hostname allow.reserved_ports enforce_statfs sysvshm");
    assert_eq!(taken, "true false false 1 new");
    assert_eq!(twin.parameter("ip4"), "disable");
    assert!(twin.jid != 98765 && twin.parameter("name").starts_with("isoprof-"));
    run.end(Signal::SIGINT);
    rig.assert_nothing_left();
    assert_eq!(original.state(), before);
    assert!(!rig.path("ran").exists());
}

#[test]
fn the_record_lists_what_was_left_out() {
    let Some(rig) = Rig::as_root() else { return };
    write_conf(&rig, "web");
    let record = rig.fence("--fence jail --probe syscall --jail-conf jail.conf:web");
    let left_out = record.shape("jail")["left_out"].as_array().unwrap();
    let mut names: Vec<_> = left_out.iter().map(|text| text.as_str().unwrap().split('=').next().unwrap()).collect();
    names.sort_unstable();
    let expected = "exec.created exec.prestart exec.start interface ip4.addr jid mount.procfs name path";
    assert_eq!(names.join(" "), expected);
    assert!(!record.0.to_string().contains("touch"), "commands may hold secrets");
    assert_eq!(record.seen("jail", "securelevel"), Some("3"));
    let other = rig.fence("--fence jail --probe syscall --jail-conf jail.conf:other");
    assert!(!other.shape("jail")["left_out"].to_string().contains("jid"));
}

#[test]
fn a_file_on_a_pipe_gives_the_same_twin() {
    let Some(rig) = Rig::as_root() else { return };
    let pipe = rig.path("pipe");
    mkfifo(&pipe, Mode::S_IRWXU).unwrap();
    std::thread::spawn(move || fs::write(pipe, "web { jid = 98765; securelevel = 3; }\n"));
    let record = rig.fence("--fence jail --probe syscall --jail-conf pipe");
    assert_eq!(record.seen("jail", "securelevel"), Some("3"));
    assert!(record.shape("jail")["left_out"].to_string().contains("jid=98765"));
}

#[test]
fn a_signal_ends_a_run_that_waits_on_a_silent_pipe() {
    let Some(rig) = Rig::as_root() else { return };
    let pipe = rig.path("pipe");
    mkfifo(&pipe, Mode::S_IRWXU).unwrap();
    fs::write(rig.path("outer.conf"), format!(".include '{}';\n", pipe.display())).unwrap();
    // Opening it this way fails unless something waits at the other end.
    let open = || fs::File::options().write(true).custom_flags(libc::O_NONBLOCK).open(&pipe).ok();
    // isoprof itself reads the first, and jail(8) reads the second.
    for file in ["pipe", "outer.conf"] {
        let mut run = rig.start(&format!("--fence jail --jail-conf {file}"));
        let _silent_writer = wait_for("a reader", open);
        run.end(Signal::SIGTERM);
        rig.assert_nothing_left();
        wait_for("the reader to go", || open().is_none().then_some(()));
    }
}

#[test]
fn a_file_that_names_no_single_jail_gets_a_clear_message() {
    let Some(rig) = Rig::as_root() else { return };
    write_conf(&rig, "web");
    fs::write(rig.path("empty.conf"), "").unwrap();
    fs::write(rig.path("torn.conf"), "web {").unwrap();
    for (given, message) in [
        ("jail.conf", "defines other, web; name one"),
        ("jail.conf:db", "has no jail db; it defines other, web"),
        ("empty.conf", "defines no jail"),
        ("torn.conf", "torn.conf: unexpected EOF"),
        ("missing.conf", "No such file"),
    ] {
        let output = rig.try_fence(&format!("--fence jail --probe syscall --jail-conf {given}"));
        assert_eq!(output.status.code(), Some(1));
        assert!(support::stderr(&output).contains(message), "{given}: {}", support::stderr(&output));
    }
}
