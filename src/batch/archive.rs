//! Unpacks the regular files of a tar archive into a scratch folder, within limits.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::scratch::Scratch;
use super::walk::{Entry, Listing, is_hidden};
use crate::evidence::{Warning, WarningCode};
use crate::input::Input;

const MOST_ENTRIES: usize = 100_000;
/// An archive is unpacked up to this size, or to `MOST_INFLATION` times its stored size.
const ALWAYS_UNPACKED_BYTES: u64 = 2 << 30;
const MOST_INFLATION: u64 = 100;
/// For an entry's long name and other extended headers, which are held in memory.
const MOST_HEADER_BYTES: u64 = 1 << 20;
const MOST_FOLDERS_DEEP: usize = 64;
const BLOCK_BYTES: u64 = 64 << 10;

/// Of a damaged or oversized archive, what came before is still listed, with a warning.
pub fn unpack(input: &Input, scratch: &Scratch) -> Listing {
    let (mut files, mut warnings) = (BTreeSet::new(), Vec::new());
    if let Err(error) = unpack_each(input, scratch, &mut files, &mut warnings) {
        let message = format!("only {} of its files were read: {error:#}", files.len());
        warnings.push(Warning::new(WarningCode::ArchiveTruncated, &input.name, message));
    }
    let entry = |inside: PathBuf| Entry {
        name: format!("{}/{}", input.name, inside.to_string_lossy()),
        path: scratch.path.join(inside),
        is_named: false,
    };
    Listing { entries: files.into_iter().map(entry).collect(), warnings }
}

fn unpack_each(
    input: &Input,
    scratch: &Scratch,
    files: &mut BTreeSet<PathBuf>,
    warnings: &mut Vec<Warning>,
) -> Result<()> {
    let most_bytes = input.length.saturating_mul(MOST_INFLATION).max(ALWAYS_UNPACKED_BYTES);
    let allowance = Cell::new(MOST_HEADER_BYTES);
    let mut archive =
        tar::Archive::new(Rationed { stream: input.stream()?, allowance: &allowance });
    let mut total = 0u64;
    for (count, entry) in archive.entries()?.enumerate() {
        ensure!(count < MOST_ENTRIES, "it has over {MOST_ENTRIES} entries; unpack it first");
        let mut entry = entry?;
        total = total.saturating_add(entry.size());
        ensure!(total <= most_bytes, "it holds over {} MiB; unpack it first", most_bytes >> 20);
        allowance.set(entry.size().saturating_add(MOST_HEADER_BYTES));
        let kind = entry.header().entry_type();
        let named = entry.path()?.into_owned();
        let is_wanted = (kind.is_file() || kind.is_gnu_sparse() || kind.is_contiguous())
            && !named.ancestors().any(is_hidden);
        let created = is_wanted.then(|| {
            let inside = confined(&named)?;
            io::Result::Ok((scratch.create(&inside)?, inside))
        });
        match created {
            Some(Ok((file, inside))) => {
                files.insert(inside);
                let size = entry.size();
                let copied = copy_sparsely(&mut entry, &file).context("cannot unpack it")?;
                ensure!(copied == size, "it ends inside {}", named.display());
            }
            Some(Err(error)) => {
                let name: String = named.to_string_lossy().chars().take(200).collect();
                let message = format!("its entry {name} was skipped: {error}");
                warnings.push(Warning::new(WarningCode::ArchiveEntrySkipped, &input.name, message));
            }
            None => {}
        }
        io::copy(&mut entry, &mut io::sink())?;
        allowance.set(MOST_HEADER_BYTES);
    }
    Ok(())
}

/// As tar does, takes an absolute name for a relative one and refuses `..`.
fn confined(named: &Path) -> io::Result<PathBuf> {
    if named.components().any(|part| part == Component::ParentDir) {
        return Err(io::Error::other("its name leads out of the archive"));
    }
    if named.components().count() > MOST_FOLDERS_DEEP {
        return Err(io::Error::other("it lies too deep"));
    }
    Ok(named.components().filter(|part| matches!(part, Component::Normal(_))).collect())
}

/// Cores are mostly zeros, which need no room on the disk.
fn copy_sparsely(from: &mut impl Read, to: &File) -> io::Result<u64> {
    static ZEROS: [u8; BLOCK_BYTES as usize] = [0; BLOCK_BYTES as usize];
    let (mut block, mut length) = (Vec::new(), 0);
    loop {
        block.clear();
        let outcome = from.take(BLOCK_BYTES).read_to_end(&mut block);
        if !ZEROS.starts_with(&block) {
            to.write_all_at(&block, length)?;
        }
        length += block.len() as u64;
        if !matches!(outcome, Ok(1..)) {
            return to.set_len(length).and(outcome).map(|_| length);
        }
    }
}

/// Fails once its allowance is spent.
struct Rationed<'a, R> {
    stream: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.stream.read(buffer)?;
        let left = self.allowance.get().checked_sub(count as u64);
        self.allowance.set(left.ok_or_else(|| io::Error::other("an entry's header is too long"))?);
        Ok(count)
    }
}
