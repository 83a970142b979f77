//! Tells inputs apart by their first bytes, since names lie.

use crate::pattern::pattern;

pub const HEAD_BYTES: usize = 32 << 10;
/// The head is judged in pieces of this size.
const PIECE_BYTES: usize = 256;
/// A file that opens with so many pieces of text is a log, whatever follows.
const OPENING_PIECES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Core,
    /// An ELF file that is not a core: a program, a library or a debug file.
    Program,
    /// A JSON report that hpcdiag saved.
    Report,
    /// A JSON triage report that hpcdiag saved.
    Triage,
    Tar,
    Zip,
    Text,
    Binary,
}

const ET_CORE: u8 = 4;
const ELF_TYPE_AT: usize = 16;
const TAR_MAGIC_AT: usize = 257;

impl Kind {
    pub fn detect(head: &[u8]) -> Kind {
        if head.starts_with(b"\x7fELF") {
            return match head.get(ELF_TYPE_AT..ELF_TYPE_AT + 2) {
                // A file cut before its type is most likely a core that met a quota.
                Some([ET_CORE, 0] | [0, ET_CORE]) | None => Kind::Core,
                Some(_) => Kind::Program,
            };
        }
        let magic = head.get(TAR_MAGIC_AT..).unwrap_or_default();
        if magic.starts_with(b"ustar\0") || magic.starts_with(b"ustar  \0") {
            return Kind::Tar;
        }
        // A local header, or the end record of an empty archive (APPNOTE 4.3.7 and 4.3.16).
        if head.starts_with(b"PK\x03\x04") || head.starts_with(b"PK\x05\x06") {
            return Kind::Zip;
        }
        saved_document(head).unwrap_or(if is_text(head) { Kind::Text } else { Kind::Binary })
    }
}

/// Our documents open with `schema` and `kind`; a tool that sorts keys puts another of ours first.
fn saved_document(head: &[u8]) -> Option<Kind> {
    let head = head.strip_prefix(b"\xef\xbb\xbf").unwrap_or(head);
    if !head.trim_ascii_start().starts_with(b"{") {
        return None;
    }
    let opening = pattern!(
        r#"(?-u)^\s*\{\s*(?:"schema"\s*:\s*\d+\s*,\s*)?(?:"kind"\s*:\s*)?"(report|triage|diagnoses|call_tree|buckets)""#
    );
    let word = opening.captures(head.utf8_chunks().next()?.valid())?.get(1)?.as_str();
    Some(if matches!(word, "triage" | "buckets") { Kind::Triage } else { Kind::Report })
}

/// Zero bytes alone do not make a file binary: UTF-16 has them, and so do logs written over NFS.
fn is_text(head: &[u8]) -> bool {
    if head.starts_with(b"\xff\xfe") || head.starts_with(b"\xfe\xff") {
        return true;
    }
    let is_clean = |piece: &[u8]| {
        let control = |byte: &&u8| matches!(**byte, 1..=6 | 14..=26 | 28..=31);
        piece.iter().filter(control).count() * 32 <= piece.iter().filter(|byte| **byte != 0).count()
    };
    // Programs do print an uninitialised buffer, but between lines of text.
    let is_line = |line: &[u8]| {
        line.len() > 3 && line.iter().all(|byte| matches!(byte, b' '..=b'~' | b'\t' | b'\r'))
    };
    let mut lines = head.trim_ascii().split(|byte| *byte == b'\n');
    let is_framed = lines.next().is_some_and(is_line) && lines.next_back().is_some_and(is_line);
    let is_written = |piece: &[u8]| piece.contains(&b'\n') && !piece.contains(&0);
    let written = head.chunks(PIECE_BYTES).filter(|piece| is_written(piece));
    let opening = head.chunks(PIECE_BYTES).take(OPENING_PIECES);
    is_clean(head)
        || opening.filter(|piece| is_written(piece) && is_clean(piece)).count() == OPENING_PIECES
        || is_framed
        || 2 * written.filter(|piece| is_clean(piece)).count() > head.len() / PIECE_BYTES + 1
}
