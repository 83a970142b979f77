//! The `[[launcher]]` tables, built in and a site's.

use std::process::Command;

use serde_json::json;

use crate::run::{Outcome, folder_with, hpcdiag, report};
use crate::running::{Running, built, eventually};

const SITE: &str = r#"format = 1
[[launcher]]
name = "site-run"
programs = "waits"
rank_variables = "SITE_RANK"
size_variables = "SITE_RANKS"
job_variables = "SITE_JOB"
"#;

/// The index that `--shard auto` chooses, or its error.
fn own_shard(variables: &[(&str, &str)]) -> Result<u32, String> {
    let folder = folder_with(&[("site.toml", SITE), ("a.log", "done\n")]);
    let line = "triage a.log --shard auto --rules site.toml -o {shard}.json";
    let mut command = hpcdiag(folder.path(), &Vec::from_iter(line.split(' ')));
    let outcome = Outcome::from(command.env_clear().envs(variables.to_vec()).output().unwrap());
    (0..8).find(|index| folder.path().join(format!("{index}.json")).exists()).ok_or(outcome.stderr)
}

#[test]
fn shard_auto_asks_the_innermost_launcher() {
    let script = [("SLURM_PROCID", "0"), ("SLURM_NTASKS", "8")];
    let inside = |more: &[_]| own_shard(&[&script, more].concat());
    assert_eq!(inside(&[]), Ok(0));
    assert_eq!(inside(&[("PMIX_RANK", "5")]), Ok(5));
    assert_eq!(inside(&[("RANK", "2"), ("WORLD_SIZE", "4"), ("LOCAL_RANK", "0")]), Ok(2));
    assert_eq!(inside(&[("RANK", "2"), ("WORLD_SIZE", "4"), ("SLURM_STEP_ID", "0")]), Ok(0));
    assert_eq!(inside(&[("PMIX_RANK", "5"), ("SITE_RANK", "3"), ("SITE_RANKS", "4")]), Ok(3));
    assert!(own_shard(&[]).unwrap_err().contains("no launcher has set a rank"));
}

#[test]
fn a_sites_launcher_is_known_on_the_nodes_and_its_own_process_is_no_rank() {
    let job = format!("site-{}", std::process::id());
    let programs = [("ranks", "reads"), ("waits", "input")].map(|(name, way)| {
        let folder = built(name);
        let mut command = Command::new(folder.path().join(name));
        command.arg(way).envs([("SITE_RANK", "3"), ("SITE_RANKS", "4"), ("SITE_JOB", &job)]);
        let process = Running::start(&mut command);
        eventually(|| process.states() == "S");
        (folder, process)
    });
    let folder = folder_with(&[("site.toml", SITE)]);
    let line = format!("snapshot --job {job} --launcher env --samples 1 --rules site.toml");
    let report = report(folder.path(), &Vec::from_iter(line.split(' ')));
    let [rank] = &report["processes"].as_array().unwrap()[..] else { panic!("{report}") };
    assert_eq!(rank["pid"].to_string(), programs[0].1.pid());
    assert_eq!(json!([rank["rank"], rank["job_size"], rank["job_id"]]), json!([3, 4, job]));
}

#[test]
fn a_sites_launcher_has_messages_of_its_own() {
    let site = format!("{SITE}messages = \"siterun[99]: \"\n");
    let log = "[rank3]: siterun[41]: error: the job is over\n\
               [rank3]: solver[41]: error: no mesh\n";
    let folder = folder_with(&[("site.toml", site.as_str()), ("a.log", log)]);
    let ranks = |arguments: &[&str]| {
        let lines = &report(folder.path(), arguments)["logs"][0]["lines"];
        json!([lines[0]["rank"], lines[1]["rank"]])
    };
    assert_eq!(ranks(&["a.log"]), json!([3, 3]));
    assert_eq!(ranks(&["a.log", "--rules", "site.toml"]), json!([null, 3]));
}
