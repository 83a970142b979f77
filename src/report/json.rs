//! JSON, on one line: `jq` lays it out, and a report of a thousand ranks stays small.

use std::io::{self, BufWriter, Write};

use serde::Serialize;

pub fn write(document: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    // serde_json makes many tiny writes, which must not each go through `dyn`.
    let mut out = BufWriter::with_capacity(1 << 18, out);
    serde_json::to_writer(&mut out, document)?;
    out.write_all(b"\n")?;
    out.flush()
}
