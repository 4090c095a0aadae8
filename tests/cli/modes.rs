//! Sampling, batches, thinking and long prompts: each is run when asked for, and recorded as it ran.

use serde_json::{Value, json};

use crate::support::model::Model;
use crate::support::tiny::{self, eagle3, target};
use crate::support::{PAIR_FILE, Project, column};

/// The tiny target's logits are far apart, so it takes this much heat to vary its output.
const HOT: &str = "--temperature 8 --top-k 4";

fn with_thinking_switch(model: Model) -> Model {
    model.changing_json("tokenizer_config.json", |config| {
        let template = config["chat_template"].as_str().unwrap();
        config["chat_template"] =
            format!("{template}{{% if enable_thinking is false %}}!{{% endif %}}").into();
    })
}

#[test]
fn batched_output_equals_unbatched_output() {
    let end_tokens = json!({"eos_token_id": [10, 100, 200, 300]}).to_string();
    let target = target().with_file("generation_config.json", end_tokens);
    for (_, draft) in tiny::drafts() {
        let project = Project::with_pair(&target, &draft);
        for flags in ["--no-draft", "--topk 3 --draft-tokens 8", HOT] {
            let [alone, together] = [1, 5].map(|size| {
                let run = project
                    .json(&format!("generate {flags} --batch-size {size}"))
                    .exits(0);
                (run.results("output_ids"), run.results("accepted"))
            });
            assert_eq!(alone, together, "{flags}");
        }
    }
}

#[test]
fn the_seed_alone_decides_sampled_output() {
    let project = Project::with_draft(&eagle3());
    let outputs = |flags: &str| {
        let run = project.json(&format!("generate --prompt Hi --prompt Hi {flags}"));
        run.exits(0).results("output_ids")
    };
    let greedy = outputs("");
    let sampled = outputs(HOT);
    assert_eq!(sampled, outputs(HOT));
    assert_ne!(sampled[0], sampled[1]);
    assert_ne!(sampled, outputs(&format!("{HOT} --seed 1")));
    for as_greedy in [
        "--top-k 1",
        "--temperature 0 --top-p 0.5",
        "--temperature 8 --top-p 1e-300",
        "--temperature 1e-300",
    ] {
        assert_eq!(outputs(as_greedy), greedy, "{as_greedy}");
    }
    for flag in [
        "--temperature -1",
        "--temperature NaN",
        "--top-p 0",
        "--top-k 0",
        "--batch-size 0",
    ] {
        let name = flag.split(' ').next().unwrap();
        project
            .run(&format!("generate {flag}"))
            .exits(2)
            .says(&format!("{name} must be"));
    }
}

#[test]
fn the_record_states_each_mode_that_ran_and_the_gate_accepts_it() {
    let draft = eagle3().set("max_position_embeddings", 200);
    let project = Project::with_pair(&with_thinking_switch(target()), &draft);
    let modes = [
        "temperature = 0.7\ntop_p = 0.9\nbatch_size = 3",
        "batch_size = 20",
        "thinking = false",
        "thinking = true",
        "prompt_tokens = 300",
    ];
    project.add_to_pair_file(&modes.map(|mode| format!("[[mode]]\n{mode}\n")).concat());
    project.json("lock").finds(&[]).exits(0);

    let modes = &project.record(1)["trial"]["modes"];
    let name = |mode: &Value| {
        [
            "sampling",
            "batch_size",
            "thinking",
            "prompt_tokens",
            "beyond_draft_positions",
        ]
        .map(|key| mode[key].clone())
    };
    let names: Vec<_> = modes.as_array().unwrap().iter().map(name).collect();
    let expected = json!([
        ["greedy", 1, null, null, null],
        ["temperature 0.7, top-p 0.9", 3, null, null, null],
        ["greedy", 20, null, null, null],
        ["greedy", 1, false, null, null],
        ["greedy", 1, true, null, null],
        ["greedy", 1, null, 300, 200],
    ]);
    assert_eq!(json!(names), expected);
    let outputs = |mode: usize| column(&modes[mode]["prompts"], "output_digest");
    assert!(outputs(2) == outputs(0) && outputs(4) == outputs(0) && outputs(3) != outputs(0));
    assert_eq!(
        column(&modes[1]["prompts"], "equals_plain"),
        vec![Value::Null; 16]
    );
    assert_eq!(
        column(&modes[5]["prompts"], "equals_plain"),
        vec![json!(true); 8]
    );

    let rerun = project.json("verify --rerun").finds(&[]).exits(0);
    assert_eq!(rerun.pair()["comparisons"].as_array().unwrap().len(), 6);
    project.edit(PAIR_FILE, "300", "301");
    project
        .json("verify")
        .finds(&["record::mode-not-run"])
        .exits(3);
}

#[test]
fn a_mode_that_cannot_be_run_is_never_called_run() {
    let project = Project::with_draft(&eagle3());
    for (flags, reason) in [
        ("--thinking on", "no such switch"),
        ("--prompt-tokens 500", "512 positions"),
        ("--probe --batch-size 2", "generates nothing"),
    ] {
        let run = project.json(&format!("test {flags}")).says(reason);
        assert!(run.report["verdict"] != "pass", "{flags}");
        assert_eq!(
            run.says("behaviour::cannot-run").pair()["trial"]["modes_not_run"]
                .as_array()
                .unwrap()
                .len(),
            1
        );
    }
    project
        .run("generate --thinking off")
        .exits(2)
        .says("no such switch");

    project.add_to_pair_file("[[mode]]\nthinking = true");
    project
        .json("lock")
        .passes_with("behaviour::mode-not-run")
        .says("no such switch");
    project
        .json("verify")
        .finds(&["record::mode-not-run"])
        .exits(3);
}

#[test]
fn a_long_prompt_crosses_the_drafts_limit_if_the_target_allows() {
    let run = Project::with_draft(&eagle3().set("max_position_embeddings", 200))
        .json("test --long-prompt");
    let long = run.finds(&[]).exits(0).pair()["trial"]["modes"][1].clone();
    assert_eq!(
        [&long["prompt_tokens"], &long["beyond_draft_positions"]],
        [264, 200]
    );

    let project = Project::with_draft(&eagle3());
    project
        .json("test --long-prompt")
        .passes_with("behaviour::mode-not-run");
    let run = project
        .json("generate --prompt Hi --prompt-tokens 300")
        .exits(0);
    assert_eq!(run.results("prompt_ids")[0].as_array().unwrap().len(), 300);
}

#[test]
fn a_mode_in_which_the_draft_gains_nothing_fails_and_is_named() {
    let project = Project::with_draft(&eagle3());
    project.add_to_pair_file("[[mode]]\ntemperature = 1000");
    let run = project.json("test").finds(&["behaviour::weak-mode"]);
    run.exits(1).says("with temperature 1000, batch 1");
}
