//! Which failures are one bug.

use serde_json::{Value, json};

use super::{each, triage};
use crate::night::{backtrace, exit, night, write};
use crate::run::{folder_with, project};

fn of_logs(logs: &[String]) -> Value {
    let folder = tempfile::tempdir().unwrap();
    logs.iter().enumerate().for_each(|(n, log)| write(folder.path(), &format!("{n}.out"), log));
    let result = triage(folder.path(), &["."]);
    let titles = each(&result["buckets"], "title");
    let titles: Vec<_> = titles.as_array().unwrap().iter().map(Value::as_str).collect();
    assert_eq!(std::collections::BTreeSet::from_iter(&titles).len(), titles.len(), "{titles:?}");
    assert!(!each(&result["jobs"], "fingerprint").as_array().unwrap().contains(&Value::Null));
    result
}

fn bugs(logs: &[String]) -> usize {
    of_logs(logs)["buckets"].as_array().unwrap().len()
}

#[test]
fn thirty_varied_jobs_with_three_bugs_give_three_buckets() {
    let result = triage(night(30).path(), &["runs"]);
    let sizes = result["buckets"].as_array().unwrap().iter();
    assert_eq!(
        Vec::from_iter(sizes.map(|bucket| bucket["jobs"].as_array().unwrap().len())),
        [10; 3]
    );
    assert_eq!(result["jobs"].as_array().unwrap().len(), 32);
    assert_eq!(result["sick_hosts"], json!([]));
}

#[test]
fn a_core_and_a_backtrace_of_it_have_one_fingerprint() {
    let core = triage(&project("samples"), &["sparc-bus-error"]);
    let frames =
        core["jobs"][0]["report"]["processes"][0]["threads"][0]["frames"].as_array().unwrap();
    let names: Vec<&str> = frames.iter().filter_map(|frame| frame["function"].as_str()).collect();
    let text = backtrace(&names, 1).replace("SIGSEGV, Segmentation fault", "SIGBUS, Bus error");
    assert_eq!(of_logs(&[text])["buckets"][0]["fingerprint"], core["buckets"][0]["fingerprint"]);
}

#[test]
fn neither_the_depth_of_a_recursion_nor_where_it_ran_out_counts() {
    let walk = |depth| [&["leaf"][..], &vec!["walk"; depth], &["main"]].concat();
    assert_eq!(bugs(&[backtrace(&walk(1), 0), backtrace(&walk(4), 1)]), 1);
    let cycle = ["split", "refine"].repeat(150);
    let with_leaf = [&["area"][..], &cycle].concat();
    assert_eq!(
        bugs(&[backtrace(&cycle, 0), backtrace(&cycle[1..], 1), backtrace(&with_leaf, 2)]),
        1
    );
}

#[test]
fn a_poorer_backtrace_joins_a_bug_only_if_it_can_be_no_other() {
    let of = |function, n| backtrace(&[function, "step", "main"], n);
    assert_eq!(bugs(&[of("Wall::apply", 0), of("apply", 1)]), 1);
    assert_eq!(bugs(&[of("Wall::apply", 0), of("Inlet::apply", 1), of("apply", 2)]), 3);
}

#[test]
fn one_function_under_two_callers_is_two_bugs() {
    let of = |caller| backtrace(&["copy", caller, "main"], 0);
    assert_eq!(bugs(&[of("read_mesh"), of("write_restart")]), 2);
}

#[test]
fn without_a_stack_the_programs_own_complaint_tells_bugs_apart() {
    let logs = [
        exit("ERROR: dt = 0.1 is too large", "cn1", 1),
        exit("ERROR: dt = 2e-3 is too large", "gpu-a07", 2),
        exit("ERROR: the mesh has holes", "cn1", 3),
    ];
    assert_eq!(each(&of_logs(&logs)["buckets"], "jobs"), json!([["0.out", "1.out"], ["2.out"]]));
}

#[test]
fn the_message_counts_and_not_the_banner_or_the_footer_around_it() {
    let in_r = |message| format!("Error: {message}\nExecution halted\n");
    assert_eq!(bugs(&[in_r("object 'tide' not found"), in_r("subscript out of bounds")]), 2);
    let boxed = |message| {
        let rule = "-".repeat(55);
        format!(
            "{rule}\nProgram: gmx mdrun\n\nFatal error:\n{message}\n\nFor more information and tips for troubleshooting, please check the GROMACS\n{rule}\n"
        )
    };
    assert_eq!(bugs(&[boxed("The box is too small"), boxed("No such group")]), 2);
    let error = " %%%%%%%%\n Error in routine setup (1):\n no symmetry is left\n %%%%%%%%\n";
    let abort =
        "MPI_ABORT was invoked on rank 0 in communicator MPI_COMM_WORLD\nwith errorcode 1.\n";
    assert_eq!(bugs(&[[error, abort].concat(), [abort, error].concat()]), 1);
}

#[test]
fn one_stack_with_two_messages_is_two_bugs_unless_only_its_data_differs() {
    let raised = |message| {
        format!(
            "Traceback (most recent call last):\n  File \"fit.py\", line 20, in <module>\n  File \"fit.py\", line 9, in load\nValueError: {message}\n"
        )
    };
    let logs = ["no column 'age'", "no column 'height'", "the table is empty"].map(raised);
    assert_eq!(each(&of_logs(&logs)["buckets"], "jobs"), json!([["0.out", "1.out"], ["2.out"]]));
}

#[test]
fn a_cancellation_is_one_bug_on_any_host_and_after_any_progress_bar() {
    let cancelled = |(bar, host)| {
        format!(
            "{bar}slurmstepd: error: *** JOB 7 ON {host} CANCELLED AT 2024-01-02T03:04:05 ***\n"
        )
    };
    assert_eq!(
        bugs(&[("", "cn1"), ("fit: 3%|# | 3/90", "gpu-big"), ("..", "tyr")].map(cancelled)),
        1
    );
}

#[test]
fn time_limits_are_one_bucket_under_any_scheduler() {
    let slurm = "slurmstepd: error: *** JOB 7 ON cn1 CANCELLED AT 2024-01-02T03:04:05 DUE TO TIME LIMIT ***\n";
    let pbs = "=>> PBS: job killed: walltime 153 exceeded limit 120\n";
    assert_eq!(bugs(&[slurm.into(), pbs.into()]), 1);
}

#[test]
fn a_sites_cause_says_how_it_is_sorted_and_a_replaced_one_is_sorted_as_before() {
    let rules = |triage| {
        format!(
            "format = 1\n[[cause]]\nname = 'walltime'\nabout = 'Our words.'\n\
             [[cause]]\nname = 'evicted'\nabout = 'The node was taken back.'\n{triage}\n\
             [[rule]]\nid = 'evicted'\ncause = 'evicted'\ntitle = 'Evicted'\nexplanation = 'So it goes.'\n\
             advice = ['Submit it again.']\nwhen.line = 'evicted for the '\nexamples.match = ['evicted for the owner']\n\
             examples.no_match = ['evicted a page']\n"
        )
    };
    let folder = folder_with(&[
        ("runs/a.out", "evicted for the owner\n"),
        ("runs/b.out", "evicted for the night\n"),
        ("runs/c.out", "=>> PBS: job killed: walltime 153 exceeded limit 120\n"),
        (
            "runs/d.out",
            "slurmstepd: error: *** JOB 7 ON cn1 CANCELLED AT 2024-01-02T03:04:05 DUE TO TIME LIMIT ***\n",
        ),
    ]);
    for (flags, count) in [("", 3), ("triage.one_bug = true", 2)] {
        write(folder.path(), "site.toml", rules(flags));
        let result = triage(folder.path(), &["runs", "--rules", "site.toml"]);
        assert_eq!(result["buckets"].as_array().unwrap().len(), count);
    }
}

#[test]
fn a_host_with_most_of_the_failures_is_named() {
    let hosts = ["cn042", "cn042", "cn007", "cn042", "cn042", "cn009"];
    let folder = folder_with(&[("ok.out", "done\n")]);
    for (n, host) in hosts.iter().enumerate() {
        write(folder.path(), &format!("{n}.out"), exit("ERROR: bad sum", host, n));
    }
    let sick = &triage(folder.path(), &["."])["sick_hosts"];
    assert_eq!((each(sick, "host"), each(sick, "failures")), (json!(["cn042"]), json!([4])));
}
