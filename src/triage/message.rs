//! What a failure without a stack is known by: its message, less all that differs from run to run.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::evidence::{Diagnosis, Host, Line, Log, Report};
use crate::pattern::compile;
use crate::words::file_name;

const LONGEST_MESSAGE: usize = 300;
/// A program's last words are at most this many lines before the launcher's notice.
const LAST_WORDS_WITHIN: u64 = 40;

/// Numbers, addresses, dates and hosts become `#`, and the path of a data file `*.ext`.
pub fn normalised(text: &str, hosts: &[Host]) -> String {
    static WORD: LazyLock<Regex> = LazyLock::new(|| compile(r"(?-u)[\w./~+-]+"));
    static FOLDS: LazyLock<[(Regex, &str); 6]> = LazyLock::new(|| {
        let dates = "Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec";
        [
            // A shell repeats the arguments of the command that died.
            (r"(line #: # [A-Z][a-z ]+(?:\(core dumped\) )?[^ ]+) .*", "$1"),
            (r" \(core dumped\)", ""),
            (&format!(r"(?-u)\(nil\)|\b(?:{dates})\b"), "#"),
            (r"(?-u)# ?(?:(?i:[kmgt]i?b?)|bytes?|B)\b", "#"),
            (r"#(?:[ ,:.TeE+-]*#)+", "#"),
            (r"(task|rank|node|event)s\b", "$1"),
        ]
        .map(|(from, to)| (compile(from), to))
    });
    let text: String = text.chars().take(LONGEST_MESSAGE * 4).collect();
    let words = WORD.replace_all(&text, |found: &Captures| {
        let whole = found.get_match();
        let word = whole.as_str().trim_end_matches('.');
        let is_speaker = whole.start() == 0 && text[whole.end()..].starts_with(':');
        normalised_word(word, is_speaker, hosts) + &whole.as_str()[word.len()..]
    });
    let folded = FOLDS
        .iter()
        .fold(words.into_owned(), |text, (from, to)| from.replace_all(&text, *to).into_owned());
    folded.chars().take(LONGEST_MESSAGE).collect()
}

fn normalised_word(word: &str, is_speaker: bool, hosts: &[Host]) -> String {
    static CODE: LazyLock<Regex> = LazyLock::new(|| {
        compile(
            r"(?i)^(.+\.(?:so|c|cc|cpp|cxx|cu|h|hpp|f|f[0-9]{2}|py|rs|java|jl|exe|x))(?:\.[0-9.]+)?$",
        )
    });
    // An address, a hash, or a name such as `cn017` or `r3n06.example.org`.
    static SERIAL: LazyLock<Regex> = LazyLock::new(|| {
        compile(
            r"(?-u)^(?:0[xX][[:xdigit:]]+|[[:xdigit:]-]{8,}|[a-z][a-z\d-]*\d(?:\.[a-z\d.-]+)?)$",
        )
    });
    static NUMBER: LazyLock<Regex> =
        LazyLock::new(|| compile(r"(?-u)^[+-]?\d+|0[xX][[:xdigit:]]+|\d+"));
    let name = file_name(word);
    if let Some(code) = CODE.captures(name) {
        return code[1].into();
    }
    if let Some((folder, _)) = word.rsplit_once('/').filter(|_| is_path(word))
        && !(is_speaker || folder.ends_with("bin") || folder == "." && !name.contains('.'))
    {
        let extension = name.rsplit_once('.').map(|(_, extension)| extension);
        return match extension.filter(|text| text.starts_with(char::is_alphabetic)) {
            Some(extension) => format!("*.{}", NUMBER.replace_all(extension, "#")),
            None => "*".into(),
        };
    }
    let word = if is_path(word) { name } else { word };
    let is_host = hosts.contains(&word.into());
    if is_host || SERIAL.is_match(word) { "#".into() } else { NUMBER.replace_all(word, "#").into() }
}

/// `Input/output` and `3/4` are not paths.
fn is_path(word: &str) -> bool {
    word.split_once('/').is_some_and(|(first, rest)| {
        first.is_empty() || first == "~" || first.starts_with('.') || rest.contains(['/', '.'])
    })
}

/// The program's own last complaint, which tells apart failures that a launcher reports alike.
pub fn last_words<'a>(report: &'a Report, failure: &Diagnosis) -> Option<&'a Line> {
    static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
        compile(
            r"(?i-u)\b(?:fatal|panic|error|abort|fail|cannot|can't|could not|unable|invalid|not found|diverge|stopping)",
        )
    });
    static BYSTANDER: LazyLock<Regex> = LazyLock::new(|| {
        compile(
            r"(?i-u)^(?:srun|slurmstepd|mpirun|mpiexec|prterun|aprun|jsrun|\[(?:mpiexec|proxy|[\d-]+T[\d:.]+\] error: ))|warning|MPI_Abort|error ?code|\b(?:0|no) (?:error|fail)|error (?:norm|estimate|=)|job to be terminated|job has been aborted|failure of the peer|-{8}",
        )
    });
    let deciding = failure.evidence.first()?;
    let in_log = |log: &'a Log| {
        let end = deciding
            .line
            .filter(|_| log.source == deciding.source)
            .unwrap_or(log.length.saturating_add(1));
        let near = end.saturating_sub(LAST_WORDS_WITHIN)..end;
        log.lines.iter().rev().find(|line| {
            near.contains(&line.number)
                && !(line.handled || line.listing)
                && COMPLAINT.is_match(&line.text)
                && !BYSTANDER.is_match(&line.text)
        })
    };
    let logs = &report.evidence.logs;
    let same = logs.iter().find(|log| log.source == deciding.source);
    same.and_then(in_log).or_else(|| logs.iter().find_map(in_log))
}

#[cfg(test)]
mod tests {
    fn normalised(text: &str) -> String {
        super::normalised(text, &["tyr.example.org".into()])
    }

    #[test]
    fn what_differs_between_runs_is_left_out() {
        for (one, other) in [
            (
                "srun: error: tyr: task 0: Aborted",
                "srun: error: r3n06: tasks 1-3,7: Aborted (core dumped)",
            ),
            ("Cannot open '/scratch/ann/run3/a.dat'.", "Cannot open '../b/mesh_12.dat'."),
            ("/home/a/bin/hydro: needs /opt/libeos.so.2", "./hydro: needs /usr/lib/libeos.so.3.1"),
            (
                "Tried 512.00 MiB at 0x7f3a on Mon Jan 5 10:00:01",
                "Tried 2 GiB at (nil) on Tue Feb 16 09:12:44",
            ),
            ("dt = -1.5e-07 in cell 12", "dt = 3 in cell 99041"),
            (
                "run.sh: line 9: 22 Killed ./ray --scene hall",
                "run.sh: line 12: 3141 Killed ./ray --scene nave",
            ),
        ] {
            assert_eq!(normalised(one), normalised(other));
        }
    }

    #[test]
    fn what_tells_bugs_apart_is_kept() {
        for (one, other) in [
            ("cannot load libhdf5.so.200", "cannot load libfftw3.so.3"),
            ("At line 3 of file /src/a/flux.f90", "At line 3 of file /src/a/mesh.f90"),
            ("Cannot open /data/grid.nc", "Cannot open /data/setup.nml"),
            ("*** MPI_ERR_RANK", "*** MPI_ERR_COUNT"),
            ("write: Input/output error", "write: Input/format error"),
        ] {
            assert_ne!(normalised(one), normalised(other));
        }
    }
}
