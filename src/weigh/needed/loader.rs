//! Finds a program's libraries in the order in which its own loader would: glibc's, musl's or FreeBSD's.

use std::io;

use foldhash::HashSet;

use super::context::Context;
use super::elf::{Elf, Machine};
use super::findings::Findings;
use super::hints::{self, GlibcCache};
use super::program::Program;
use crate::weigh::tree::{Files, NodeId, Tree};
use crate::weigh::{limits, path};

pub(super) const GLIBC_CACHE: &str = "/etc/ld.so.cache";
const GLIBC_PRELOAD: &str = "/etc/ld.so.preload";
const FREEBSD_HINTS: &str = "/var/run/ld-elf.so.hints";
const FREEBSD_LOADER: &str = "/libexec/ld-elf.so.1";
/// With gcompat, the file under the name of glibc's loader runs musl's with this library.
const GCOMPAT: &str = "/lib/libgcompat.so.0";
/// musl's loader is also all of these libraries.
const PARTS_OF_MUSL: [&str; 7] = ["libc.", "libpthread.", "librt.", "libm.", "libdl.", "libutil.", "libxnet."];

/// Whether a loader may read the file at this path.
pub(in crate::weigh) fn is_loader_file(path: &[u8]) -> bool {
    let name = path::split(path).1;
    [GLIBC_CACHE, GLIBC_PRELOAD, FREEBSD_HINTS].iter().any(|file| path::split(file.as_bytes()).1 == name)
        || (name.starts_with(b"ld-musl-") && name.ends_with(b".path"))
}

#[derive(Clone, Copy, PartialEq)]
enum Family {
    Glibc,
    Musl,
    FreeBsd,
}

/// A program or library in the process.
struct Object {
    elf: Elf,
    /// What `$ORIGIN` stands for.
    origin: String,
    /// The object that first asked for it.
    parent: Option<usize>,
}

struct Located {
    node: NodeId,
    elf: Elf,
    found_at: Vec<u8>,
}

/// One imagined process.
struct Process<'s, 't> {
    tree: &'t Tree<'t>,
    context: &'s Context,
    findings: &'s mut Findings,
    family: Family,
    machine: Machine,
    cache: Option<&'t hints::Libraries<'t>>,
    system_directories: Vec<String>,
    objects: Vec<Object>,
    nodes: HashSet<NodeId>,
    /// Names that a loaded object answers to.
    names: HashSet<String>,
}

/// How a loader looks for libraries.
struct Rules {
    family: Family,
    /// Where it looks last, separated by colons.
    directories: String,
    /// What it loads before the program's own libraries, separated by spaces or colons.
    preloads: String,
}

/// Reaches everything that is loaded along with the ELF file at `node`.
pub(super) fn load<'t>(
    tree: &'t Tree<'t>,
    node: NodeId,
    elf: &Elf,
    context: &Context,
    glibc_cache: &'t GlibcCache<'t>,
    findings: &mut Findings,
) -> io::Result<()> {
    let loader = match &elf.interpreter {
        // A library names no loader, so the parcel's own stands in.
        None if !elf.libraries.is_empty() => resident_loader(tree),
        named => named.clone(),
    };
    let Rules { family, directories, preloads } = rules(tree, loader.as_deref().unwrap_or_default(), elf.machine)?;
    let preloads = format!("{} {preloads}", context.variable("LD_PRELOAD").unwrap_or_default());
    tree.spend(preloads.len() + directories.len())?;
    limits::SEARCH_LIST.check(preloads.len().max(directories.len()) as u64)?;

    let mut process = Process {
        tree,
        context,
        findings,
        family,
        machine: elf.machine,
        cache: if family == Family::Glibc { Some(glibc_cache.libraries(elf.machine)?) } else { None },
        system_directories: directories.split(':').filter(|it| !it.is_empty()).map(str::to_owned).collect(),
        objects: Vec::new(),
        nodes: HashSet::default(),
        names: HashSet::default(),
    };
    process.admit(node, elf.clone(), &tree.path(node), None);
    if let Some(loader) = loader {
        process.require(&loader, 0)?;
        for name in preloads.split([' ', ':', '\t', '\n']).filter(|name| !name.is_empty()) {
            process.require(name, 0)?;
        }
    }
    // Breadth first, since the first object to ask for a name decides where it is looked for.
    let mut asker = 0;
    while let Some(object) = process.objects.get_mut(asker) {
        for name in std::mem::take(&mut object.elf.libraries) {
            process.require(&name, asker)?;
        }
        asker += 1;
    }
    Ok(())
}

/// The rules of the loader at this path. The file decides and not its name, since musl may stand in for glibc.
fn rules(tree: &Tree, loader: &str, machine: Machine) -> io::Result<Rules> {
    let read = |file: &str| tree.read(file).map(Option::unwrap_or_default);
    let node = node_at(tree, loader).filter(|&node| tree.file_id(node).is_some());
    let real_path = node.map(|node| path::text(&tree.path(node)).into_owned()).unwrap_or_default();
    let (real_directory, real_name) = real_path.rsplit_once('/').unwrap_or_default();
    let name = loader.rsplit('/').next().unwrap_or_default();

    if let Some(musl_name) = [name, real_name].into_iter().find(|name| name.starts_with("ld-musl-")) {
        return musl_rules(tree, loader, musl_name, String::new());
    }
    if name.starts_with("ld-elf") {
        let hinted = hints::freebsd_directories(&read(FREEBSD_HINTS)?, machine).unwrap_or_default();
        let directories = match name {
            "ld-elf32.so.1" => "/lib32:/usr/lib32".to_owned(),
            _ => format!("{hinted}:/lib/casper:/lib:/usr/lib"),
        };
        return Ok(Rules { family: Family::FreeBsd, directories, preloads: String::new() });
    }
    let gcompat = node_at(tree, GCOMPAT);
    let may_be_musl = gcompat.is_some() || !real_name.starts_with("ld");
    if node.is_some()
        && may_be_musl
        && let Some(musl_name) = musl_loader_name(tree)
    {
        let musl = format!("/lib/{musl_name}");
        if node_at(tree, &musl) == node {
            return musl_rules(tree, loader, &musl_name, String::new());
        }
        if gcompat.is_some() && ["/lib", "/lib64", "/usr/lib", "/usr/lib64"].contains(&real_directory) {
            return musl_rules(tree, &musl, &musl_name, format!("{musl} {GCOMPAT}"));
        }
    }

    let mut directories: Vec<_> = lib_directories(machine).iter().map(|lib| format!("/{lib}:/usr/{lib}")).collect();
    // A glibc that was built for another prefix, as in a Nix store, looks in its own directory.
    directories.push(real_directory.to_owned());
    let preloads = path::text(&read(GLIBC_PRELOAD)?).into_owned();
    Ok(Rules { family: Family::Glibc, directories: directories.join(":"), preloads })
}

/// musl's list of directories is in the `etc` beside the directory by which the loader was run.
fn musl_rules(tree: &Tree, loader: &str, musl_name: &str, preloads: String) -> io::Result<Rules> {
    let prefix = loader.rsplitn(3, '/').nth(2).unwrap_or_default();
    let list = tree.read(&format!("{prefix}/etc/{}.path", musl_name.trim_end_matches(".so.1")))?;
    let directories = match list {
        Some(list) => path::text(&list).replace('\n', ":"),
        None => "/lib:/usr/local/lib:/usr/lib".to_owned(),
    };
    Ok(Rules { family: Family::Musl, directories, preloads })
}

fn node_at(tree: &Tree, path: &str) -> Option<NodeId> {
    tree.find(path.as_bytes()).ok().flatten()
}

fn musl_loader_name(tree: &Tree) -> Option<String> {
    let names = tree.list("/lib").ok()?;
    tree.spend(names.iter().map(String::len).sum()).ok()?;
    names.into_iter().filter(|name| name.starts_with("ld-musl-")).min()
}

/// The musl or FreeBSD loader of a parcel that is not built on glibc.
fn resident_loader(tree: &Tree) -> Option<String> {
    if node_at(tree, GLIBC_CACHE).is_none()
        && let Some(name) = musl_loader_name(tree)
    {
        return Some(format!("/lib/{name}"));
    }
    node_at(tree, FREEBSD_LOADER).map(|_| FREEBSD_LOADER.to_owned())
}

/// What distributions build into glibc as its library directory: Debian's first, then everyone else's.
fn lib_directories(machine: Machine) -> Vec<String> {
    let triplets: &[&str] = match machine.number {
        3 => &["i386-linux-gnu"],
        8 => &["mips64el-linux-gnuabi64", "mipsel-linux-gnu"],
        21 => &["powerpc64le-linux-gnu"],
        22 => &["s390x-linux-gnu"],
        40 => &["arm-linux-gnueabihf", "arm-linux-gnueabi"],
        62 => &["x86_64-linux-gnu"],
        183 => &["aarch64-linux-gnu"],
        243 => &["riscv64-linux-gnu"],
        258 => &["loongarch64-linux-gnu"],
        _ => &[],
    };
    let plain = [if machine.wide { "lib64" } else { "lib32" }, "lib"].map(str::to_owned);
    triplets.iter().map(|triplet| format!("lib/{triplet}")).chain(plain).collect()
}

impl Process<'_, '_> {
    fn admit(&mut self, node: NodeId, elf: Elf, found_at: &[u8], parent: Option<usize>) {
        if self.nodes.insert(node) {
            self.findings.reached.insert(node);
            if elf.incomplete {
                self.findings.unclear.insert(path::text(&self.tree.path(node)).into_owned());
            }
            self.names.extend(elf.soname.clone());
            self.objects.push(Object { elf, origin: path::text(path::split(found_at).0).into_owned(), parent });
        }
    }

    fn require(&mut self, name: &str, asker: usize) -> io::Result<()> {
        // The search climbs through up to `asker` objects.
        self.tree.spend(name.len() + asker)?;
        let built_in = self.family == Family::Musl && PARTS_OF_MUSL.iter().any(|part| name.starts_with(part));
        if built_in || !self.names.insert(name.to_owned()) {
            return Ok(());
        }
        match self.locate(name, asker)? {
            Some(Located { node, elf, found_at }) => self.admit(node, elf, &found_at, Some(asker)),
            None => {
                self.findings.missing.insert(name.to_owned());
            }
        }
        Ok(())
    }

    /// The first library of this name that is for the same machine, and the path by which it was found.
    fn locate(&self, name: &str, asker: usize) -> io::Result<Option<Located>> {
        let asker = &self.objects[asker];
        if name.contains('/') {
            return self.first_library(self.expand(name, asker).into_iter().map(String::into_bytes));
        }
        let within = |directory: &str| {
            let directory = if directory.is_empty() { "." } else { directory };
            format!("{directory}/{name}").into_bytes()
        };
        for (list, owner) in self.search_lists(asker) {
            let directories = list.split(':').flat_map(|entry| self.expand(entry, owner));
            if let Some(found) = self.first_library(directories.map(|directory| within(&directory)))? {
                return Ok(Some(found));
            }
        }
        let cached = self.cache.and_then(|cache| cache.get(name.as_bytes()));
        let cached_paths = cached.into_iter().flatten().map(|path| path.to_vec());
        let system_paths = self.system_directories.iter().map(|directory| within(directory));
        self.first_library(cached_paths.chain(system_paths))
    }

    fn first_library(&self, paths: impl Iterator<Item = Vec<u8>>) -> io::Result<Option<Located>> {
        for found_at in paths {
            self.tree.check_effort()?;
            let Some(node) = self.context.lookup(self.tree, &found_at) else { continue };
            if let Some(Program::Elf(elf)) = self.tree.program(node)?.as_deref()
                && elf.machine == self.machine
            {
                return Ok(Some(Located { node, elf: elf.clone(), found_at }));
            }
        }
        Ok(None)
    }

    /// The lists of directories that come before the system's, in order, each with the object that `$ORIGIN` means.
    fn search_lists<'p>(&'p self, asker: &'p Object) -> Vec<(&'p str, &'p Object)> {
        let program = &self.objects[0];
        let environment = self.context.variable("LD_LIBRARY_PATH").map(|list| (list, program));
        // The asker, the object that asked for it, and so on up to the program.
        let lineage = std::iter::successors(Some(asker), |object| Some(&self.objects[object.parent?]));
        let mut lists = Vec::new();
        if self.family == Family::Musl {
            lists.extend(environment);
            for object in lineage {
                let list = object.elf.runpath.as_deref().or(object.elf.rpath.as_deref());
                lists.extend(list.map(|list| (list, object)));
            }
            return lists;
        }
        for object in lineage {
            // FreeBSD passes over the libraries between the asker and the program.
            let is_consulted = self.family == Family::Glibc || object.parent.is_none() || std::ptr::eq(object, asker);
            let is_superseded = object.elf.runpath.is_some() || asker.elf.runpath.is_some();
            if is_consulted && !is_superseded {
                lists.extend(object.elf.rpath.as_deref().map(|list| (list, object)));
            }
        }
        lists.extend(environment);
        lists.extend(asker.elf.runpath.as_deref().map(|list| (list, asker)));
        lists
    }

    /// What `text` may mean once `$ORIGIN` and `$LIB` are filled in.
    fn expand(&self, text: &str, owner: &Object) -> Vec<String> {
        let fill = |text: &str, name: &str, value: &str| {
            text.replace(&format!("${{{name}}}"), value).replace(&format!("${name}"), value)
        };
        let text = fill(text, "ORIGIN", &owner.origin);
        if text.contains('$') {
            lib_directories(self.machine).iter().map(|lib| fill(&text, "LIB", lib)).collect()
        } else {
            vec![text]
        }
    }
}
