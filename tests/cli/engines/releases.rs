//! Flags that a release lacks, and releases that are only assumed or newer than the tables.

use super::{SGLANG, VLLM, args, assert_codes, check_with};
use crate::support::Project;
use crate::support::tiny::eagle3;
use serde_json::json;

#[test]
fn every_flag_is_one_that_the_release_has() {
    let project = Project::with_draft(&eagle3());
    for (engine, flags, expected) in [
        (VLLM, "--gpu_memory_util 0.9 -O3 -tp 1 -cc.mode 3", ""),
        (
            VLLM,
            "--no-enable-prefix-caching --disable-chunked-prefill",
            "",
        ),
        (VLLM, "--compilation-config.cudagraph_mode FULL", ""),
        (VLLM, "--enforce-eagre", "unknown-flag"),
        (VLLM, "--max-num 4", "unknown-flag"),
        (VLLM, "--mem-fraction-static 0.8", "unknown-flag"),
        (VLLM, "--log-config-file logging.json", "flags"),
        ("vllm@0.34.0", "--log-config-file logging.json", ""),
        (SGLANG, "--mem-fraction 0.8 --trust-remote-code", ""),
        (SGLANG, "--gpu-memory-utilization 0.9", "unknown-flag"),
        (SGLANG, "--show-time-cost", "flags"),
        ("sglang@0.5.10", "--tokenizer-backend huggingface", "flags"),
    ] {
        assert_codes(&check_with(&project, engine, &args(flags)), expected);
    }
    check_with(&project, VLLM, &args("--enforce-eagre"))
        .exits(0)
        .says("did you mean `--enforce-eager`");
}

#[test]
fn an_assumed_release_fails_only_what_every_release_fails() {
    let project = Project::with_draft(&eagle3());
    let unstated = |flags: &str| check_with(&project, "sglang@latest", &args(flags));
    unstated("").finds(&[]).exits(0);
    unstated("--show-time-cost")
        .finds(&["engine::assumed-release"])
        .exits(0)
        .says("0.4.10 to 0.5.23");
    unstated("--show-time-cost --speculative-accept-threshold-acc 0.5")
        .finds(&["engine::lossy", "engine::assumed-release"]);
    // The releases that have one of these lack the other.
    unstated("--show-time-cost --speculative-dfly-block-size 4")
        .fails_with("engine::flags", &["--show-time-cost"]);

    project.save("draft", &eagle3().of_class("LlamaForCausalLM"));
    project
        .json("check --engine sglang")
        .fails_with("engine::packaging", &["LlamaForCausalLMEagle3"]);
}

#[test]
fn an_assumed_release_is_said_where_an_older_one_would_misread_the_draft() {
    let rope = json!({"rope_type": "default", "rope_theta": 250_000});
    let project = Project::with_draft(&eagle3().set("rope_parameters", rope));
    project
        .json("check --engine sglang")
        .finds(&["engine::assumed-release"])
        .exits(0)
        .says("SGLang 0.5.9");
    project.json(&format!("check --engine {SGLANG}")).finds(&[]);
}

#[test]
fn a_newer_release_is_not_failed_by_the_tables() {
    let project = Project::with_draft(&eagle3());
    let with = |engine, keys| check_with(&project, engine, &args(&format!("-sc {keys}")));
    with(VLLM, json!({"draft_top_p": 1})).exits(1);
    with("vllm@0.37.0", json!({"draft_top_p": 1}))
        .finds(&["engine::newer-release", "engine::not-audited"])
        .exits(3);
    check_with(&project, "vllm@0.37.0", &args("--new-in-this-release"))
        .finds(&["engine::newer-release", "engine::not-audited"]);
    with("vllm@0.37.0", json!({"method": "triple_forward"})).exits(3);
    with(
        "vllm@0.37.0",
        json!({"rejection_sample_method": "synthetic"}),
    )
    .fails_with("engine::simulated", &[]);
}

#[test]
fn a_config_that_the_newest_release_refuses_is_unproven_on_a_newer_one() {
    let project = Project::with_draft(&eagle3().set("torch_dtype", "bf16"));
    check_with(&project, VLLM, "").fails_with("engine::config", &[]);
    check_with(&project, "vllm@99.0.0", "").exits(3);
}

#[test]
fn a_candidate_or_an_unlisted_post_release_has_the_rules_of_its_base() {
    let project = Project::with_draft(&eagle3());
    for (engine, base) in [
        ("sglang@0.5.13rc2", "0.5.13"),
        ("sglang@v1.0.1.post1", "1.0.1"),
        ("sglang@0.5.13.post1", "0.5.13.post1"),
        ("vllm@0.19.1rc1", "0.19.1"),
    ] {
        let run = check_with(&project, engine, "").finds(&[]);
        assert_eq!(run.pair()["effective"]["release"], base);
    }
}
