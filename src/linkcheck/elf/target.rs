//! The CPU, word size and byte order of a file, which all files of a process share.

use goblin::elf::header::{
    EM_386, EM_AARCH64, EM_ARM, EM_PPC, EM_PPC64, EM_RISCV, EM_S390, EM_SPARCV9, EM_X86_64,
    machine_to_str,
};
use goblin::elf::reloc::{R_386_COPY, R_AARCH64_COPY, R_ARM_COPY, R_RISCV_COPY, R_X86_64_COPY};

/// From each CPU's psABI; goblin has no names for them.
const R_PPC_COPY: u32 = 19;
const R_SPARC_COPY: u32 = 19;
const R_390_COPY: u32 = 9;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Target {
    pub machine: u16,
    pub is_64: bool,
    pub little_endian: bool,
}

impl Target {
    /// As `uname -m` gives it.
    pub fn cpu(self) -> &'static str {
        match self.machine {
            EM_X86_64 => "x86_64",
            EM_386 => "i686",
            EM_AARCH64 => "aarch64",
            EM_PPC64 if self.little_endian => "ppc64le",
            EM_PPC64 => "ppc64",
            EM_SPARCV9 => "sparc64",
            EM_RISCV if self.is_64 => "riscv64",
            EM_S390 if self.is_64 => "s390x",
            other => machine_to_str(other),
        }
    }

    /// The name of Debian's folder for its libraries.
    pub fn triplet(self) -> String {
        let cpu = match self.cpu() {
            "i686" => "i386",
            "ppc64le" => "powerpc64le",
            "ppc64" => "powerpc64",
            same => same,
        };
        format!("{cpu}-linux-gnu")
    }

    pub fn is_this_cpu(self) -> bool {
        self.triplet().starts_with(std::env::consts::ARCH)
    }

    /// The folders of `glibc-hwcaps`, from the oldest CPU.
    pub fn cpu_levels(self) -> &'static [&'static str] {
        match self.machine {
            EM_X86_64 => &["x86-64-v2", "x86-64-v3", "x86-64-v4"],
            EM_PPC64 => &["power9", "power10"],
            _ => &[],
        }
    }

    pub fn copy_relocation(self) -> Option<u32> {
        match self.machine {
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
    pub fn describe(self) -> String {
        format!("{}-bit {}", if self.is_64 { 64 } else { 32 }, self.cpu())
    }
}
