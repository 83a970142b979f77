//! `hpcdiag check`, on programs that each test builds with `cc`.

mod bad_input;
mod bench;
mod libraries;
#[cfg(target_arch = "x86_64")]
mod preloads;
#[cfg(target_arch = "x86_64")]
mod variables;
