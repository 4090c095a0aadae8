//! Tiny block drafts, as each producer writes them.

use serde_json::{Value, json};

use super::dialects::dflash;
use super::model::Model;
use super::targets::deepseek_v4;
use super::tiny::{TARGET, VOCAB, WIDTH};

pub const RANK: usize = 8;
pub const SLIDING: &str = "sliding_attention";
pub const FULL: &str = "full_attention";

impl Model {
    /// Sets these keys inside `dflash_config`.
    pub fn nesting(mut self, keys: Value) -> Self {
        for (key, value) in keys.as_object().unwrap() {
            self.config["dflash_config"][key] = value.clone();
        }
        self
    }

    pub fn with_layer_types(self, types: [&str; 2]) -> Self {
        self.set("layer_types", types)
            .set("use_sliding_window", true)
            .set("sliding_window", 32)
    }

    fn in_each_layer(self, shapes: &[(&str, &[usize])]) -> Self {
        self.with_shapes("layers.0.", shapes)
            .with_shapes("layers.1.", shapes)
    }

    /// The same draft in the speculators format, which keeps its own keys at the top level.
    pub fn into_speculator(mut self, kind: &str, class: &str) -> Self {
        self = self.set("hidden_act", "silu").set("rms_norm_eps", 1e-6);
        let mut layer = self.config.as_object().unwrap().clone();
        let own = layer.remove("dflash_config").unwrap();
        layer.retain(|key, _| !["architectures", "block_size"].contains(&key.as_str()));
        self.config = own;
        let proposal = json!([{"speculative_tokens": 7}]);
        let speculator =
            json!({"proposal_methods": proposal, "verifier": {"name_or_path": TARGET}});
        self.unset("target_layer_ids")
            .of_class(class)
            .set("block_size", 8)
            .set("aux_hidden_state_layer_ids", [2, 6])
            .set("speculators_model_type", kind)
            .set("speculators_config", speculator)
            .set("transformer_layer_config", layer)
    }
}

pub fn with_sinks() -> Model {
    let heads = dflash().config["num_attention_heads"].as_u64().unwrap() as usize;
    dflash()
        .nesting(json!({"attention_sink_bias": true}))
        .in_each_layer(&[("self_attn.attention_sink_bias", &[heads])])
}

pub fn dflash2() -> Model {
    let keys = json!({"conv_kernel_size": 2, "conv_group_size": 16, "selector_rank": RANK, "selector_top_k": 4});
    let (base, projection) = ([2, 2, WIDTH], [4 * WIDTH / 16, WIDTH]);
    let selector: [(&str, &[usize]); 3] = [
        ("hidden_projection.weight", &[RANK, WIDTH]),
        ("predecessor_codebook", &[VOCAB, RANK]),
        ("successor_codebook", &[VOCAB, RANK]),
    ];
    dflash()
        .of_class("DFlash2DraftModel")
        .nesting(keys)
        .with_shapes("candidate_selector.", &selector)
        .in_each_layer(&[
            ("attention_conv.base_kernel", &base),
            ("attention_conv.kernel_projection.weight", &projection),
            ("mlp_conv.base_kernel", &base),
            ("mlp_conv.kernel_projection.weight", &projection),
        ])
}

/// As SpecForge trains it, with its keys in `dflash_config`.
pub fn nested_dspark(head: &str) -> Model {
    let keys = json!({"markov_rank": RANK, "markov_head_type": head, "enable_confidence_head": true,
        "confidence_head_with_markov": true, "confidence_head_alpha": 1.0, "projector_type": "dspark"});
    let shapes: [(&str, &[usize]); 4] = [
        ("markov_head.markov_w1.weight", &[VOCAB, RANK]),
        ("markov_head.markov_w2.weight", &[VOCAB, RANK]),
        ("confidence_head.proj.weight", &[1, WIDTH + RANK]),
        ("confidence_head.proj.bias", &[1]),
    ];
    let draft = dflash()
        .of_class("DSparkDraftModel")
        .nesting(keys)
        .with_shapes("", &shapes);
    let (module, rows, columns) = match head {
        "gated" => ("markov_head.gate_proj.", RANK, WIDTH + RANK),
        "rnn" => ("markov_head.joint_proj.", 3 * RANK, WIDTH + 2 * RANK),
        _ => return draft,
    };
    draft.with_shapes(module, &[("weight", &[rows, columns]), ("bias", &[rows])])
}

/// As DeepSpec writes it, with every key at the top level.
pub fn dspark(head: &str) -> Model {
    let draft = nested_dspark(head);
    let keys = draft.config["dflash_config"].as_object().unwrap().clone();
    let flat = draft
        .unset("dflash_config")
        .of_class("Qwen3DSparkModel")
        .set("num_anchors", 512);
    keys.into_iter()
        .fold(flat, |draft, (key, value)| draft.set(&key, value))
}

/// DeepSpec's DFlash, which is its DSpark without the heads.
pub fn headless_dspark() -> Model {
    let draft = dspark("vanilla")
        .set("markov_rank", 0)
        .set("enable_confidence_head", false);
    draft
        .without_all("markov_head.")
        .without_all("confidence_head.")
}

pub fn dspark_speculator() -> Model {
    nested_dspark("vanilla").into_speculator("dspark", "DSparkDraftModel")
}

pub fn domino() -> Model {
    let keys = json!({"projector_type": "domino", "shift_label": true, "pure_draft_prefix_len": 1,
        "gru_hidden_dim": 12, "emb_dim": RANK});
    let shapes: [(&str, &[usize]); 4] = [
        ("prefix_gru.weight_ih_l0", &[36, WIDTH]),
        ("prefix_gru.weight_hh_l0", &[36, 12]),
        ("embed_proj.0.weight", &[RANK, WIDTH + 12]),
        ("embed_proj.2.weight", &[VOCAB, RANK]),
    ];
    dflash().nesting(keys).with_shapes("", &shapes)
}

/// With a DSpark draft of two stages in the place of its MTP layer.
pub fn deepseek_v4_with_dspark() -> Model {
    let ends: [(&str, &[usize]); 4] = [
        ("mtp.0.main_proj.weight", &[WIDTH, 2 * WIDTH]),
        ("mtp.0.main_norm.weight", &[WIDTH]),
        ("mtp.1.markov_head.markov_w1.weight", &[VOCAB, RANK]),
        ("mtp.1.markov_head.markov_w2.weight", &[VOCAB, RANK]),
    ];
    let of_mtp = ["mtp.0.e", "mtp.0.h_proj", "mtp.0.hnorm"];
    let mut model = of_mtp.into_iter().fold(deepseek_v4(), Model::without_all);
    for (name, tensor) in model.tensors.clone() {
        if let Some(within) = name.strip_prefix("mtp.0.") {
            model = model.with_tensor(&format!("mtp.1.{within}"), tensor);
        }
    }
    model
        .without_all("mtp.0.hc_head")
        .without("mtp.0.norm.weight")
        .with_shapes("", &ends)
        .set("dspark_block_size", 5)
        .set("dspark_markov_rank", RANK)
        .set("dspark_noise_token_id", 300)
        .set("dspark_target_layer_ids", [6, 7])
}
