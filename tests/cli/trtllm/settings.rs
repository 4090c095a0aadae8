//! Its options, YAML keys and variables.

use super::*;
use crate::support::dialects::deepseek;

#[test]
fn a_setting_is_audited_or_leaves_the_pair_unproven() {
    let project = sound_project();
    for (words, key, expected) in [
        (
            "--tp_size 2 --backend pytorch",
            json!({"enable_attention_dp": false}),
            "0",
        ),
        ("--tp_size 3", json!({}), "flags 1"),
        (
            "--tp_size 2",
            json!({"tensor_parallel_size": 1}),
            "not-audited 3",
        ),
        ("--backend tensorrt", json!({}), "not-audited 3"),
        ("", json!({"enable_attention_dp": true}), "not-audited 3"),
        (
            "",
            json!({"kv_cache_config": {"block_reuse": false}}),
            "flags 1",
        ),
        (
            "",
            json!({"use_cuda_graph": false}),
            "not-audited unknown-flag 3",
        ),
        ("--revision COMMIT", json!({}), "revision 1"),
        ("--tokenizer acme/tiny", json!({}), "0"),
        ("--tp_size 0", json!({}), "flags 1"),
        ("--tp_size 2 --ep_size 2", json!({}), "0"),
        ("--ep_size 2", json!({}), "flags 1"),
        // Each of these is in the other's place, or is spelled as no option is.
        ("", json!({"tp_size": 2}), "3"),
        ("--disable_overlap_scheduler", json!({}), "3"),
        ("--max-batch-size 8", json!({}), "3"),
    ] {
        let commit = project.hub.publish(TARGET, &target());
        let line = format!("{LINE} {}", words.replace("COMMIT", &commit));
        let mut file = key;
        file["speculative_config"] = options(json!({}))["speculative_config"].take();
        assert_gives(&check(&project, READ, &file, &line), expected);
    }
    let config = &options(json!({}))["speculative_config"];
    let inline = format!("trtllm-serve acme/tiny --speculative_config '{config}'");
    check(&project, READ, &json!({}), &inline)
        .says("is not known to have the option")
        .exits(3);
    let dynamo = "python3 -m dynamo.trtllm --model-path acme/tiny --extra-engine-args o.yaml";
    check(&project, READ, &options(json!({})), dynamo)
        .says("model_path")
        .exits(3);
    let bare = LINE.replace("trtllm-serve", "python3 -m dynamo.trtllm");
    check(&project, READ, &options(json!({})), &bare)
        .says("without `--model-path`")
        .exits(3);
}

#[test]
fn the_tables_beside_the_speculative_config_are_read_to_their_values() {
    let project = sound_project();
    let (cache, graphs) = ("kv_cache_config", "cuda_graph_config");
    for (name, table, expected) in [
        (
            cache,
            json!({"dtype": "fp8", "free_gpu_memory_fraction": 0.8, "max_tokens": null}),
            "0",
        ),
        (
            cache,
            json!({"max_attention_window": [128]}),
            "not-audited 3",
        ),
        (cache, json!({"dtype": "nvfp4"}), "not-audited 3"),
        (cache, json!({"free_gpu_memory_fraction": 80}), "flags 1"),
        (cache, json!({"enable_block_reuse": "never"}), "flags 1"),
        (cache, Value::Null, "flags 1"),
        (graphs, Value::Null, "0"),
        (graphs, json!({}), "0"),
        (graphs, json!(false), "flags 1"),
        (
            graphs,
            json!({"batch_sizes": [1, 2], "enable_padding": true}),
            "0",
        ),
        (
            graphs,
            json!({"batch_sizes": [1, 2], "max_batch_size": 8}),
            "not-audited 3",
        ),
        ("moe_config", json!({"backend": "CUTLASS"}), "0"),
        ("moe_config", json!({"backend": "cutlass"}), "not-audited 3"),
    ] {
        let mut file = options(json!({}));
        file[name] = table;
        assert_gives(&check(&project, READ, &file, LINE), expected);
    }
}

#[test]
fn null_is_a_default_only_where_the_class_says_so() {
    let project = sound_project();
    for (key, expected) in [
        ("eagle3_layers_to_capture", "0"),
        ("eagle_choices", "0"),
        ("eagle3_one_model", "not-audited 3"),
        ("allow_advanced_sampling", "flags not-honoured 1"),
    ] {
        let mut file = options(json!({}));
        file["speculative_config"][key] = Value::Null;
        assert_gives(&check(&project, READ, &file, LINE), expected);
    }
}

#[test]
fn a_tokenizer_that_is_named_by_the_targets_repository_is_not_pinned_with_it() {
    let project = project(&deepseek(), &eagle3());
    let commit = project.hub.publish(TARGET, &deepseek());
    for (words, expected) in [("", "0"), ("--tokenizer acme/tiny", "not-audited 3")] {
        let line = format!("{LINE} --revision {commit} {words}");
        assert_gives(&check(&project, READ, &mtp(json!({})), &line), expected);
    }
}

#[test]
fn relaxed_or_forced_acceptance_fails_on_any_release() {
    let project = project(&deepseek(), &eagle3());
    let relaxed = |topk: u8| {
        mtp(
            json!({"use_relaxed_acceptance_for_thinking": true, "relaxed_topk": topk, "relaxed_delta": 0.6}),
        )
    };
    assert_gives(&check(&project, READ, &relaxed(1), LINE), "0");
    assert_gives(&check(&project, READ, &relaxed(10), LINE), "lossy 1");
    assert_gives(
        &check(&project, LATER, &relaxed(10), LINE),
        "lossy newer-release 1",
    );
    for (variable, expected) in [
        (
            "TLLM_SPEC_DECODE_FORCE_NUM_ACCEPTED_TOKENS=2",
            "simulated 1",
        ),
        ("TRTLLM_ENABLE_PDL=1", "not-audited 3"),
        ("TLLM_LOG_LEVEL=info", "0"),
    ] {
        let line = format!("{variable} {LINE}");
        assert_gives(&check(&project, READ, &mtp(json!({})), &line), expected);
    }
    let greedy = mtp(json!({"allow_advanced_sampling": false}));
    assert_gives(&check(&project, READ, &greedy, LINE), "not-honoured 0");
}

#[test]
fn a_tree_is_refused_or_held_to_the_later_limits() {
    let project = sound_project();
    let tree = |total: u8| {
        options(
            json!({"use_dynamic_tree": true, "dynamic_tree_max_topK": 4, "max_total_draft_tokens": total}),
        )
    };
    assert_gives(&check(&project, READ, &tree(12), LINE), "tree 1");
    assert_gives(&check(&project, LATER, &tree(12), LINE), "newer-release 3");
    check(&project, LATER, &tree(13), LINE)
        .says("from 3 to 12")
        .exits(3);
}

#[test]
fn an_ngram_server_is_judged_by_its_keys() {
    let project = Project::empty();
    project.write("serve.sh", LINE);
    for (keys, expected) in [
        (", max_matching_ngram_size: 2", "0"),
        ("", "flags 1"),
        (
            ", max_matching_ngram_size: 2, max_concurrency: 0",
            "flags 1",
        ),
    ] {
        let config =
            format!("speculative_config: {{decoding_type: NGram, max_draft_len: 3{keys}}}");
        project.write("o.yaml", config);
        assert_gives(&project.json(&format!("scan {READ}")), expected);
    }
}
