//! Takes one core through the stages: read, unwind, inspect and symbolise.

use anyhow::{Context, Result};

use crate::corefile::Core;
use crate::evidence::Evidence;
use crate::input::Input;
use crate::inspect::{self, Shown};
use crate::rules::Launchers;
use crate::symbols::Binaries;

pub fn read(
    input: &Input,
    binaries: &Binaries,
    launchers: &Launchers,
    shown: Shown,
) -> Result<Evidence> {
    let core = Core::open(input).with_context(|| format!("cannot read the core {}", input.name))?;
    let mut target = core.target();
    inspect::identify(&mut target.process, &core.environment(), launchers);
    let mut evidence = inspect::examine(&target, binaries, shown);
    evidence.warnings.splice(..0, core.warnings());
    Ok(evidence)
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::path::Path;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::elf::Sysroot;
    use crate::symbols::SearchPaths;

    fn sample(name: &str) -> Vec<u8> {
        let input =
            Input::open(&Path::new(env!("CARGO_MANIFEST_DIR")).join("samples").join(name)).unwrap();
        let mut bytes = Vec::new();
        input.stream().unwrap().read_to_end(&mut bytes).unwrap();
        bytes
    }

    /// Writes each value at its place, which counts in 65,536ths of `length`.
    fn damage(bytes: &mut [u8], length: usize, changes: &[(u16, u64)]) {
        let length = length.min(bytes.len());
        for (place, value) in changes {
            let at = (usize::from(*place) * length) >> 16;
            let width = 1 << (value % 4);
            bytes
                .iter_mut()
                .skip(at / width * width)
                .zip(value.rotate_right(2).to_le_bytes())
                .take(width)
                .for_each(|(byte, new)| *byte = new);
        }
    }

    fn changes() -> impl Strategy<Value = Vec<(u16, u64)>> {
        prop::collection::vec(
            (any::<u16>(), prop_oneof![0..4u64, u64::MAX - 3.., any::<u64>()]),
            0..24,
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_damaged_core_or_program_gives_threads_or_an_error_that_names_it(
            (core, program) in prop::sample::select(&[
                ("sparc-bus-error/core.412.gz", "sparc-bus-error/readtrack"),
                ("malloc-recursion/core.gz", "malloc-recursion/forecast"),
                ("core.1803", "osscollect"),
                ("power-callback/core.388.gz", "power-callback/krylov"),
            ]),
            in_headers in changes(),
            in_memory in changes(),
            in_program in changes(),
            cut in prop_oneof![0..6000usize, 0..400_000usize, Just(usize::MAX), Just(usize::MAX)],
        ) {
            let (mut core, mut program) = (sample(core), sample(program));
            damage(&mut core, 4096, &in_headers);
            damage(&mut core, usize::MAX, &in_memory);
            damage(&mut program, usize::MAX, &in_program);
            core.truncate(cut);
            let folder = tempfile::tempdir().unwrap();
            let (path, exe) = (folder.path().join("damaged"), folder.path().join("program"));
            std::fs::write(&path, core).unwrap();
            std::fs::write(&exe, program).unwrap();
            let binaries = Binaries::new(SearchPaths { exe: Some(exe), sysroot: Sysroot(Some(folder.path().into())), ..SearchPaths::default() });
            match Input::open(&path).and_then(|input| read(&input, &binaries, &Launchers::default(), Shown::ALL)) {
                Ok(evidence) => prop_assert!(!evidence.processes[0].threads.is_empty()),
                Err(error) => prop_assert!(error.to_string().contains("damaged")),
            }
        }
    }
}
