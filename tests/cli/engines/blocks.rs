//! How each release reads a block draft's class, keys and length.

use serde_json::json;

use super::{SGLANG, VLLM, assert_codes};
use crate::support::blocks::*;
use crate::support::dialects::dflash;
use crate::support::model::Model;
use crate::support::tiny::{TARGET, eagle3, target};
use crate::support::{Project, Run};

/// `releases` has entries such as `vllm@0.25.0=config`, with commas between them.
#[track_caller]
fn assert_on(draft: &Model, releases: &str) {
    let project = Project::with_draft(draft);
    for entry in releases.split(',').map(str::trim) {
        let (engine, expected) = entry.split_once('=').unwrap_or((entry, ""));
        assert_codes(&project.json(&format!("check --engine {engine}")), expected);
    }
}

fn launch(draft: &Model, engine: &str, flags: &str) -> Run {
    let project = Project::with_draft(draft);
    project.hub.publish("acme/block", draft);
    let line = match engine.split('@').next() {
        Some("vllm") => format!("vllm serve {TARGET} -sc '{{\"model\": \"acme/block\"{flags}}}'"),
        _ => format!(
            "sglang serve --model-path {TARGET} --speculative-algorithm DSPARK \
             --speculative-draft-model-path acme/block {flags}"
        ),
    };
    project.launch(&format!("check --engine {engine}"), &line)
}

#[test]
fn dflash2_needs_its_own_class() {
    let releases = "sglang@0.5.18=packaging, sglang@0.5.19, vllm@0.27.1=packaging, vllm@0.28.0";
    assert_on(&dflash2(), releases);
    let renamed = dflash2().of_class("DFlashDraftModel");
    assert_on(&renamed, "sglang@1.0.1=packaging, vllm@0.36.0=packaging");
    let speculator = dflash2().into_speculator("dflash2", "DFlash2DraftModel");
    assert_on(
        &speculator,
        "vllm@0.28.0=packaging, vllm@0.29.0, sglang@1.0.1=packaging",
    );
}

#[test]
fn dspark_in_each_dialect() {
    let releases = "sglang@0.5.15=method, sglang@0.5.16, vllm@0.25.0, vllm@0.36.0";
    assert_on(&dspark("vanilla"), releases);
    assert_on(
        &dspark("vanilla").of_class("DSparkDraftModel"),
        "sglang@0.5.16=packaging, sglang@0.5.17, vllm@0.28.0=packaging, vllm@0.29.0",
    );
    assert_on(
        &nested_dspark("vanilla"),
        "sglang@1.0.1=ignored, vllm@0.36.0=ignored",
    );
    assert_on(&headless_dspark(), "sglang@1.0.1=packaging, vllm@0.36.0");
    for head in ["gated", "rnn"] {
        assert_on(&dspark(head), "sglang@1.0.1, vllm@0.36.0=ignored");
    }
    assert_on(
        &dspark_speculator().set("sample_from_anchor", true),
        "sglang@0.5.23=packaging, sglang@1.0.1, vllm@0.26.0=ignored, vllm@0.27.0",
    );
    assert_on(&dspark_speculator(), "sglang@1.0.1=ambiguous, vllm@0.36.0");
}

#[test]
fn domino_runs_on_sglang_alone() {
    assert_on(
        &domino(),
        "sglang@0.5.19=ignored, sglang@0.5.20, vllm@0.36.0=ignored",
    );
    assert_on(
        &domino().nesting(json!({"shift_label": false})),
        "sglang@1.0.1",
    );
    assert_on(
        &domino().of_class("DominoDraftModel"),
        "sglang@1.0.1=packaging",
    );
}

#[test]
fn a_class_with_code_of_its_own_is_unproven() {
    assert_on(
        &dflash().of_class("DFlashLagunaForCausalLM"),
        "sglang@0.5.14=packaging, sglang@0.5.15=not-audited, vllm@0.24.0=packaging, \
         vllm@0.25.0=not-audited",
    );
}

#[test]
fn the_anchor() {
    let anchored = dflash().nesting(json!({"sample_from_anchor": true}));
    assert_on(
        &anchored,
        "sglang@1.0.1=ignored, vllm@0.34.0=ignored, vllm@0.35.0",
    );
    assert_on(
        &anchored.set("sample_from_anchor", false),
        "vllm@0.35.0=packaging",
    );
    assert_on(
        &dflash().nesting(json!({"shift_label": true})),
        "vllm@0.36.0=ignored",
    );
    assert_on(
        &dspark("vanilla").set("sample_from_anchor", false),
        "sglang@0.5.18=ignored, sglang@0.5.19, vllm@0.26.0=ignored, vllm@0.27.0",
    );
    let older = dspark("vanilla").set("dspark_bonus_anchor", true);
    assert_on(&older, "vllm@0.26.0, vllm@0.27.0=ignored");
}

#[test]
fn windows() {
    let mixed = dflash().with_layer_types([SLIDING, FULL]);
    assert_on(
        &mixed,
        "vllm@0.24.0=not-honoured, vllm@0.25.1=config, vllm@0.26.0, sglang@0.5.13=not-honoured, \
         sglang@0.5.14",
    );
    assert_on(
        &mixed.clone().set("sliding_window", json!(null)),
        "vllm@0.26.0=packaging, sglang@0.5.14=packaging, sglang@1.0.1=packaging",
    );
    let cleared = mixed.set("use_sliding_window", false);
    assert_on(&cleared, "vllm@0.36.0=packaging, sglang@1.0.1=packaging");
    assert_on(
        &cleared.nesting(json!({"use_swa": true, "swa_window_size": 32})),
        "vllm@0.36.0, sglang@0.5.23=packaging, sglang@1.0.1",
    );
    assert_on(
        &dflash().nesting(json!({"use_swa": true, "swa_window_size": 32})),
        "vllm@0.24.0=not-honoured, vllm@0.25.0, sglang@1.0.1=not-honoured",
    );
}

#[test]
fn causality() {
    let sliding = || dflash().with_layer_types([SLIDING; 2]);
    assert_on(&sliding(), "vllm@0.25.1=not-honoured, vllm@0.26.0");
    assert_on(
        &dflash().nesting(json!({"causal": true})),
        "vllm@0.22.1=ignored, vllm@0.23.0, sglang@1.0.1=ignored",
    );
    assert_on(
        &dflash().set("is_causal", true),
        "vllm@0.27.1=ignored, vllm@0.28.0, sglang@0.5.16=ignored, sglang@0.5.17",
    );
    assert_on(
        &sliding().set("is_causal", false),
        "sglang@0.5.17=ignored, sglang@0.5.18",
    );
    let speculator = |draft: Model| {
        let draft = draft.into_speculator("dflash", "DFlashDraftModel");
        draft.set("sliding_window_non_causal", false)
    };
    assert_on(
        &speculator(sliding()),
        "vllm@0.25.1=not-honoured, vllm@0.26.0",
    );
    assert_on(
        &speculator(dflash()),
        "vllm@0.25.1, vllm@0.26.0=not-honoured",
    );
}

#[test]
fn other_keys_of_the_forward_pass() {
    let nested = |keys| dflash().nesting(keys);
    #[rustfmt::skip]
    let cases = [
        (nested(json!({"attention_value_scale": 0.6})), "sglang@0.5.19=ignored, sglang@0.5.20, vllm@0.30.0=ignored, vllm@0.31.0"),
        (nested(json!({"attention_value_scale": 1.0})), "sglang@0.5.19, vllm@0.30.0"),
        (dflash().set("attention_value_scale", 0.6), "sglang@1.0.1=ignored, vllm@0.36.0=ignored"),
        (with_sinks(), "sglang@0.5.19=ignored, sglang@0.5.20, vllm@0.24.0=ignored, vllm@0.25.0"),
        (dflash().set("is_neox_style", false), "sglang@0.5.13, vllm@0.27.1=ignored, vllm@0.29.0"),
        (dflash().set("use_gemma_norm", true), "sglang@0.5.22=ignored, sglang@0.5.23, vllm@0.36.0=ignored"),
        (dflash().set("partial_rotary_factor", 0.5), "sglang@0.5.19=not-honoured, sglang@0.5.20, vllm@0.36.0"),
        (nested(json!({"final_logit_softcapping": 30.0})), "sglang@1.0.1, vllm@0.36.0"),
        (dflash2().nesting(json!({"output_multiplier": 0.2})), "sglang@1.0.1, vllm@0.36.0"),
        (dspark("vanilla").set("output_multiplier", 0.2), "sglang@1.0.1=not-honoured"),
    ];
    for (draft, releases) in cases {
        assert_on(&draft, releases);
    }
}

#[test]
fn vllm_guesses_eagle3s_taps() {
    let draft = dflash().set("dflash_config", json!({"mask_token_id": 300}));
    assert_on(&draft, "vllm@0.36.0=taps, sglang@1.0.1");
}

#[test]
fn dspark_has_a_block_size_of_its_own_on_sglang() {
    let run = |flags| launch(&dspark("vanilla"), SGLANG, flags);
    let tokens = |run: Run| run.exits(0).pair()["effective"]["tree"]["draft_tokens"].clone();
    assert_eq!(tokens(run("")), 9);
    assert_eq!(tokens(run("--speculative-dspark-block-size 4")), 5);
    run("--speculative-num-draft-tokens 8").fails_with("engine::tree", &["block-size 7"]);
    let bonus = dspark("vanilla").set("sample_from_anchor", false);
    launch(&bonus, SGLANG, "").passes_with("tree::block-size");
}

#[test]
fn vllm_finds_dsparks_method_and_length() {
    let run = |engine, keys| launch(&dspark("vanilla"), engine, keys);
    assert_codes(&run("vllm@0.30.0", ""), "tree");
    let found = run("vllm@0.31.0", "").exits(0);
    assert_eq!(found.pair()["effective"]["method"], "dspark");
    assert_eq!(found.pair()["effective"]["tree"]["draft_tokens"], 9);
    run(VLLM, r#", "num_speculative_tokens": 9"#).passes_with("tree::block-size");
}

#[test]
fn vllm_keeps_dflash2_in_bfloat16_and_not_dspark() {
    let target = target().set("torch_dtype", "float16");
    for (draft, expected) in [(dflash2(), ""), (dspark("vanilla"), "ambiguous")] {
        let project = Project::with_pair(&target, &draft);
        assert_codes(&project.json(&format!("check --engine {VLLM}")), expected);
    }
}

#[test]
fn only_sglang_passes_over_a_dflash_drafts_vocab_size() {
    for draft in [
        dflash().set("vocab_size", 640),
        dflash().unset("vocab_size"),
    ] {
        let project = Project::with_draft(&draft);
        let check = |engine| project.json(&format!("check --engine {engine}"));
        check(SGLANG).passes_with("engine::ambiguous");
        check(VLLM).fails_with("vocab::size", &["320"]);
    }
}

#[test]
fn only_vllm_loads_a_block_drafts_midlayer() {
    let draft = dflash().renaming(|name| name.replace("layers.0", "midlayer"));
    assert_on(&draft, "vllm@0.36.0, sglang@1.0.1=packaging");
}

#[test]
fn deepseek_v4_serves_the_dspark_draft_that_it_holds() {
    let check = |target: &Model, flags: &str| {
        let project = Project::with_pair(target, &eagle3());
        project.json(&format!("check --target {TARGET} --method DSPARK {flags}"))
    };
    let whole = deepseek_v4_with_dspark();
    for engine in ["", "--engine vllm@0.25.0", "--engine sglang@0.5.16"] {
        let run = check(&whole, engine).exits(0);
        assert_eq!(run.pair()["taps"], json!([7, 8]));
        assert_eq!(run.pair()["tree"]["effective"]["draft_tokens"], 6);
        assert_eq!(run.pair()["provenance"]["basis"], "construction");
    }
    check(&whole, "--engine vllm@0.24.0")
        .exits(1)
        .says("no method `dspark`");
    for name in [
        "mtp.0.main_proj.weight",
        "mtp.1.attn.wo_a.weight",
        "mtp.1.markov_head.markov_w2.weight",
    ] {
        check(&whole.clone().without(name), "").fails_with("tensors::missing", &[name]);
    }
}
