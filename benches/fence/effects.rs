//! Effects that Linux is known to have, and their causes. It needs root, podman and runsc, and fails if one is missed.

use crate::common::{fence, overhead, result};

pub fn find() {
    let run = fence(&[]);
    let expected = [
        ("seccomp", "syscall", true),
        ("landlock", "open", true),
        ("overlayfs", "io", true),
        ("landlock", "syscall", false),
        ("namespaces", "syscall", false),
        ("namespaces", "io", false),
        ("namespaces", "open", false),
    ];
    for (name, probe, slower) in expected {
        let result = result(&run, name, probe);
        let [centre, low, high] = overhead(result);
        println!("{name} {probe}: {centre:+.2}% ({low:+.2} to {high:+.2}), {}", result["verdict"]);
        assert!(if slower { low > 1.0 } else { low < 1.0 && high > -1.0 }, "that is not the known effect");
    }
    // gVisor's clock is slow to read at first, which would pass for a cost of plain computation.
    let gvisor = fence(&["--fence", "gvisor", "--probe", "call"]);
    let [centre, low, high] = overhead(result(&gvisor, "gvisor", "call"));
    println!("gvisor call: {centre:+.2}% ({low:+.2} to {high:+.2})");
    assert!(low < 2.5, "gVisor runs a function call natively");
    let causes: [(&[&str], &str); 3] = [
        (&["--fence", "podman", "--probe", "syscall"], "seccomp"),
        (&["--fence", "namespaces+overlayfs", "--probe", "io"], "overlayfs"),
        (&["--fence", "cgroup+seccomp", "--cpu-quota", "25%", "--probe", "compute"], "quota"),
    ];
    for (args, cause) in causes {
        let explanation = fence(&[args, &["--explain"]].concat())["explanations"][0].take();
        let [whole, rest] =
            ["overhead_pct", "unexplained_pct"].map(|name| explanation[name].as_f64().expect("it is slow"));
        println!("{}: {whole:+.1}%, cause {}, {rest:+.1}% unexplained", args.join(" "), explanation["cause"]);
        assert_eq!(explanation["cause"], cause);
    }
}
