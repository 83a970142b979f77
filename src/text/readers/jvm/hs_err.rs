//! Reads HotSpot's crash report (`hs_err_pid*.log`), and the banner that opens it, which the JVM
//! also prints on its own.

use std::collections::BTreeMap;

use super::frame;
use super::memory_map::{self, Mapping};
use crate::evidence::{
    Address, Fact, FactName, Frame, Numbering, Sender, Signal, SignalName, Thread,
};
use crate::pattern::pattern;
use crate::text::readers::draft::{Draft, Stack};
use crate::text::readers::format::{
    Format, Mark, Reach, Row, contains_any, starts_with_any, unwrapped,
};
use crate::text::readers::found::Found;
use crate::text::readers::syntax::{Groups, address_after, after, between, number_after};
use crate::text::readers::{operands, platform, signals};
use crate::words::first_word;

pub const FORMAT: Format = Format {
    literals: &[
        "java runtime environment",
        ") at pc=0x",
        "#  internal error (",
        "problematic frame:",
        "native frames: ",
        "dynamic libraries:",
        "siginfo:",
    ],
    opens,
    reach: Reach::Stream,
    read,
};

const BANNERS: &[&str] = &[
    "A fatal error has been detected by the Java",
    "An unexpected error has been detected by",
    "There is insufficient memory for the Java",
];

/// The banner of a memory failure lists everything that might have caused it.
const ADVICE: &[&str] = &[
    "Possible ",
    "The system is out of",
    "The process is running with",
    "In 32 bit mode",
    "This process ",
];

/// HotSpot keeps guard pages at the low end of a stack, and probes a shadow zone above them.
const GUARD_ZONE: u64 = 128 << 10;

/// How many lines of other ranks may come between two of a banner's.
const LONGEST_BANNER_GAP: u64 = 100;

fn opens(text: &str) -> bool {
    const STARTS: &[&str] = &[
        "# ",
        "siginfo:",
        "Current thread (",
        "Current CompileTask",
        "Stack: [",
        "Native frames:",
        "Java frames:",
        "-----",
    ];
    text == "#"
        || starts_with_any(text, STARTS)
        || frame::kind(text).is_some()
        || Mapping::parse(text).is_some()
}

/// The part of the report that the next line continues.
#[derive(Clone, Copy, Default, PartialEq)]
enum Part {
    #[default]
    Banner,
    ProblematicFrame,
    NativeFrames,
    JavaFrames,
    CompileTask,
    /// Sections of events, flags and limits, which mention many errors that ended nothing.
    Tables,
    Ended,
}

#[derive(Default)]
struct Report {
    draft: Draft,
    fact: Fact,
    part: Part,
    has_summary: bool,
    problematic: Option<Frame>,
    pc: Option<Address>,
    java_frames: Stack,
    stack_low: Option<Address>,
}

fn read(rows: &[&Row], found: &mut Found) {
    let mut report: Option<Report> = None;
    let mut earlier = Vec::new();
    for (at, row) in rows.iter().enumerate().filter(|(_, row)| row.is_unread()) {
        let text = row.text.trim_start_matches(['#', ' ']);
        let is_summary =
            contains_any(text, &[" at pc=0x", "Internal Error (", "Out of Memory Error ("])
                && !text.starts_with("Event");
        let starts = starts_with_any(text, BANNERS)
            || (is_summary
                && row.text.starts_with('#')
                && report.as_ref().is_none_or(|report| report.has_summary))
            || (report.is_none()
                && starts_with_any(
                    text,
                    &["Current thread (0x", "Native frames: ", "siginfo: si_"],
                ));
        if starts {
            earlier.extend(report.replace(Report::open(row, text)));
        }
        match &mut report {
            Some(report) if report.continues_banner(row) => {
                let whole = unwrapped(rows, at, opens);
                report.banner(row, whole.trim_start_matches(['#', ' ']), found);
            }
            Some(report) if report.part != Part::Ended => report.body(rows, at, found),
            _ => {}
        }
    }
    earlier.extend(report);
    // A banner that was cut short failed in the same code as a whole one with the same pc.
    let known = earlier.iter().filter_map(|report| Some((report.pc?, report.problematic.clone()?)));
    let known: BTreeMap<Address, Frame> = known.collect();
    for mut report in earlier {
        report.problematic = report.problematic.or_else(|| known.get(&report.pc?).cloned());
        report.finish(found);
    }
}

impl Report {
    fn open(row: &Row, text: &str) -> Report {
        let mut draft = Draft::open(row).signalled(None);
        let mut fact = Fact::new(FactName::JvmCrash).with("kind", "signal");
        if text.starts_with("There is insufficient") {
            fact = fact.with("kind", "out-of-memory");
            draft.cite(row);
        }
        Report { draft, fact, ..Report::default() }
    }

    fn continues_banner(&self, row: &Row) -> bool {
        let is_near = self
            .draft
            .process
            .span
            .is_some_and(|(_, last)| row.number.saturating_sub(last) <= LONGEST_BANNER_GAP);
        matches!(self.part, Part::Banner | Part::ProblematicFrame)
            && is_near
            && (row.text == "#" || row.text.starts_with("# "))
    }

    fn keep(&mut self, key: &str, value: Option<&str>) {
        if let Some(value) = value.filter(|value| !value.is_empty()) {
            self.fact.values.entry(key.into()).or_insert_with(|| value.into());
        }
    }

    fn banner(&mut self, row: &Row, text: &str, found: &mut Found) {
        self.draft.take(row);
        if std::mem::replace(&mut self.part, Part::Banner) == Part::ProblematicFrame {
            self.keep("frame", frame::kind(text).map(|_| first_word(text)));
            let frame = frame::hotspot(text, found);
            self.problematic = frame.map(|frame| Frame { log_line: Some(row.number), ..frame });
            self.draft.cite(row);
        } else if text.starts_with("Problematic frame:") {
            self.part = Part::ProblematicFrame;
        } else if text.contains(", pid=") && !self.has_summary {
            self.summary(row, text);
        } else if let Some(version) = text.strip_prefix("JRE version:") {
            let number = pattern!(r"\((?<number>\d[\w.+-]*)\)").captures(version);
            self.keep("version", number.and_then(|parts| parts.text("number")));
        } else if text.starts_with("Java VM:") {
            platform::learn(&mut self.draft.process, after(text, " mode").unwrap_or(text));
        } else if starts_with_any(
            text,
            &[
                "guarantee(",
                "assert(",
                "fatal error:",
                "Error:",
                "Native memory allocation",
                "Cannot create ",
            ],
        ) {
            self.keep("detail", Some(text.trim_end_matches('.')));
            self.draft.cite(row);
        } else if row.indent > 0 || starts_with_any(text, ADVICE) {
            row.mark(Mark::Listing);
        }
    }

    /// `SIGSEGV (0xb) at pc=0x7f18, pid=109, tid=110` or `Internal Error (file.cpp:12), pid=…`.
    fn summary(&mut self, row: &Row, text: &str) {
        self.has_summary = true;
        self.draft.cite(row);
        self.draft.process.pid = number_after(text, ", pid=");
        // JDK 8 prints `pthread_self`, which is no thread id.
        self.draft.thread.id =
            number_after(text, "tid=").filter(|id| (1..=u64::from(u32::MAX)).contains(id));
        self.pc = address_after(text, " at pc=");
        let name = match first_word(text) {
            "EXCEPTION_ACCESS_VIOLATION" | "EXCEPTION_STACK_OVERFLOW" => SignalName::Segv.as_str(),
            "EXCEPTION_ILLEGAL_INSTRUCTION" | "EXCEPTION_PRIV_INSTRUCTION" => {
                SignalName::Ill.as_str()
            }
            "EXCEPTION_IN_PAGE_ERROR" | "EXCEPTION_DATATYPE_MISALIGNMENT" => {
                SignalName::Bus.as_str()
            }
            name if name.starts_with("EXCEPTION_FLT") || name.starts_with("EXCEPTION_INT") => {
                SignalName::Fpe.as_str()
            }
            name => name,
        };
        let number = address_after(text, "(0x").and_then(|number| u8::try_from(number.0).ok());
        if name.starts_with("SIG") {
            self.draft.process.signal =
                signals::named(name, number.map(i32::from), Numbering::Linux);
            if let Some(signal) = &mut self.draft.process.signal
                && text.contains("(sent by kill)")
            {
                signal.sender = Some(Sender::Other);
            }
        } else if text.starts_with("Out of Memory") {
            self.fact.set("kind", "out-of-memory");
        } else if self.fact.text("kind") == Some("signal") {
            self.fact.set("kind", "internal-error");
        }
        if text.starts_with("EXCEPTION_STACK_OVERFLOW") {
            self.draft.process.facts.push(signals::stack_edge(None).citing(row.citation()));
        }
    }

    fn body(&mut self, rows: &[&Row], at: usize, found: &mut Found) {
        let (row, text) = (rows[at], rows[at].text.as_str());
        let whole = || unwrapped(rows, at, opens);
        if let Some((_, rest)) =
            frame::kind(text).filter(|_| matches!(self.part, Part::NativeFrames | Part::JavaFrames))
        {
            let is_whole = rest
                .rsplit_once(']')
                .map_or(rest.contains('('), |(_, symbol)| symbol.contains("+0x"));
            let frame = if is_whole {
                frame::hotspot(text, found)
            } else {
                frame::hotspot(&whole(), found)
            };
            self.keep("frame", Some(first_word(text)));
            match frame {
                Some(frame) if self.part == Part::NativeFrames => self.draft.push(row, frame),
                Some(frame) => self.java_frames.push(Frame { log_line: Some(row.number), ..frame }),
                None => {}
            }
        } else if let Some(mapping) = Mapping::parse(text) {
            mapping.describe(
                row,
                rows.get(at + 1).map(|next| next.text.as_str()),
                &mut self.draft.process,
                found,
            );
        } else if text.starts_with("Native frames:") && self.draft.stack.is_empty() {
            self.part = Part::NativeFrames;
        } else if text.starts_with("Java frames:") && self.java_frames.is_empty() {
            self.part = Part::JavaFrames;
        } else if text.starts_with("Current CompileTask:") {
            self.part = Part::CompileTask;
        } else if self.part == Part::CompileTask && !text.is_empty() {
            self.keep("method", whole().split(' ').find(|word| word.contains("::")));
            self.fact.evidence.push(row.citation());
            self.part = Part::Banner;
        } else if text.starts_with("Current thread (") {
            self.thread(row, &whole());
        } else if text.starts_with("siginfo:") {
            self.siginfo(row, &whole());
        } else if text.starts_with("Stack: [") {
            self.stack_low = address_after(text, "[");
        } else if text.starts_with("vm_info:") {
            platform::learn(&mut self.draft.process, after(text, " for ").unwrap_or_default());
            self.draft.take(row);
            self.part = Part::Ended;
        } else if text.contains("P R O C E S S") || text.starts_with("Registers:") {
            self.part = Part::Tables;
        } else if self.part == Part::Tables && !text.starts_with("LD_PRELOAD=") {
            self.registers(row);
            row.mark(Mark::Listing);
        }
    }

    /// `Current thread (0x7f18): JavaThread "C2 CompilerThread0" daemon [_thread_in_native, id=31, …`
    fn thread(&mut self, row: &Row, text: &str) {
        let class = after(text, "):").map(first_word).unwrap_or_default();
        let name = between(text, "\"", "\"");
        let kind = match class {
            _ if name.is_some_and(|name| name.contains("CompilerThread")) => "compiler",
            "GCTaskThread" | "ConcurrentGCThread" | "WorkerThread" | "GangWorker" => "collector",
            "VMThread" => "vm",
            _ => "java",
        };
        self.keep("thread", Some(kind));
        self.fact.evidence.push(row.citation());
        self.draft.thread.name = Some(name.unwrap_or(class).into());
        self.draft.thread.id = number_after(text, "id=").or(self.draft.thread.id);
    }

    /// `si_signo: 11 (SIGSEGV), si_code: 1 (SEGV_MAPERR), si_addr: 0x10`; older JDKs have `=`,
    /// and Windows has `reading address 0x10`.
    fn siginfo(&mut self, row: &Row, text: &str) {
        let text = text.replace('=', ": ");
        let name = after(&text, "si_signo: ").and_then(|rest| between(rest, "(", ")"));
        let known = self.draft.process.signal.take();
        let Some(mut signal) = known.or_else(|| Signal::parse(name?, Numbering::Linux)) else {
            return;
        };
        let code = after(&text, "si_code: ").and_then(|rest| first_word(rest).parse().ok());
        let numbering = Numbering::of(self.draft.process.os.as_deref(), None);
        signal.code = code.and_then(|code| signal.code_name(code, numbering));
        signal.address = address_after(&text, "si_addr: ").or(address_after(&text, "ing address "));
        // The banner says "sent by kill" even if the process itself was the sender.
        signal.sender = None;
        signal.sender_pid = number_after(&text, "pid: ").or(number_after(&text, "sent from pid "));
        self.draft.process.signal = Some(signal);
        self.draft.cite(row);
    }

    /// `RAX=0x00007f18, RBX=0x…`. x86 gives no address for a fault on what cannot be a pointer, so
    /// only a register can show it.
    fn registers(&mut self, row: &Row) {
        let process = &mut self.draft.process;
        let has_no_address =
            process.signal.as_ref().is_some_and(|it| it.code.as_deref() == Some("SI_KERNEL"));
        if has_no_address && row.text.starts_with('R') && row.text.contains(", R") {
            let operand = |(name, value): (&str, &str)| {
                let value = Address::parse(value).filter(|value| !value.is_near_null())?;
                let name = format!("register {}", name.trim());
                Some(
                    operands::operand(&name, value.0, operands::pointer(1), false)?
                        .citing(row.citation()),
                )
            };
            let registers = row.text.split(", ").filter_map(|it| it.split_once('='));
            process.facts.extend(registers.filter_map(operand));
        }
    }

    fn finish(mut self, found: &mut Found) {
        let name = Some("Java frames".into());
        let java = self.java_frames.into_thread(Thread { name, ..Thread::default() });
        let stack = &mut self.draft.stack;
        if stack.is_empty() {
            self.problematic.into_iter().for_each(|frame| stack.push(frame));
        }
        // The native walk often stops at code without frame pointers, short of the Java frames.
        let is_shown =
            |frame: &Frame| stack.innermost().iter().any(|shown| shown.function == frame.function);
        let is_apart = java.frames.first().is_some_and(|frame| !is_shown(frame));
        let mut process = self.draft.finish();
        process.threads.extend(is_apart.then_some(java));
        if let Some(frame) = process.threads.iter_mut().flat_map(|thread| &mut thread.frames).next()
        {
            frame.pc = frame.pc.or(self.pc.filter(|_| process.signal.is_some()));
        }
        memory_map::place_frames(&mut process);
        let segfault = process.signal.as_ref().filter(|signal| signal.name == SignalName::Segv);
        let address = segfault.and_then(|signal| signal.address);
        if address
            .zip(self.stack_low)
            .is_some_and(|(address, low)| address.0.abs_diff(low.0) < GUARD_ZONE)
        {
            process.facts.push(signals::stack_edge(address));
        }
        self.fact.evidence.splice(0..0, process.evidence.iter().cloned());
        if !process.evidence.is_empty()
            || process.threads.iter().any(|thread| !thread.frames.is_empty())
        {
            process.facts.push(self.fact);
            process.program = Some("java".into());
            found.add(process);
        }
    }
}
