//! ELF files that hold what a loader reads and no code.

pub const X86_64: u16 = 62;
pub const AARCH64: u16 = 183;

#[derive(Clone, Default)]
pub struct Elf<'a> {
    pub machine: u16,
    pub interpreter: Option<&'a str>,
    pub libraries: &'a [&'a str],
    pub rpath: Option<&'a str>,
    pub runpath: Option<&'a str>,
    /// Bytes before the names, and again between those and the dynamic section.
    pub padding: usize,
}

impl<'a> Elf<'a> {
    pub fn library(libraries: &'a [&'a str]) -> Self {
        Self { machine: X86_64, libraries, ..Self::default() }
    }

    pub fn program(interpreter: &'a str, libraries: &'a [&'a str]) -> Self {
        Self { interpreter: Some(interpreter), ..Self::library(libraries) }
    }

    pub fn bytes(&self) -> Vec<u8> {
        const HEADERS: usize = 64 + 3 * 56;
        const BASE: u64 = 0x40_0000;
        let mut file = vec![0; HEADERS];
        file.extend(self.interpreter.iter().flat_map(|path| path.bytes().chain([0])));
        let interpreter_bytes = file.len() - HEADERS;

        let strings = file.len() + self.padding;
        file.resize(strings + 1, 0);
        let mut tags = vec![5, BASE + strings as u64];
        let names = self.libraries.iter().map(|&name| (1, name));
        for (tag, name) in names.chain(self.rpath.map(|it| (15, it))).chain(self.runpath.map(|it| (29, it))) {
            tags.extend([tag, (file.len() - strings) as u64]);
            file.extend(name.bytes().chain([0]));
        }
        let dynamic = (file.len() + self.padding).next_multiple_of(8);
        file.resize(dynamic, 0);
        file.extend(tags.iter().chain(&[0, 0]).flat_map(|word| word.to_le_bytes()));

        let mut words =
            vec![u64::from_le_bytes(*b"\x7fELF\x02\x01\x01\0"), 0, 3 | u64::from(self.machine) << 16 | 1 << 32];
        words.extend([0, 64, 0, 64 << 32 | 56 << 48, 3]);
        for (kind, offset, size) in
            [(3, HEADERS, interpreter_bytes), (1, 0, file.len()), (2, dynamic, file.len() - dynamic)]
        {
            let (offset, size) = (offset as u64, size as u64);
            words.extend([kind, offset, BASE + offset, BASE + offset, size, size, 8]);
        }
        file.splice(..HEADERS, words.iter().flat_map(|word| word.to_le_bytes()));
        file
    }
}
