//! Gemma 4's assistants: their tensors, their fit with the target's KV cache, and each engine.

use safetensors::Dtype;
use serde_json::{Value, json};

use super::defects::{EVERY_SGLANG, assert_table, example};
use super::{SGLANG, VLLM, assert_codes, check_with};
use crate::support::gemma::{NARROW, assistant, gemma4, in_text, ordered_assistant};
use crate::support::model::{Model, Tensor};
use crate::support::tiny::{VOCAB, WIDTH, eagle3, target};
use crate::support::{Project, Run};

const SGLANG_LINE: &str =
    "sglang serve --model-path acme/tiny --speculative-draft-model-path draft";
const TREE: &str =
    "--speculative-num-steps 3 --speculative-eagle-topk 1 --speculative-num-draft-tokens 4";

fn check(target: &Model, draft: &Model) -> Run {
    Project::with_pair(target, draft).json("check")
}

fn vllm_line(mut config: Value) -> String {
    config["model"] = "draft".into();
    config["num_speculative_tokens"] = 3.into();
    format!("vllm serve acme/tiny --speculative-config '{config}'")
}

fn quantised() -> Model {
    let name = "pre_projection.weight";
    let codes = Tensor::filled(&[NARROW, 2 * WIDTH], 56.0).stored_as(Dtype::F8_E4M3);
    let scale = Tensor::filled(&[1], 1.0).stored_as(Dtype::F32);
    assistant()
        .with_tensor(name, codes)
        .with_tensor(&format!("{name}_scale"), scale)
        .set("quantization_config", json!({"quant_method": "fp8"}))
}

#[test]
fn every_tensor_of_an_assistant_is_expected() {
    let draft = ordered_assistant();
    let project = Project::with_pair(&gemma4(), &draft);
    let run = project.json("check").finds(&[]).exits(0);
    assert_eq!(run.pair()["method"], "NEXTN");
    let fails = |draft: Model, code: &str, name: &str| {
        project.save("draft", &draft);
        project.json("check").fails_with(code, &[name]);
    };
    for name in draft.tensors.keys() {
        fails(draft.clone().without(name), "tensors::missing", name);
    }
    let with = |name, shape| draft.clone().with_shapes("", &[(name, shape)]);
    let keys = "model.layers.0.self_attn.k_proj.weight";
    fails(with(keys, &[32, NARROW]), "tensors::unexplained", keys);
    let norm = "model.layers.1.self_attn.q_norm.weight";
    fails(with(norm, &[16]), "tensors::shape", norm);
    let unordered = draft.clone().set("use_ordered_embeddings", false);
    fails(unordered, "tensors::unexplained", "masked_embedding");
    let untied = draft.clone().set("tie_word_embeddings", false);
    fails(untied, "tensors::missing", "lm_head.weight");
}

#[test]
fn an_assistants_config_that_transformers_refuses_fails() {
    for (key, draft) in [
        ("num_centroids", ordered_assistant().set("num_centroids", 7)),
        ("top_k", ordered_assistant().set("num_centroids", 8)),
        ("enable_moe", in_text(assistant(), "enable_moe_block", true)),
        ("kv_shared", in_text(assistant(), "num_kv_shared_layers", 1)),
    ] {
        check(&gemma4(), &draft).fails_with("checkpoint::bad-config", &[key]);
    }
}

#[test]
fn an_assistant_fits_its_targets_width_and_kv_cache() {
    let ends: [(&str, &[usize]); 2] = [
        ("pre_projection.weight", &[NARROW, 96]),
        ("post_projection.weight", &[48, NARROW]),
    ];
    let other = assistant()
        .set("backbone_hidden_size", 48)
        .with_shapes("", &ends);
    check(&gemma4(), &other).fails_with("interface::hidden-width", &["48", "64"]);
    let other = in_text(assistant(), "vocab_size", 2 * VOCAB)
        .with_shapes("model.", &[("embed_tokens.weight", &[2 * VOCAB, NARROW])]);
    check(&gemma4(), &other).fails_with("vocab::size", &["640"]);

    let with = |key, value: Value| in_text(gemma4(), key, value);
    let rope = json!({"sliding_attention": {"rope_type": "default", "rope_theta": 500.0}});
    for (target, words) in [
        (target(), "llama"),
        (with("global_head_dim", json!(64)), "head size of 64"),
        (with("num_key_value_heads", json!(1)), "1 key-value"),
        (with("rope_parameters", rope), "base of 500"),
        (with("num_kv_shared_layers", json!(7)), "no such layer"),
        (with("per_layer_config", json!({})), "head size of 16"),
    ] {
        check(&target, &assistant()).fails_with("interface::shared-cache", &[words]);
    }
    for target in [
        with("per_layer_config", json!({"07": {"head_dim": 32}})),
        with("num_kv_shared_layers", json!(4)),
        // Only `attention_k_eq_v` puts this key in force.
        with("num_global_key_value_heads", json!(1)),
    ] {
        check(&target, &assistant()).finds(&[]).exits(0);
    }
}

#[test]
fn each_assistant_has_a_first_release() {
    let unified = assistant()
        .set("model_type", "gemma4_unified_assistant")
        .of_class("Gemma4UnifiedAssistantForCausalLM");
    for (draft, before, first) in [
        (assistant(), "vllm@0.20.0", "vllm@0.21.0"),
        (assistant(), "sglang@0.5.11", "sglang@0.5.12"),
        (unified.clone(), "vllm@0.22.0", "vllm@0.23.0"),
        (unified, "sglang@0.5.12", "sglang@0.5.13"),
    ] {
        let project = Project::with_pair(&gemma4(), &draft);
        check_with(&project, before, "").fails_with("engine::packaging", &["no class"]);
        check_with(&project, first, "").exits(0);
    }
    let renamed = Project::with_pair(&gemma4(), &assistant().of_class("Gemma4ForCausalLM"));
    assert_codes(&check_with(&renamed, SGLANG, ""), "packaging");
    assert_codes(&check_with(&renamed, VLLM, ""), "");
}

#[test]
fn an_assistant_is_selected_in_each_engines_own_words() {
    let project = Project::with_pair(&gemma4(), &assistant());
    let on = |engine: &str, line: &str| project.launch(&format!("check --engine {engine}"), line);
    let sglang = |name| {
        on(
            SGLANG,
            &format!("{SGLANG_LINE} --speculative-algorithm {name} {TREE}"),
        )
    };
    for name in ["NEXTN", "EAGLE", "FROZEN_KV_MTP"] {
        let run = sglang(name).exits(0);
        let effective = &run.pair()["effective"];
        assert_eq!(effective["method"], "FROZEN_KV_MTP");
        assert_eq!(
            [&effective["embedding"], &effective["head"]],
            ["target", "draft"]
        );
    }
    sglang("EAGLE3").fails_with("method::mismatch", &["assistant"]);
    for config in [json!({}), json!({"method": "gemma4_mtp"})] {
        let run = on(VLLM, &vllm_line(config)).exits(0);
        assert_eq!(run.pair()["effective"]["method"], "mtp");
    }
    let as_a_model = vllm_line(json!({"method": "draft_model"}));
    on("vllm@0.33.0", &as_a_model).exits(0);
    on("vllm@0.34.0", &as_a_model).fails_with("method::mismatch", &["assistant"]);
}

#[test]
fn an_assistant_is_locked_and_exported() {
    let project = Project::empty();
    project.hub.publish("acme/tiny", &gemma4());
    project.save("draft", &assistant());
    let line = format!("{SGLANG_LINE} --speculative-algorithm FROZEN_KV_MTP {TREE}");
    project
        .launch(&format!("init p --engine {SGLANG}"), &line)
        .exits(0);
    project.run("lock --static").exits(0);
    project
        .run("export p --as sglang")
        .exits(0)
        .says("--speculative-algorithm NEXTN");
}

#[test]
fn assistants_on_vllm() {
    let on = |says, releases, draft| example(says, releases, draft).with_target(gemma4());
    let suppressing =
        || assistant().with_file("generation_config.json", r#"{"suppress_tokens": [9]}"#);
    let scaled = |scheme: &str| {
        gemma4()
            .set("quantization_config", json!({ "quant_method": scheme }))
            .with_shapes(
                "model.language_model.layers.7.",
                &[("self_attn.k_scale", &[1])],
            )
    };
    let runner = "VLLM_USE_V2_MODEL_RUNNER";
    let old_runner = || {
        on(
            "narrow embedding",
            "-0.24.0 +0.25.0 +0.26.0 -0.27.0",
            assistant(),
        )
    };

    #[rustfmt::skip]
    let examples = [
        on("only on model runner V1", "+0.21.0 +0.22.0 -0.23.0", assistant()).with_variable(runner, "1"),
        old_runner().with_target(in_text(gemma4(), "num_experts", 4)),
        on("`suppress_tokens`", "-0.24.0 +0.25.0 +0.28.0 -0.29.0", suppressing()),
        on("own quantisation", "+0.21.0 +0.24.0 -0.25.0", quantised()),
        on("calibrated scales", "+0.21.0 +0.30.0 -0.31.0", assistant()).with_target(scaled("fp8")),
        on("scales of 1", "+0.21.0 +0.30.0 -0.31.0", assistant()).with_target(scaled("modelopt")),
        on("FlashInfer", "-0.24.0 +0.25.0 +0.29.0 -0.30.0", assistant()).with_args("--kv-cache-dtype fp8"),
        on("`draft_lm_head_quantization`", "-0.32.0 +0.33.0 +0.36.0", assistant())
            .with_keys(json!({"draft_lm_head_quantization": "fp8"})),
    ];
    assert_table("vllm", "assistant", &examples);
    old_runner().with_variable(runner, "0").assert_on("vllm");
    on("narrow embedding", "-0.25.0", assistant()).assert_on("vllm");
    for flags in ["--enforce-eager", "-cc.cudagraph_mode=PIECEWISE", "-O1"] {
        let example = on("`suppress_tokens`", "-0.28.0", suppressing());
        example.with_args(flags).assert_on("vllm");
    }
}

#[test]
fn assistants_on_sglang() {
    let on = |says, releases| example(says, releases, assistant()).with_target(gemma4());
    let no_tree = "sglang serve --model-path acme/tiny --speculative-algorithm NEXTN \
        --speculative-draft-model-path draft";
    let tree =
        "--speculative-num-steps 3 --speculative-eagle-topk 2 --speculative-num-draft-tokens 4";
    let untied = in_text(assistant(), "tie_word_embeddings", false);

    #[rustfmt::skip]
    let examples = [
        on("transformers 5.6.0", "+0.5.12 -0.5.13"),
        on("chooses no tree", "+0.5.12 +1.0.1").with_line(no_tree),
        on("drafts no tree", "+0.5.16 -0.5.17")
            .with_args(&format!("{tree} --speculative-draft-attention-backend trtllm_mha")),
        on("adaptive", "-0.5.13 +0.5.14 +1.0.1").with_args("--speculative-adaptive"),
        example("has them quantised", "+0.5.12 +0.5.18 -0.5.19", quantised()).with_target(gemma4()),
        example("by `text_config`", "+0.5.12 +1.0.1", untied).with_target(gemma4()),
        example("runs only a Gemma", EVERY_SGLANG, eagle3()).with_args("--speculative-algorithm FROZEN_KV_MTP"),
    ];
    assert_table("sglang", "assistant", &examples);
}
