//! Quotes a line of source.

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use super::binaries::Binaries;
use crate::evidence::Blame;
use crate::input::open_regular;

const MOST_BYTES_READ: u64 = 32 << 20;
const LONGEST_QUOTE: usize = 240;

/// An input chooses the path and the line, so only sources are quoted, never a key or a password file.
const SOURCE_EXTENSIONS: &str = "c h cc cp cpp cxx c++ hh hpp hxx h++ ipp tcc tpp inl inc cu cuh hip cl \
     f for ftn fpp f77 f90 f95 f03 f08 f18 cuf s asm rs go py pyx jl java scala chpl upc r m";

impl Binaries {
    /// The text of the blamed line, if its file is at hand.
    pub fn source_line(&self, blame: &Blame) -> Option<String> {
        let recorded = Path::new(blame.file.as_deref()?);
        let extension = recorded.extension()?.to_str()?;
        SOURCE_EXTENSIONS.split(' ').find(|known| known.eq_ignore_ascii_case(extension))?;
        // A bare name would be read from the current folder, where it may be another file.
        let in_place =
            recorded.is_absolute().then(|| [self.search.on_target(recorded), recorded.into()]);
        let mut paths = self.search.mapped_sources(recorded).chain(in_place.into_iter().flatten());
        let file = paths.find_map(|path: PathBuf| open_regular(&path).ok())?;
        let mut lines = BufReader::new(file.take(MOST_BYTES_READ)).split(b'\n');
        let line = lines.nth(blame.line?.checked_sub(1)? as usize)?.ok()?;
        let text = String::from_utf8_lossy(line.trim_ascii()).replace('\t', " ");
        Some(text.chars().take(LONGEST_QUOTE).collect()).filter(|text: &String| !text.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::symbols::SearchPaths;

    #[test]
    fn a_source_map_leads_to_the_line_and_other_files_are_never_quoted() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["halo.c", "id_rsa"] {
            std::fs::write(folder.path().join(name), "first\n\tsecond();\n").unwrap();
        }
        let source_maps = vec![("/build".into(), folder.path().into())];
        let binaries = Binaries::new(SearchPaths { source_maps, ..SearchPaths::default() });
        let quote = |file: &str, line| {
            binaries.source_line(&Blame {
                file: Some(file.into()),
                line: Some(line),
                ..Blame::default()
            })
        };
        assert_eq!(quote("/build/halo.c", 2).as_deref(), Some("second();"));
        assert_eq!(quote("/build/halo.c", 9), None);
        assert_eq!(quote("/build/id_rsa", 1), None);
    }
}
