use serde_json::Value;

use super::{fact, only_process, read};
use crate::run::root_cause;

fn cause(log: &str) -> Value {
    root_cause(&read(log))["cause"].clone()
}

fn jobs(log: &str) -> Vec<Value> {
    let report = read(log);
    let facts = report["facts"].as_array().unwrap().iter();
    facts.filter(|fact| fact["name"] == "job-ended").map(|fact| fact["values"].clone()).collect()
}

#[test]
fn every_status_but_zero_is_a_failure() {
    let statuses = (-31..0).chain([1, 126, 128, 131, 143, 160, 200, 255, 258, 300]);
    for status in statuses {
        assert!(
            !cause(&format!("Job Id: 7.head\n    Exit_status = {status}")).is_null(),
            "{status}"
        );
    }
    for code in ["0:0", "0:2", "0:5", "0:24", "0:40", "143:0"] {
        assert!(!cause(&format!("JobID|State|ExitCode\n7|FAILED|{code}")).is_null(), "{code}");
    }
    assert_eq!(jobs("Job Id: 7.head\n    Exit_status = 0")[0]["result"], "succeeded");
}

#[test]
fn one_chunks_memory_is_not_the_jobs_limit() {
    for limits in [
        "    Resource_List.mem = 96gb\n    Resource_List.select = 8:ncpus=4:mem=12gb",
        "Resource List: mem=96gb,select=8:ncpus=4:mem=12gb",
    ] {
        let log = format!(
            "Job Id: 7.head\n    resources_used.mem = 30gb\n{limits}\n    Exit_status = 137"
        );
        let job = &jobs(&log)[0];
        assert_eq!((&job["memory_limit"], &job["reached"]), (&"96.0 GiB".into(), &"none".into()));
    }
}

#[test]
fn a_deletion_is_read_wherever_qstat_folds_it() {
    let end = " and terminated by ada@login2";
    for at in 0..end.len() {
        let (before, after) = end.split_at(at);
        let log = format!(
            "Job Id: 7.head\n    comment = Job run on (n1:ncpus=4){before}\n\t{after}\n    Exit_status = 271"
        );
        assert_eq!(jobs(&log)[0]["by"], "ada@login2", "{log}");
    }
}

#[test]
fn jobs_that_take_turns_in_an_accounting_log_keep_their_own_limits() {
    let all = jobs(
        "05/06/2026 08:00:00;S;7.head;user=ada Resource_List.walltime=06:00:00
05/06/2026 09:00:00;D;7.head;requestor=ada@login2
05/06/2026 09:00:01;S;8.head;user=bo Resource_List.walltime=00:10:00
05/06/2026 09:00:02;E;7.head;user=ada Exit_status=271 resources_used.walltime=01:00:02",
    );
    assert_eq!(all.len(), 1);
    assert_eq!((&all[0]["time_limit"], &all[0]["by"]), (&"06:00:00".into(), &"ada@login2".into()));
}

#[test]
fn qstats_json_and_xml_read_like_its_text() {
    let json = r#"{
    "Jobs":{
        "7.head":{
            "resources_used":{
                "walltime":"02:00:31"
            },
            "Resource_List":{
                "walltime":"02:00:00"
            },
            "Exit_status":271
        }
    }
}"#;
    let xml = "<Data><Job><Job_Id>7.head</Job_Id><resources_used><walltime>02:00:31</walltime>\
               </resources_used><Resource_List><walltime>02:00:00</walltime></Resource_List>\
               <exit_status>271</exit_status></Job></Data>";
    for (log, dialect) in [(json, "PBS Pro"), (xml, "Torque")] {
        let job = &jobs(log)[0];
        assert_eq!((&job["job"], &job["dialect"]), (&"7.head".into(), &dialect.into()));
        assert_eq!(cause(log), "walltime");
    }
}

#[test]
fn cobalts_time_limit_outlasts_the_status_that_follows() {
    let log = "Jobid: 7
Wed May 06 08:00:00 2026 +0000 (UTC) COBALT_STARTTIME=1000
Wed May 06 08:00:00 2026 +0000 (UTC) COBALT_ENDTIME=2800
Wed May 06 08:30:01 2026 +0000 (UTC) Info: maximum execution time exceeded; initiating job termination
Wed May 06 08:30:09 2026 +0000 (UTC) Info: task completed normally with an exit code of 143; initiating job cleanup and removal";
    assert_eq!(fact(&read(log), "job-ended")["time_limit"], "00:30:00");
    assert_eq!(cause(log), "walltime");
}

#[test]
fn htcondors_last_word_on_each_job_counts() {
    let held = "012 (007.000.000) 2026-05-06 08:10:00 Job was held.
\tError from slot1@n1: Job has gone over cgroup memory limit of 512 megabytes.
\tCode 34 Subcode 102
...
";
    let removed = "009 (007.000.000) 2026-05-06 09:00:00 Job was aborted.\n\tvia condor_rm (by user ada)\n...\n";
    let ended =
        |job, how| format!("005 (007.00{job}.000) 05/06 09:00:00 Job terminated.\n\t{how}\n...\n");
    let well = "(1) Normal termination (return value 0)";
    assert_eq!(cause(&format!("{held}{removed}")), "out-of-memory");
    assert_eq!(cause(&format!("{held}{}", ended(1, well))), "out-of-memory");
    assert!(cause(&format!("{held}{}", ended(0, well))).is_null());
    assert_eq!(cause(&ended(0, "(0) Abnormal termination (signal 11)")), "invalid-access");
    assert_eq!(cause(&ended(0, "(1) Normal termination (return value 3)")), "application-exit");
}

#[test]
fn a_signal_that_was_sent_to_the_jvm_is_no_fault_of_its_own() {
    let log = "# A fatal error has been detected by the Java Runtime Environment:
#
#  SIGSEGV (0xb) at pc=0x00007f0200911000 (sent by kill), pid=71, tid=71
#
# Problematic frame:
# C  [libc.so.6+0x91117]";
    assert_eq!(only_process(log)["signal"]["sender"], "other");
    assert_eq!(cause(log), "unknown");
}
