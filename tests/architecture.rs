//! The import rules of docs/architecture.md, checked on the source of every system.

#[path = "support/mod.rs"]
mod support;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use syn::visit::{self, Visit};

/// In each list, a module may import only from those after it.
const ORDERS: [(&str, &[&str]); 3] = [
    (
        "",
        &[
            "cli", "render", "weigh_in", "service", "compare", "fence", "weigh", "sys", "spec", "sampling", "record",
            "watch",
        ],
    ),
    ("fence", &["hosting", "explain", "measure", "client", "worker", "backend", "probe", "wire"]),
    ("weigh", &["slim", "used", "unpack", "base", "install", "image", "analyze", "fs", "io"]),
];

/// A module's path below the crate, such as `["fence", "wire"]`.
type Module = Vec<String>;
type Imports = BTreeMap<Module, BTreeSet<Module>>;

/// Gathers the paths that one file names, each made absolute.
struct Paths {
    inside: Module,
    named: Vec<Module>,
}

impl Paths {
    fn add(&mut self, segments: &[String]) {
        let mut path = self.inside.clone();
        for segment in segments {
            match segment.as_str() {
                "crate" => path.clear(),
                "super" => drop(path.pop()),
                "self" => {}
                name => path.push(name.to_owned()),
            }
        }
        self.named.push(path);
    }

    fn add_tree(&mut self, mut prefix: Vec<String>, tree: &syn::UseTree) {
        match tree {
            syn::UseTree::Path(path) => {
                prefix.push(path.ident.to_string());
                self.add_tree(prefix, &path.tree);
            }
            syn::UseTree::Group(group) => group.items.iter().for_each(|item| self.add_tree(prefix.clone(), item)),
            syn::UseTree::Glob(_) => self.add(&prefix),
            syn::UseTree::Name(syn::UseName { ident }) | syn::UseTree::Rename(syn::UseRename { ident, .. }) => {
                prefix.push(ident.to_string());
                self.add(&prefix);
            }
        }
    }
}

impl Visit<'_> for Paths {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_tree(Vec::new(), &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.add(&Vec::from_iter(path.segments.iter().map(|segment| segment.ident.to_string())));
        }
        visit::visit_path(self, path);
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        if item.ident != "tests" {
            self.inside.push(item.ident.to_string());
            visit::visit_item_mod(self, item);
            self.inside.pop();
        }
    }

    /// `pub(in crate::render)` imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

fn module_of(file: &Path) -> Module {
    let mut module: Module = file.with_extension("").iter().map(|name| name.to_string_lossy().into_owned()).collect();
    module.pop_if(|name| name == "mod" || name == "lib");
    module
}

/// The files that each file imports from.
fn imports_in(sources: &BTreeMap<Module, String>) -> Imports {
    let mut imports = Imports::new();
    for (module, source) in sources {
        let mut paths = Paths { inside: module.clone(), named: Vec::new() };
        paths.visit_file(&syn::parse_file(source).unwrap());
        let mut files = BTreeSet::new();
        for mut path in paths.named {
            while !sources.contains_key(&path) {
                path.pop();
            }
            files.insert(path);
        }
        files.remove(module);
        imports.insert(module.clone(), files);
    }
    imports
}

fn project_imports() -> Imports {
    let root = support::project_file("src");
    let mut sources = BTreeMap::new();
    for entry in walkdir::WalkDir::new(&root) {
        let file = entry.unwrap().into_path();
        if file.extension().is_some_and(|extension| extension == "rs") {
            sources.insert(module_of(file.strip_prefix(&root).unwrap()), std::fs::read_to_string(&file).unwrap());
        }
    }
    imports_in(&sources)
}

/// The files that are on a circle of imports, or between two.
fn entangled(mut imports: Imports) -> Vec<String> {
    loop {
        let imported: BTreeSet<Module> = imports.values().flatten().cloned().collect();
        let importing: BTreeSet<Module> = imports.keys().cloned().collect();
        imports.retain(|file, targets| imported.contains(file) && !targets.is_disjoint(&importing));
        if imports.len() == importing.len() {
            return imports.keys().map(|file| file.join("/")).collect();
        }
    }
}

/// The place in `order` of the child of `parent` that holds `file`.
fn rank(file: &Module, parent: &str, order: &[&str]) -> Option<usize> {
    let child = if parent.is_empty() { file.first()? } else { file.get(1).filter(|_| file[0] == parent)? };
    order.iter().position(|name| name == child)
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    assert_eq!(entangled(project_imports()), [""; 0]);
}

#[test]
fn a_circle_is_found() {
    let files =
        [("lib.rs", "use a::A;"), ("a/mod.rs", "fn f() { b::g() }"), ("a/b.rs", "mod inside { use crate::{a::A}; }")];
    let sources = files.map(|(file, source)| (module_of(Path::new(file)), source.to_owned()));
    assert_eq!(entangled(imports_in(&sources.into())), ["a", "a/b"]);
}

#[test]
fn modules_import_only_from_those_below_them() {
    let imports = project_imports();
    for (parent, order) in ORDERS {
        let ranks: BTreeSet<usize> = imports.keys().filter_map(|file| rank(file, parent, order)).collect();
        assert_eq!(ranks.len(), order.len(), "{order:?} lists a module that is not there");
    }

    let mut upward = Vec::new();
    for (file, targets) in &imports {
        for target in targets {
            let goes_up = |(parent, order): &(&str, &[&str])| {
                rank(file, parent, order).zip(rank(target, parent, order)).is_some_and(|(from, to)| to < from)
            };
            let joins_halves =
                file.first().is_some_and(|it| it == "fence") && target.first().is_some_and(|it| it == "weigh");
            if joins_halves || ORDERS.iter().any(goes_up) {
                upward.push(format!("{} imports {}", file.join("/"), target.join("/")));
            }
        }
    }
    assert_eq!(upward, [""; 0]);
}
