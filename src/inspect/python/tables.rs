//! Decodes a code object's tables of lines and of exception handlers. CPython describes them in
//! `Objects/lnotab_notes.txt` and in `InternalDocs/`. Offsets count bytes of bytecode.

pub const INSTRUCTION_BYTES: u64 = 2;
/// In 3.10's table, for instructions that belong to no line.
const NO_LINE: i8 = -128;
// The kinds of entry from 3.11, `_PyCodeLocationInfoKind`. Those below these stay on their line.
const ONE_LINE: u8 = 10;
const NO_COLUMNS: u8 = 13;
const LONG: u8 = 14;
const NO_LOCATION: u8 = 15;
/// From 3.11 this bit starts an entry, and a number has six bits in each byte.
const STARTS_ENTRY: u8 = 0x80;
const CONTINUES: u8 = 0x40;
const DIGIT: u8 = 0x3f;

/// For each run of instructions, the offset at which it ends and its line.
pub struct Lines(Vec<(u64, Option<u32>)>);

impl Lines {
    pub fn decode(minor: u8, table: &[u8], first_line: i32) -> Lines {
        let (mut end, mut line) = (0, i64::from(first_line));
        let mut runs: Vec<(u64, Option<u32>)> = Vec::new();
        let mut run = |bytes: u64, line: Option<i64>| {
            end = bytes.saturating_add(end);
            let line = line.and_then(|line| u32::try_from(line).ok());
            runs.pop_if(|last| last.1 == line);
            runs.push((end, line));
        };
        let pairs = table.chunks_exact(2).map(|pair| (u64::from(pair[0]), pair[1] as i8));
        match minor {
            ..=9 => {
                for (bytes, step) in pairs {
                    run(bytes, Some(line));
                    line += i64::from(step);
                }
                run(u64::MAX, Some(line));
            }
            10 => {
                for (bytes, step) in pairs {
                    line += if step == NO_LINE { 0 } else { i64::from(step) };
                    run(bytes, (step != NO_LINE).then_some(line));
                }
            }
            _ => {
                for entry in entries(table) {
                    let kind = entry[0] >> 3 & 0xf;
                    line += match kind {
                        ONE_LINE..NO_COLUMNS => i64::from(kind - ONE_LINE),
                        NO_COLUMNS | LONG => signed(&entry[1..]),
                        _ => 0,
                    };
                    let instructions = u64::from(entry[0] & 7) + 1;
                    run(instructions * INSTRUCTION_BYTES, (kind != NO_LOCATION).then_some(line));
                }
            }
        }
        Lines(runs)
    }

    pub fn at(&self, offset: u64) -> Option<u32> {
        self.0.get(self.0.partition_point(|(end, _)| *end <= offset))?.1
    }
}

/// How many values lie on the stack for the `try` or `with` around `offset`.
pub fn handler_depth(table: &[u8], offset: u64) -> Option<u64> {
    entries(table).find_map(|entry| {
        let mut numbers = numbers(entry).map(|digits| value(digits.iter()));
        let (start, size, depth) = (numbers.next()?, numbers.next()?, numbers.nth(1)?);
        (start..start + size).contains(&(offset / INSTRUCTION_BYTES)).then_some(depth >> 1)
    })
}

fn entries(table: &[u8]) -> impl Iterator<Item = &[u8]> {
    table.chunk_by(|_, next| next & STARTS_ENTRY == 0)
}

fn numbers(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|byte| byte & CONTINUES == 0)
}

/// `digits` start with the highest.
fn value<'a>(digits: impl Iterator<Item = &'a u8>) -> u64 {
    digits.fold(0u32, |value, byte| value << 6 | u32::from(byte & DIGIT)).into()
}

/// A step in lines has its lowest digit first, and its sign in the lowest bit.
fn signed(bytes: &[u8]) -> i64 {
    let coded = numbers(bytes).next().map_or(0, |digits| value(digits.iter().rev())) as i64;
    if coded & 1 == 1 { -(coded >> 1) } else { coded >> 1 }
}
