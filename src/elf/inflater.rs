//! Inflates a compressed section, only as far as it is read.

use std::io::Read;

use goblin::elf::compression_header::ELFCOMPRESS_ZLIB;

const ELFCOMPRESS_ZSTD: u32 = 2;
/// Debug sections shrink about fourfold. One that claims far more is a decompression bomb.
const LARGEST_INFLATION: u64 = 64;
const ALWAYS_INFLATED_BYTES: u64 = 16 << 20;
/// Short steps would keep zlib from its fast path.
const STEP_BYTES: usize = 64 << 10;

pub struct Inflater {
    stream: Box<dyn Read + Send>,
    size: usize,
    bytes: Vec<u8>,
}

impl Inflater {
    /// `format` and `size` are from the section's compression header.
    pub fn new(format: u32, size: u64, packed: &'static [u8]) -> Option<Inflater> {
        let size = usize::try_from(size).ok().filter(|_| size <= most_inflated(packed))?;
        let stream: Box<dyn Read + Send> = match format {
            ELFCOMPRESS_ZLIB => Box::new(flate2::bufread::ZlibDecoder::new(packed)),
            ELFCOMPRESS_ZSTD => Box::new(zstd::Decoder::with_buffer(packed).ok()?),
            _ => return None,
        };
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(size).ok()?;
        Some(Inflater { stream, size, bytes })
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// At least the first `length` bytes.
    pub fn prefix(&mut self, length: usize) -> Option<&[u8]> {
        let (done, wanted) =
            (self.bytes.len(), length.checked_next_multiple_of(STEP_BYTES)?.min(self.size));
        if done < length && length <= self.size {
            self.bytes.resize(wanted, 0);
            if self.stream.read_exact(&mut self.bytes[done..]).is_err() {
                self.bytes.truncate(done);
                self.size = done;
            }
        }
        (length <= self.size).then_some(&self.bytes)
    }

    /// All of it, for the rest of the run.
    pub fn finish(mut self) -> Option<&'static [u8]> {
        self.prefix(self.size)?;
        Some(self.bytes.leak())
    }
}

pub fn most_inflated(packed: &[u8]) -> u64 {
    ALWAYS_INFLATED_BYTES.max(LARGEST_INFLATION.saturating_mul(packed.len() as u64))
}
