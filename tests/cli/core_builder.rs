//! Writes small ELF cores in the published layouts, for what no kernel at hand will write.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cpu {
    X86_64,
    Ppc64le,
    Sparc64,
    Aarch64,
    I386,
}

pub const READ_EXECUTE: u32 = 5;
pub const READ_WRITE: u32 = 6;
pub const SPARC_BIAS: u64 = 2047;

pub struct CoreBuilder {
    cpu: Cpu,
    notes: Vec<u8>,
    /// Address, permissions and content.
    segments: Vec<(u64, u32, Vec<u8>)>,
    /// Address and length.
    unsaved: Vec<(u64, u64)>,
}

impl CoreBuilder {
    pub fn new(cpu: Cpu) -> Self {
        CoreBuilder { cpu, notes: Vec::new(), segments: Vec::new(), unsaved: Vec::new() }
    }

    pub fn map(&mut self, start: u64, length: usize, permissions: u32) -> &mut Self {
        self.segments.push((start, permissions, vec![0; length]));
        self
    }

    /// Code that the core leaves to its file.
    pub fn map_unsaved(&mut self, start: u64, length: u64) -> &mut Self {
        self.unsaved.push((start, length));
        self
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> &mut Self {
        let holds = |(start, _, content): &&mut (u64, u32, Vec<u8>)| {
            (*start..start + content.len() as u64).contains(&address)
        };
        let (start, _, content) = self.segments.iter_mut().find(holds).unwrap();
        content[(address - *start) as usize..][..bytes.len()].copy_from_slice(bytes);
        self
    }

    pub fn write_words(&mut self, address: u64, words: &[u64]) -> &mut Self {
        self.write(address, &self.words(words))
    }

    pub fn note(&mut self, kind: u32, content: &[u8]) -> &mut Self {
        let header = [5, content.len() as u64, kind.into()].map(|field| self.number(field, 4));
        self.notes.extend([&header.concat(), &b"CORE\0\0\0\0"[..], content].concat());
        self.notes.resize(self.notes.len().next_multiple_of(4), 0);
        self
    }

    /// Linux's `NT_PRSTATUS`. `registers` are pairs of an index and a value.
    pub fn thread(&mut self, id: u64, signal: u64, registers: &[(usize, u64)]) -> &mut Self {
        let word = self.word_bytes();
        let (id_at, registers_at) = if word == 8 { (32, 112) } else { (24, 72) };
        let mut fields = vec![(12, 2, signal), (id_at, 4, id)];
        fields.extend(
            registers.iter().map(|(index, value)| (registers_at + index * word, word, *value)),
        );
        self.note(1, &self.record(registers_at + 49 * word, &fields))
    }

    /// A structure of `length` bytes, from each field's offset, size and value.
    pub fn record(&self, length: usize, fields: &[(usize, usize, u64)]) -> Vec<u8> {
        let mut bytes = vec![0; length];
        for (at, size, value) in fields {
            bytes[*at..][..*size].copy_from_slice(&self.number(*value, *size));
        }
        bytes
    }

    pub fn words(&self, words: &[u64]) -> Vec<u8> {
        words.iter().flat_map(|word| self.number(*word, self.word_bytes())).collect()
    }

    pub fn finish(&self) -> Vec<u8> {
        let (header_bytes, entry_bytes) = self.header_sizes();
        let count = (1 + self.segments.len() + self.unsaved.len()) as u64;
        let mut offset = header_bytes + entry_bytes * count;
        let loads =
            self.segments.iter().map(|(start, flags, content)| (1, *flags, *start, content));
        let parts: Vec<_> = [(4, 0, 0, &self.notes)].into_iter().chain(loads).collect();
        let mut core = self.elf_header(4, count.min(0xffff));
        for (kind, flags, start, content) in &parts {
            let length = content.len() as u64;
            core.extend(self.program_header(*kind, *flags, offset, *start, [length; 2]));
            offset += length;
        }
        for (start, length) in &self.unsaved {
            core.extend(self.program_header(1, READ_EXECUTE, offset, *start, [0, *length]));
        }
        parts.iter().for_each(|(.., content)| core.extend(*content));
        core
    }

    pub fn elf_header(&self, kind: u64, segments: u64) -> Vec<u8> {
        let machine = match self.cpu {
            Cpu::X86_64 => 62,
            Cpu::Ppc64le => 21,
            Cpu::Sparc64 => 43,
            Cpu::Aarch64 => 183,
            Cpu::I386 => 3,
        };
        let (word, (header_bytes, entry_bytes)) = (self.word_bytes(), self.header_sizes());
        let sizes_at = 28 + 3 * word;
        let fields = [
            (16, 2, kind),
            (18, 2, machine),
            (20, 4, 1),
            (24 + word, word, header_bytes),
            (sizes_at, 2, header_bytes),
            (sizes_at + 2, 2, entry_bytes),
            (sizes_at + 4, 2, segments),
        ];
        let mut header = self.record(header_bytes as usize, &fields);
        let order = 1 + u8::from(self.cpu == Cpu::Sparc64);
        header[..7].copy_from_slice(&[0x7f, b'E', b'L', b'F', word as u8 / 4, order, 1]);
        header
    }

    pub fn program_header(
        &self,
        kind: u64,
        flags: u32,
        offset: u64,
        start: u64,
        [stored, length]: [u64; 2],
    ) -> Vec<u8> {
        let (kind, flags) = (self.number(kind, 4), self.number(flags.into(), 4));
        let (middle, alignment) =
            (self.words(&[offset, start, 0, stored, length]), self.words(&[4]));
        match self.word_bytes() {
            8 => [kind, flags, middle, alignment].concat(),
            _ => [kind, middle, flags, alignment].concat(),
        }
    }

    fn header_sizes(&self) -> (u64, u64) {
        if self.word_bytes() == 8 { (64, 56) } else { (52, 32) }
    }

    fn word_bytes(&self) -> usize {
        if self.cpu == Cpu::I386 { 4 } else { 8 }
    }

    fn number(&self, value: u64, size: usize) -> Vec<u8> {
        match self.cpu {
            Cpu::Sparc64 => value.to_be_bytes()[8 - size..].into(),
            _ => value.to_le_bytes()[..size].into(),
        }
    }
}

pub const SOLARIS_PROGRAM: u64 = 0x1_0000_0000;
pub const SOLARIS_LIBRARY: u64 = 0xffff_ffff_7e00_0000;

/// A Solaris SPARC V9 process, 4242 on `tyr`, whose second thread loads from an odd address in a
/// preloaded library. Its caller's window was never written to the stack. `link_map_loops` makes
/// the loader's list a ring.
pub fn solaris_core(link_map_loops: bool) -> Vec<u8> {
    let (program, library) = (SOLARIS_PROGRAM, SOLARIS_LIBRARY);
    let (data, stack) = (0x10_0000, 0xffff_ffff_7fff_0000);
    let mut core = CoreBuilder::new(Cpu::Sparc64);
    for (base, linked, kind) in [(program, program, 2), (library, 0, 3)] {
        let headers = [
            core.elf_header(kind, 3),
            core.program_header(1, READ_EXECUTE, 0, linked, [0x2000; 2]),
            core.program_header(1, READ_WRITE, 0x2000, linked + data, [0x2000; 2]),
            core.program_header(2, READ_WRITE, 0x2000, linked + data, [32; 2]),
        ];
        core.map(base, 0x2000, READ_EXECUTE)
            .map(base + data, 0x2000, READ_WRITE)
            .write(base, &headers.concat());
    }
    // `ldx [%i0], %g1; ret; restore`
    core.write(
        library + 0x1000,
        &[0xc25e_2000u32, 0x81c7_e008, 0x81e8_0000].map(u32::to_be_bytes).concat(),
    );

    let at = |offset| program + data + offset;
    let (record, first, second, names, variables) =
        (at(0x100), at(0x200), at(0x300), at(0x400), at(0x600));
    core.write_words(at(0), &[21, record]).write_words(record, &[1, first]);
    core.write_words(first, &[program, names, at(0), second]);
    core.write_words(
        second,
        &[library, names + 0x40, library + data, if link_map_loops { first } else { 0 }],
    );
    core.write(names, b"/opt/run/orted").write(names + 0x40, b"/opt/lib/libattr.so.1");
    core.write(names + 0x80, b"LD_PRELOAD_64=libattr.so.1").write_words(variables, &[names + 0x80]);

    let window = |index: u64| stack + 0x200 * index - SPARC_BIAS;
    core.map(stack, 0x2000, READ_WRITE);

    let mut info = core.record(440, &[(8, 4, 4242), (248, 8, variables)]);
    info[136..141].copy_from_slice(b"orted");
    let mut system = vec![0; 5 * 257];
    system[257..260].copy_from_slice(b"tyr");
    let auxv = core.record(48, &[(0, 4, 3), (8, 8, program + 64), (16, 4, 2014), (24, 8, names)]);
    let status = core.record(1776, &[(8, 4, 4242)]);
    core.note(13, &info).note(10, &status).note(6, &auxv).note(15, &system);

    let register = |index: usize, value| (544 + 8 * index, 8, value);
    let idle = [
        (4, 4, 1),
        register(33, program + 0x1800),
        register(34, program + 0x1804),
        register(14, window(8)),
    ];
    let odd = at(0x803);
    let mut faulting = vec![(4, 4, 2), (12, 2, 10), (16, 4, 10), (20, 4, 1), (32, 8, odd)];
    faulting.extend([
        register(33, library + 0x1000),
        register(34, library + 0x1004),
        register(14, window(1)),
    ]);
    faulting.extend([register(24, odd), register(30, window(2)), register(31, program + 0x1100)]);
    let unspilled =
        [(0, 4, 1), (8, 8, window(2)), (256 + 112, 8, window(3)), (256 + 120, 8, program + 0x1200)];
    core.note(16, &core.record(1392, &idle));
    core.note(16, &core.record(1392, &faulting));
    core.note(7, &core.record(256 + 128, &unspilled));
    core.finish()
}
