//! The reader on built memory. `tests/python` holds it to real interpreters.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::specimen::{BASE, Image};
use super::tables::handler_depth;
use super::*;
use crate::evidence::Variable;

const VERSIONS: std::ops::RangeInclusive<u8> = 8..=14;

fn places(thread: &PythonThread) -> Vec<String> {
    let frames = thread.frames().map(frame);
    frames.map(|it| format!("{} {}", it.label(), it.place().unwrap())).collect()
}

#[test]
fn each_version_is_read_in_both_byte_orders() {
    for (minor, big_endian) in VERSIONS.flat_map(|minor| [(minor, false), (minor, true)]) {
        let image = Image::new(minor, big_endian);
        let thread = &image.read_all()[0];
        assert_eq!(places(thread), ["größe 网格.py:12", "solve run.py:42"], "3.{minor}");
        assert!(thread.is_whole);
        let heap = image.interpreter.heap(&image);
        let variables = variables::described(&heap, thread.frames().next().unwrap());
        assert_eq!(
            variables,
            [Variable { name: "step".into(), value: Some("-7".into()) }],
            "3.{minor}"
        );
    }
}

#[test]
fn a_loop_or_a_lost_code_object_keeps_the_frames_before_it() {
    for minor in VERSIONS {
        let mut image = Image::new(minor, false);
        let (layout, frames) = (image.interpreter.layout.clone(), image.frames.clone());
        for (at, value, kept) in
            [(layout.frame_previous, frames[0], 2), (layout.frame_code, BASE, 1)]
        {
            image.put(frames[1] + at, 8, value);
            let thread = &image.read_all()[0];
            assert_eq!((thread.frames().count(), thread.is_whole), (kept, false), "3.{minor}");
        }
    }
}

#[test]
fn a_version_or_a_build_that_is_not_known_is_named_and_not_read() {
    for (version, free_threaded, refusal) in [
        (0x030e_02f0, 0, None),
        (0x030e_02f0, 1, Some("a free-threaded Python 3.14")),
        (0x030f_00f0, 0, Some("Python 3.15")),
        (0x030e_00a3, 0, Some("the Python release 0x30e00a3")),
    ] {
        let mut image = Image::new(14, false);
        image.put(BASE + 8, 8, version);
        image.put(BASE + 16, 8, free_threaded);
        let address_of = |symbol: &str| Some(if symbol == "Py_Version" { BASE + 8 } else { BASE });
        let found = Interpreter::new(&image, image.interpreter.machine, address_of);
        assert_eq!(found.err().as_deref(), refusal);
    }
}

#[test]
fn a_handler_covers_its_own_instructions() {
    // Instructions 3 to 72 with one value kept, and then 80 to 81 with two.
    let table = [0x83, 0x41, 6, 9, 3, 0xc1, 16, 2, 9, 4];
    let depths = [4, 6, 144, 146, 162].map(|offset| handler_depth(&table, offset));
    assert_eq!(depths, [None, Some(1), Some(1), None, Some(2)]);
}

#[test]
fn a_deep_stack_keeps_one_gap_that_counts_both_kinds_of_frame() {
    let named = |name: &str| Frame { function: Some(name.into()), ..Frame::default() };
    let frames = ["inner", "outer"].map(named).into();
    let mut thread = Thread { frames, frames_omitted: 5, omitted_at: Some(1), ..Thread::default() };
    let added = [(None, "lost"), (Some(0), "first"), (Some(1), "last")];
    splice::insert(&mut thread, added.into_iter().map(|(place, name)| (place, named(name))));
    let names = Vec::from_iter(thread.frames.iter().map(Frame::label));
    assert_eq!(names, ["inner", "first", "outer", "last"]);
    assert_eq!((thread.frames_omitted, thread.omitted_at), (6, Some(2)));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_damaged_heap_gives_no_frame_that_was_not_there(
        minor in VERSIONS,
        big_endian: bool,
        changes in prop::collection::vec(
            (any::<prop::sample::Index>(), prop_oneof![any::<u64>(), u64::MAX - 64.., BASE..BASE + 12_000]),
            0..200,
        ),
    ) {
        let mut image = Image::new(minor, big_endian);
        for (place, value) in changes {
            image.put(BASE + 8 * place.index(image.bytes.len() / 8) as u64, 8, value);
        }
        let frames: usize = image.read_all().iter().map(|it| it.frames().count()).sum();
        prop_assert!(frames <= 2);
    }
}
