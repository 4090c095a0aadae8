//! The keys of a head's config that draftlock does not know, and those that a release does not read.

use serde_json::{Value, json};

use super::{SGLANG, VLLM, args, assert_codes, check_with, sglang_eagle};
use crate::support::Project;
use crate::support::dialects::*;
use crate::support::model::Model;
use crate::support::tiny::{TARGET, WIDTH, eagle3};

const LAYER: &str = "transformer_layer_config";

fn in_layer(mut head: Model, key: &str, value: impl Into<Value>) -> Model {
    head.config[LAYER][key] = value.into();
    head
}

/// The same head as speculators writes it.
fn as_a_speculator(head: Model) -> Model {
    let mut head = head.set("hidden_act", "silu").set("rms_norm_eps", 1e-6);
    let layer = std::mem::replace(&mut head.config, speculators().config);
    head.set(LAYER, layer)
}

fn windowed(head: Model) -> Model {
    head.set("layer_types", ["sliding_attention"])
        .set("use_sliding_window", true)
        .set("sliding_window", 256)
}

#[test]
fn an_unknown_key_of_any_type_and_depth_is_unproven() {
    let top = |key: &str, value: Value| (key.to_owned(), eagle3().set(key, value));
    let rope = json!({"rope_type": "default", "shift": 2});
    for (path, draft) in [
        top("embedding_multiplier", json!(12)),
        top("attn_logit_softcapping", json!(50.0)),
        top("fusion", json!("gated")),
        top("skipped_layers", json!([0])),
        top("adapter", json!({"rank": 4})),
        top("trained_with_post_norm", json!(true)),
        (
            "rope_scaling.shift".into(),
            eagle3().set("rope_scaling", rope),
        ),
        (
            format!("{LAYER}.fc_norm"),
            in_layer(speculators(), "fc_norm", true),
        ),
    ] {
        let run = Project::with_draft(&draft).json("check");
        run.finds(&["checkpoint::unknown-switch"])
            .says(&path)
            .exits(3);
    }
}

#[test]
fn keys_that_are_off_or_that_record_training_raise_nothing() {
    let keys = json!({"new_switch": false, "lora_rank": 0, "extra": {}, "residual_multiplier": 1.0,
        "training_args": {"norm": 2}, "ttt_length": 7, "max_grad_norm": 0.5, "hidden_dropout": 0.1,
        "im_start_id": 4, "norm_type": "rms", "n_routed_experts": 0, "target_model_type": "llama",
        "use_qk_norm": true});
    let mut draft = eagle3();
    for (key, value) in keys.as_object().unwrap() {
        draft = draft.set(key, value.clone());
    }
    Project::with_draft(&draft)
        .json("check")
        .finds(&[])
        .exits(0);
}

#[test]
fn an_mtp_layer_answers_only_for_the_keys_that_name_it() {
    let check = |key: &str| {
        let project = Project::with_pair(&deepseek().set(key, true), &eagle3());
        project.json(&format!("check --target {TARGET}"))
    };
    check("new_switch").finds(&[]).exits(0);
    check("use_mtp").finds(&[]).exits(0);
    check("mtp_use_dedicated_embeddings")
        .finds(&["checkpoint::unknown-switch"])
        .exits(3);
}

#[test]
fn a_heads_keys_by_release() {
    let biases: [(&str, &[usize]); 3] = [
        ("gate_proj.bias", &[96]),
        ("up_proj.bias", &[96]),
        ("down_proj.bias", &[WIDTH]),
    ];
    let biased = |head: Model, layer| head.set("mlp_bias", true).with_shapes(layer, &biases);
    let rope = json!({"rope_type": "default", "rope_theta": 1e4, "partial_rotary_factor": 0.5});
    let partial = || eagle3().set("rope_parameters", rope.clone());
    let sliding = || as_a_speculator(windowed(qwen3_head()));
    let four_taps = || {
        let head = speculators().set(TAPS, [1, 2, 4, 6]);
        head.with_shapes("", &[("fc.weight", &[WIDTH, 4 * WIDTH])])
    };
    let counted = in_layer(four_taps(), "num_aux_hidden_states", 4);
    for (draft, engine, flags, expected) in [
        (sliding(), "vllm@0.25.0", "", "ignored"),
        (sliding(), "vllm@0.25.0", "--max-model-len 256", ""),
        (sliding(), "vllm@0.26.0", "", ""),
        (windowed(eagle3()), "vllm@0.25.0", "", ""),
        (windowed(eagle3()), SGLANG, "", "ambiguous"),
        (
            windowed(eagle3()),
            SGLANG,
            "--speculative-draft-window-size 256",
            "",
        ),
        (biased(eagle3(), "midlayer.mlp."), SGLANG, "", "ignored"),
        (
            biased(sglang_eagle(), "layers.0.mlp."),
            SGLANG,
            "",
            "ignored",
        ),
        (biased(eagle3(), "midlayer.mlp."), VLLM, "", ""),
        (partial(), SGLANG, "", "ambiguous"),
        (partial().set("partial_rotary_factor", 0.5), SGLANG, "", ""),
        (partial(), VLLM, "", ""),
        (four_taps(), VLLM, "", "taps"),
        (counted, VLLM, "", ""),
    ] {
        let run = check_with(&Project::with_draft(&draft), engine, &args(flags));
        assert_codes(&run, expected);
    }
}

#[test]
fn an_mtp_speculator_is_to_be_merged_into_its_target() {
    let mut layer = qwen3_5();
    layer.tensors.retain(|name, _| name.starts_with("mtp."));
    let names = [
        ("mtp.layers.0.", ""),
        ("mtp.fc", "input_proj"),
        ("mtp.pre_fc_norm_embedding", "token_layernorm"),
        ("mtp.pre_fc_norm_hidden", "hidden_layernorm"),
        ("mtp.norm", "final_layernorm"),
    ];
    let rename = |name: &str| {
        let own = (names.iter()).fold(name.to_owned(), |name, (from, to)| name.replace(from, to));
        format!("mtp_layers.0.{own}")
    };
    layer.config = layer.config["text_config"].take();
    let draft = as_a_speculator(layer.renaming(rename))
        .set("speculators_model_type", "mtp")
        .of_class("MTPDraftModel")
        .unset("draft_vocab_size");
    let project = Project::with_pair(&qwen3_5(), &draft);
    for flags in ["", "--engine vllm@0.36.0", "--engine sglang@1.0.1"] {
        let run = project.json(&format!("check {flags}"));
        run.says("stitch-mtp")
            .fails_with("engine::packaging", &["`mtp`"]);
    }
}
