//! Finds the files of a package from the one that declares it.

use foldhash::{HashMap, HashSet};

use crate::record::Ecosystem;
use crate::weigh::fs::declared::Declared;
use crate::weigh::fs::tree::{FileId, NodeId, Tree};
use crate::weigh::io::path;

pub(in crate::weigh) struct Around<'t, 'a> {
    tree: &'t Tree<'a>,
    /// The directories whose files have been given to a package.
    walked: HashSet<NodeId>,
    /// For each directory that was looked at, the files in its `__pycache__` by the names of their modules.
    compiled: HashMap<NodeId, HashMap<&'a [u8], Vec<FileId>>>,
    /// For each directory of Python packages that was looked at, the modules that several of them name.
    shared: HashMap<NodeId, HashSet<Vec<u8>>>,
}

impl<'t, 'a> Around<'t, 'a> {
    pub(in crate::weigh) fn new(tree: &'t Tree<'a>) -> Self {
        Self { tree, walked: HashSet::default(), compiled: HashMap::default(), shared: HashMap::default() }
    }

    /// Lets the next package have the directories that earlier ones were given.
    pub(in crate::weigh) fn release_directories(&mut self) {
        self.walked = HashSet::default();
    }

    /// `None` if nothing tells which they are.
    pub(in crate::weigh) fn files_of(&mut self, ecosystem: Ecosystem, manifest: NodeId) -> Option<Vec<FileId>> {
        match ecosystem {
            Ecosystem::Python => self.of_python(manifest),
            Ecosystem::Npm => Some(self.beneath([self.tree.parent(manifest)], Some(b"node_modules"))),
            Ecosystem::Ruby => self.of_gem(manifest),
            _ => None,
        }
    }

    fn beneath(&mut self, tops: impl IntoIterator<Item = NodeId>, but: Option<&[u8]>) -> Vec<FileId> {
        let mut files = Vec::new();
        let mut pending = Vec::from_iter(tops);
        while let Some(node) = pending.pop() {
            match self.tree.file_id(node) {
                Some(file) => files.push(file),
                None if self.walked.insert(node) => {
                    pending.extend(self.tree.children(node).filter(|&child| Some(self.tree.name(child)) != but));
                }
                None => {}
            }
        }
        files
    }

    /// By the best account that there is: a wheel's `RECORD`, an egg's directory, pip's list, or the top modules.
    fn of_python(&mut self, manifest: NodeId) -> Option<Vec<FileId>> {
        let tree = self.tree;
        if tree.name(manifest).ends_with(b".egg-info") {
            return None;
        }
        let info = tree.parent(manifest);
        let site = tree.parent(info);
        let mut tops = if let Some(paths) = self.lines(info, b"RECORD") {
            self.files_at(site, &paths)
        } else if tree.name(info) == b"EGG-INFO" {
            vec![site]
        } else if let Some(paths) = self.lines(info, b"installed-files.txt") {
            self.files_at(info, &paths)
        } else {
            let modules = self.lines(info, b"top_level.txt")?;
            let modules = top_modules(&modules);
            if !self.shared_modules(site).is_disjoint(&modules) {
                return None;
            }
            let names = modules.into_iter().flat_map(|module| [[&module[..], b".py"].concat(), module]);
            names.filter_map(|name| tree.child(site, &name)).collect()
        };
        let mut files: Vec<FileId> = tops.iter().flat_map(|&source| self.compiled_from(source)).collect();
        tops.push(info);
        files.extend(self.beneath(tops, None));
        Some(files)
    }

    /// Nothing tells whose the files are in a namespace such as `google`.
    fn shared_modules(&mut self, site: NodeId) -> &HashSet<Vec<u8>> {
        if !self.shared.contains_key(&site) {
            let tree = self.tree;
            let is_info =
                |node: &NodeId| [&b".dist-info"[..], b".egg-info"].iter().any(|it| tree.name(*node).ends_with(it));
            let list_of = |info| self.lines(info, b"top_level.txt").or_else(|| self.lines(info, b"RECORD"));
            let modules = tree.children(site).filter(is_info).filter_map(list_of).flat_map(|list| top_modules(&list));
            let mut seen = HashSet::default();
            let shared = modules.filter(|module| !seen.insert(module.clone())).collect();
            self.shared.insert(site, shared);
        }
        &self.shared[&site]
    }

    fn lines(&self, directory: NodeId, name: &[u8]) -> Option<Vec<u8>> {
        match self.tree.declared(self.tree.child(directory, name)?)?.into_owned() {
            Declared::Paths(lines) => Some(lines),
            _ => None,
        }
    }

    fn files_at(&self, directory: NodeId, lines: &[u8]) -> Vec<NodeId> {
        let directory = self.tree.path(directory);
        let find = |line: &[u8]| self.tree.find_name(&path::join(&directory, line)).ok().flatten();
        let named = lines.split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
        let named = named.take_while(|_| self.tree.check_effort().is_ok()).filter_map(find);
        named.filter(|&node| self.tree.file_id(node).is_some()).collect()
    }

    /// What is compiled after the install is in no list.
    fn compiled_from(&mut self, source: NodeId) -> Vec<FileId> {
        let tree = self.tree;
        let Some(module) = tree.name(source).strip_suffix(b".py") else { return Vec::new() };
        let directory = tree.parent(source);
        let by_module = self.compiled.entry(directory).or_insert_with(|| {
            let mut by_module: HashMap<_, Vec<FileId>> = HashMap::default();
            for node in tree.child(directory, b"__pycache__").into_iter().flat_map(|cache| tree.children(cache)) {
                let module = tree.name(node).split(|&byte| byte == b'.').next().unwrap_or_default();
                by_module.entry(module).or_default().extend(tree.file_id(node));
            }
            by_module
        });
        by_module.remove(module).unwrap_or_default()
    }

    /// A default gem's files lie among Ruby's own.
    fn of_gem(&mut self, specification: NodeId) -> Option<Vec<FileId>> {
        let tree = self.tree;
        let folder = tree.parent(specification);
        let full_name =
            tree.name(specification).strip_suffix(b".gemspec").filter(|_| tree.name(folder) != b"default")?;
        let home = tree.parent(folder);
        let mut tops = vec![tree.child(tree.child(home, b"gems")?, full_name)?, specification];
        // They are sorted by platform, and then by Ruby's version.
        let platforms = tree.child(home, b"extensions").into_iter().flat_map(|extensions| tree.children(extensions));
        for versions in platforms.flat_map(|platform| tree.children(platform).chain([platform])) {
            tree.spend(full_name.len()).ok()?;
            tops.extend(tree.child(versions, full_name));
        }
        Some(self.beneath(tops, None))
    }
}

/// The first name in each of these paths or modules.
fn top_modules(lines: &[u8]) -> HashSet<Vec<u8>> {
    let names = lines.split(|&byte| byte == b'\n').filter_map(|line| line.split(|&byte| byte == b'/').next());
    names.filter(|name| !name.is_empty()).map(<[u8]>::to_vec).collect()
}
