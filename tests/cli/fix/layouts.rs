//! Repackaging changes no token and no acceptance.

use serde_json::{Value, json};

use super::{actions, assert_has_the_weights_of, config, fix, generation};
use crate::support::Project;
use crate::support::dialects::{TAPS, eagle_3_1, qwen3_head, speculators};
use crate::support::tiny::{TARGET, eagle, eagle3, standalone};

#[test]
fn a_head_runs_the_same_after_each_step_between_any_two_layouts() {
    let head = eagle_3_1().set(TAPS, [2, 3, 6]).set("rope_theta", 5e5);
    let project = Project::with_draft(&head);
    let expected = generation(&project, "p");
    let mut from = "p".to_owned();
    // From SpecForge's, this takes each of the six ways once.
    let path = [
        "eagle",
        "speculators",
        "specforge",
        "speculators",
        "eagle",
        "specforge",
    ];
    for (step, layout) in path.into_iter().enumerate() {
        let to = format!("step{step}");
        let run = project.json(&format!(
            "fix {from} --layout {layout} --output {to} --max-new-tokens 16"
        ));
        assert_eq!(actions(&run.finds(&[]).exits(0)), ["repackage"]);
        assert_eq!(generation(&project, &to), expected, "{from} to {layout}");

        let written = config(&project, &to);
        let (class, engine) = match layout {
            "eagle" => ("LlamaForCausalLM", "vllm@0.35.0"),
            "specforge" => ("LlamaForCausalLMEagle3", "sglang@1.0.1"),
            _ => ("Eagle3DraftModel", "vllm@0.35.0"),
        };
        assert_eq!(written["architectures"], json!([class]));
        project
            .json(&format!("check {to} --engine {engine}"))
            .finds(&[])
            .exits(0);
        if layout == "speculators" {
            assert_eq!(
                written["speculators_config"]["verifier"]["name_or_path"],
                TARGET
            );
            assert_eq!(written["transformer_layer_config"]["rope_theta"], 5e5);
            assert_eq!(written["norm_before_residual"], false);
            let renamed = head
                .clone()
                .renaming(|name| name.replace("midlayer", "layers.0"));
            assert_has_the_weights_of(&project, &to, &renamed);
        } else {
            assert_has_the_weights_of(&project, &to, &head);
        }
        from = to;
    }
}

#[test]
fn a_speculator_is_repackaged_for_sglang_and_keeps_its_claim() {
    let project = Project::with_draft(&speculators());
    let run = fix(&project, "--engine sglang@1.0.1").finds(&[]).exits(0);
    assert_eq!(actions(&run), ["repackage"]);
    assert_eq!(run.pair()["provenance"]["names"], TARGET);
    assert_eq!(generation(&project, "out"), generation(&project, "p"));
    assert!(config(&project, "out").get("speculators_config").is_none());
}

#[test]
fn a_verifier_is_never_invented() {
    let project = Project::with_draft(&eagle3().without("README.md"));
    fix(&project, "--layout speculators")
        .finds(&["provenance::missing"])
        .exits(3);
    let verifier = &config(&project, "out")["speculators_config"]["verifier"];
    assert_eq!(verifier["name_or_path"], Value::Null);
}

#[test]
fn the_layout_that_is_asked_for_is_not_undone_for_the_engine() {
    let project = Project::with_draft(&eagle3());
    fix(&project, "--layout speculators --engine sglang@1.0.1")
        .finds(&["engine::packaging"])
        .exits(1)
        .says("it would undo --layout");
}

#[test]
fn a_layout_with_no_place_for_the_draft_is_refused() {
    for (draft, why) in [
        (eagle(), "this is an EAGLE head"),
        (qwen3_head(), "no `q_norm`"),
        (standalone(), "only EAGLE and EAGLE3 heads"),
    ] {
        let project = Project::with_draft(&draft);
        fix(&project, "--layout specforge").exits(2).says(why);
        assert!(!project.path("out").exists());
    }
}
