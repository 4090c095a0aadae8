//! Tiny checkpoints in the layouts that producers publish. Only their shapes mean anything.

use safetensors::Dtype;
use serde_json::{Value, json};

use super::model::{Model, Tensor};
use super::tiny::{self, DRAFT_VOCAB, TARGET, VOCAB, WIDTH, blank, eagle3, target, with_layer};

pub const TAPS: &str = "eagle_aux_hidden_state_layer_ids";
const NORM: &[usize] = &[WIDTH];

fn targets_embedding() -> Tensor {
    target().tensors["model.embed_tokens.weight"].clone()
}

pub fn with_embedding(head: Model) -> Model {
    head.with_tensor("embed_tokens.weight", targets_embedding())
}

pub fn nested_taps(ids: &[i64]) -> Model {
    eagle3().set("eagle_config", json!({ TAPS: ids }))
}

fn with_qk_norms(model: Model, layer: &str) -> Model {
    let shapes = [("q_norm.weight", &[16][..]), ("k_norm.weight", &[16])];
    model.with_shapes(&format!("{layer}.self_attn."), &shapes)
}

/// An EAGLE3 head with the whole vocabulary, and so no token map.
pub fn full_vocabulary() -> Model {
    let head = eagle3()
        .without("d2t")
        .without("t2d")
        .set("draft_vocab_size", VOCAB);
    head.with_shapes("", &[("lm_head.weight", &[VOCAB, WIDTH])])
}

pub fn modelopt() -> Model {
    let switches = json!({ TAPS: [1, 3, 4], "use_aux_hidden_state": true, "use_last_layernorm": true,
        "use_input_layernorm_in_first_layer": true, "use_mtp_layernorm": false });
    full_vocabulary()
        .renaming(|name| name.replace("midlayer", "layers.0"))
        .set("eagle_config", switches)
}

pub fn speculators() -> Model {
    let mut head = with_embedding(eagle3()).renaming(|name| name.replace("midlayer", "layers.0"));
    head.config = json!({
        "architectures": ["Eagle3Speculator"], "speculators_model_type": "eagle3",
        "draft_vocab_size": DRAFT_VOCAB, "norm_before_residual": false, "target_hidden_size": null,
        "speculators_config": {"proposal_methods": [{"speculative_tokens": 2}], "verifier": {"name_or_path": TARGET}},
        "transformer_layer_config": blank(1).set("hidden_act", "silu").set("rms_norm_eps", 1e-6).config,
    });
    head.without("README.md")
}

pub fn eagle_3_1() -> Model {
    let norms = [("0.weight", NORM), ("1.weight", NORM), ("2.weight", NORM)];
    eagle3()
        .set("fc_norm", true)
        .set("norm_output", true)
        .with_shapes("fc_norm.", &norms)
}

pub fn qwen3_head() -> Model {
    with_qk_norms(eagle3(), "midlayer")
        .set("model_type", "qwen3")
        .set("head_dim", 16)
        .of_class("Eagle3Qwen3ForCausalLM")
}

pub fn two_layers() -> Model {
    with_layer(modelopt(), "layers.1", WIDTH, 1, 0).set("num_hidden_layers", 2)
}

fn with_latent_attention(model: Model, layer: &str, input: usize) -> Model {
    let sizes = [
        ("q_lora_rank", 24),
        ("kv_lora_rank", 16),
        ("qk_nope_head_dim", 8),
        ("qk_rope_head_dim", 4),
        ("v_head_dim", 8),
    ];
    let shapes: [(&str, &[usize]); 7] = [
        ("q_a_proj.weight", &[24, input]),
        ("q_a_layernorm.weight", &[24]),
        ("q_b_proj.weight", &[48, 24]),
        ("kv_a_proj_with_mqa.weight", &[20, input]),
        ("kv_a_layernorm.weight", &[16]),
        ("kv_b_proj.weight", &[64, 16]),
        ("o_proj.weight", &[WIDTH, 32]),
    ];
    let attention = format!("{layer}.self_attn.");
    let model = sizes
        .into_iter()
        .fold(model, |model, (key, size)| model.set(key, size));
    model
        .without_all(&attention)
        .with_shapes(&attention, &shapes)
}

pub fn latent_head() -> Model {
    let head = with_latent_attention(modelopt(), "layers.0", 2 * WIDTH);
    head.set("model_type", "kimi_k2")
        .of_class("Eagle3DeepseekV2ForCausalLM")
}

pub fn dflash() -> Model {
    let layer = |model, name| with_qk_norms(with_layer(model, name, WIDTH, 1, 0), name);
    let shapes = [
        ("fc.weight", &[WIDTH, 2 * WIDTH][..]),
        ("hidden_norm.weight", NORM),
        ("norm.weight", NORM),
    ];
    ["layers.0", "layers.1"]
        .into_iter()
        .fold(blank(2), layer)
        .with_shapes("", &shapes)
        .of_class("DFlashDraftModel")
        .set("model_type", "qwen3")
        .set("head_dim", 16)
        .set("block_size", 8)
        .set(
            "dflash_config",
            json!({"mask_token_id": 300, "target_layer_ids": [1, 5]}),
        )
        .with_card(TARGET)
}

fn with_experts(model: Model, layer: &str) -> Model {
    let shapes: [(&str, &[usize]); 3] = [
        ("gate_proj.weight", &[8, WIDTH]),
        ("up_proj.weight", &[8, WIDTH]),
        ("down_proj.weight", &[WIDTH, 8]),
    ];
    let mlp = format!("{layer}.mlp.");
    let model = model
        .without_all(&mlp)
        .with_shapes(&mlp, &[("gate.weight", &[2, WIDTH])]);
    let experts = ["experts.0.", "experts.1.", "shared_experts."].into_iter();
    experts.fold(model, |model, expert| {
        model.with_shapes(&format!("{mlp}{expert}"), &shapes)
    })
}

/// Latent attention and experts, with an MTP layer after its eight layers.
pub fn deepseek() -> Model {
    let layer = |model, index| {
        let name = format!("model.layers.{index}");
        with_experts(
            with_latent_attention(with_layer(model, &name, WIDTH, 1, 0), &name, WIDTH),
            &name,
        )
    };
    let adapter = [
        ("eh_proj.weight", &[WIDTH, 2 * WIDTH][..]),
        ("enorm.weight", NORM),
        ("hnorm.weight", NORM),
        ("shared_head.norm.weight", NORM),
    ];
    let keys = [
        ("n_routed_experts", 2),
        ("n_shared_experts", 1),
        ("moe_intermediate_size", 8),
        ("num_nextn_predict_layers", 1),
    ];
    let model = keys
        .into_iter()
        .fold(target(), |model, (key, value)| model.set(key, value));
    let model = (0..=8)
        .fold(model, layer)
        .with_shapes("model.layers.8.", &adapter);
    model
        .set("model_type", "deepseek_v3")
        .of_class("DeepseekV3ForCausalLM")
}

pub fn exported_mtp() -> Model {
    let mut model = deepseek()
        .set("num_hidden_layers", 1)
        .of_class("DeepseekV3ForCausalLMNextN");
    model
        .tensors
        .retain(|name, _| name.starts_with("model.layers.8."));
    model
        .renaming(|name| name.replace("layers.8", "layers.0"))
        .with_card(TARGET)
}

/// A multimodal model with its sizes under `text_config`, and `mtp.*` tensors.
pub fn qwen3_5() -> Model {
    let adapter = [
        ("fc.weight", &[WIDTH, 2 * WIDTH][..]),
        ("pre_fc_norm_embedding.weight", NORM),
        ("pre_fc_norm_hidden.weight", NORM),
        ("norm.weight", NORM),
        ("layers.0.self_attn.q_proj.weight", &[2 * WIDTH, WIDTH]),
    ];
    let model = target().renaming(|name| name.replace("model.", "model.language_model."));
    let model = with_qk_norms(
        with_layer(model, "mtp.layers.0", WIDTH, 1, 0),
        "mtp.layers.0",
    );
    let mut model = model
        .with_shapes("mtp.", &adapter)
        .with_shapes("model.visual.", &[("patch.weight", NORM)]);
    let text = blank(8)
        .set("model_type", "qwen3_5_text")
        .set("mtp_num_hidden_layers", 1)
        .config;
    model.config = json!({"architectures": ["Qwen3_5ForConditionalGeneration"], "model_type": "qwen3_5", "text_config": text});
    model
}

/// The target with its layers' linear weights packed as AWQ does, and a card that says whose it is.
pub fn awq() -> Model {
    let packed = target().renaming(|name| name.replace("_proj.weight", "_proj.qweight"));
    let weights: Vec<String> = packed
        .tensors
        .keys()
        .filter(|n| n.ends_with("qweight"))
        .cloned()
        .collect();
    let pack = |model: Model, name: &String| {
        let model = model.with_tensor(name, Tensor::filled(&[8, 8], 1.0).stored_as(Dtype::I32));
        model.with_shapes(
            &name.replace("qweight", ""),
            &[("scales", &[1, 8]), ("qzeros", &[1, 8])],
        )
    };
    let settings = json!({"quant_method": "awq", "bits": 4});
    weights
        .iter()
        .fold(packed, pack)
        .set("quantization_config", settings)
        .with_card(tiny::TARGET)
}

pub fn mobilint(generation: Value) -> Model {
    let mut bundle = eagle3();
    bundle
        .tensors
        .retain(|name, _| ["d2t", "t2d"].contains(&&**name));
    let mut bundle = with_embedding(bundle).renaming(|name| format!("eagle3_draft_model.{name}"));
    let draft = std::mem::replace(&mut bundle.config, blank(8).config);
    bundle
        .with_tensor("eagle3_base_model.embed_tokens.weight", targets_embedding())
        .set("model_type", "mobilint-qwen3-eagle3")
        .of_class("MobilintQwen3Eagle3ForCausalLM")
        .set("draft_config", draft)
        .with_file("generation_config.json", generation.to_string())
}
