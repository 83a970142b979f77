//! What a thread in an MPI call passed to it, and where its callers' counters stand. Both come from
//! the program's own frames, so the MPI library needs no debug information.

use std::collections::BTreeMap;

use super::culprit::short;
use super::object::Object;
use super::scope::Scope;
use super::trace::Trace;
use crate::evidence::Transfer;
use crate::inspect::instruction::{Operand, extend};
use crate::names;
use crate::symbols::{FrameState, Home, Kind};

const MOST_FRAMES: usize = 64;
const MOST_COUNTERS: usize = 64;

/// The positions of a call's peer, each followed by its tag (MPI 4.1, chapter 3). The communicator
/// follows the last tag. A call that does both has its send first.
const CALLS: [(&str, &[usize]); 8] = [
    ("MPI_Send", &[3]),
    ("MPI_Ssend", &[3]),
    ("MPI_Rsend", &[3]),
    ("MPI_Recv", &[3]),
    ("MPI_Probe", &[0]),
    ("MPI_Mprobe", &[0]),
    ("MPI_Sendrecv", &[3, 8]),
    ("MPI_Sendrecv_replace", &[3, 5]),
];
// `MPI_COMM_WORLD`, from the two libraries' `mpi.h` and `mpif.h`.
const MPICH_WORLD: u64 = 0x4400_0000;
const OPEN_MPI_FORTRAN_WORLD: u64 = 0;
const OPEN_MPI_WORLD: &str = "ompi_mpi_comm_world";

pub struct MpiCall<'a> {
    caller: Scope<'a>,
    name: String,
    /// Fortran passes every argument by its address.
    is_by_address: bool,
}

impl<'a> MpiCall<'a> {
    /// The outermost one in the stack of which `top` is the innermost frame.
    pub fn find(top: Scope<'a>) -> Option<Self> {
        let own = top.outwards().take(MOST_FRAMES).filter(|it| it.space().is_own(it.frame.site));
        let calls = own.filter_map(|caller| {
            let symbol = caller.callee_name()?;
            // Compilers give Fortran's names in lower case.
            let is_by_address = symbol.contains("mpi_");
            Some(MpiCall { caller, name: names::mpi_call(&symbol)?, is_by_address })
        });
        calls.last()
    }

    pub fn transfer(&self) -> Option<Transfer> {
        let (_, peers) = CALLS.iter().find(|(name, _)| *name == self.name)?;
        let (last, is_both) = (*peers.last()?, peers.len() > 1);
        // Wildcards and the null peer are negative in both libraries.
        let number = |at: usize| Some(self.argument(at)? as i32);
        let rank = |at: usize| u32::try_from(number(at)?).ok();
        let is_world = self.argument(last + 2).is_some_and(|it| self.is_world(it));
        let transfer = Transfer {
            peer: rank(last).filter(|_| is_world),
            local_peer: rank(last).filter(|_| !is_world),
            tag: number(last + 1),
            sent_to: rank(peers[0]).filter(|_| is_both && is_world),
            sent_tag: number(peers[0] + 1).filter(|_| is_both),
        };
        (transfer != Transfer::default()).then_some(transfer)
    }

    /// The integers of the callers and of their structures, by `NAME in FUNCTION`.
    pub fn counters(&self) -> BTreeMap<String, i64> {
        let scopes = || self.caller.outwards().take(MOST_FRAMES);
        let variables = || {
            scopes().flat_map(|scope| scope.variables().iter().map(move |it| (scope, &it.object)))
        };
        let members = variables().flat_map(|(scope, object)| {
            let target = object.pointing(scope).filter(|_| object.of.kind() != Kind::Array);
            let target =
                target.and_then(|it| Some(object.target(it.target?, Home::Memory(it.address?))));
            let whole = target.unwrap_or_else(|| object.clone());
            whole.members().into_iter().map(move |member| (scope, member.2))
        });
        let counter = |(scope, object): (Scope, Object)| {
            let is_signed = object.of.kind() == Kind::Signed;
            let bytes = object
                .of
                .bytes()
                .filter(|it| *it >= 4 && (is_signed || object.of.kind() == Kind::Unsigned))?;
            let value = extend(object.number(scope)?, bytes, is_signed).cast_signed();
            Some((format!("{} in {}", object.name(), short(&object.function)), value))
        };
        let all = variables().map(|(scope, object)| (scope, object.clone())).chain(members);
        all.filter_map(counter).take(MOST_COUNTERS).collect()
    }

    fn argument(&self, position: usize) -> Option<u64> {
        let (caller, convention) = (self.caller, self.caller.convention());
        let passed = match convention.arguments.get(position) {
            Some(register) => caller.passes(*register).or_else(|| {
                let leads = Trace::new(caller, &Operand::Register(*register), None)?.leads();
                leads.iter().find(|lead| lead.is_exact())?.bits
            }),
            None => {
                let offset = convention.stack_arguments_at
                    + 8 * (position - convention.arguments.len()) as u64;
                caller
                    .space()
                    .pointer(caller.register(convention.frame[0], 8)?.wrapping_add(offset))
            }
        };
        if self.is_by_address { Home::Memory(passed?).number(4, &caller) } else { passed }
    }

    fn is_world(&self, communicator: u64) -> bool {
        let space = self.caller.space();
        // The program's copy of the object may lie past the mappings of its file.
        let own = || Some((self.caller.binary()?, communicator.wrapping_sub(self.caller.bias())));
        let symbol =
            || space.locate(communicator).or_else(own).and_then(|(binary, at)| binary.variable(at));
        match self.is_by_address {
            true => [MPICH_WORLD, OPEN_MPI_FORTRAN_WORLD].contains(&communicator),
            false => communicator == MPICH_WORLD || symbol().is_some_and(|it| it == OPEN_MPI_WORLD),
        }
    }
}
