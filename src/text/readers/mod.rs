//! Finds printed stacks and listings in repaired lines. One file reads one format.

mod accounting;
mod atp;
mod backtrace;
mod dbx;
mod ddt;
mod disassembly;
mod draft;
mod environment;
mod eu_stack;
mod faulthandler;
mod flat;
mod format;
mod found;
mod gdb;
mod gfortran;
mod heading;
mod intel_fortran;
mod jvm;
mod lldb;
mod macos;
mod openfoam;
mod operands;
mod platform;
mod pstack;
mod py_spy;
mod pystack;
mod python;
mod sanitizer;
mod scripts;
mod signals;
mod symbols;
mod syntax;
mod truss;
mod valgrind;
mod watch;

use std::sync::LazyLock;

use foldhash::HashMap;

use super::filter::Filter;
use super::vocabulary::Vocabulary;
use crate::evidence::{Classifier, Evidence, Line};
use format::{Format, Mark, Reach, Row};
use found::Found;

/// In the order in which they read. Many tools number frames `#1`, so gdb gets those left over.
const FORMATS: &[&Format] = &[
    &watch::FORMAT,
    &sanitizer::FORMAT,
    &valgrind::FORMAT,
    &openfoam::FORMAT,
    &atp::FORMAT,
    &gfortran::FORMAT,
    &intel_fortran::FORMAT,
    &backtrace::open_mpi::FORMAT,
    &backtrace::ucx::FORMAT,
    &backtrace::glibc::FORMAT,
    &jvm::hs_err::FORMAT,
    &jvm::jstack::FORMAT,
    &jvm::exception::FORMAT,
    &pystack::FORMAT,
    &faulthandler::FORMAT,
    &python::FORMAT,
    &py_spy::FORMAT,
    &eu_stack::FORMAT,
    &lldb::FORMAT,
    &macos::FORMAT,
    &dbx::FORMAT,
    &pstack::FORMAT,
    &gdb::FORMAT,
    &truss::FORMAT,
    &ddt::FORMAT,
    &symbols::FORMAT,
    &accounting::slurm::FORMAT,
    &accounting::pbs::FORMAT,
    &accounting::grid_engine::FORMAT,
    &accounting::lsf::FORMAT,
    &accounting::cobalt::FORMAT,
    &accounting::htcondor::FORMAT,
    &environment::FORMAT,
    &scripts::FORMAT,
];

const _: () = assert!(FORMATS.len() <= u64::BITS as usize, "a stream has one bit for each format");

/// Lower-case texts that mark a format. Of a large log, readers see only the lines around them.
pub fn literals() -> Vec<&'static str> {
    FORMATS.iter().flat_map(|format| format.literals).copied().collect()
}

/// Whether a line opens a record of some format, and so cannot be the rest of a wrapped line.
pub fn opens_record(text: &str) -> bool {
    FORMATS.iter().any(|format| (format.opens)(text))
}

/// Gives the processes and facts that `lines` show, and marks lines as `handled` or `listing`.
/// A gap in the line numbers is a blank line or a part of a large log that was skipped.
pub fn read(
    source: &str,
    lines: &mut [Line],
    classifier: &dyn Classifier,
    known: &Vocabulary,
) -> Evidence {
    let rows: Vec<Row> = lines.iter().map(|line| Row::new(source, line)).collect();
    let whole: Vec<&Row> = rows.iter().collect();
    let streams = streams(&rows);
    let mut found = Found::new(source, classifier, known);
    for (index, format) in FORMATS.iter().enumerate() {
        let mut marked = streams.iter().filter(|stream| stream.formats & (1 << index) != 0);
        match format.reach {
            Reach::Stream => marked.for_each(|stream| (format.read)(&stream.rows, &mut found)),
            Reach::Log if format.literals.is_empty() || marked.next().is_some() => {
                (format.read)(&whole, &mut found);
            }
            Reach::Log => {}
        }
    }
    let marks: Vec<Mark> = rows.iter().map(Row::marked).collect();
    for (line, mark) in lines.iter_mut().zip(marks) {
        line.handled |= mark == Mark::Handled;
        line.listing |= mark == Mark::Listing;
    }
    found.into_evidence()
}

/// What one rank printed.
#[derive(Default)]
struct Stream<'a> {
    rows: Vec<&'a Row<'a>>,
    /// A bit for each of [`FORMATS`] that has a literal in it.
    formats: u64,
}

fn streams<'a>(rows: &'a [Row<'a>]) -> Vec<Stream<'a>> {
    let (filter, bits) = &*FORMAT_FINDER;
    let mut streams: Vec<Stream> = Vec::new();
    let mut places = HashMap::default();
    for row in rows {
        // A rank's own lines carry a host and a pid only now and then.
        let writer = row.rank.ok_or((row.host.as_deref(), row.pid));
        let place = *places.entry(writer).or_insert_with(|| {
            streams.push(Stream::default());
            streams.len() - 1
        });
        streams[place].rows.push(row);
        filter.find(row.text.as_bytes(), |_, literal| streams[place].formats |= bits[literal]);
    }
    streams
}

/// Finds the formats' literals in a line, and has the bit of each one's format.
static FORMAT_FINDER: LazyLock<(Filter, Vec<u64>)> = LazyLock::new(|| {
    let repaired: Vec<String> = literals().iter().map(|text| text.replace("  ", " ")).collect();
    let bits = FORMATS.iter().zip(0..).flat_map(|(it, bit)| vec![1 << bit; it.literals.len()]);
    (Filter::new(repaired.iter().map(String::as_str), &[]), bits.collect())
});
