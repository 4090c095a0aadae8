//! Block drafts, with no engine named.

mod running;

use serde_json::json;

use crate::support::blocks::*;
use crate::support::dialects::dflash;
use crate::support::model::Model;
use crate::support::tiny::WIDTH;
use crate::support::{Project, Run};

fn check(draft: &Model) -> Run {
    Project::with_draft(draft).json("check")
}

#[test]
fn each_kind_passes_in_each_dialect() {
    let of_llama = dflash().set("model_type", "llama");
    for (draft, method, tokens) in [
        (with_sinks(), "DFLASH", 8),
        (
            of_llama.into_speculator("dflash", "DFlashDraftModel"),
            "DFLASH",
            8,
        ),
        (dflash().set("sample_from_anchor", true), "DFLASH", 9),
        (dflash2(), "DFLASH", 8),
        (
            dflash2().into_speculator("dflash2", "DFlash2DraftModel"),
            "DFLASH",
            8,
        ),
        (domino().of_class("DominoDraftModel"), "DFLASH", 8),
        (dspark("vanilla"), "DSPARK", 9),
        (
            dspark("vanilla").without_all("confidence_head."),
            "DSPARK",
            9,
        ),
        (nested_dspark("gated"), "DSPARK", 9),
        (headless_dspark(), "DSPARK", 9),
        (dspark_speculator(), "DSPARK", 8),
        (
            dspark_speculator().set("sample_from_anchor", true),
            "DSPARK",
            9,
        ),
    ] {
        let run = check(&draft).finds(&[]).exits(0);
        assert_eq!(run.pair()["method"], method);
        assert_eq!(run.pair()["taps"], json!([2, 6]));
        assert_eq!(run.pair()["tree"]["effective"]["draft_tokens"], tokens);
    }
}

#[test]
fn each_added_tensor_is_expected_by_name_and_shape() {
    let plain = dflash();
    for draft in [
        with_sinks(),
        dflash2(),
        domino(),
        dspark("gated"),
        dspark("rnn"),
    ] {
        let project = Project::with_draft(&draft);
        for name in draft
            .tensors
            .keys()
            .filter(|name| !plain.tensors.contains_key(*name))
        {
            project.save("draft", &draft.clone().with_shapes("", &[(name, &[3, 5])]));
            project.json("check").fails_with("tensors::shape", &[name]);
            if !name.starts_with("confidence_head.") {
                project.save("draft", &draft.clone().without(name));
                project
                    .json("check")
                    .fails_with("tensors::missing", &[name]);
            }
        }
    }
}

#[test]
fn a_module_that_lost_its_key_fails() {
    let draft = dspark("gated").set("markov_head_type", "vanilla");
    check(&draft).fails_with("tensors::unexplained", &["gate_proj"]);
}

#[test]
fn dflash_and_dspark_are_not_taken_for_each_other() {
    for (draft, method) in [(dspark("vanilla"), "dflash"), (dflash2(), "dspark")] {
        Project::with_draft(&draft)
            .json(&format!("check --method {method}"))
            .fails_with("method::mismatch", &[]);
    }
}

#[test]
fn guessed_taps_are_a_warning() {
    let draft = dflash().set("dflash_config", json!({"mask_token_id": 300}));
    check(&draft).passes_with("interface::guessed-taps");
}

#[test]
fn an_unknown_key_or_value_of_any_type_is_unproven() {
    for keys in [
        json!({"query_scale": 0.7}),
        json!({"layer_fusion": "softmax"}),
        json!({"skipped_layers": [1]}),
        json!({"corrector": {"layers": 2}}),
        json!({"projector_type": "lilicorr"}),
        json!({"attention_mode": "linear"}),
        json!({"use_aux_hidden_state": false}),
    ] {
        let run = check(&dflash().nesting(keys));
        run.finds(&["checkpoint::unknown-switch"]).exits(3);
    }
}

#[test]
fn a_block_draft_with_other_names_is_unproven() {
    let draft = dflash()
        .without("fc.weight")
        .without("hidden_norm.weight")
        .with_shapes("", &[("context_proj.weight", &[WIDTH, 2 * WIDTH])]);
    check(&draft)
        .finds(&["checkpoint::unknown-architecture"])
        .exits(3);
}

#[test]
fn domino_cannot_be_run_here() {
    let run = Project::with_draft(&domino()).json("test");
    run.finds(&["behaviour::cannot-run"])
        .exits(3)
        .says("Domino");
}
