//! The program that a slow suite runs.

/// `HPCDIAG_BINARY` names an optimised build to test in place of Cargo's.
pub fn path() -> String {
    std::env::var("HPCDIAG_BINARY").unwrap_or(env!("CARGO_BIN_EXE_hpcdiag").into())
}
