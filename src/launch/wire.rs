//! How a request reaches a node and its report comes back, through a launcher that is not ours.
//!
//! A launcher may pass its arguments to a shell, and may label, cut and interleave its tasks'
//! output. So a request is one plain word, and a report is short lines that each name their sender.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};

use anyhow::{Context, Result};
use data_encoding::{BASE64_NOPAD, HEXLOWER};
use serde::Serialize;
use serde::de::DeserializeOwned;

const MARK: &str = "hpcdiag-node ";
const END: &str = ".";
/// Launchers keep lines of up to a kilobyte whole.
const BYTES_A_LINE: usize = 600;
const COMPRESSION_LEVEL: i32 = 3;
const LARGEST_REQUEST: usize = 4 << 20;

pub fn pack(request: &impl Serialize) -> Result<String> {
    Ok(HEXLOWER.encode(&zstd::bulk::compress(&serde_json::to_vec(request)?, COMPRESSION_LEVEL)?))
}

pub fn unpack<T: DeserializeOwned>(word: &str) -> Result<T> {
    let packed = HEXLOWER.decode(word.as_bytes()).unwrap_or_default();
    let json = zstd::bulk::decompress(&packed, LARGEST_REQUEST).unwrap_or_default();
    let request = serde_json::from_slice(&json).ok();
    request.context("--node is for hpcdiag's own use, and needs the same version on every node")
}

/// Each line is `hpcdiag-node NODE PID DATA`, and the last has a full stop for its data.
pub fn send(node: &str, report: &[u8], out: &mut impl Write) -> io::Result<()> {
    let mut encoder = zstd::Encoder::new(Vec::new(), COMPRESSION_LEVEL)?;
    encoder.include_checksum(true)?;
    encoder.write_all(report)?;
    let packed = encoder.finish()?;
    let pieces = packed.chunks(BYTES_A_LINE).map(|piece| BASE64_NOPAD.encode(piece));
    for data in pieces.chain([END.into()]) {
        out.write_all(format!("{MARK}{node} {} {data}\n", std::process::id()).as_bytes())?;
        out.flush()?;
    }
    Ok(())
}

/// The reports that have come in, by node.
#[derive(Default)]
pub struct Inbox {
    partial: BTreeMap<(String, String), Vec<u8>>,
    whole: BTreeMap<String, Vec<u8>>,
}

impl Inbox {
    /// Any other line is a banner or the launcher's own, and is dropped.
    pub fn take(&mut self, line: &str) {
        let Some((_, rest)) = line.split_once(MARK) else { return };
        let [node, pid, data] = rest.split_whitespace().collect::<Vec<_>>()[..] else { return };
        let sender = (node.to_string(), pid.to_string());
        if data == END {
            let report = self.partial.remove(&sender).unwrap_or_default();
            self.whole.entry(sender.0).or_insert(report);
        } else {
            // A damaged line fails the checksum later.
            let piece = BASE64_NOPAD.decode(data.as_bytes()).unwrap_or_default();
            self.partial.entry(sender).or_default().extend(piece);
        }
    }

    pub fn nodes(&self) -> impl Iterator<Item = &str> {
        self.whole.keys().map(String::as_str)
    }

    /// Nodes that began a report and did not end it.
    pub fn cut_short(&self) -> impl Iterator<Item = &str> {
        self.partial.keys().map(|(node, _)| node.as_str())
    }

    pub fn report(&self, node: &str) -> io::Result<impl Read> {
        zstd::Decoder::new(self.whole.get(node).map_or(&[][..], Vec::as_slice))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labelled_and_interleaved_reports_come_apart_and_a_cut_one_is_known() {
        let report: Vec<u8> = (0..4000u32).flat_map(|n| n.wrapping_pow(5).to_le_bytes()).collect();
        let [first, second] = ["cn1", "cn2"].map(|node| {
            let mut lines = Vec::new();
            send(node, &report, &mut lines).unwrap();
            String::from_utf8(lines).unwrap()
        });
        let mut inbox = Inbox::default();
        for (one, other) in first.lines().zip(second.lines()) {
            inbox.take(&format!("cn1: {one}"));
            inbox.take("Welcome to the cluster");
            inbox.take(other.trim_end_matches(END));
        }
        let mut received = Vec::new();
        inbox.report("cn1").unwrap().read_to_end(&mut received).unwrap();
        assert_eq!(received, report);
        assert_eq!(Vec::from_iter(inbox.nodes()), ["cn1"]);
        assert_eq!(Vec::from_iter(inbox.cut_short()), ["cn2"]);
    }
}
