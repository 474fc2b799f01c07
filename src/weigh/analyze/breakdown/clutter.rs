//! What a running program seldom needs, where it is found, and how to leave it out.

use crate::record::AdviceKind;

pub(super) struct Clutter {
    pub kind: AdviceKind,
    pub name: &'static str,
    /// The ends of its directories' paths. One that begins with a slash is the whole path.
    pub directories: &'static [&'static str],
    pub change: &'static str,
}

const fn cache(name: &'static str, directories: &'static [&'static str], change: &'static str) -> Clutter {
    Clutter { kind: AdviceKind::Cache, name, directories, change }
}

pub(super) static IN_DIRECTORIES: [Clutter; 17] = [
    cache("pip cache", &[".cache/pip"], "Give pip install the option --no-cache-dir."),
    cache("uv cache", &[".cache/uv"], "Give uv the option --no-cache."),
    cache(
        "Poetry cache",
        &[".cache/pypoetry/cache", ".cache/pypoetry/artifacts"],
        "Give poetry the option --no-cache.",
    ),
    cache("npm cache", &[".npm/_cacache"], "End the step that installs with npm cache clean --force."),
    cache("Yarn cache", &[".cache/yarn"], "End the step that installs with yarn cache clean."),
    cache("Composer cache", &[".cache/composer", ".composer/cache"], "Give composer the option --no-cache."),
    cache("Go cache", &[".cache/go-build", "go/pkg/mod"], "Build in an earlier stage, and copy only the program."),
    cache(
        "Cargo cache",
        &[".cargo/registry", "cargo/registry"],
        "Build in an earlier stage, and copy only the program.",
    ),
    cache(
        "Maven and Gradle caches",
        &[".m2/repository", ".gradle/caches"],
        "Build in an earlier stage, and copy only the archives.",
    ),
    cache(
        "apt lists",
        &["/var/lib/apt/lists"],
        "End the step that runs apt-get update with rm -rf /var/lib/apt/lists/*.",
    ),
    cache("apt cache", &["/var/cache/apt"], "End the step that installs with apt-get clean."),
    cache("apk cache", &["/var/cache/apk"], "Give apk add the option --no-cache."),
    cache(
        "dnf cache",
        &["/var/cache/dnf", "/var/cache/yum", "/var/cache/libdnf5"],
        "End the step that installs with dnf clean all.",
    ),
    cache(
        "pacman cache",
        &["/var/cache/pacman/pkg"],
        "End the step that installs with rm -rf /var/cache/pacman/pkg/*.",
    ),
    cache("pkg cache", &["/var/cache/pkg"], "End the step that installs with pkg clean -ay."),
    Clutter {
        kind: AdviceKind::VersionControl,
        name: ".git",
        directories: &[".git"],
        change: "Add .git to .dockerignore, or delete it in the step that clones.",
    },
    Clutter {
        kind: AdviceKind::Documentation,
        name: "documentation",
        directories: &[
            "/usr/share/doc",
            "/usr/share/man",
            "/usr/share/info",
            "/usr/share/gtk-doc",
            "/usr/local/share/doc",
            "/usr/local/share/man",
            "/usr/local/share/info",
            "/usr/local/man",
        ],
        change: "Start from a slim base, or delete it in the step that installs it. Licences are not counted.",
    },
];

/// The `.gem` files in the `cache` beside the installed gems.
pub(super) static GEM_CACHE: Clutter =
    cache("gem cache", &[], "Delete cache/*.gem in the step that installs the gems.");

pub(super) static BUILD_TOOLS: Clutter = Clutter {
    kind: AdviceKind::BuildTools,
    name: "build tools",
    directories: &[],
    change: "Build in an earlier stage, or remove these packages in the step that installs them.",
};

/// A licence may demand that it travels with the program.
pub(super) fn is_licence(name: &[u8]) -> bool {
    const BEGINNINGS: [&[u8]; 5] = [b"copyright", b"copying", b"license", b"licence", b"notice"];
    BEGINNINGS.iter().any(|word| name.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word)))
}
