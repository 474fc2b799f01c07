//! The published measurements that isoprof reproduces. They are their author's, never isoprof's.

use serde::Serialize;

pub(super) const SOURCE: &str = "These figures are from three benchmark essays of 2026, and isoprof has not \
    verified them. The essay behind capbench and the parcels is headed \"The Bench Marker\" and dated 25 August 2026. \
    The project's copies name no author or address, and the other two have no title. Other hardware gives other times.";

const BENCH_MARKER: &str =
    "quoted from the essay \"The Bench Marker\" of 25 August 2026, which names no author, and not verified";
pub(super) const UNTITLED: &str = "quoted from essays of 2026 that have no title and name no author, and not verified";

/// Figures that share their conditions.
#[derive(Serialize)]
pub(super) struct Study {
    pub conditions: &'static str,
    /// As much as is known of where they were published.
    pub source: &'static str,
    pub figures: &'static [Figure],
}

#[derive(Serialize)]
pub(super) struct Figure {
    pub what: &'static str,
    /// As it was published.
    pub figure: &'static str,
    /// The probe that takes the same measurement on a host, and the time in nanoseconds.
    #[serde(skip)]
    pub rung: Option<(&'static str, f64)>,
}

const fn figure(what: &'static str, figure: &'static str) -> Figure {
    Figure { what, figure, rung: None }
}

const fn rung(what: &'static str, figure: &'static str, probe: &'static str, nanos: f64) -> Figure {
    Figure { what, figure, rung: Some((probe, nanos)) }
}

pub(super) const STUDIES: &[Study] = &[
    Study {
        conditions: "FreeBSD 15.0, Ryzen 5 3600, bare metal, capbench",
        source: BENCH_MARKER,
        figures: &[
            figure("host", "460.9 ms"),
            figure("jail", "462.1 ms"),
            figure("capability mode, in the jail", "457.8 ms"),
            figure("service jail start", "0.17 to 0.18 s"),
        ],
    },
    Study {
        conditions: "FreeBSD 15.0, Ryzen 5 3600, lmbench",
        source: UNTITLED,
        figures: &[
            rung("getppid", "51.7 ns", "syscall", 51.7),
            figure("getppid, in a jail", "51.0 ns"),
            rung("pipe round trip", "2.18 µs", "pipe", 2180.0),
            figure("pipe round trip, in a jail", "2.16 µs"),
        ],
    },
    Study {
        conditions: "Debian 13, Linux 6.12, Ryzen 5 3600, lmbench",
        source: UNTITLED,
        figures: &[rung("getppid", "160.9 ns", "syscall", 160.9), rung("pipe round trip", "5.41 µs", "pipe", 5410.0)],
    },
    Study {
        conditions: "FreeBSD 15.0, Ryzen 5 3600, the essay's probe",
        source: UNTITLED,
        figures: &[figure("getppid", "49.9 ns"), rung("getppid, raw instruction", "48.9 ns", "raw-syscall", 48.9)],
    },
    Study {
        conditions: "Debian 13, Ryzen 5 3600, the essay's probe",
        source: UNTITLED,
        figures: &[
            figure("getppid", "143.9 ns"),
            rung("getppid, raw instruction", "135.1 ns", "raw-syscall", 135.1),
            figure("getppid, with mitigations=off", "53.8 ns"),
        ],
    },
    Study {
        conditions: "FreeBSD 15.1, i5-13500, bare metal",
        source: UNTITLED,
        figures: &[
            figure("getppid, in a jail", "52 ns"),
            figure(
                "getppid, in a Linux 7.1 guest under bhyve that paid for needless mitigations: not a figure for Linux",
                "816 ns",
            ),
        ],
    },
    Study {
        conditions: "macOS, M1 Max",
        source: UNTITLED,
        figures: &[
            rung("getppid", "149 ns", "syscall", 149.0),
            rung("pipe round trip", "3.29 µs", "pipe", 3290.0),
            rung("Unix socket round trip", "3.50 µs", "unix-socket", 3500.0),
            rung("Mach port round trip", "2.75 µs", "mach-port", 2750.0),
        ],
    },
    Study {
        conditions: "Parcels, amd64, 25 August 2026",
        source: BENCH_MARKER,
        figures: &[
            figure("nginx:latest, compressed, in 7 layers", "63,327,223 B"),
            figure("nginx:latest, dpkg packages", "151"),
            figure("nginx:latest, executables", "324"),
            figure("nginx:alpine, compressed", "26,253,895 B"),
            figure("pkg nginx (called a download; it looks like the installed size)", "1,715,152 B"),
            figure("pkg pcre2 (likewise)", "8,411,385 B"),
            figure("pkg install nginx", "1.02 s"),
            figure("service nginx onestart", "0.02 s"),
            figure("nginx, resident", "11 MB"),
            figure("idle dockerd and containerd, quoted from elsewhere", "about 144 MB"),
        ],
    },
];
