//! The line of an address, chosen as gdb chooses it.
//!
//! Optimised code has several rows at one address. addr2line takes the last; debuggers prefer one
//! that begins a statement. People compare our stacks with a debugger's, so we do the same.

use std::path::PathBuf;
use std::sync::Arc;

use gimli::LineProgramHeader;

use super::sections::{DebugBytes, UnitRef};

/// The largest generated sources give a few million.
const MOST_ROWS: usize = 8 << 20;

#[derive(Default)]
pub struct LineTable {
    /// In order of address.
    rows: Vec<LineRow>,
    /// By index; only those that a row names.
    files: foldhash::HashMap<u32, Arc<str>>,
}

#[derive(Clone, Copy)]
struct LineRow {
    address: u64,
    file: u32,
    /// 0 at the end of a sequence.
    line: u32,
}

/// The rows of one run of consecutive addresses, as they are read.
#[derive(Default)]
struct Sequence {
    rows: Vec<LineRow>,
    /// The last row kept begins a statement.
    is_statement: bool,
    /// The last row's file and line, kept or not.
    previous: (u32, u32),
    /// The compiler has split the current line into blocks.
    has_blocks: bool,
    statement_at: Option<u64>,
}

impl LineTable {
    pub fn parse(unit: UnitRef) -> LineTable {
        let Some(program) = unit.line_program.clone() else { return LineTable::default() };
        let mut table = LineTable::default();
        let mut sequences = Vec::new();
        let mut sequence = Sequence::default();
        let mut rows = program.rows();
        // One file can have several indexes; the first that is met stands for all.
        let mut same_files = foldhash::HashMap::default();
        let mut indexes = foldhash::HashMap::default();
        for _ in 0..MOST_ROWS {
            let Ok(Some((header, row))) = rows.next_row() else { break };
            if row.end_sequence() {
                sequences.push(std::mem::take(&mut sequence).finish(row.address()));
                continue;
            }
            let index = row.file_index() as u32;
            let file = *same_files.entry(index).or_insert_with(|| {
                let Some(path) = file_path(unit, header, row.file_index()) else { return index };
                table.files.insert(index, Arc::clone(&path));
                *indexes.entry(path).or_insert(index)
            });
            sequence.push(row, file);
        }
        // The linker leaves the rows of code that it discarded at address 0.
        sequences.retain(|rows| rows.first().is_some_and(|first| first.address != 0));
        sequences.sort_by_key(|rows| rows.first().map(|first| first.address));
        sequences.dedup_by_key(|rows| rows.first().map(|first| first.address));
        table.rows = sequences.concat();
        table
    }

    pub fn find(&self, address: u64) -> Option<(Arc<str>, u32)> {
        let after = self.rows.partition_point(|row| row.address <= address);
        let row = self.rows.get(after.checked_sub(1)?).filter(|row| row.line != 0)?;
        Some((Arc::clone(self.files.get(&row.file)?), row.line))
    }
}

impl Sequence {
    fn push(&mut self, row: &gimli::LineRow, file: u32) {
        let (address, line) = (row.address(), row.line().map_or(0, |line| line.get() as u32));
        let (file_changed, line_changed) = (file != self.previous.0, line != self.previous.1);
        self.has_blocks = row.discriminator() != 0 || self.has_blocks && !line_changed;
        let yields = file_changed && !row.is_stmt() && self.statement_at == Some(address);
        if row.is_stmt() {
            self.statement_at = Some(address);
        }
        if yields || line == 0 {
            return;
        }
        self.previous = (file, line);
        if self.has_blocks && !file_changed && !line_changed {
            return;
        }
        if self.rows.last().is_some_and(|last| last.address == address) {
            if self.is_statement && !row.is_stmt() && !file_changed {
                return;
            }
            self.rows.pop();
        }
        self.is_statement = row.is_stmt();
        self.rows.push(LineRow { address, file, line });
    }

    fn finish(mut self, end: u64) -> Vec<LineRow> {
        self.rows.push(LineRow { address: end, file: 0, line: 0 });
        self.rows
    }
}

fn file_path(
    unit: UnitRef,
    header: &LineProgramHeader<DebugBytes>,
    index: u64,
) -> Option<Arc<str>> {
    let file = header.file(index)?;
    let folder = file.directory(header).filter(|_| file.directory_index() != 0);
    let folder = folder.and_then(|folder| unit.attr_string(folder).ok());
    let parts = [unit.comp_dir, folder, Some(unit.attr_string(file.path_name()).ok()?)];
    let path: PathBuf =
        parts.iter().flatten().map(|part| part.to_string_lossy().into_owned()).collect();
    Some(path.to_string_lossy().into())
}
