//! Which system packages are compilers, linkers, drivers of builds or the headers of libraries.

use crate::weigh::analyze::packages::{Installed, Owned};
use crate::weigh::fs::tree::Tree;

const TOOLS: [&str; 21] = [
    "autoconf",
    "automake",
    "autotools-dev",
    "binutils",
    "bison",
    "cargo",
    "clang",
    "cmake",
    "cmake-data",
    "cpp",
    "dpkg-dev",
    "flex",
    "g++",
    "gcc",
    "gcc-c++",
    "gfortran",
    "libtool",
    "make",
    "meson",
    "ninja-build",
    "rustc",
];

/// The endings of the files that only a build reads.
const FOR_BUILDS: [&str; 11] = [".h", ".hh", ".hpp", ".hxx", ".a", ".pc", ".cmake", ".go", ".rs", ".rlib", ".hi"];

pub(super) fn includes(tree: &Tree, package: &Installed) -> bool {
    // The name alone would take in `node-on-headers` and `google-chrome-dev`.
    is_tool(&package.name) || (is_named_for_headers(package) && has_files_for_builds(tree, &package.owned))
}

fn is_tool(name: &str) -> bool {
    // Debian's end in a release or a target, as `gcc-12` and `binutils-x86-64-linux-gnu` do.
    let is_variant = |ending: &str| {
        let Some(variant) = ending.strip_prefix('-') else { return ending.is_empty() };
        variant.bytes().all(|byte| byte.is_ascii_digit()) || variant.contains("-linux-gnu")
    };
    TOOLS.iter().any(|tool| name.strip_prefix(tool).is_some_and(is_variant))
}

fn is_named_for_headers(package: &Installed) -> bool {
    match package.name.rsplit_once('-') {
        Some((_, "dev" | "headers")) => true,
        // In FreeBSD's ports it marks the next release of a whole program, as in `nginx-devel`.
        Some((_, "devel")) => package.manager != "pkg",
        _ => false,
    }
}

fn has_files_for_builds(tree: &Tree, owned: &Owned) -> bool {
    let is_for_builds = |path: &[u8]| FOR_BUILDS.iter().any(|ending| path.ends_with(ending.as_bytes()));
    match owned {
        Owned::Unknown => false,
        Owned::Paths(paths) => paths.iter().any(|path| is_for_builds(path)),
        Owned::Directory(path) => {
            let mut names = tree.find_name(path).ok().flatten().into_iter().flat_map(|top| tree.names_under(top));
            names.any(|(node, _)| is_for_builds(tree.name(node)))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_compilers_libraries_are_not_build_tools() {
        for tool in ["gcc", "gcc-12", "g++-12", "binutils-x86-64-linux-gnu", "dpkg-dev", "make"] {
            assert!(is_tool(tool), "{tool}");
        }
        for library in ["gcc-12-base", "libgcc-s1", "makedev", "udev", "libstdc++6", "gcc-libs"] {
            assert!(!is_tool(library), "{library}");
        }
    }

    #[test]
    fn a_port_that_ends_in_devel_is_a_whole_program() {
        let is_headers = |name: &str, manager| {
            is_named_for_headers(&Installed { name: name.to_owned(), manager, ..Installed::default() })
        };
        assert!(is_headers("glibc-devel", "rpm") && is_headers("FreeBSD-clibs-dev", "pkg"));
        assert!(!is_headers("nginx-devel", "pkg") && !is_headers("udev", "dpkg"));
    }
}
