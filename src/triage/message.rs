//! Takes out of a message all that differs from run to run.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::evidence::Host;
use crate::pattern::{compile, pattern};
use crate::words::file_name;

const LONGEST_MESSAGE: usize = 300;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Grain {
    /// As baselines have stored lines since the first release, and so never to be changed.
    Coarse,
    /// Also keeps exit codes, and the names of commands, scripts, quoted things and files without
    /// an extension.
    Fine,
}

/// Numbers, addresses, dates and hosts become `#`, and the path of a data file `*.ext`.
pub fn normalised(text: &str, hosts: &[Host], grain: Grain) -> String {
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
    let text = match grain {
        Grain::Coarse => text.into(),
        // A progress bar ends in no line feed, so a message can follow it.
        Grain::Fine => pattern!(r"^.*(?:it/s|s/it)[^\]]*\]| \(core dumped\)").replace_all(text, ""),
    };
    let text: String = text.chars().take(LONGEST_MESSAGE * 4).collect();
    let words = WORD.replace_all(&text, |found: &Captures| {
        let whole = found.get_match();
        let word = whole.as_str().trim_end_matches('.');
        let (before, after) = (&text[..whole.start()], &text[whole.end()..]);
        let is_speaker = before.is_empty() && after.starts_with(':');
        let kept = (grain == Grain::Fine && !hosts.contains(&word.into()))
            .then(|| telling(before, word, after));
        kept.flatten().unwrap_or_else(|| normalised_word(word, is_speaker, hosts))
            + &whole.as_str()[word.len()..]
    });
    let folded = FOLDS
        .iter()
        .fold(words.into_owned(), |text, (from, to)| from.replace_all(&text, *to).into_owned());
    folded.chars().take(LONGEST_MESSAGE).collect()
}

/// What is kept of a word that says which thing failed, or how.
fn telling(before: &str, word: &str, after: &str) -> Option<String> {
    let is_code = word.len() <= 3
        && word.bytes().all(|byte| byte.is_ascii_digit())
        && pattern!(r"(?i-u)\b(?:code|status|errno|signal|stop)[ :=(]*$").is_match(before);
    let is_quoted = before.ends_with(['\'', '"', '`']) && after.starts_with(['\'', '"', '`']);
    let is_command = before.ends_with(": ") && after.starts_with(':');
    let name = file_name(word);
    if is_code {
        return Some(word.into());
    }
    let is_a_script = pattern!(r"^[\w.-]+\.(?:sh|pl|R|jar)$").is_match(name);
    if is_a_script || is_path(word) && pattern!(r"^[A-Za-z_]+$").is_match(name) {
        return Some(pattern!(r"\d+").replace_all(name, "#").into());
    }
    let versioned =
        pattern!(r"^([a-z_]{2,})\d+$").captures(word).filter(|_| is_quoted || is_command)?;
    Some(format!("{}#", &versioned[1]))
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

#[cfg(test)]
mod tests {
    fn normalised(text: &str) -> String {
        super::normalised(text, &["tyr.example.org".into()], super::Grain::Fine)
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
            ("fit: 23%|##  | 23/100 [00:01<00:04, 9.1it/s]no mesh", "no mesh"),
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
            ("line 4: python3: command not found", "line 4: bowtie2: command not found"),
            ("cannot find /case/0/p", "cannot find /case/system/fvSchemes"),
            ("exited with status 1", "exited with status 3"),
            ("*** MPI_ERR_RANK", "*** MPI_ERR_COUNT"),
            ("write: Input/output error", "write: Input/format error"),
        ] {
            assert_ne!(normalised(one), normalised(other));
        }
    }
}
