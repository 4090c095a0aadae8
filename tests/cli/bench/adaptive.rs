use serde_json::Value;

use super::{BRIEFLY, mean};
use crate::support::tiny::{eagle3, retrained, standalone};
use crate::support::{Project, Run, column};

const FLAGS: &str = "--adaptive --max-length 2 --threshold 0.5 --train-prompts train.txt";

fn project() -> Project {
    let project = Project::with_draft(&eagle3());
    project.write("train.txt", "ab\ncd\nef\ngh\nij\nkl\nmn\n");
    project
}

fn adaptive(run: &Run) -> &Value {
    &run.pair()["bench"]["adaptive"]
}

#[test]
fn every_policy_gives_plain_output_beside_every_fixed_length() {
    // The tiny heads are never right twice in a row.
    let project = project();
    project.remove("draft");
    project.save("draft", &standalone());
    let run = project
        .json(&format!(
            "sweep --vary-steps 2 {FLAGS} --predictor p.safetensors {BRIEFLY}"
        ))
        .exits(0);
    let adaptive = &run.pair()["sweep"]["adaptive"];
    let names = [
        "plain",
        "fixed 1",
        "fixed 2",
        "threshold 0.5",
        "predictor",
        "predictor and threshold 0.5",
        "oracle",
    ];
    let rows = &adaptive["rows"];
    assert_eq!(column(rows, "name"), names);
    assert!(
        column(rows, "outputs")
            .iter()
            .all(|o| o["different"] == 0 && o["compared"] == 4)
    );

    let oracle = &rows[6];
    let length = mean(&rows[2]["acceptance_length"]);
    assert_eq!(mean(&oracle["acceptance_length"]), length);
    assert!((oracle["drafted_per_step"].as_f64().unwrap() + 1.0 - length).abs() < 1e-3);
    let order = &adaptive["monotonicity"];
    let [failures, at_risk, positions] =
        ["failures", "at_risk", "positions"].map(|key| order[key].as_u64().unwrap());
    assert!(
        failures < at_risk && at_risk <= positions && positions <= 40,
        "{order}"
    );
}

#[test]
fn a_predictor_is_saved_and_serves_only_its_own_pair_on_other_prompts() {
    let project = project();
    let bench = |more: &str| {
        project.json(&format!(
            "bench {FLAGS} --predictor p.safetensors {BRIEFLY} {more}"
        ))
    };
    let [first, second] = [bench("").exits(0), bench("").exits(0)];
    let [first, second] = [&first, &second].map(|run| &adaptive(run)["predictor"]);
    assert_eq!(
        [&first["trained_now"], &second["trained_now"]],
        [true, false]
    );
    assert_eq!(
        [&first["digest"], &first["loss"]],
        [&second["digest"], &second["loss"]]
    );

    bench("--prompts train.txt")
        .exits(2)
        .says("trained on 4 of the prompts");
    project.save("draft", &retrained(1));
    let saved = project.contents("p.safetensors");
    bench("")
        .exits(2)
        .says("p.safetensors")
        .says("a draft with other weights");
    assert!(project.contents("p.safetensors") == saved);

    for (bytes, words) in [
        (
            &saved["p.safetensors"][..2000],
            "not a whole safetensors file",
        ),
        (
            &project.contents("draft")["draft/model.safetensors"][..],
            "draftlock did not write it",
        ),
    ] {
        project.write("p.safetensors", bytes);
        bench("").exits(2).says(words);
    }
}

#[test]
fn measured_prompts_are_kept_out_of_training_and_the_cache_keeps_the_result() {
    let project = project();
    let bench = |prompts: &str| {
        project.write("measured.txt", prompts);
        project.json(&format!("bench {FLAGS} {BRIEFLY} --prompts measured.txt"))
    };
    assert_eq!(
        adaptive(&bench("ab\nzz\n").exits(0))["predictor"]["training_prompts"],
        6
    );
    assert_eq!(project.list("cache/draftlock/predictors").len(), 1);
    assert_eq!(
        adaptive(&bench("ab\nyy\n").exits(0))["predictor"]["trained_now"],
        false
    );
    bench("ab\ncd\nef\ngh\n")
        .exits(2)
        .says("train.txt has 3 prompts");
}
