//! What the loader does differently on each CPU.

use goblin::elf::header::{
    EM_386, EM_AARCH64, EM_ARM, EM_PPC, EM_PPC64, EM_RISCV, EM_S390, EM_SPARCV9, EM_X86_64,
};
use goblin::elf::reloc::{R_386_COPY, R_AARCH64_COPY, R_ARM_COPY, R_RISCV_COPY, R_X86_64_COPY};

use crate::elf::Machine;

/// From each CPU's psABI; goblin has no names for them.
const R_PPC_COPY: u32 = 19;
const R_SPARC_COPY: u32 = 19;
const R_390_COPY: u32 = 9;

/// What `$PLATFORM` stands for.
pub fn platform(machine: Machine) -> String {
    if machine.number == EM_386 { "i686".into() } else { machine.name() }
}

/// The name of Debian's folder for its libraries.
pub fn triplet(machine: Machine) -> String {
    format!("{}-linux-gnu", machine.name().replace("ppc", "powerpc"))
}

pub fn is_this_cpu(machine: Machine) -> bool {
    triplet(machine).starts_with(std::env::consts::ARCH)
}

/// The folders of `glibc-hwcaps`, from the oldest CPU.
pub fn cpu_levels(machine: Machine) -> &'static [&'static str] {
    match machine.number {
        EM_X86_64 => &["x86-64-v2", "x86-64-v3", "x86-64-v4"],
        EM_PPC64 => &["power9", "power10"],
        _ => &[],
    }
}

pub fn copy_relocation(machine: Machine) -> Option<u32> {
    match machine.number {
        EM_X86_64 => Some(R_X86_64_COPY),
        EM_386 => Some(R_386_COPY),
        EM_AARCH64 => Some(R_AARCH64_COPY),
        EM_ARM => Some(R_ARM_COPY),
        EM_RISCV => Some(R_RISCV_COPY),
        EM_PPC | EM_PPC64 => Some(R_PPC_COPY),
        EM_SPARCV9 => Some(R_SPARC_COPY),
        EM_S390 => Some(R_390_COPY),
        _ => None,
    }
}

/// `64-bit x86_64`.
pub fn describe(machine: Machine) -> String {
    format!("{}-bit {}", 8 * machine.word_bytes, machine.name())
}
