//! Two MPI implementations in one process.

use super::definitions::Definitions;
use super::libraries::chain;
use crate::evidence::{Fact, FactName};
use crate::linkcheck::load::Image;

/// Profilers and serial stubs define the `MPI_` names, and some wrap `PMPI_Init`; only an
/// implementation defines all of these.
const IMPLEMENTATION: [&str; 4] =
    ["PMPI_Init", "PMPI_Comm_rank", "PMPI_Comm_size", "PMPI_Type_commit"];

pub fn clash(image: &Image, definitions: &Definitions) -> Option<Fact> {
    let mut implementations = image.objects.iter().enumerate().filter(|(_, loaded)| {
        let defines =
            |name: &&str| definitions.of(name.as_bytes(), None).any(|found| found.is_in(loaded));
        IMPLEMENTATION.iter().all(defines)
    });
    let both = [implementations.next()?, implementations.next()?];
    let mut fact = Fact::new(FactName::TwoMpiLibraries);
    for ((index, loaded), key) in both.into_iter().zip(["first", "second"]) {
        let parent = loaded.parent.and_then(|parent| image.objects.get(parent));
        fact = fact
            .with(key, loaded.object.name())
            .with(&format!("{key}_path"), loaded.object.path())
            .with_known(&format!("{key}_needed_by"), parent.map(|parent| parent.object.name()))
            .citing(loaded.object.cite("implements MPI: it defines PMPI_Init and PMPI_Comm_rank"));
        fact.evidence.extend(chain(image, index));
    }
    Some(fact)
}
