//! The integer registers of one frame, under their DWARF numbers.

/// The general registers of every supported CPU, and two slots that each CPU's file may name.
const SLOTS: usize = 34;

#[derive(Clone, Debug)]
pub struct Registers {
    pub pc: u64,
    /// The thread stopped at `pc`. Otherwise `pc` is a return address, just past a call.
    pub exact: bool,
    /// The stack pointer is only a lower bound, as after a step along AArch64's frame records.
    pub sp_estimated: bool,
    values: [u64; SLOTS],
    known: u64,
}

impl Registers {
    /// A stopped frame whose registers from number 0 are `values`.
    pub fn stopped_at(pc: u64, values: impl IntoIterator<Item = u64>) -> Self {
        let mut registers =
            Registers { pc, exact: true, sp_estimated: false, values: [0; SLOTS], known: 0 };
        for (number, value) in (0..).zip(values) {
            registers.set(number, Some(value));
        }
        registers
    }

    /// The start of the caller's registers: `preserved` has a bit for each one that carries over.
    pub fn returning_to(&self, pc: u64, preserved: u64) -> Self {
        let known = self.known & preserved;
        Registers { pc, exact: false, sp_estimated: false, values: self.values, known }
    }

    pub fn get(&self, number: u16) -> Option<u64> {
        let value = self.values.get(usize::from(number))?;
        (self.known >> number & 1 == 1).then_some(*value)
    }

    /// Like [`Registers::get`], for a number from a file, which must not reach a CPU's own slots.
    pub fn general(&self, number: u16) -> Option<u64> {
        self.get(number).filter(|_| number < 32)
    }

    pub fn set(&mut self, number: u16, value: Option<u64>) {
        if let Some(slot) = self.values.get_mut(usize::from(number)) {
            *slot = value.unwrap_or_default();
            self.known = self.known & !(1 << number) | u64::from(value.is_some()) << number;
        }
    }

    pub fn with(mut self, number: u16, value: Option<u64>) -> Self {
        self.set(number, value);
        self
    }

    pub fn values(&self) -> impl Iterator<Item = u64> {
        (0..SLOTS as u16).filter_map(|number| self.get(number))
    }

    /// The address that stands for this frame in tables: a return address may already belong to
    /// the next line or function.
    pub fn site(&self) -> u64 {
        if self.exact { self.pc } else { self.pc.wrapping_sub(1) }
    }
}
