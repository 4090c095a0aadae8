use serde_json::Value;

use super::{BRIEFLY, mean};
use crate::support::tiny::eagle3;
use crate::support::{Project, column};

fn skipped(sweep: &Value) -> String {
    let reasons = column(&sweep["skipped"], "reason");
    reasons
        .iter()
        .map(|reason| format!("{}\n", reason.as_str().unwrap()))
        .collect()
}

#[test]
fn one_setting_varies_at_a_time_and_nothing_is_written() {
    let project = Project::locked("--static");
    let values = "--vary-steps 2,3 --vary-topk 2 --vary-draft-tokens 8";
    let run = project
        .json_without_writing(&format!("sweep {values} {BRIEFLY}"))
        .exits(0);
    let sweep = &run.pair()["sweep"];
    assert_eq!(
        column(&sweep["rows"], "name"),
        ["plain", "3/1/4", "2/1/3", "3/2/4"]
    );
    assert_eq!(
        column(&sweep["rows"], "drafted_per_step")[1..],
        [3.0, 2.0, 3.0]
    );
    assert!(
        column(&sweep["rows"], "outputs")
            .iter()
            .all(|outputs| outputs["different"] == 0)
    );
    assert!(skipped(sweep).contains("3/1/8") && skipped(sweep).contains("runs as 3/1/4"));

    let rows = &sweep["rows"].as_array().unwrap()[1..];
    let fastest = rows
        .iter()
        .max_by(|a, b| mean(&a["speedup"]).total_cmp(&mean(&b["speedup"])));
    assert_eq!(sweep["winner"]["tree"], fastest.unwrap()["tree"]);
}

#[test]
fn what_the_engine_would_not_run_is_skipped() {
    let project = Project::with_draft(&eagle3());
    let run = project.json(&format!(
        "sweep --engine vllm --vary-steps 2 --vary-topk 2 {BRIEFLY}"
    ));
    let run = run.exits(0);
    let sweep = &run.pair()["sweep"];
    assert_eq!(column(&sweep["rows"], "name"), ["plain", "3/1/4", "2/1/3"]);
    assert_eq!(sweep["skipped"][0]["tree"]["topk"], 2);
}

/// The pair's own tree does hundreds of times the work of the other.
#[test]
fn the_command_that_it_gives_changes_the_pair() {
    let project = Project::with_draft(&eagle3());
    project.add_to_pair_file("[tree]\nsteps = 4\ntopk = 12\ndraft_tokens = 400");
    project.run("lock --static").exits(0);
    let run = project
        .json("sweep --vary-topk 1 --max-prompts 2 --max-new-tokens 6 --repeats 1")
        .exits(0);
    let sweep = &run.pair()["sweep"];
    let Some(command) = sweep["upgrade"].as_str() else {
        return assert!(sweep["advice"].as_str().unwrap().starts_with("keep"));
    };
    let words = shlex::split(command).unwrap();
    assert_eq!(words[..3], ["draftlock", "upgrade", "pairs/p"]);
    crate::support::Run::of(project.command("").args(&words[1..]).arg("--static")).exits(0);
    let tree = &project.record(2)["tree"];
    assert!(tree.is_null() || tree["effective"] == sweep["winner"]["tree"]);
}
