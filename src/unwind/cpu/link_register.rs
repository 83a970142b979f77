//! Decides whether the link register of a stopped frame without unwind information names its caller.
//!
//! It does in a leaf function. In one that has made a call, it points back into the function itself.

use crate::evidence::FoundBy;
use crate::unwind::step::{Call, Cpu};
use crate::unwind::view::View;

/// A function without a symbol is taken to be no longer than this.
const LONGEST_LEAF: u64 = 16 << 10;

/// How far `link` can be trusted as the caller of `pc`; `None` if it is stale. `chained` is the
/// caller according to the chain of frames.
pub fn trust(
    cpu: &dyn Cpu,
    view: &View,
    pc: u64,
    link: u64,
    chained: Option<u64>,
) -> Option<FoundBy> {
    let program = view.program;
    if !view.is_code(link) || link == pc {
        return None;
    }
    if !view.is_code(pc) {
        return Some(FoundBy::LinkRegister);
    }
    if chained == Some(link) {
        return None;
    }
    if let Some(function) = program.function(pc) {
        return (!function.contains(link.wrapping_sub(1))).then_some(FoundBy::LinkRegister);
    }
    let is_in_another_function = program.function(link.wrapping_sub(1)).is_some();
    if is_in_another_function || program.module_base(link) != program.module_base(pc) {
        return Some(FoundBy::LinkRegister);
    }
    match cpu.call_before(view, link) {
        // A call from before `pc` to a start that lies between them cannot be the function's own.
        Some(Call::To(start)) if pc.wrapping_sub(start) < LONGEST_LEAF => {
            (!(start..pc).contains(&link)).then_some(FoundBy::LinkRegister)
        }
        _ => (link.abs_diff(pc) > LONGEST_LEAF).then_some(FoundBy::Scan),
    }
}
