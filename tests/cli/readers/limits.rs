//! Very deep stacks, huge names and numbers, and reports that are cut short.

use super::*;

#[test]
fn a_deep_stack_keeps_both_ends() {
    let frames =
        (0..5000).map(|number| format!("#{number}  0x00401a10 in level{number} () at a.c:3\n"));
    let process = only_process(&frames.collect::<String>());
    let thread = &threads(&process)[0];
    let frames = thread["frames"].as_array().unwrap();
    assert_eq!((frames.len(), &thread["frames_omitted"]), (320, &4680.into()));
    assert_eq!(
        (&frames[255]["function"], &frames[319]["function"]),
        (&"level255".into(), &"level4999".into())
    );
}

#[test]
fn frames_that_the_user_left_out_are_counted() {
    let process = only_process(
        "#0  0x00401a10 in split () at a.c:3\n...\n#90000 0x00401b10 in main () at a.c:9",
    );
    assert_eq!(threads(&process)[0]["frames_omitted"], 89_999);
}

#[test]
fn a_huge_name_is_cut_short() {
    let process = only_process(&format!("#0  0x00401a10 in f{} () at a.c:3", "<".repeat(200_000)));
    assert_eq!(threads(&process)[0]["frames"][0]["function"].as_str().unwrap().len(), 16 << 10);
}

#[test]
fn the_largest_numbers_overflow_nothing() {
    let (count, address) = (u64::MAX, format!("{:#x}", u64::MAX));
    let log = format!(
        "#0  {address} in f () at a.c:{count}\n#{count} {address} in g ()\n#{count} {address} in h ()\n\
         frame #{count}: {address} a`f + {count}\n\
         [cn01:00070] [ 0] ./a(+{address})[0x1]\n./a(f+{address})[{address}]\n\
         Job Id: 1\nExit_status = -{}\nresources_used.walltime = {count}:{count}",
        i64::MAX
    );
    assert!(processes(&log).iter().any(|process| stack(&threads(process)[0]).starts_with("f < g")));
}

#[test]
fn threads_past_the_limit_are_left_out_with_a_warning() {
    let of_eu_stack: fn(u32) -> String = |id| format!("TID {id}:\n#0  0x00401a10 poll\n");
    let of_gdb = |id| format!("Thread {id} (LWP {id}):\n#0  0x00401a10 in poll ()\n");
    for (heading, thread) in [("PID 1 - process\n", of_eu_stack), ("", of_gdb)] {
        for (count, warning) in [(4096, None), (5000, Some("stacks-truncated"))] {
            let report = read(&(heading.to_owned() + &(1..=count).map(thread).collect::<String>()));
            assert_eq!(threads(&report["processes"][0]).len(), 4096);
            assert_eq!(report["warnings"][0]["code"].as_str(), warning);
        }
    }
}
