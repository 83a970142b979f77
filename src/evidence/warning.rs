//! What limits an analysis.

use serde::{Deserialize, Serialize};

use super::named::named;

/// Something that limits the analysis, such as a truncated core or a missing library.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Warning {
    pub code: WarningCode,
    pub source: Option<String>,
    pub message: String,
}

impl Warning {
    pub fn new(code: WarningCode, source: &str, message: impl Into<String>) -> Self {
        Warning { code, source: Some(source.into()), message: message.into() }
    }

    /// It says that an input, or the end of one, was not read. A failure may be in that part.
    pub fn is_of_a_loss(&self) -> bool {
        use WarningCode::{ArchiveEntrySkipped, ArchiveTruncated, LogTruncated, UnreadableInput};
        matches!(self.code, ArchiveEntrySkipped | ArchiveTruncated | LogTruncated | UnreadableInput)
    }
}

named! {
    /// `docs/reports.md` says what each means.
    WarningCode {
        ArchiveEntrySkipped = "archive-entry-skipped",
        ArchiveTruncated = "archive-truncated",
        AttachRefused = "attach-refused",
        BaselineVague = "baseline-vague",
        BinaryDamaged = "binary-damaged",
        BinaryMismatch = "binary-mismatch",
        BinaryMissing = "binary-missing",
        BinaryUnverified = "binary-unverified",
        CoreTruncated = "core-truncated",
        CoresSkipped = "cores-skipped",
        CpuUnsupported = "cpu-unsupported",
        FindingsTruncated = "findings-truncated",
        JobRunning = "job-running",
        Limit = "limit",
        LineTruncated = "line-truncated",
        LinkSkipped = "link-skipped",
        LogCrowded = "log-crowded",
        LogTruncated = "log-truncated",
        NoJobs = "no-jobs",
        NodeSilent = "node-silent",
        OnlyLaunchers = "only-launchers",
        OutputMissing = "output-missing",
        ProcessGone = "process-gone",
        ProcessPartlyRead = "process-partly-read",
        ProgramSkipped = "program-skipped",
        PythonUnread = "python-unread",
        SeveralSteps = "several-steps",
        StacksTruncated = "stacks-truncated",
        StaticProgram = "static-program",
        SymbolsMissing = "symbols-missing",
        SymbolsUnread = "symbols-unread",
        UnreadableInput = "unreadable-input",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_of_a_later_release_is_kept() {
        let stored = r#"{"code":"not-yet-known","source":null,"message":"m"}"#;
        let warning: Warning = serde_json::from_str(stored).unwrap();
        assert_eq!(serde_json::to_string(&warning).unwrap(), stored);
    }

    #[test]
    fn the_manual_lists_each_code() {
        let manual = include_str!("../../docs/reports.md");
        for code in WarningCode::NAMES {
            assert!(manual.contains(&format!("`{code}`")), "{code}");
        }
    }
}
