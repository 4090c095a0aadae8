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

/// The pair's own tree does many times the work of a chain, by a clock that counts allocations.
#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn the_command_that_it_gives_changes_the_pair() {
    use crate::support::{Run, repository_path};

    let project = Project::with_draft(&eagle3());
    project.add_to_pair_file("[tree]\nsteps = 1\ntopk = 63\ndraft_tokens = 64");
    project.run("lock --static").exits(0);
    let mut compiler = project.prepare(
        std::process::Command::new("cc"),
        "-shared -fPIC -o clock.so",
    );
    compiler.envs(std::env::vars_os());
    Run::of(compiler.arg(repository_path("tests/cli/support/clock.c"))).exits(0);
    // With the weights in the cache, nothing waits for the hub by that clock.
    project
        .run("generate --prompt a --max-new-tokens 1")
        .exits(0);

    let mut sweep = project.command(
        "sweep --vary-topk 1 --max-prompts 6 --max-new-tokens 16 --repeats 1 --offline --format json",
    );
    sweep.env("LD_PRELOAD", project.path("clock.so"));
    let run = Run::of(sweep.env("RAYON_NUM_THREADS", "1")).exits(0);
    let command = "upgrade pairs/p --steps 1 --topk 1 --draft-tokens 2";
    assert_eq!(
        run.pair()["sweep"]["upgrade"],
        format!("draftlock {command}"),
        "{}",
        run.stdout
    );
    project.run(&format!("{command} --static")).exits(0);
    assert_eq!(
        project.record(2)["tree"]["effective"],
        serde_json::json!({"steps": 1, "topk": 1, "draft_tokens": 2})
    );
}
