//! Reads signals from the words that tools print for them, and finds the frame that one stopped.

use super::format::contains_any;
use super::platform;
use crate::evidence::{
    Address, ClassCache, ClassRole as Is, Fact, FactName, Frame, Named, Numbering, Process, Sender,
    Signal, SignalName, Thread,
};

/// How Open MPI, UCX, lldb, dbx and valgrind describe each `si_code`, in lower case.
const CODES: &[(&str, &str)] = &[
    ("not mapped", "SEGV_MAPERR"),
    ("not within mapped", "SEGV_MAPERR"),
    ("no mapping at", "SEGV_MAPERR"),
    ("invalid address (", "SEGV_MAPERR"),
    ("permissions", "SEGV_ACCERR"),
    ("access protected", "SEGV_ACCERR"),
    ("access to address exceeded", "SEGV_ACCERR"),
    ("alignment", "BUS_ADRALN"),
    ("physical address", "BUS_ADRERR"),
    ("illegal address", "BUS_ADRERR"),
    ("hardware error", "BUS_OBJERR"),
    ("integer divide", "FPE_INTDIV"),
    ("integer overflow", "FPE_INTOVF"),
    ("point divide", "FPE_FLTDIV"),
    ("floating divide", "FPE_FLTDIV"),
    ("point overflow", "FPE_FLTOVF"),
    ("floating overflow", "FPE_FLTOVF"),
    ("underflow", "FPE_FLTUND"),
    ("inexact", "FPE_FLTRES"),
    ("invalid floating", "FPE_FLTINV"),
    ("point invalid", "FPE_FLTINV"),
    ("floating invalid", "FPE_FLTINV"),
    ("illegal opcode", "ILL_ILLOPC"),
    ("illegal operand", "ILL_ILLOPN"),
    ("privileged opcode", "ILL_PRVOPC"),
    ("sent by the kernel", "SI_KERNEL"),
    ("general protection", "SI_KERNEL"),
    ("tkill", "SI_TKILL"),
    ("kill(2)", "SI_USER"),
];

/// A handler's own frames are few, so the trampoline is among the first.
const DEEPEST_TRAMPOLINE: usize = 8;

/// How many frames of the C library may lie above `abort`.
const DEEPEST_ABORT: usize = 6;

/// A signal printed as both name (or description) and number, whatever the platform's numbers.
pub fn named(name: &str, number: Option<i32>, numbering: Numbering) -> Option<Signal> {
    match Signal::parse(name, numbering) {
        Some(signal) => Some(Signal { number: number.or(signal.number), ..signal }),
        None => number.map(|number| Signal::from_number(number, numbering)),
    }
}

/// The code of `signal` that these words describe.
pub fn code_in(signal: &Signal, words: &str) -> Option<String> {
    let words = words.to_ascii_lowercase();
    let family = signal.name.family();
    let fits = |code: &str| code.starts_with(family) || code.starts_with("SI_");
    CODES.iter().find(|(sign, code)| fits(code) && words.contains(sign)).map(|row| row.1.into())
}

/// The signal that macOS sends for a Mach exception such as `EXC_BAD_ACCESS (code=1, address=0x8)`.
pub fn from_mach(text: &str) -> Option<Signal> {
    let is = |signs: &[&str]| contains_any(text, signs);
    let (name, code) = match text.split([' ', '(']).next()? {
        "EXC_BAD_ACCESS" if is(&["_ALIGN", "code=257", "code=259"]) => ("BUS", Some("BUS_ADRALN")),
        "EXC_BAD_ACCESS" if is(&["GPFLT"]) => ("SEGV", Some("SI_KERNEL")),
        "EXC_BAD_ACCESS" if is(&["code=10,", "KERN_MEMORY_ERROR"]) => ("BUS", Some("BUS_ADRERR")),
        "EXC_BAD_ACCESS" if is(&["code=2,", "KERN_PROTECTION"]) => ("SEGV", Some("SEGV_ACCERR")),
        "EXC_BAD_ACCESS" => ("SEGV", Some("SEGV_MAPERR")),
        "EXC_BAD_INSTRUCTION" => ("ILL", None),
        "EXC_ARITHMETIC" => ("FPE", is(&["EXC_I386_DIV"]).then_some("FPE_INTDIV")),
        "EXC_BREAKPOINT" => ("TRAP", None),
        _ => return None,
    };
    Some(Signal { code: code.map(Into::into), ..Signal::parse(name, Numbering::Bsd)? })
}

/// Whether a debugger reports this signal for a process that it merely attached to or paused.
pub fn only_pauses(signal: &Signal) -> bool {
    use SignalName::{Chld, Cont, Int, Stop, Tstp, Ttin, Ttou};
    matches!(signal.name, Int | Stop | Tstp | Cont | Ttin | Ttou | Chld)
}

pub fn stack_edge(address: Option<Address>) -> Fact {
    Fact::new(FactName::FaultAddress).with("kind", "stack-edge").with_known("address", address)
}

/// In a stack that a signal handler printed, marks the frame below the trampoline.
pub fn mark_interrupted(frames: &mut [Frame], classes: &mut ClassCache) -> bool {
    if frames.iter().any(|frame| frame.interrupted) {
        return true;
    }
    let trampoline =
        frames.iter().take(DEEPEST_TRAMPOLINE).position(|frame| may_be_trampoline(frame, classes));
    trampoline.and_then(|at| frames.get_mut(at + 1)).map(|frame| frame.interrupted = true).is_some()
}

/// In a stack that a debugger printed, marks the frame below each trampoline that has its name.
pub fn mark_below_trampolines(threads: &mut [Thread], classes: &mut ClassCache) {
    for thread in threads {
        let mut below = false;
        for frame in &mut thread.frames {
            frame.interrupted |= below;
            below = Is::Trampoline.is_in(classes.by(Named::Function, frame));
        }
    }
}

/// No exported symbol covers the C library's trampoline, so it is usually nameless.
fn may_be_trampoline(frame: &Frame, classes: &mut ClassCache) -> bool {
    let best = if frame.function.is_some() { Named::Function } else { Named::Module };
    let classes = classes.by(best, frame) | classes.by(Named::File, frame);
    Is::Trampoline.is_in(classes) || Is::PossibleTrampoline.is_in(classes)
}

/// Fills in what follows from a report's signal and stacks, and drops what only seems to.
pub fn settle(process: &mut Process, classes: &mut ClassCache) {
    if process.signal.is_none() {
        infer_abort(process, classes);
    }
    renumber(process);
    let Some(signal) = &mut process.signal else { return };
    // Code -1 is `SI_QUEUE` on Linux, and on Solaris what `raise` gives.
    if process.os.as_deref() == Some("solaris") && signal.code.as_deref() == Some("SI_QUEUE") {
        signal.code = Some("SI_LWP".into());
    }
    let code = signal.code.as_deref();
    // With these codes `si_addr` is no address: the kernel leaves it 0, or it overlays a pid.
    if code.is_some_and(|code| code.starts_with("SI_")) || !signal.name.is_fault() {
        signal.address = None;
    }
    let sent_by_another = signal.sender_pid.zip(process.pid).map(|(sender, pid)| sender != pid);
    signal.sender = signal.sender.or(match (code, sent_by_another) {
        (_, Some(true)) => Some(Sender::Other),
        (Some("SI_TKILL" | "SI_LWP"), _) | (_, Some(false)) => Some(Sender::Itself),
        _ if !signal.is_failure() && signal.name != SignalName::Pipe => Some(Sender::Other),
        (Some("SI_USER" | "SI_QUEUE") | None, _) => None,
        (Some(_), _) => Some(Sender::Kernel),
    });
    let crashed = process.threads.iter().filter(|thread| thread.crashed);
    let pc = crashed.filter_map(faulting_frame).find_map(|frame| frame.pc);
    if signal.name == SignalName::Segv && signal.address.is_none() {
        // A call through a null pointer faults at its target.
        signal.address = pc.filter(|pc| pc.is_near_null());
    }
    let is_access = matches!(signal.name, SignalName::Segv | SignalName::Bus);
    let target = pc.filter(|_| is_access && signal.address == pc);
    if let Some(target) = target.filter(|_| process.fact(FactName::Instruction).is_none()) {
        process
            .facts
            .push(Fact::new(FactName::Instruction).with("access", "fetch").with("target", target));
    }
}

/// A bare 10 is read as SIGUSR1 until the frames have shown a platform on which it is SIGBUS.
fn renumber(process: &mut Process) {
    let bus_error = Signal::from_number(10, platform::numbering(process));
    let is_named =
        process.evidence.iter().any(|it| contains_any(&it.text, &["USR1", "ser defined"]));
    if bus_error.name != SignalName::Bus || is_named {
        return;
    }
    let is_misread = |signal: &Signal| signal.number == bus_error.number && !signal.is_failure();
    for thread in &mut process.threads {
        for signal in thread
            .frames
            .iter_mut()
            .filter_map(|it| it.signal.as_deref_mut())
            .filter(|it| is_misread(it))
        {
            (signal.name, thread.crashed) = (SignalName::Bus, true);
        }
    }
    if let Some(signal) = process.signal.as_mut().filter(|it| is_misread(it)) {
        signal.name = SignalName::Bus;
        process.threads.iter_mut().take(1).for_each(|thread| thread.crashed = true);
    }
}

/// Whether a handler in this stack caught a failure.
pub fn handles_fault(frames: &[Frame]) -> bool {
    frames.iter().flat_map(|frame| &frame.signal).any(|signal| signal.is_failure())
}

fn faulting_frame(thread: &Thread) -> Option<&Frame> {
    thread.frames.iter().find(|frame| frame.interrupted).or(thread.frames.first())
}

/// Several tools print no signal, but a thread inside `abort` has raised one.
fn infer_abort(process: &mut Process, classes: &mut ClassCache) {
    let aborts = |thread: &Thread| {
        let mut top = thread.frames.iter().take(DEEPEST_ABORT);
        top.any(|frame| Is::AbortCall.is_in(classes.by(Named::Function, frame)))
    };
    let Some(at) = process.threads.iter().position(aborts) else { return };
    for (index, thread) in process.threads.iter_mut().enumerate() {
        thread.crashed = index == at;
    }
    let signal = Signal::parse(SignalName::Abrt.as_str(), Numbering::Linux);
    process.signal = signal.map(|signal| Signal { sender: Some(Sender::Itself), ..signal });
}
