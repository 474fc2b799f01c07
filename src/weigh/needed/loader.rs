//! Finds a program's libraries in the order in which its own loader would: glibc's, musl's or FreeBSD's.

use std::borrow::Cow;
use std::io;

use foldhash::HashSet;

use super::elf::{Elf, Machine};
use super::{Program, Search, hints};
use crate::weigh::packages::Files;
use crate::weigh::tree::NodeId;
use crate::weigh::{limits, path};

pub(super) const GLIBC_CACHE: &str = "/etc/ld.so.cache";
const GLIBC_PRELOAD: &str = "/etc/ld.so.preload";
const FREEBSD_HINTS: &str = "/var/run/ld-elf.so.hints";
const FREEBSD_LOADER: &str = "/libexec/ld-elf.so.1";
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

/// One imagined process.
struct Process<'s, 't> {
    search: &'s mut Search<'t>,
    family: Family,
    machine: Machine,
    cache: Option<&'t hints::Libraries<'t>>,
    system_directories: Vec<String>,
    objects: Vec<Object>,
    nodes: HashSet<NodeId>,
    /// Names that a loaded object answers to.
    names: HashSet<String>,
}

/// Reaches everything that is loaded along with the ELF file at `node`.
pub(super) fn load(search: &mut Search, node: NodeId, elf: &Elf) -> io::Result<()> {
    let tree = search.tree;
    // A library names no loader, so the parcel's own stands in.
    let loader = elf.interpreter.clone().or_else(|| elf.libraries.first().and_then(|_| resident_loader(search)));
    let loader_name = loader.as_deref().and_then(|loader| loader.rsplit('/').next()).unwrap_or_default();
    let read = |file: &str| tree.read(file).map(Option::unwrap_or_default);
    let (mut cache, mut preload) = (None, Cow::default());
    let (family, directories) = if let Some(arch) = loader_name.strip_prefix("ld-musl-") {
        let listed = tree.read(&format!("/etc/ld-musl-{}.path", arch.trim_end_matches(".so.1")))?;
        (Family::Musl, listed.map_or("/lib:/usr/local/lib:/usr/lib".into(), |it| path::text(&it).replace('\n', ":")))
    } else if loader_name == "ld-elf32.so.1" {
        (Family::FreeBsd, "/lib32:/usr/lib32".to_owned())
    } else if loader_name.starts_with("ld-elf") {
        let hinted = hints::freebsd_directories(&read(FREEBSD_HINTS)?, elf.machine).unwrap_or_default();
        (Family::FreeBsd, format!("{hinted}:/lib/casper:/lib:/usr/lib"))
    } else {
        (cache, preload) = (Some(search.glibc_cache.libraries(elf.machine)?), read(GLIBC_PRELOAD)?);
        let lib_directories = lib_directories(elf.machine).into_iter().map(|lib| format!("/{lib}:/usr/{lib}"));
        (Family::Glibc, lib_directories.collect::<Vec<_>>().join(":"))
    };
    let preload = format!("{} {}", search.launch.variable("LD_PRELOAD").unwrap_or_default(), path::text(&preload));
    tree.spend(preload.len() + directories.len())?;
    limits::SEARCH_LIST.check(preload.len().max(directories.len()) as u64)?;

    let mut process = Process {
        search,
        family,
        machine: elf.machine,
        cache,
        system_directories: directories.split(':').filter(|it| !it.is_empty()).map(str::to_owned).collect(),
        objects: Vec::new(),
        nodes: HashSet::default(),
        names: HashSet::default(),
    };
    process.admit(node, elf.clone(), &tree.path(node), None);
    if let Some(loader) = loader {
        process.require(&loader, 0)?;
        let preloaded = preload.split([' ', ':', '\t', '\n']).filter(|name| !name.is_empty());
        preloaded.into_iter().try_for_each(|name| process.require(name, 0))?;
    }
    // Breadth first, since the first object to ask for a name decides where it is looked for.
    let mut asker = 0;
    while let Some(object) = process.objects.get_mut(asker) {
        std::mem::take(&mut object.elf.libraries).iter().try_for_each(|name| process.require(name, asker))?;
        asker += 1;
    }
    Ok(())
}

/// The musl or FreeBSD loader of a parcel that is not built on glibc.
fn resident_loader(search: &Search) -> Option<String> {
    let has = |path: &str| search.lookup(path.as_bytes()).is_some();
    let is_musl = |name: &String| name.starts_with("ld-musl-") && !has(GLIBC_CACHE);
    let musl = search.tree.list("/lib").ok()?.into_iter().filter(is_musl).min().map(|name| format!("/lib/{name}"));
    musl.or_else(|| has(FREEBSD_LOADER).then(|| FREEBSD_LOADER.to_owned()))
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
            self.search.reach(node, elf.incomplete);
            self.names.extend(elf.soname.clone());
            self.objects.push(Object { elf, origin: path::text(path::split(found_at).0).into_owned(), parent });
        }
    }

    fn require(&mut self, name: &str, asker: usize) -> io::Result<()> {
        // The search climbs through up to `asker` objects.
        self.search.tree.spend(name.len() + asker)?;
        let built_in = self.family == Family::Musl && PARTS_OF_MUSL.iter().any(|part| name.starts_with(part));
        if built_in || !self.names.insert(name.to_owned()) {
            return Ok(());
        }
        match self.locate(name, asker)? {
            Some((node, elf, found_at)) => self.admit(node, elf, &found_at, Some(asker)),
            None => self.search.miss(name),
        }
        Ok(())
    }

    fn locate(&self, name: &str, asker: usize) -> io::Result<Option<(NodeId, Elf, Vec<u8>)>> {
        for candidate in self.candidates(name, asker) {
            self.search.tree.check_effort()?;
            let Some(node) = self.search.lookup(&candidate) else { continue };
            if let Some(Program::Elf(elf)) = self.search.tree.program(node)?.as_deref()
                && elf.machine == self.machine
            {
                return Ok(Some((node, elf.clone(), candidate)));
            }
        }
        Ok(None)
    }

    fn candidates(&self, name: &str, asker: usize) -> Box<dyn Iterator<Item = Vec<u8>> + '_> {
        let asker = &self.objects[asker];
        if name.contains('/') {
            return Box::new(self.expand(name, asker).into_iter().map(String::into_bytes));
        }
        let lineage = std::iter::successors(Some(asker), |object| Some(&self.objects[object.parent?]));
        let environment = std::iter::once((self.search.launch.variable("LD_LIBRARY_PATH"), &self.objects[0]));
        let runpath = std::iter::once((asker.elf.runpath.as_deref(), asker));
        let lists: Box<dyn Iterator<Item = (Option<&str>, &Object)>> = match self.family {
            Family::Musl => Box::new(
                environment.chain(lineage.map(|it| (it.elf.runpath.as_deref().or(it.elf.rpath.as_deref()), it))),
            ),
            Family::Glibc | Family::FreeBsd => {
                let inherits =
                    move |it: &&Object| self.family == Family::Glibc || it.parent.is_none() || std::ptr::eq(*it, asker);
                let rpaths = lineage.filter(inherits).map(move |it| {
                    (it.elf.rpath.as_deref().filter(|_| it.elf.runpath.is_none() && asker.elf.runpath.is_none()), it)
                });
                Box::new(rpaths.chain(environment).chain(runpath))
            }
        };
        let asked = lists.flat_map(move |(list, owner)| {
            list.into_iter().flat_map(|list| list.split(':')).flat_map(move |it| self.expand(it, owner))
        });
        let within = {
            let name = name.to_owned();
            move |directory: String| {
                format!("{}/{name}", if directory.is_empty() { "." } else { &directory }).into_bytes()
            }
        };
        let cached =
            self.cache.and_then(|cache| cache.get(name.as_bytes())).into_iter().flatten().map(|path| path.to_vec());
        Box::new(asked.map(within.clone()).chain(cached).chain(self.system_directories.iter().cloned().map(within)))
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
