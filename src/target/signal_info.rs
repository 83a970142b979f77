//! The numbers of a `siginfo_t`, and what they mean.

use crate::evidence::{Address, Numbering, Process, Sender, Signal, SignalName};

/// Linux's code for a signal of the kernel's own that has no address.
const SI_KERNEL: i32 = 128;

#[derive(Clone, Copy, Debug, Default)]
pub struct SignalInfo {
    pub number: i32,
    pub code: Option<i32>,
    /// These two share their place in a `siginfo_t`; the code says which one counts.
    pub address: Option<u64>,
    pub sender_pid: Option<u32>,
}

impl SignalInfo {
    /// As `process` received it.
    pub fn describe(self, process: &Process) -> Signal {
        let numbering = Numbering::of(process.os.as_deref(), process.arch.as_deref());
        let mut signal = Signal::from_number(self.number, numbering);

        let is_from_terminal =
            matches!(signal.name, SignalName::Int | SignalName::Quit | SignalName::Hup);
        let Some(code) = self.code else { return signal };
        signal.code = signal.code_name(code, numbering);
        if code > 0 {
            signal.sender = Some(if is_from_terminal { Sender::Other } else { Sender::Kernel });
            signal.address =
                self.address.filter(|_| signal.name.is_fault() && code != SI_KERNEL).map(Address);
        } else {
            // A sender outside the process's pid namespace shows as 0.
            let is_own = self.sender_pid == process.pid;
            signal.sender = Some(if is_own { Sender::Itself } else { Sender::Other });
            signal.sender_pid = self.sender_pid.filter(|pid| *pid != 0);
        }
        signal
    }
}
