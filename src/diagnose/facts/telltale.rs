//! Reads the numbers around a crash: the fault's address, and what a debugger showed beside it.

use crate::evidence::{Address, Fact, FactName, Process, SignalName, Telltale, UsedAs};

const BIG_ENDIAN_CPUS: [&str; 3] = ["sparc64", "ppc64", "s390x"];
/// No CPU traps an address that is a multiple of this, unless the access is wider.
const WORD: u64 = 4;

/// The number that tells most.
pub fn find(process: &Process) -> Option<Fact> {
    process.suspected_thread()?;
    let is_big_endian = process.arch.as_deref().is_some_and(|cpu| BIG_ENDIAN_CPUS.contains(&cpu));
    let pointer = |alignment| UsedAs::Pointer { alignment, is_big_endian };
    let signal = process.first_signal();
    let is_bus_error = signal.is_some_and(|signal| signal.name == SignalName::Bus);
    let access = signal.filter(|signal| is_bus_error || signal.name == SignalName::Segv);
    let of_fault = access.and_then(|signal| signal.address).map(|address| {
        let name = "the fault's address";
        (Fact::default().with("name", name).with("used", true), address, pointer(WORD))
    });
    let operands = process.facts.iter().filter(|fact| fact.name == FactName::Operand);
    let operands = operands.filter_map(|fact| {
        let alignment = fact.values.get("alignment").and_then(|it| it.text().parse().ok());
        let value = Address::parse(&fact.values.get("value")?.text())?;
        Some((fact.clone(), value, alignment.map_or(UsedAs::Size, pointer)))
    });
    let read = of_fault.into_iter().chain(operands).filter_map(|(fact, value, used_as)| {
        let told = Telltale::of(value.0, used_as)?;
        // Only a bus error comes of an odd address.
        (is_bus_error || !matches!(told, Telltale::Misaligned { .. })).then_some(())?;
        let kind = match (&told, used_as) {
            (Telltale::Negative(_), UsedAs::Size) => "negative-size",
            _ => told.kind(),
        };
        let mut fact = Fact { name: FactName::Telltale, ..fact };
        fact.values.remove("alignment");
        Some(fact.with("value", value).with("kind", kind).with("meaning", told.to_string()))
    });
    // A null address has rules of its own, and says nothing that the signal does not.
    let read = read.filter(|fact| {
        fact.text("kind") != Some("null") || fact.text("name") != Some("the fault's address")
    });
    read.min_by_key(|fact| fact.values.get("used").is_none_or(|used| used.text() != "yes"))
}
