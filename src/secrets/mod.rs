//! Finds tokens, keys and passwords in text: by what stands before them, or by their look.

mod addresses;

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::pattern::{compile, pattern};

pub const MASK: &str = "***";

/// How the name of a variable, a field or a flag that holds a secret ends.
const NAME: &str = r"(?i:(?:secret|token|passw(?:or)?d|passphrase|credentials?|cookie|[_-](?:pass|pwd|pw|auth)|(?:[_-]|api|access|secret|private)key)(?:[_-]?(?:id|base))?)";
const VALUE: &str = r#"(?:"([^"]+)|'([^']+)|([^\s"'&:=][^\s"'&]*))"#;

/// In each, the one group that takes part is the secret.
static PLACES: LazyLock<[Regex; 8]> = LazyLock::new(|| {
    [
        // The user's part of a URL (RFC 3986, 3.2.1), which a shortened text may end in.
        r"://(?:([^\s/@]*:\S*|[^\s/]+)@|([^\s/@]*:[^\s/]*)…)",
        r#"NAME["']?\s*(?:=>|[=:])\s*VALUE"#,
        r"(?:^|\s)-[\w-]*NAME\s+VALUE",
        r"[?&](?i:key|code|[\w-]*sig(?:nature)?)=VALUE",
        r#"(?i:authorization["']?\s*[=:]\s*["']?(?:(?:bearer|basic|token)\s+)?|\bbearer\s+)VALUE"#,
        r"\b(?:curl\s.*\s?(?:-u|--user)[ =]*[^\s:]+:|sshpass\s+-p\s*|login\s.*(?:-p|password)\s+)VALUE",
        // Tokens of GitHub, GitLab, Hugging Face, Slack, OpenAI and AWS, and JSON web tokens.
        r"\b((?:gh[opsru]_|github_pat_|gl[a-z]{2,4}-|xox[a-z]-|sk-)[\w-]{20,}|hf_[A-Za-z0-9]{30,}|A[KS]IA[A-Z0-9]{16}|eyJ[\w-]{8,}\.[\w.-]{8,})",
        r"PRIVATE KEY-----(.+)",
    ]
    .map(|place| compile(&place.replace("NAME", NAME).replace("VALUE", VALUE)))
});

/// Where the secrets stand. They may overlap.
pub fn find(text: &str) -> impl Iterator<Item = Range<usize>> {
    let placed = PLACES.iter().flat_map(move |place| place.captures_iter(text));
    let placed = placed.filter_map(|found| found.iter().skip(1).flatten().next());
    let random = pattern!(r"[\w+/]{32,}=*|^[A-Za-z0-9+/]{7,}=+$").find_iter(text);
    placed.chain(random.filter(|run| looks_random(run.as_str()))).map(|found| found.range())
}

/// Whether a variable of this name holds a secret.
pub fn is_named(name: &str) -> bool {
    static WHOLE: LazyLock<Regex> = LazyLock::new(|| compile(&format!("{NAME}$")));
    WHOLE.is_match(name)
}

/// The text without its secrets and its network addresses.
pub fn masked(text: &str) -> String {
    let mut secrets: Vec<_> = find(text).collect();
    secrets.sort_by_key(|secret| secret.start);
    let (mut shown, mut done) = (String::new(), 0);
    for secret in secrets {
        shown.extend(text.get(done..secret.start).into_iter().flat_map(|plain| [plain, MASK]));
        done = done.max(secret.end);
    }
    addresses::hidden(&(shown + &text[done..])).into()
}

/// Random bytes in base 64 change between capitals, small letters and digits at two places of
/// three; names, paths and mangled symbols at far fewer, and hashes lack one of the cases.
fn looks_random(run: &str) -> bool {
    let kind = |byte: &u8| (byte.is_ascii_uppercase(), byte.is_ascii_lowercase());
    let kinds: Vec<_> = run.as_bytes().iter().map(kind).collect();
    let changes = kinds.windows(2).filter(|pair| pair[0] != pair[1]).count();
    let has = |kind| 6 * kinds.iter().filter(|it| **it == kind).count() >= kinds.len();
    !run.contains('_') && has((true, false)) && has((false, true)) && 9 * changes >= 4 * run.len()
}

#[cfg(test)]
mod tests {
    use super::masked;

    #[test]
    fn a_secret_is_known_by_its_place_or_its_look() {
        for (text, expected) in [
            ("export S3_SECRET_ACCESS_KEY=a/b+c next", "export S3_SECRET_ACCESS_KEY=*** next"),
            ("{'password': 'two words', 'n': 1}", "{'password': '***', 'n': 1}"),
            ("get https://ann:p@ss@a.org/?token=t1&n=2", "get https://***@a.org/?token=***&n=2"),
            ("clone https://ann:cut-sho…", "clone https://***…"),
            ("fit --api-key  k1 --steps 4", "fit --api-key  *** --steps 4"),
            ("-H 'Authorization: Bearer b1'", "-H 'Authorization: Bearer ***'"),
            ("+ curl -u ann:pw1 a.org", "+ curl -u ann:*** a.org"),
            (&format!("using ghp_{}.", "a1".repeat(18)), "using ***."),
            (&"qT7+zK2mXw9RbN4d".repeat(4), "***"),
        ] {
            assert_eq!(masked(text), expected);
        }
    }

    #[test]
    fn what_only_sounds_like_one_stays() {
        for text in [
            "syntax error near unexpected token `fi'",
            "KeyError: 'rho', max_tokens=512, PWD=/work, lexer::token::next",
            "see https://example.org:8080/a",
            "/opt/Spack/Linux/OpenMPI4/x5kq2mz7c3vd4hw6yb2nr7tj3lf5ga4e/lib",
            "_ZN4Foam8fvMatrixIdE15solveSegregatedERKNS_10dictionaryE",
        ] {
            assert_eq!(masked(text), text);
        }
    }
}
