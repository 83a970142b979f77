//! Cores: the real ones in `samples/`, and built ones for what they do not show.

use std::fs;
use std::io::{Read, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::core_builder::{self, CoreBuilder, Cpu, READ_EXECUTE, READ_WRITE, SPARC_BIAS};
use crate::run::{folder_with, hpcdiag, project, report, run};

const CODE: u64 = 0x40_0000;
const STACK: u64 = 0x7000_0000;
const SIGSEGV: u64 = 11;

fn sample(name: &str) -> Vec<u8> {
    fs::read(project("samples").join(name)).unwrap()
}

fn analyse(core: &[u8]) -> Value {
    report(folder_with(&[("core", core)]).path(), &["core"])
}

fn crashed(report: &Value) -> &Value {
    let threads = report["processes"][0]["threads"].as_array().unwrap();
    threads.iter().find(|thread| thread["crashed"] == true).unwrap()
}

/// One field of each frame of the crashed thread.
fn each<'a>(report: &'a Value, field: &str) -> Vec<&'a str> {
    let frames = crashed(report)["frames"].as_array().unwrap();
    frames.iter().map(|frame| frame[field].as_str().unwrap_or_default()).collect()
}

fn fact<'a>(report: &'a Value, name: &str) -> &'a Value {
    let facts = report["processes"][0]["facts"].as_array().unwrap();
    &facts.iter().find(|fact| fact["name"] == name).unwrap()["values"]
}

fn warning<'a>(report: &'a Value, code: &str) -> &'a str {
    let warnings = report["warnings"].as_array().unwrap();
    let found = warnings.iter().find(|warning| warning["code"] == code);
    found.unwrap_or_else(|| panic!("no {code} in {warnings:?}"))["message"].as_str().unwrap()
}

/// A thread in code without unwind information, below callers that return to `returns`.
fn chained_core(cpu: Cpu, returns: &[u64]) -> CoreBuilder {
    let step = if cpu == Cpu::Sparc64 { 192 } else { 32 };
    let frame = |index: usize| STACK + step * index as u64;
    let mut core = CoreBuilder::new(cpu);
    core.map(CODE, 4096, READ_EXECUTE).map(STACK, (returns.len() + 2) * step as usize, READ_WRITE);
    for (index, pc) in returns.iter().enumerate() {
        let next = frame(index + 1);
        match cpu {
            Cpu::Ppc64le => core.write_words(frame(index), &[next]).write_words(next + 16, &[*pc]),
            Cpu::Sparc64 => core.write_words(frame(index) + 112, &[next - SPARC_BIAS, pc - 8]),
            _ => core.write_words(frame(index), &[next, *pc]),
        };
    }
    let registers = match cpu {
        Cpu::X86_64 => vec![(16, CODE), (19, STACK), (4, STACK)],
        Cpu::Ppc64le => vec![(32, CODE), (1, STACK)],
        Cpu::Aarch64 => vec![(32, CODE), (31, STACK), (29, STACK)],
        Cpu::I386 => vec![(12, CODE)],
        Cpu::Sparc64 => {
            // `ret`, which shows that the function has a window.
            core.write(CODE, &0x81c7_e008u32.to_be_bytes());
            vec![
                (33, CODE),
                (34, CODE + 4),
                (14, STACK - SPARC_BIAS),
                (30, frame(1) - SPARC_BIAS),
                (31, returns[0] - 8),
            ]
        }
    };
    core.thread(7, SIGSEGV, &registers);
    core
}

#[test]
fn a_ppc64le_core_gives_every_thread_with_lines_and_inlined_frames() {
    let report = report(&project("samples"), &["core.1803", "--exe", "osscollect"]);
    let process = &report["processes"][0];
    assert_eq!((&process["arch"], &process["pid"]), (&json!("ppc64le"), &json!(1803)));
    assert_eq!(process["threads"].as_array().unwrap().len(), 4);
    let frames = crashed(&report)["frames"].as_array().unwrap();
    let find = frames
        .iter()
        .find(|frame| frame["function"].as_str().is_some_and(|name| name.starts_with("std::map<")));
    assert_eq!(find.unwrap()["inlined"], true);
    assert!(each(&report, "file").iter().any(|file| file.ends_with("osscollect.cpp")));
}

#[test]
fn a_sparc_bus_error_names_its_signal_and_its_instruction() {
    let report = report(&project("samples"), &["sparc-bus-error/core.412.gz"]);
    let signal = &report["processes"][0]["signal"];
    assert_eq!((&signal["name"], &signal["number"]), (&json!("SIGBUS"), &json!(10)));
    let instruction = fact(&report, "instruction");
    assert_eq!((&instruction["size"], &instruction["misaligned"]), (&json!("8"), &json!("yes")));
    assert!(each(&report, "function").contains(&"main"));
}

#[test]
fn a_preloaded_library_is_marked_and_its_overflow_is_at_the_stack_edge() {
    let report = report(&project("samples"), &["malloc-recursion/core.gz"]);
    assert_eq!(fact(&report, "fault-address")["kind"], "stack-edge");
    for frame in crashed(&report)["frames"].as_array().unwrap() {
        let is_preloaded = frame["module"].as_str().unwrap().ends_with("libmemtrace.so");
        assert_eq!(frame["interposer"] == true, is_preloaded);
    }
    assert!(each(&report, "function").contains(&"malloc"));
}

#[test]
fn every_cpu_follows_its_chain_of_frames_without_unwind_information() {
    for cpu in [Cpu::X86_64, Cpu::Ppc64le, Cpu::Sparc64, Cpu::Aarch64] {
        let report = analyse(&chained_core(cpu, &[CODE + 0x100, CODE + 0x200]).finish());
        assert_eq!(each(&report, "pc"), ["0x400000", "0x400100", "0x400200"], "{cpu:?}");
        assert_eq!(each(&report, "found_by"), ["registers", "frame-chain", "frame-chain"]);
        assert_eq!(crashed(&report)["stopped_early"], Value::Null, "{cpu:?}");
    }
}

#[test]
fn a_call_through_a_null_pointer_keeps_its_caller() {
    let caller = CODE + 0x100;
    for (cpu, registers) in [
        (Cpu::Ppc64le, vec![(36, caller), (1, STACK)]),
        (Cpu::Aarch64, vec![(30, caller), (31, STACK)]),
        (Cpu::Sparc64, vec![(34, 4), (15, caller - 8), (14, STACK - SPARC_BIAS)]),
        (Cpu::X86_64, vec![(19, STACK + 64)]),
    ] {
        let mut core = CoreBuilder::new(cpu);
        core.map(CODE, 4096, READ_EXECUTE)
            .map(STACK, 4096, READ_WRITE)
            .thread(7, SIGSEGV, &registers);
        // x86's `call *%rax`, and the address that it pushed.
        core.write(caller - 2, &[0xff, 0xd0]).write_words(STACK + 64, &[caller]);
        let report = analyse(&core.finish());
        assert_eq!(each(&report, "pc"), ["0x0", "0x400100"], "{cpu:?}");
        assert_eq!(fact(&report, "fault-address")["kind"], "null");
    }
}

#[test]
fn an_aarch64_signal_frame_gives_the_first_fault_and_a_signed_return_address_is_cleaned() {
    let (trampoline, context, leaf) = (CODE + 0x800, STACK + 0x100, CODE + 0x400);
    let mut core = CoreBuilder::new(Cpu::Aarch64);
    core.map(CODE, 4096, READ_EXECUTE).map(STACK, 8192, READ_WRITE);
    core.thread(7, 6, &[(32, trampoline), (31, context)]);
    core.write(trampoline, &[0xd280_1168u32, 0xd400_0001].map(u32::to_le_bytes).concat());
    let record = STACK + 0x1800;
    core.write_words(context + 304, &[0x18])
        .write_words(context + 312 + 29 * 8, &[record, 0, record, leaf]);
    core.write_words(context + 592, &[528 << 32 | 0x4650_8001]);
    core.write_words(context + 592 + 528, &[16 << 32 | 0x4553_5201, 0x9200_0004]);
    core.write_words(record, &[0, 0x2b << 48 | (CODE + 0x100)]);
    let report = analyse(&core.finish());
    assert_eq!(each(&report, "pc"), ["0x400800", "0x400400", "0x400100"]);
    let signal = &crashed(&report)["frames"][1]["signal"];
    assert_eq!((&signal["name"], &signal["address"]), (&json!("SIGSEGV"), &json!("0x18")));
}

#[test]
fn a_missing_library_does_not_make_an_ordinary_frame_a_signal_frame() {
    let library = 0x50_0000;
    let mut core = CoreBuilder::new(Cpu::Aarch64);
    core.map(CODE, 4096, READ_EXECUTE).map_unsaved(library, 4096).map(STACK, 4096, READ_WRITE);
    core.write_words(STACK, &[CODE; 512]).write_words(STACK, &[STACK + 32, library + 0x100]);
    core.write_words(STACK + 32, &[0, CODE + 0x200]);
    core.thread(7, SIGSEGV, &[(32, CODE), (31, STACK), (29, STACK)]);
    assert_eq!(each(&analyse(&core.finish()), "pc"), ["0x400000", "0x500100", "0x400200"]);
}

#[test]
fn a_million_frames_keep_both_ends() {
    let report = analyse(&chained_core(Cpu::X86_64, &vec![CODE + 0x100; 1_000_000]).finish());
    assert_eq!(each(&report, "pc").len(), 256 + 64);
    assert_eq!(crashed(&report)["frames_omitted"], 1_000_001 - 256 - 64);
}

#[test]
fn a_cyclic_stack_ends_and_says_so() {
    for cpu in [Cpu::X86_64, Cpu::Ppc64le, Cpu::Aarch64] {
        let mut core = chained_core(cpu, &[CODE + 0x100, CODE + 0x200]);
        core.write_words(STACK + 32, &[STACK]).write_words(STACK + 16, &[CODE + 0x200]);
        let report = analyse(&core.finish());
        assert!(each(&report, "pc").len() < 8, "{cpu:?}");
        assert!(crashed(&report)["stopped_early"].is_string(), "{cpu:?}");
    }
}

#[test]
fn segments_past_the_65535th_are_read() {
    let mut core = CoreBuilder::new(Cpu::Aarch64);
    for index in 0..70_000 {
        core.map(0x1000_0000 + 4096 * index, 8, READ_WRITE);
    }
    core.map(CODE, 4096, READ_EXECUTE)
        .map(STACK, 64, READ_WRITE)
        .write_words(STACK, &[0, CODE + 0x100]);
    core.thread(7, SIGSEGV, &[(32, CODE), (31, STACK), (29, STACK)]);
    assert_eq!(each(&analyse(&core.finish()), "pc"), ["0x400000", "0x400100"]);
}

#[test]
fn a_32_bit_core_gives_its_notes_and_states_the_limit() {
    let report = analyse(&chained_core(Cpu::I386, &[CODE + 0x100]).finish());
    assert_eq!(report["processes"][0]["signal"]["name"], "SIGSEGV");
    assert_eq!(each(&report, "pc"), ["0x400000"]);
    assert!(warning(&report, "cpu-unsupported").contains("i386"));
}

#[test]
fn a_solaris_core_takes_its_modules_from_the_link_map_even_if_that_loops() {
    for link_map_loops in [false, true] {
        let report = analyse(&core_builder::solaris_core(link_map_loops));
        let process = &report["processes"][0];
        assert_eq!((&process["os"], &process["host"]), (&json!("solaris"), &json!("tyr")));
        assert_eq!(
            (&process["signal"]["code"], &crashed(&report)["id"]),
            (&json!("BUS_ADRALN"), &json!(2))
        );
        assert_eq!(
            each(&report, "module"),
            ["/opt/lib/libattr.so.1", "/opt/run/orted", "/opt/run/orted"]
        );
        assert_eq!(each(&report, "offset"), ["0x1000", "0x1108", "0x1208"]);
        assert_eq!(crashed(&report)["frames"][0]["interposer"], true);
        assert_eq!(fact(&report, "instruction")["misaligned"], "yes");
    }
}

#[test]
fn every_compression_and_standard_input_give_the_same_threads() {
    let core = sample("core.1803");
    let read_all = |mut stream: Box<dyn Read + '_>| {
        let mut bytes = Vec::new();
        stream.read_to_end(&mut bytes).unwrap();
        bytes
    };
    let mut lz4 = lz4_flex::frame::FrameEncoder::new(Vec::new());
    lz4.write_all(&core).unwrap();
    let forms = [
        ("plain", core.clone()),
        (
            "gz",
            read_all(Box::new(flate2::read::GzEncoder::new(
                &core[..],
                flate2::Compression::fast(),
            ))),
        ),
        (
            "bz2",
            read_all(Box::new(bzip2::read::BzEncoder::new(&core[..], bzip2::Compression::fast()))),
        ),
        ("zst", zstd::encode_all(&core[..], 1).unwrap()),
        ("lz4", lz4.finish().unwrap()),
    ];
    let folder = folder_with(&forms);
    let program = project("samples/osscollect");
    let threads = |name: &str| {
        let mut command =
            hpcdiag(folder.path(), &[name, "--exe", program.to_str().unwrap(), "--format", "json"]);
        let output = command
            .stdin(Stdio::from(fs::File::open(folder.path().join("zst")).unwrap()))
            .output()
            .unwrap();
        serde_json::from_slice::<Value>(&output.stdout).unwrap()["processes"][0]["threads"].take()
    };
    let plain = threads("plain");
    assert!(plain[0]["frames"].as_array().unwrap().len() > 3);
    for name in ["gz", "bz2", "zst", "lz4", "-"] {
        assert_eq!(threads(name), plain, "{name}");
    }
}

#[test]
fn a_compressed_core_goes_back_for_memory_that_it_passed_over() {
    // The chain crosses from the stack into the middle of a large segment that is stored before it.
    let (heap, middle) = (STACK + (1 << 20), STACK + (40 << 20));
    let mut core = CoreBuilder::new(Cpu::Aarch64);
    core.map(heap, 64 << 20, READ_WRITE).map(CODE, 4096, READ_EXECUTE).map(STACK, 64, READ_WRITE);
    core.write_words(STACK, &[middle, CODE + 0x100]).write_words(middle, &[0, CODE + 0x200]);
    core.thread(7, SIGSEGV, &[(32, CODE), (31, STACK), (29, STACK)]);
    let report = analyse(&zstd::encode_all(&core.finish()[..], 1).unwrap());
    assert_eq!(each(&report, "pc"), ["0x400000", "0x400100", "0x400200"]);
}

#[test]
fn a_truncated_core_keeps_the_frames_that_survive() {
    let whole = sample("core.1803");
    let folder = folder_with(&[
        ("core", &whole[..whole.len() - (1 << 20)]),
        ("osscollect", &sample("osscollect")),
    ]);
    let report = report(folder.path(), &["core"]);
    assert!(warning(&report, "core-truncated").contains("1.0 MiB"));
    assert!(each(&report, "function")[0].contains("::"));
}

#[test]
fn a_core_cut_before_its_notes_is_refused_with_the_reason() {
    let outcome = run(folder_with(&[("core.9", &sample("core.1803")[..900])]).path(), &["core.9"]);
    assert_eq!(outcome.code, Some(2));
    assert!(
        outcome.stderr.contains("core.9") && outcome.stderr.contains("cut short"),
        "{}",
        outcome.stderr
    );
}

#[test]
fn a_rebuilt_program_is_refused_by_name() {
    let core = project("samples/core.1803");
    let original = report(&project("samples"), &["core.1803"]);
    let id = original["processes"][0]["modules"][0]["build_id"].as_str().unwrap();
    let bytes: Vec<u8> = (0..id.len())
        .step_by(2)
        .map(|at| u8::from_str_radix(&id[at..at + 2], 16).unwrap())
        .collect();
    let mut program = sample("osscollect");
    let at = program.windows(bytes.len()).position(|window| window == bytes).unwrap();
    program[at] ^= 1;
    let folder = folder_with(&[("rebuilt", program), ("core", fs::read(core).unwrap())]);
    let report = report(folder.path(), &["core", "--exe", "rebuilt"]);
    let refusal = warning(&report, "binary-mismatch");
    assert!(refusal.starts_with("rebuilt was not used") && refusal.contains(id), "{refusal}");
    assert!(
        warning(&report, "binary-missing").contains(&format!("debuginfod-find executable {id}"))
    );
    assert!(each(&report, "file").iter().all(|file| !file.ends_with("osscollect.cpp")));
}

#[test]
fn a_pipe_in_the_place_of_a_program_is_not_opened() {
    let folder = folder_with(&[("core", sample("core.1803"))]);
    nix::unistd::mkfifo(&folder.path().join("osscollect"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    assert!(
        warning(&report(folder.path(), &["core"]), "binary-mismatch")
            .contains("not a regular file")
    );
}

#[test]
fn arguments_are_shown_only_on_request() {
    let has_arguments = |options: &[&str]| {
        let report = report(&project("samples"), &[&["core.1803"], options].concat());
        let frames = crashed(&report)["frames"].as_array().unwrap().clone();
        frames.iter().any(|frame| frame["arguments"][0]["value"].is_string())
    };
    assert!(has_arguments(&["--args"]));
    assert!(!has_arguments(&[]));
}
