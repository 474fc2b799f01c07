//! Package URLs, as the purl specification spells them for each kind of package.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::record::{Distribution, Ecosystem, LanguagePackage, Package};

const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_').remove(b'~').remove(b':');

pub(super) fn of_system_package(package: &Package, distribution: Option<&Distribution>) -> String {
    let vendor = distribution.map(|distribution| distribution.id.to_lowercase());
    let vendor = vendor.as_deref();
    let (kind, namespace) = match package.manager.as_str() {
        "dpkg" => ("deb", vendor.or(Some("debian"))),
        "chisel" => ("deb", vendor.or(Some("ubuntu"))),
        "apk" => ("apk", vendor.or(Some("alpine"))),
        "pacman" => ("alpm", vendor.or(Some("arch"))),
        "rpm" if vendor.is_some() => ("rpm", vendor),
        _ => ("generic", None),
    };
    let (epoch, version) = match package.version.split_once(':') {
        Some((epoch, version)) if kind == "rpm" => (Some(epoch), version),
        _ => (None, package.version.as_str()),
    };
    let release = vendor.zip(distribution.and_then(|distribution| distribution.version.as_ref()));
    let distro = release.map(|(vendor, version)| format!("{vendor}-{version}"));
    let qualifiers = [("arch", package.arch.as_deref()), ("distro", distro.as_deref()), ("epoch", epoch)];
    let qualifiers: Vec<_> =
        qualifiers.into_iter().filter_map(|(key, value)| Some(format!("{key}={}", encode(value?)))).collect();
    let purl = spell(kind, namespace.into_iter().chain([package.name.as_str()]), Some(version));
    if qualifiers.is_empty() { purl } else { format!("{purl}?{}", qualifiers.join("&")) }
}

pub(super) fn of_language_package(package: &LanguagePackage) -> String {
    let (name, version) = (package.name.as_str(), package.version.as_deref());
    match package.ecosystem {
        Ecosystem::Python => spell("pypi", [name.to_lowercase().replace('_', "-").as_str()], version),
        Ecosystem::Npm => spell("npm", name.split('/'), version),
        // Maven's must have a group.
        Ecosystem::Java if name.contains(':') => spell("maven", name.splitn(2, ':'), version),
        Ecosystem::Ruby => spell("gem", [name], version),
        Ecosystem::Go if name == "stdlib" => spell("golang", [name], version.map(|it| it.trim_start_matches("go"))),
        Ecosystem::Go => spell("golang", name.split('/'), version),
        Ecosystem::Rust => spell("cargo", [name], version),
        Ecosystem::Java | Ecosystem::Other => spell("generic", [name], version),
    }
}

fn spell<'a>(kind: &str, segments: impl IntoIterator<Item = &'a str>, version: Option<&str>) -> String {
    let segments: Vec<String> = segments.into_iter().filter(|segment| !segment.is_empty()).map(encode).collect();
    let version = version.filter(|version| !version.is_empty()).map(|version| format!("@{}", encode(version)));
    format!("pkg:{kind}/{}{}", segments.join("/"), version.unwrap_or_default())
}

fn encode(text: &str) -> String {
    utf8_percent_encode(text, ENCODED).to_string()
}
