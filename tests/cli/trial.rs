//! `test`: working pairs pass, and pairs that only a run can fault do not.

use std::process::Command;

use serde_json::json;

use crate::support::model::Tensor;
use crate::support::tiny::{self, WIDTH, eagle, eagle3, standalone, target};
use crate::support::{Project, Run, column};

const DEAD: [&str; 2] = ["behaviour::like-control", "behaviour::below-floor"];

#[test]
fn working_pairs_pass_beside_their_controls() {
    for (method, draft) in tiny::drafts() {
        let project = Project::with_draft(&draft);
        for tree in ["", "--steps 3 --topk 3 --draft-tokens 8"] {
            let run = project.json(&format!("test {tree}")).finds(&[]).exits(0);
            let mode = run.mode();
            assert_eq!(
                column(&mode["prompts"], "equals_plain"),
                vec![json!(true); 16]
            );

            let rates = mode["rate_by_depth"].as_array().unwrap().iter();
            let from_rates = 1.0 + rates.map(|rate| rate.as_f64().unwrap()).sum::<f64>();
            let [low, mean, high] =
                ["low", "mean", "high"].map(|key| mode["acceptance_length"][key].as_f64().unwrap());
            assert!(
                low < mean && mean < high && (mean - from_rates).abs() < 1e-3,
                "{mode}"
            );

            let artifacts = &run.pair()["trial"]["artifact_controls"];
            let (behavioural, unsuitable) = match method {
                "STANDALONE" => (&["scrambled-head"][..], 3),
                _ => (&["wrong-positions", "scrambled-head"][..], 4),
            };
            assert_eq!(column(&mode["controls"], "name"), behavioural);
            assert_eq!(column(artifacts, "rejected"), vec![json!(true); unsuitable]);
        }
    }
}

#[test]
fn a_shuffled_head_passes_check_and_fails_test() {
    for draft in [eagle3(), standalone()] {
        let project = Project::with_draft(&draft.with_shuffled_head());
        project.json("check").finds(&[]).exits(0);
        project.json("test").finds(&DEAD).exits(1);
    }
}

#[test]
fn a_head_that_ignores_the_targets_states_fails_though_it_accepts_well() {
    let from_the_token = |index: usize| f32::from(index % (2 * WIDTH) == index / (2 * WIDTH));
    let fc = Tensor::new(&[WIDTH, 2 * WIDTH], (0..).map(from_the_token));
    let run = Project::with_draft(&eagle().with_tensor("fc.weight", fc)).json("test");
    run.finds(&["behaviour::like-control"])
        .exits(1)
        .says("wrong-positions");
}

#[test]
fn the_floor_is_the_pair_files_to_set_and_never_excuses_a_dead_pair() {
    let project = Project::with_draft(&eagle3());
    project.add_to_pair_file("[test]\nfloor = 3.5");
    project
        .json("test")
        .finds(&["behaviour::below-floor"])
        .exits(1)
        .says("floor of 3.50");

    let project = Project::with_draft(&eagle3().with_shuffled_head());
    project.add_to_pair_file("[test]\nfloor = 1.0");
    project
        .json("test")
        .finds(&["behaviour::like-control"])
        .exits(1);
}

#[test]
fn looping_output_is_not_acceptance() {
    // With its embedding for a head and its layers silenced, a model repeats its last token.
    let mut parrot = target()
        .set("tie_word_embeddings", true)
        .without("lm_head.weight");
    for (name, tensor) in &mut parrot.tensors {
        if name.contains("o_proj") || name.contains("down_proj") {
            tensor.values.fill(0.0);
        }
    }
    let project = Project::with_pair(&parrot, &parrot);
    let generated = project
        .json("generate --prompt Hi --max-new-tokens 9")
        .exits(0);
    assert_eq!(generated.results("accepted"), [json!([3, 3])]);
    let run = project
        .json("test")
        .finds(&[
            "behaviour::too-little-output",
            "behaviour::zero-weights",
            "behaviour::zero-weights",
        ])
        .exits(3);
    assert!(run.says("behaviour::looping").mode()["acceptance_length"].is_null());
}

#[test]
fn too_little_evidence_is_unproven() {
    let project = Project::with_draft(&eagle3());
    project.write("same.txt", "Hello there\n".repeat(20));
    for flags in ["--max-new-tokens 1", "--prompts same.txt"] {
        let run = project.json(&format!("test {flags}"));
        run.finds(&["behaviour::too-little-output"]).exits(3);
    }
}

#[test]
fn weights_that_are_not_numbers_fail() {
    let poison = |values: &mut Vec<f32>| values.fill(f32::NAN);
    let project = Project::with_pair(&target().changing("model.norm.weight", poison), &eagle3());
    project
        .json("test")
        .finds(&["behaviour::not-finite"])
        .exits(1);
    let project = Project::with_draft(&eagle3().changing("norm.weight", poison));
    project
        .json("test --topk 2 --draft-tokens 6")
        .fails_with("behaviour::not-finite", &["draft's `norm.weight`"]);
}

#[test]
fn a_pair_that_fails_the_audit_is_not_downloaded_or_run() {
    let run = Project::with_draft(&eagle3().without("fc.weight"))
        .json("test")
        .exits(1);
    assert_eq!(column(&run.pair()["skipped"], "rule"), ["behaviour"]);
    assert!(!run.stderr.contains("downloading"));
}

#[test]
fn what_the_runtime_cannot_run_is_unproven_and_named() {
    for (key, value, named) in [
        ("rope_scaling", json!({"rope_type": "longrope"}), "longrope"),
        (
            "rope_scaling",
            json!({"rope_type": "llama3", "factor": 8}),
            "low_freq_factor",
        ),
        (
            "layer_types",
            json!(["chunked_attention"]),
            "chunked_attention",
        ),
        ("rope_scaling", json!("linear"), "rope_scaling"),
        (
            "rope_scaling",
            json!({"type": "yarn", "factor": 2, "beta_fast": "8"}),
            "rope_scaling.beta_fast",
        ),
        ("use_sliding_window", json!("true"), "use_sliding_window"),
        (
            "layer_types",
            json!(["sliding_attention"]),
            "too few entries",
        ),
        ("hidden_act", json!("gelu"), "gelu"),
        ("partial_rotary_factor", json!(0.5), "partial RoPE"),
        ("model_type", json!("granite"), "granite"),
    ] {
        let project = Project::with_pair(&target().set(key, value), &eagle3());
        // The engines refuse some of these too.
        project.add_to_pair_file("[[allow]]\ncode = 'engine::config'\nreason = 'a fork'");
        project.json("check").exits(0);
        let run = project.json("test").exits(3);
        let finding = &run.report["findings"][0];
        assert_eq!(finding["code"], "behaviour::cannot-run");
        assert!(
            finding["message"].as_str().unwrap().contains(named),
            "{finding}"
        );
    }
}

#[test]
fn a_rope_switch_that_is_not_true_or_false_is_a_bad_config() {
    let project = Project::with_pair(&target().set("rope_interleaved", "true"), &eagle3());
    project
        .json("check")
        .fails_with("checkpoint::bad-config", &["rope_interleaved"]);
}

#[test]
fn too_little_memory_gives_both_figures_and_no_verdict() {
    let project = Project::with_pair(&target().set("max_position_embeddings", 1 << 21), &eagle3());
    let mut shell = Command::new("/bin/sh");
    let capped = r#"ulimit -v 16000000; exec "$0" "$@""#;
    shell.args(["-c", capped, env!("CARGO_BIN_EXE_draftlock")]);
    let mut command = project.prepare(shell, "test --max-new-tokens 1000000 --format json");
    let run = Run::of(&mut command)
        .exits(4)
        .says("needs about")
        .says("is available");
    assert!(run.report.get("verdict").is_none() && !run.stderr.contains("downloading"));
}

#[test]
fn a_device_that_is_absent_is_the_environments_failure() {
    let project = Project::with_draft(&eagle3());
    let with_no_card = |device| {
        let mut command = project.command(&format!("test --device {device} --format json"));
        Run::of(command.env("CUDA_VISIBLE_DEVICES", ""))
    };
    with_no_card("cuda").exits(4).says("CUDA");
    assert_eq!(
        with_no_card("auto").exits(0).pair()["trial"]["device"],
        "cpu"
    );
}
