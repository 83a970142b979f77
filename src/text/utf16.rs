//! Reads UTF-16, as Windows tools save text, as a stream of UTF-8.

use std::io::{self, Cursor, Read};

const HEAD_BYTES: usize = 256;
const PIECE_BYTES: u64 = 64 << 10;
const HIGH_SURROGATES: std::ops::Range<u16> = 0xd800..0xdc00;

type Stream<'a> = Box<dyn Read + Send + 'a>;
type Order = fn([u8; 2]) -> u16;

/// The same stream, unless it is UTF-16.
pub fn as_utf8(mut stream: Stream<'_>) -> Stream<'_> {
    let mut head = Vec::new();
    // An error after the first bytes is held back until they have been read.
    if let Err(error) = stream.by_ref().take(HEAD_BYTES as u64).read_to_end(&mut head) {
        stream = Box::new(Failed(Some(error)));
    }
    let order = order_of(&head);
    let stream = Box::new(Cursor::new(head).chain(stream));
    match order {
        Some(order) => {
            Box::new(Utf16 { stream, order, undecoded: Vec::new(), decoded: Cursor::default() })
        }
        None => stream,
    }
}

/// Without a byte order mark, ASCII text shows the order by its zero bytes.
fn order_of(head: &[u8]) -> Option<Order> {
    let (units, _) = head.as_chunks::<2>();
    let is_mostly = |is_ascii: fn(&&[u8; 2]) -> bool| {
        units.iter().filter(is_ascii).count() * 4 > units.len() * 3
    };
    match head {
        [0xff, 0xfe, ..] => Some(u16::from_le_bytes),
        [0xfe, 0xff, ..] => Some(u16::from_be_bytes),
        _ if is_mostly(|unit| matches!(unit, [1..=0x7f, 0])) => Some(u16::from_le_bytes),
        _ if is_mostly(|unit| matches!(unit, [0, 1..=0x7f])) => Some(u16::from_be_bytes),
        _ => None,
    }
}

struct Failed(Option<io::Error>);

impl Read for Failed {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.0.take().map_or(Ok(0), Err)
    }
}

struct Utf16<'a> {
    stream: Stream<'a>,
    order: Order,
    undecoded: Vec<u8>,
    decoded: Cursor<Vec<u8>>,
}

impl Read for Utf16<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.decoded.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            if self.stream.by_ref().take(PIECE_BYTES).read_to_end(&mut self.undecoded)? == 0 {
                return Ok(0);
            }
            let (mut units, _) = self.undecoded.as_chunks::<2>();
            if let [whole @ .., last] = units
                && HIGH_SURROGATES.contains(&(self.order)(*last))
            {
                units = whole;
            }
            let characters = char::decode_utf16(units.iter().copied().map(self.order));
            let text: String =
                characters.map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER)).collect();
            self.undecoded.drain(..units.len() * 2);
            self.decoded = Cursor::new(text.into_bytes());
        }
    }
}
