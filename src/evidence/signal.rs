//! Signals, and the numbers that each platform gives them (signal(7), Solaris `signal_iso.h`).

use serde::{Deserialize, Serialize};

use super::address::Address;
use super::named::named;
use super::omission::is_default;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Signal {
    pub name: SignalName,
    pub number: Option<i32>,
    /// `SEGV_MAPERR`, `SI_USER`.
    pub code: Option<String>,
    /// What was accessed; for SIGFPE and SIGILL, the instruction.
    pub address: Option<Address>,
    #[serde(skip_serializing_if = "is_default")]
    pub sender: Option<Sender>,
    #[serde(skip_serializing_if = "is_default")]
    pub sender_pid: Option<u32>,
}

named! {
    /// The signals that the program tells apart.
    SignalName {
        Abrt = "SIGABRT",
        Bus = "SIGBUS",
        Chld = "SIGCHLD",
        Cont = "SIGCONT",
        Emt = "SIGEMT",
        Fpe = "SIGFPE",
        Hup = "SIGHUP",
        Ill = "SIGILL",
        Int = "SIGINT",
        Kill = "SIGKILL",
        Pipe = "SIGPIPE",
        Quit = "SIGQUIT",
        Segv = "SIGSEGV",
        Stop = "SIGSTOP",
        Sys = "SIGSYS",
        Term = "SIGTERM",
        Trap = "SIGTRAP",
        Tstp = "SIGTSTP",
        Ttin = "SIGTTIN",
        Ttou = "SIGTTOU",
    }
}

impl SignalName {
    /// The CPU raises it for one instruction, so it has an address and no message is its reason.
    pub fn is_fault(&self) -> bool {
        matches!(self, Self::Segv | Self::Bus | Self::Fpe | Self::Ill | Self::Trap | Self::Emt)
    }

    /// `SEGV`, with which its codes begin.
    pub fn family(&self) -> &str {
        self.as_str().trim_start_matches("SIG")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sender {
    /// The CPU trapped.
    Kernel,
    /// `raise` or `abort`.
    Itself,
    /// Another process or the terminal, often to end a hang.
    Other,
}

/// Which table of numbers a platform uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Numbering {
    #[default]
    Linux,
    /// Linux on SPARC and Alpha keeps these numbers too.
    Bsd,
    Solaris,
    /// Linux on MIPS has Solaris's numbers, and its own codes.
    Mips,
}

impl Numbering {
    pub fn of(os: Option<&str>, arch: Option<&str>) -> Self {
        match (os, arch) {
            (Some("solaris"), _) => Numbering::Solaris,
            (Some("macos" | "freebsd"), _) | (_, Some("alpha")) => Numbering::Bsd,
            (_, Some(arch)) if arch.starts_with("sparc") => Numbering::Bsd,
            (_, Some(arch)) if arch.starts_with("mips") => Numbering::Mips,
            _ => Numbering::Linux,
        }
    }

    /// Signal names from number 1.
    fn names(self) -> std::str::Split<'static, char> {
        let names = match self {
            Numbering::Linux => {
                "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD \
                 CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS"
            }
            Numbering::Bsd => {
                "HUP INT QUIT ILL TRAP ABRT EMT FPE KILL BUS SEGV SYS PIPE ALRM TERM URG STOP TSTP \
                 CONT CHLD TTIN TTOU IO XCPU XFSZ VTALRM PROF WINCH LOST USR1 USR2"
            }
            Numbering::Solaris | Numbering::Mips => {
                "HUP INT QUIT ILL TRAP ABRT EMT FPE KILL BUS SEGV SYS PIPE ALRM TERM USR1 USR2 CHLD \
                 PWR WINCH URG POLL STOP TSTP CONT TTIN TTOU VTALRM PROF XCPU XFSZ"
            }
        };
        names.split(' ')
    }
}

/// How `strsignal` and its relatives begin each description, in lower case.
const DESCRIPTIONS: &[(&str, &str)] = &[
    ("segmentation", "SEGV"),
    ("bus error", "BUS"),
    ("abort", "ABRT"),
    ("illegal instruction", "ILL"),
    ("floating", "FPE"),
    ("arithmetic exception", "FPE"),
    ("killed", "KILL"),
    ("terminate", "TERM"),
    ("interrupt", "INT"),
    ("hangup", "HUP"),
    ("trace/b", "TRAP"),
    ("broken pipe", "PIPE"),
    ("alarm clock", "ALRM"),
    ("cpu time limit", "XCPU"),
    ("file size limit", "XFSZ"),
    ("user defined signal 1", "USR1"),
    ("user defined signal 2", "USR2"),
    ("bad system call", "SYS"),
];

impl Signal {
    pub fn from_number(number: i32, numbering: Numbering) -> Signal {
        let index = usize::try_from(number).ok().and_then(|number| number.checked_sub(1));
        let name = index.and_then(|index| numbering.names().nth(index));
        let name = name.map_or_else(|| format!("SIG{number}"), |name| format!("SIG{name}"));
        Signal { name: name.into(), number: Some(number), ..Signal::default() }
    }

    /// Reads `SIGBUS`, `BUS`, `Bus error` or `10`.
    pub fn parse(text: &str, numbering: Numbering) -> Option<Signal> {
        let text = text.trim();
        if let Ok(number) = text.parse() {
            return (1..=64).contains(&number).then(|| Signal::from_number(number, numbering));
        }
        let lower = text.to_ascii_lowercase();
        let described = DESCRIPTIONS.iter().find(|(start, _)| lower.starts_with(start));
        let short = described.map_or(lower.trim_start_matches("sig"), |(_, name)| name);
        let index = numbering.names().position(|name| name.eq_ignore_ascii_case(short))?;
        Some(Signal::from_number(i32::try_from(index).ok()? + 1, numbering))
    }

    /// The name of this signal's `si_code`. Codes above 0 agree on Linux and Solaris.
    pub fn code_name(&self, code: i32, numbering: Numbering) -> Option<String> {
        let names = match (code, &self.name) {
            (0, _) => return Some("SI_USER".into()),
            (-1, _) if numbering == Numbering::Solaris => return Some("SI_LWP".into()),
            (-2, _) if numbering == Numbering::Solaris => return Some("SI_QUEUE".into()),
            (-1, _) => return Some("SI_QUEUE".into()),
            (-6, _) => return Some("SI_TKILL".into()),
            (128, _) => return Some("SI_KERNEL".into()),
            (_, SignalName::Segv) => "MAPERR ACCERR BNDERR PKUERR",
            (_, SignalName::Bus) => "ADRALN ADRERR OBJERR MCEERR_AR MCEERR_AO",
            (_, SignalName::Fpe) => "INTDIV INTOVF FLTDIV FLTOVF FLTUND FLTRES FLTINV FLTSUB",
            (_, SignalName::Ill) => "ILLOPC ILLOPN ILLADR ILLTRP PRVOPC PRVREG COPROC BADSTK",
            (_, SignalName::Trap) => "BRKPT TRACE",
            _ => return None,
        };
        let name = names.split(' ').nth(usize::try_from(code).ok()?.checked_sub(1)?)?;
        Some(format!("{}_{name}", self.name.family()))
    }

    /// Whether the process itself went wrong, as opposed to being told to stop.
    pub fn is_failure(&self) -> bool {
        let is_own =
            self.name.is_fault() || matches!(self.name, SignalName::Abrt | SignalName::Sys);
        is_own && self.sender != Some(Sender::Other)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ten_is_a_bus_error_only_on_sparc_and_its_relatives() {
        let name = |os, arch| Signal::from_number(10, Numbering::of(Some(os), Some(arch))).name;
        assert_eq!(name("linux", "sparc64"), SignalName::Bus);
        assert_eq!(name("solaris", "x86_64"), SignalName::Bus);
        assert_eq!(name("linux", "mips"), SignalName::Bus);
        assert_eq!(name("linux", "x86_64"), SignalName::Other("SIGUSR1".into()));
    }

    #[test]
    fn solaris_has_its_own_codes_for_signals_that_were_sent() {
        let name = |code, numbering| Signal::default().code_name(code, numbering).unwrap();
        assert_eq!(name(-1, Numbering::Linux), "SI_QUEUE");
        assert_eq!(name(-1, Numbering::Solaris), "SI_LWP");
        assert_eq!(name(-2, Numbering::Solaris), "SI_QUEUE");
    }

    #[test]
    fn names_descriptions_and_numbers_give_one_signal() {
        for text in ["SIGBUS", "BUS", "Bus Error", "7"] {
            let signal = Signal::parse(text, Numbering::Linux).unwrap();
            assert_eq!(
                signal.code_name(1, Numbering::Linux).as_deref(),
                Some("BUS_ADRALN"),
                "{text}"
            );
        }
    }
}
