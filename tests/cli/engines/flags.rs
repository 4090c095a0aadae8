//! A sound pair, and flags that spoil it on some releases.

use serde_json::json;

use super::assert_codes;
use crate::support::Project;
use crate::support::tiny::{TARGET, eagle3};

#[test]
fn sglang_flags_on_releases() {
    let project = Project::with_draft(&eagle3());
    let tree = |[steps, topk, tokens]: [u8; 3], rest: &str| {
        format!(
            "--speculative-num-steps {steps} --speculative-eagle-topk {topk} \
             --speculative-num-draft-tokens {tokens} {rest}"
        )
    };
    let chain = |rest| tree([3, 1, 4], rest);
    let bush = |rest| tree([3, 4, 8], rest);
    for (release, variables, flags, expected) in [
        ("0.5.10", "", String::new(), ""),
        ("0.5.12", "", String::new(), "tree"),
        ("0.5.12", "", bush(""), ""),
        ("0.5.12", "SGLANG_ENABLE_SPEC_V2=0", String::new(), ""),
        (
            "0.5.13",
            "SGLANG_ENABLE_SPEC_V2=0",
            chain(""),
            "not-honoured",
        ),
        ("0.5.13", "", "--speculative-eagle-topk 1".into(), "tree"),
        ("0.5.12", "", tree([5, 4, 4], ""), ""),
        ("0.5.13", "", tree([5, 4, 4], ""), "tree"),
        (
            "0.5.12",
            "",
            bush("--page-size 64 --attention-backend triton"),
            "tree",
        ),
        (
            "0.5.13",
            "",
            bush("--page-size 64 --attention-backend triton"),
            "",
        ),
        ("0.5.13", "", bush("--page-size 64"), "ambiguous"),
        ("0.5.13", "", bush("--attention-backend flashmla"), "tree"),
        ("0.5.13", "", bush("--speculative-adaptive"), "not-honoured"),
        (
            "0.5.13",
            "",
            "--speculative-adaptive".into(),
            "not-honoured",
        ),
        ("0.5.14", "", "--speculative-adaptive".into(), ""),
        (
            "0.5.13",
            "",
            "--speculative-adaptive --speculative-num-steps 7".into(),
            "tree",
        ),
        (
            "0.5.14",
            "",
            "--speculative-adaptive --speculative-num-steps 7".into(),
            "",
        ),
        (
            "0.5.19",
            "",
            tree([5, 1, 6], "--speculative-adaptive"),
            "tree",
        ),
        ("0.5.20", "", tree([5, 1, 6], "--speculative-adaptive"), ""),
        (
            "1.0.1",
            "",
            chain("--speculative-adaptive --attn-dp-size 2 --tp 2"),
            "not-honoured",
        ),
        (
            "1.0.1",
            "",
            chain("--speculative-boundary-reduction ar"),
            "flags",
        ),
        (
            "1.0.1",
            "",
            bush("--speculative-use-rejection-sampling"),
            "flags",
        ),
        (
            "1.0.1",
            "",
            chain("--speculative-accept-threshold-acc 0.5"),
            "lossy",
        ),
        (
            "1.0.1",
            "",
            chain("--speculative-accept-threshold-single 1.0"),
            "",
        ),
        ("1.0.1", "SGLANG_SIMULATE_ACC_LEN=3", chain(""), "simulated"),
        ("1.0.1", "SGLANG_SIMULATE_ACC_LEN=-1", chain(""), ""),
        ("1.0.1", "", chain("--load-format dummy"), "simulated"),
        ("1.0.1", "", chain("--device cpu"), "ambiguous"),
        ("1.0.1", "", chain("--tp 4"), ""),
        ("1.0.1", "", chain("--speculative-topk 4"), "flags"),
        (
            "0.5.10",
            "",
            chain("--speculative-use-rejection-sampling"),
            "flags",
        ),
        (
            "0.5.13",
            "",
            tree([4, 1, 5], "--speculative-adaptive"),
            "tree",
        ),
        ("1.0.1", "", chain("--context-length 0.5k"), ""),
        (
            "1.0.1",
            "",
            chain(r#"--json-model-override-args '{"num_hidden_layers": 4}'"#),
            "flags",
        ),
        ("1.0.1", "", chain("--tp 8"), "flags"),
        ("0.5.13", "", chain("--pp-size 2"), "flags"),
        ("0.5.13", "", chain("--enable-lora"), "flags"),
        ("1.0.1", "", chain("--context-length 1024"), "context"),
        (
            "1.0.1",
            "SGLANG_ALLOW_OVERWRITE_LONGER_CONTEXT_LEN=1",
            chain("--context-length 1024"),
            "short-context",
        ),
        ("1.0.1", "", chain("--quantization fp8"), "not-honoured"),
        (
            "1.0.1",
            "",
            chain(r#"--json-model-override-args '{"rope_theta": 5}'"#),
            "not-honoured",
        ),
        (
            "1.0.1",
            "",
            chain("--speculative-token-map acme/maps/hot.pt"),
            "not-honoured",
        ),
        (
            "1.0.1",
            "",
            chain("--tokenizer-path acme/other"),
            "not-audited",
        ),
        ("1.0.1", "", chain("--config more.yaml"), "not-audited"),
        (
            "0.5.11",
            "",
            chain("--speculative-algorithm eagle3"),
            "method",
        ),
        ("0.5.12", "", chain("--speculative-algorithm eagle3"), ""),
        (
            "1.0.1",
            "",
            chain("--speculative-algorithm DFLY"),
            "not-audited",
        ),
    ] {
        let line = format!(
            "{variables} sglang serve --model {TARGET} --speculative-algo EAGLE3 \
             --speculative-draft-model ./draft {flags}"
        );
        assert_codes(
            &project.launch(&format!("check --engine sglang@{release}"), &line),
            expected,
        );
    }
}

#[test]
fn vllm_keys_on_releases() {
    let project = Project::with_draft(&eagle3());
    for (release, keys, expected) in [
        ("0.35.0", json!({}), ""),
        ("0.35.0", json!({"parallel_drafting": true}), "flags"),
        ("0.35.0", json!({"num_speculative_tokens": null}), "tree"),
        ("0.35.0", json!({"method": "EAGLE3"}), "method"),
        ("0.35.0", json!({"method": "dfly"}), "not-audited"),
        (
            "0.35.0",
            json!({"speculative_token_tree": "[(0,), (1,)]"}),
            "tree",
        ),
        ("0.35.0", json!({"topk": 4}), "flags"),
        ("0.33.0", json!({"xpress_topc": 4}), ""),
        ("0.34.0", json!({"xpress_topc": 4}), "flags"),
        (
            "0.35.0",
            json!({"draft_lm_head_quantization": "fp8"}),
            "flags",
        ),
        (
            "0.35.0",
            json!({"index_share_for_mtp_iteration": false}),
            "flags",
        ),
        ("0.35.0", json!({"prefill_context_kv_only": false}), ""),
        ("0.35.0", json!({"prefill_context_kv_only": true}), "flags"),
        ("0.35.0", json!({"synthetic_acceptance_length": 2}), "flags"),
        ("0.35.0", json!({"max_model_len": 512}), ""),
        ("0.35.0", json!({"max_model_len": 513}), "flags"),
        ("0.25.1", json!({"enforce-eager": true}), "flags"),
        ("0.26.0", json!({"enforce-eager": true}), ""),
        ("0.35.0", json!({"rejection_sample_method": "block"}), ""),
        (
            "0.19.1",
            json!({"rejection_sample_method": "block"}),
            "flags",
        ),
        ("0.35.0", json!({"rejection_sample_method": "fly"}), "lossy"),
        (
            "0.35.0",
            json!({"rejection_sample_method": "synthetic"}),
            "simulated",
        ),
        ("0.35.0", json!({"draft_tensor_parallel_size": 2}), "flags"),
        ("0.35.0", json!({"quantization": "awq"}), "quantisation"),
    ] {
        let mut config =
            json!({"method": "eagle3", "model": "./draft", "num_speculative_tokens": 3});
        config
            .as_object_mut()
            .unwrap()
            .extend(keys.as_object().unwrap().clone());
        let run = project.launch(
            &format!("check --engine vllm@{release}"),
            &format!("vllm serve {TARGET} -sc '{config}'"),
        );
        assert_codes(&run, expected);
    }
    project
        .json("check --engine vllm@0.36.0 --steps 4 --topk 4 --draft-tokens 16")
        .fails_with("engine::tree", &["4/1/5"]);
}
