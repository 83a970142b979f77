//! Opens an input, sees through its compression, and tells what it is by its content.

mod compression;
mod kind;

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

pub use compression::Compression;
pub use kind::Kind;

/// So much of a compressed text is read, however small it is stored.
const ALWAYS_INFLATED_BYTES: u64 = 256 << 20;

/// An opened input. It can be read any number of times, from any thread.
pub struct Input {
    /// The path as given, which is how evidence cites it.
    pub name: String,
    /// Where it is, unless it came through a pipe.
    pub path: Option<PathBuf>,
    pub kind: Kind,
    pub compression: Option<Compression>,
    /// The bytes as stored, so still compressed.
    pub file: File,
    pub length: u64,
}

impl Input {
    /// Opens what the user named. `-` is standard input; it and other pipes are spooled.
    pub fn open(path: &Path) -> Result<Input> {
        Input::open_as(path, &name_of(path))
    }

    /// Like [`Input::open`], for a file that evidence cites under another name.
    pub fn open_as(path: &Path, name: &str) -> Result<Input> {
        Input::try_open(path, name).with_context(|| format!("cannot read {name}"))
    }

    /// Of a regular file; a pipe cannot be opened a second time.
    pub fn kind_of(path: &Path) -> Option<Kind> {
        Some(path.is_file().then(|| Input::open(path))?.ok()?.kind)
    }

    fn try_open(path: &Path, name: &str) -> Result<Input> {
        let (file, path) = if path == Path::new("-") {
            (spool(io::stdin().lock())?, None)
        } else {
            let kind = path.metadata()?.file_type();
            if kind.is_dir() {
                bail!("it is a directory");
            } else if kind.is_fifo() || path == Path::new("/dev/null") {
                (spool(File::open(path)?)?, None)
            } else {
                (open_regular(path)?, Some(path.to_owned()))
            }
        };
        let length = file.metadata()?.len();
        let compression = Compression::detect(&read_head(Cursor { file: &file, at: 0 })?);
        let input = Input { name: name.into(), path, kind: Kind::Text, compression, file, length };
        let kind = Kind::detect(&read_head(input.stream()?)?);
        Ok(Input { kind, ..input })
    }

    /// How much to read of a text that may unpack to so many times its stored size. The limit also
    /// ends a file that grows faster than it is read.
    pub fn most_bytes(&self, inflation: u64) -> u64 {
        self.length.saturating_mul(inflation).max(ALWAYS_INFLATED_BYTES)
    }

    /// The content from its start, decompressed. A damaged stream gives its sound prefix, then an error.
    pub fn stream(&self) -> io::Result<Box<dyn Read + Send + '_>> {
        let stored = Cursor { file: &self.file, at: 0 };
        match self.compression {
            Some(compression) => compression.decoder(stored),
            None => Ok(Box::new(stored)),
        }
    }
}

/// Text in UTF-8, converted from what its byte order mark names. Without one it is left as it is.
pub fn decoded<R: Read>(stream: R) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(stream)
}

/// Opens a path only if it is a regular file. Every path that an input names goes through here,
/// since opening a FIFO blocks and opening a device can act on it.
pub fn open_regular(path: &Path) -> io::Result<File> {
    let refused = || io::Error::other("it is not a regular file");
    if !path.metadata()?.is_file() {
        return Err(refused());
    }
    // The path can be swapped between the two looks, so the open must not block either.
    let file =
        File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)?;
    if file.metadata()?.is_file() { Ok(file) } else { Err(refused()) }
}

/// How reports cite a path. Bytes that are not UTF-8 are escaped, so that two names stay two.
pub fn name_of(path: &Path) -> String {
    let chunks = path.as_os_str().as_encoded_bytes().utf8_chunks();
    chunks.map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect()
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Copies a pipe to a private file that has no name, so that nothing can outlive this process.
fn spool(mut pipe: impl Read) -> Result<File> {
    let mut file = tempfile::tempfile().context("cannot make a temporary file (see TMPDIR)")?;
    io::copy(&mut pipe, &mut file).context("cannot copy it to a temporary file (see TMPDIR)")?;
    Ok(file)
}

/// Enough of the start to tell the kind. An error after the first bytes is left for the reader to report.
fn read_head(stream: impl Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::with_capacity(kind::HEAD_BYTES);
    match stream.take(kind::HEAD_BYTES as u64).read_to_end(&mut head) {
        Err(error) if head.is_empty() => Err(error),
        _ => Ok(head),
    }
}

/// A read position of its own, so that several readers can share one file.
struct Cursor<'a> {
    file: &'a File,
    at: u64,
}

impl Read for Cursor<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read_at(buffer, self.at)?;
        self.at += count as u64;
        Ok(count)
    }
}
