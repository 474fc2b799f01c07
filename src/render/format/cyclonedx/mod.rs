//! A bill of materials in CycloneDX 1.6: every package of every parcel, for other tools to read.

mod purl;

use serde::Serialize;
use serde_json::{Value, json};

use super::json::pretty;
use super::style::Style;
use crate::record::{Bytes, Ecosystem, Field, LanguagePackage, Package, Parcel, ParcelKind};
use crate::render::report::Report;

/// The schema allows no longer version.
const LONGEST_VERSION: usize = 1024;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Bill<'a> {
    bom_format: &'static str,
    spec_version: &'static str,
    version: u32,
    metadata: Metadata<'a>,
    components: Vec<Component<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    compositions: Vec<Value>,
}

#[derive(Serialize)]
struct Metadata<'a> {
    tools: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    timestamp: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    component: Option<Component<'a>>,
}

#[derive(Serialize)]
struct Component<'a> {
    #[serde(rename = "type")]
    kind: &'static str,
    #[serde(rename = "bom-ref")]
    reference: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    group: Option<&'a str>,
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    purl: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    properties: Vec<Property>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    components: Vec<Component<'a>>,
}

#[derive(Serialize)]
struct Property {
    name: &'static str,
    value: String,
}

/// A lone parcel is the bill's subject, and several are its components. Of a diff, only the newer are written.
pub(super) fn write(report: &Report, _: Style) -> String {
    let records = &report.records[usize::from(report.diff.is_some())..];
    let parcels: Vec<&Parcel> = records.iter().flat_map(|record| &record.parcels).collect();
    let mut components: Vec<Component> = (1..).zip(&parcels).map(|(place, parcel)| of_parcel(place, parcel)).collect();
    let incomplete = components.iter().zip(&parcels).filter(|(_, parcel)| !is_complete(parcel));
    let compositions =
        incomplete.map(|(it, _)| json!({"aggregate": "incomplete", "assemblies": [it.reference]})).collect();
    let mut subject = if components.len() == 1 { components.pop() } else { None };
    components.extend(subject.iter_mut().flat_map(|subject| subject.components.drain(..)));

    let started = records.first().and_then(|record| humantime::parse_rfc3339(record.started.as_ref()?).ok());
    let metadata = Metadata {
        tools: json!({"components": [{"type": "application", "name": "isoprof", "version": env!("CARGO_PKG_VERSION")}]}),
        timestamp: started.map(|time| humantime::format_rfc3339_seconds(time).to_string()),
        component: subject,
    };
    pretty(&Bill { bom_format: "CycloneDX", spec_version: "1.6", version: 1, metadata, components, compositions })
}

pub(super) fn is_own(ends: &str) -> bool {
    ends.starts_with("{\n  \"bomFormat\": ") && ends.contains("\"isoprof\"")
}

/// Nothing in the record says that a package is missing from its lists.
fn is_complete(parcel: &Parcel) -> bool {
    let has_system = parcel.packages.as_ref().is_some_and(|packages| packages.whole_list().is_some());
    let has_languages = parcel.language_packages.as_ref().is_some_and(|packages| packages.whole_list().is_some());
    let has_unread = parcel.gaps.iter().any(|gap| gap.concerns(Field::LanguagePackages));
    has_system && (parcel.kind.is_install() || (has_languages && !has_unread))
}

fn of_parcel(place: usize, parcel: &Parcel) -> Component<'_> {
    let system = parcel.distribution.iter().map(|it| Component::new("operating-system", &it.id, it.version.as_deref()));
    let packages = parcel.package_items().iter().map(|package| of_system_package(package, parcel));
    let languages = parcel.language_packages.iter().flat_map(|packages| &packages.items).map(of_language_package);
    let numbered = (1..).zip(system.chain(packages).chain(languages));
    let kind = if parcel.kind == ParcelKind::Image { "container" } else { "application" };
    Component {
        reference: format!("parcel-{place}"),
        components: numbered
            .map(|(number, it)| Component { reference: format!("parcel-{place}-{number}"), ..it })
            .collect(),
        ..Component::new(kind, &parcel.name, parcel.digest.as_deref().filter(|_| !parcel.kind.is_install()))
    }
}

fn of_system_package<'a>(package: &'a Package, parcel: &Parcel) -> Component<'a> {
    Component {
        purl: Some(purl::of_system_package(package, parcel.distribution.as_ref())),
        properties: Vec::from_iter(size(package.installed_bytes)),
        ..Component::new("library", &package.name, Some(&package.version))
    }
}

fn of_language_package(package: &LanguagePackage) -> Component<'_> {
    let (group, name) = match package.name.split_once(':') {
        Some((group, artifact)) if package.ecosystem == Ecosystem::Java => (Some(group), artifact),
        _ => (None, package.name.as_str()),
    };
    let path = Property { name: "isoprof:path", value: package.path.clone() };
    Component {
        group,
        purl: Some(purl::of_language_package(package)),
        properties: size(package.installed_bytes).into_iter().chain([path]).collect(),
        ..Component::new("library", name, package.version.as_deref())
    }
}

fn size(bytes: Option<Bytes>) -> Option<Property> {
    bytes.map(|bytes| Property { name: "isoprof:installed_bytes", value: bytes.0.to_string() })
}

impl<'a> Component<'a> {
    fn new(kind: &'static str, name: &'a str, version: Option<&'a str>) -> Self {
        let version = version.filter(|version| (1..=LONGEST_VERSION).contains(&version.len()));
        let (properties, components) = (Vec::new(), Vec::new());
        Self { kind, reference: String::new(), group: None, name, version, purl: None, properties, components }
    }
}
