//! Keys and flags with which a server starts, and its draft is worse or never used.

use serde_json::json;

use super::{SGLANG, VLLM, args, assert_codes, check_with, sglang_eagle};
use crate::support::Project;
use crate::support::dialects::dflash;
use crate::support::tiny::{TARGET, eagle, eagle3, target};

#[test]
fn a_dead_eagle_head_does_not_look_like_one_that_loses_its_bias() {
    let project = Project::with_draft(&eagle());
    check_with(&project, VLLM, "")
        .finds(&["engine::not-honoured"])
        .exits(0);

    project.save("draft", &eagle().set("bias", true));
    project.add_to_pair_file("[[allow]]\ncode = 'engine::not-honoured'\nreason = 'measured'");
    check_with(&project, VLLM, "").fails_with("engine::weakened", &["`bias`", "o_proj.bias"]);

    let project = Project::with_draft(&sglang_eagle().set("bias", true));
    assert_codes(&check_with(&project, "sglang@0.5.8", ""), "weakened");
    assert_codes(&check_with(&project, "sglang@0.5.9", ""), "");
}

#[test]
fn keys_of_the_drafts_config_that_only_vllm_trips_on() {
    let biased = eagle3()
        .set("bias", true)
        .with_shapes("", &[("fc.bias", &[64])]);
    for (draft, expected) in [
        (biased, "weakened not-honoured"),
        (eagle3().set("logit_scale", -1.0), "weakened"),
        (eagle3().set("logit_scale", 0.5), ""),
        (dflash().set("logit_scale", 0), "weakened"),
        (eagle3().set("is_causal", false), "weakened"),
        (eagle3().set("rope_is_neox_style", false), "ignored"),
    ] {
        let project = Project::with_draft(&draft);
        assert_codes(&project.json(&format!("check --engine {VLLM}")), expected);
        assert_codes(&project.json(&format!("check --engine {SGLANG}")), "");
    }
}

#[test]
fn keys_of_the_speculative_config() {
    let project = Project::with_draft(&eagle3());
    let schedule = |ranges| json!({ "num_speculative_tokens_per_batch_size": ranges });
    let skips = json!({"prefill_skip_draft_verification": true});
    let cooled = json!({"draft_temperature_scale": 0.5});
    for (keys, flags, expected) in [
        (schedule(json!([[1, 4, 0], [5, 64, 0]])), "", "weakened"),
        (schedule(json!([[1, 4, 0], [5, 64, 3]])), "", "not-honoured"),
        (
            schedule(json!([[1, 4, 0], [5, 64, 3]])),
            "--max-num-seqs 4",
            "weakened",
        ),
        (schedule(json!([[1, 64, 1]])), "", "not-honoured"),
        (schedule(json!([[17, 64, 0], [1, 16, 3]])), "", ""),
        (schedule(json!([[2, 8, 3]])), "", "flags"),
        (schedule(json!([[1, 8, 3], [8, 9, 1]])), "", "flags"),
        (skips.clone(), "", "weakened"),
        (skips, "--kv-transfer-config.kv_role kv_producer", ""),
        (cooled, "", "flags"),
        (
            json!({"draft_temperature_scale": 0.5, "draft_sample_method": "probabilistic"}),
            "",
            "",
        ),
        (
            json!({"draft_load_config": {"load_format": "dummy"}}),
            "",
            "simulated",
        ),
    ] {
        assert_codes(
            &check_with(&project, VLLM, &args(&format!("-sc {keys} {flags}"))),
            expected,
        );
    }
}

#[test]
fn the_old_runner_stops_drafting_at_the_drafts_own_length() {
    let project = Project::with_draft(&eagle3());
    for (engine, length, expected) in [
        ("vllm@0.21.0", 8, "weakened"),
        ("vllm@0.21.0", 256, "short-context"),
        (VLLM, 8, ""),
    ] {
        let flags = args(&format!("-sc.max_model_len {length}"));
        assert_codes(&check_with(&project, engine, &flags), expected);
    }
}

#[test]
fn a_window_on_the_draft() {
    let windowed = eagle3()
        .set("layer_types", ["sliding_attention"])
        .set("sliding_window", 64);
    for (draft, release, window, expected) in [
        (eagle3(), "1.0.1", 16, "weakened"),
        (eagle3(), "1.0.1", 256, "short-context"),
        (eagle3(), "1.0.1", 512, ""),
        (windowed, "1.0.1", 64, ""),
        (sglang_eagle(), "0.5.20", 4, ""),
        (sglang_eagle(), "0.5.21", 4, "weakened"),
    ] {
        let flags = args(&format!("--speculative-draft-window-size {window}"));
        let run = check_with(
            &Project::with_draft(&draft),
            &format!("sglang@{release}"),
            &flags,
        );
        assert_codes(&run, expected);
    }
}

#[test]
fn a_token_map_needs_the_whole_output_head() {
    let map = "--speculative-token-map ./hot.pt";
    let project = Project::with_draft(&sglang_eagle());
    for engine in ["sglang@0.4.10", "sglang@0.5.13", SGLANG] {
        check_with(&project, engine, &args(&format!("{map} --tp 2")))
            .fails_with("engine::flags", &["--tp-size 2", "shards"]);
        assert_codes(&check_with(&project, engine, &args(map)), "");
    }
    let ignored = check_with(
        &Project::with_draft(&eagle3()),
        SGLANG,
        &args(&format!("{map} --tp 2")),
    );
    assert_codes(&ignored, "not-honoured");
}

#[test]
fn a_trained_mask_embedding_must_be_loaded() {
    let draft = dflash().with_file("mask_embedding.pt", "weights");
    let project = Project::with_draft(&draft);
    project.hub.publish("acme/flash", &draft);
    let on_the_hub = &*format!("--target {TARGET} --draft acme/flash");
    for (engine, sides, expected) in [
        ("sglang@0.5.19", "", "ignored"),
        ("sglang@0.5.20", "", ""),
        (SGLANG, on_the_hub, "ignored"),
        ("vllm@0.24.0", "", "ignored"),
        ("vllm@0.25.0", on_the_hub, ""),
    ] {
        assert_codes(
            &project.json(&format!("check --engine {engine} {sides}")),
            expected,
        );
    }
}

#[test]
fn a_bfloat16_dflash_draft_overflows_in_float16() {
    let project = Project::with_pair(&target().set("torch_dtype", "float16"), &dflash());
    let check = |engine: &str| project.json(&format!("check --engine {engine}"));
    check("vllm@0.35.0")
        .passes_with("engine::ambiguous")
        .says("overflow");
    assert_eq!(
        check(VLLM).finds(&[]).pair()["effective"]["dtype"]["draft"],
        "bfloat16"
    );
    check(SGLANG).fails_with("engine::dtype", &["--dtype bfloat16"]);
}

#[test]
fn the_advice_for_taps_gives_the_trained_ones() {
    let check = |draft| Project::with_draft(&draft).json("check --engine vllm@0.20.2");
    let key = "eagle_aux_hidden_state_layer_ids";
    check(dflash()).fails_with("engine::taps", &[&format!("set `{key}` to [2, 6]")]);
    check(dflash().set(key, [2, 6])).finds(&[]).exits(0);
}
