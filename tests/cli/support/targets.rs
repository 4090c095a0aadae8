//! Tiny targets in the layouts that today's families are published in, each with its MTP layers.

use serde_json::{Value, json};

use super::model::Model;
use super::tiny::{VOCAB, WIDTH, target};

const W: usize = WIDTH;
const LAYERS: usize = 8;
const EXPERTS: usize = 2;
const TABLE: &[usize] = &[VOCAB, W];

type Shapes<'a> = &'a [(&'a str, &'a [usize])];

/// With the tiny target's tokenizer and sizes, and no tensors.
fn of_family(class: &str, keys: Value) -> Model {
    let model = target().without_all("").of_class(class);
    let keys = keys.as_object().unwrap().clone().into_iter();
    keys.fold(model, |model, (key, value)| model.set(&key, value))
}

/// The sizes go into `text_config`, as a multimodal model has them.
fn nested(mut model: Model, model_type: &str) -> Model {
    let classes = model.config["architectures"].clone();
    model.config =
        json!({"architectures": classes, "model_type": model_type, "text_config": model.config});
    model
}

impl Model {
    fn with_weights(self, prefix: &str, modules: Shapes) -> Self {
        modules.iter().fold(self, |model, (module, shape)| {
            model.with_shapes(prefix, &[(&format!("{module}.weight"), shape)])
        })
    }

    fn with_norms(self, prefix: &str, norms: &str) -> Self {
        let add = |model: Self, norm| model.with_weights(prefix, &[(norm, &[W])]);
        norms.split(' ').fold(self, add)
    }

    /// `names` are those of the projections into 16 values, and last of the one out of them.
    fn with_mlp(self, prefix: &str, names: &str, outer: usize) -> Self {
        let (up, down) = names.rsplit_once(' ').unwrap();
        let add = |model: Self, name| model.with_weights(prefix, &[(name, &[16, outer])]);
        up.split(' ')
            .fold(self, add)
            .with_weights(prefix, &[(down, &[outer, 16])])
    }

    fn with_experts(self, prefix: &str, names: &str, outer: usize) -> Self {
        let add = |model: Self, n| model.with_mlp(&format!("{prefix}experts.{n}."), names, outer);
        (0..EXPERTS)
            .fold(self, add)
            .with_weights(prefix, &[("gate", &[EXPERTS, W])])
    }

    fn with_attention(self, prefix: &str, heads: usize) -> Self {
        let modules: Shapes = &[
            ("q_proj", &[16 * heads, W]),
            ("k_proj", &[32, W]),
            ("v_proj", &[32, W]),
            ("o_proj", &[W, 16 * heads]),
        ];
        self.with_weights(prefix, modules)
    }

    fn with_mtp_input(self, prefix: &str) -> Self {
        self.with_norms(prefix, "enorm hnorm")
            .with_weights(prefix, &[("eh_proj", &[W, 2 * W])])
    }

    fn with_layers(self, root: &str, layer: impl Fn(Self, &str, usize) -> Self) -> Self {
        (0..LAYERS).fold(self, |model, n| {
            layer(model, &format!("{root}layers.{n}."), n)
        })
    }

    fn with_ends(self, root: &str) -> Self {
        self.with_weights(root, &[("model.embed_tokens", TABLE), ("lm_head", TABLE)])
            .with_norms(root, "model.norm")
    }
}

const SWIGLU: &str = "gate_proj up_proj down_proj";
const NUMBERED: &str = "w1 w3 w2";
const NORMS: &str = "input_layernorm post_attention_layernorm";

pub fn deepseek_v4() -> Model {
    let ratios = [0, 0, 4, 128, 4, 128, 4, 128, 0];
    let layer = |model: Model, prefix: &str| {
        let attention: Shapes = &[
            ("wq_a", &[24, W]),
            ("q_norm", &[24]),
            ("wq_b", &[4 * 32, 24]),
            ("wkv", &[32, W]),
            ("kv_norm", &[32]),
            ("wo_a", &[2 * 8, 64]),
            ("wo_b", &[W, 2 * 8]),
        ];
        let mixes: Shapes = &[("_fn", &[24, 4 * W]), ("_base", &[24]), ("_scale", &[3])];
        (model.with_weights(&format!("{prefix}attn."), attention))
            .with_experts(&format!("{prefix}ffn."), NUMBERED, W)
            .with_mlp(&format!("{prefix}ffn.shared_experts."), NUMBERED, W)
            .with_norms(prefix, "attn_norm ffn_norm")
            .with_shapes(
                prefix,
                &[("attn.attn_sink", &[4]), ("ffn.gate.bias", &[EXPERTS])],
            )
            .with_shapes(&format!("{prefix}hc_attn"), mixes)
            .with_shapes(&format!("{prefix}hc_ffn"), mixes)
    };
    let keys = json!({
        "model_type": "deepseek_v4", "head_dim": 32, "num_key_value_heads": 1, "q_lora_rank": 24,
        "o_groups": 2, "o_lora_rank": 8, "hc_mult": 4, "n_routed_experts": EXPERTS,
        "n_shared_experts": 1, "moe_intermediate_size": 16, "compress_ratios": ratios,
        "num_nextn_predict_layers": 1,
    });
    let decoder = of_family("DeepseekV4ForCausalLM", keys).with_layers("", |model, prefix, n| {
        let sparse: Shapes = &[
            ("attn.compressor.wkv", &[32, W]),
            ("attn.indexer.wq_b", &[32, 24]),
        ];
        let count = [0, 128, 4]
            .iter()
            .position(|ratio| *ratio == ratios[n])
            .unwrap();
        layer(model, prefix).with_weights(prefix, &sparse[..count])
    });
    let collapse: Shapes = &[("_fn", &[4, 4 * W]), ("_base", &[4]), ("_scale", &[1])];
    layer(decoder, "mtp.0.")
        .with_weights("", &[("embed", TABLE), ("head", TABLE), ("norm", &[W])])
        .with_shapes("hc_head", collapse)
        .with_shapes("mtp.0.hc_head", collapse)
        .with_norms("mtp.0.", "enorm hnorm norm")
        .with_weights("mtp.0.", &[("e_proj", &[W, W]), ("h_proj", &[W, W])])
}

/// Its MTP layers are 8, 9 and 10.
pub fn step3p5() -> Model {
    let is_full = |n: usize| n.is_multiple_of(4) && n < LAYERS;
    let layer = |model: Model, prefix: &str, n: usize| {
        let heads = if is_full(n) { 4 } else { 6 };
        let attention = format!("{prefix}self_attn.");
        let model = (model
            .with_attention(&attention, heads)
            .with_norms(prefix, NORMS))
        .with_weights(
            &attention,
            &[
                ("g_proj", &[heads, W]),
                ("q_norm", &[16]),
                ("k_norm", &[16]),
            ],
        );
        if !(3..LAYERS).contains(&n) {
            return model.with_mlp(&format!("{prefix}mlp."), SWIGLU, W);
        }
        let experts: Shapes = &[
            ("gate", &[EXPERTS, W]),
            ("gate_proj", &[EXPERTS, 16, W]),
            ("up_proj", &[EXPERTS, 16, W]),
            ("down_proj", &[EXPERTS, W, 16]),
        ];
        model.with_weights(&format!("{prefix}moe."), experts)
    };
    let kind = |n| {
        if is_full(n) {
            "full_attention"
        } else {
            "sliding_attention"
        }
    };
    let keys = json!({
        "model_type": "step3p5", "head_dim": 16, "num_attention_groups": 2, "intermediate_size": 16,
        "moe_num_experts": EXPERTS, "use_head_wise_attn_gate": true, "num_nextn_predict_layers": 3,
        "layer_types": Vec::from_iter((0..LAYERS + 3).map(kind)),
        "attention_other_setting": {"attention_type": "sliding_attention", "num_attention_heads": 6},
    });
    let decoder = of_family("Step3p5ForCausalLM", keys).unset("num_key_value_heads");
    (LAYERS..LAYERS + 3).fold(
        decoder.with_layers("model.", layer).with_ends(""),
        |model, n| {
            let prefix = format!("model.layers.{n}.");
            let head: Shapes = &[("norm", &[W]), ("output", TABLE)];
            (layer(model, &prefix, n).with_mtp_input(&prefix))
                .with_weights(&format!("{prefix}transformer.shared_head."), head)
        },
    )
}

pub fn step3p7() -> Model {
    nested(
        step3p5().of_class("Step3p7ForConditionalGeneration"),
        "step3p7",
    )
}

pub fn nemotron_3() -> Model {
    let pattern = "MEM*EMEM";
    let layer = |model: Model, prefix: &str, kind: u8| {
        let (model, mixer) = (model.with_norms(prefix, "norm"), format!("{prefix}mixer."));
        match kind {
            b'M' => model.with_mlp(&mixer, "in_proj out_proj", W),
            b'*' => model.with_attention(&mixer, 4),
            _ => (model.with_experts(&mixer, "up_proj down_proj", 8))
                .with_mlp(&format!("{mixer}shared_experts."), "up_proj down_proj", W)
                .with_weights(
                    &mixer,
                    &[("fc1_latent_proj", &[8, W]), ("fc2_latent_proj", &[W, 8])],
                )
                .with_shapes(&mixer, &[("gate.e_score_correction_bias", &[EXPERTS])]),
        }
    };
    let keys = json!({
        "model_type": "nemotron_h", "head_dim": 16, "hybrid_override_pattern": pattern,
        "mtp_hybrid_override_pattern": "*E", "n_routed_experts": EXPERTS, "moe_latent_size": 8,
        "moe_intermediate_size": 16, "moe_shared_expert_intermediate_size": 16,
        "num_nextn_predict_layers": 1,
    });
    let decoder = (of_family("NemotronHForCausalLM", keys).unset("num_hidden_layers"))
        .with_layers("backbone.", |model, prefix, n| {
            layer(model, prefix, pattern.as_bytes()[n])
        })
        .with_weights(
            "",
            &[
                ("backbone.embeddings", TABLE),
                ("backbone.norm_f", &[W]),
                ("lm_head", TABLE),
            ],
        );
    layer(layer(decoder, "mtp.layers.0.", b'*'), "mtp.layers.1.", b'E')
        .with_mtp_input("mtp.layers.0.")
        .with_norms("mtp.layers.1.", "final_layernorm")
}

/// The first layer is dense, and the others have experts and an indexer.
fn sparse_layer(model: Model, prefix: &str, number: usize) -> Model {
    let model = model
        .with_attention(&format!("{prefix}self_attn."), 4)
        .with_norms(prefix, NORMS);
    match number {
        0 => model.with_mlp(&format!("{prefix}mlp."), SWIGLU, W),
        _ => (model.with_experts(&format!("{prefix}block_sparse_moe."), NUMBERED, W))
            .with_weights(prefix, &[("self_attn.index_q_proj", &[16, W])]),
    }
}

/// With two MTP modules.
pub fn minimax_m3() -> Model {
    let keys = json!({
        "model_type": "minimax_m3_vl_text", "head_dim": 16, "num_local_experts": EXPERTS,
        "num_mtp_modules": 2, "num_nextn_predict_layers": 1,
    });
    let decoder = of_family("MiniMaxM3SparseForConditionalGeneration", keys)
        .with_layers("language_model.model.", sparse_layer)
        .with_ends("language_model.");
    let whole = (0..2).fold(decoder, |model, n| {
        let prefix = format!("language_model.model.mtp.layers.{n}.");
        sparse_layer(model, &format!("{prefix}transformer_layer."), 1)
            .with_mtp_input(&prefix)
            .with_norms(&prefix, "final_layernorm")
    });
    nested(whole, "minimax_m3_vl")
}

/// Its decoder's layers also attend to the residuals before them, and its MTP layer does not.
pub fn kimi_k3() -> Model {
    let keys =
        json!({"model_type": "kimi_linear", "num_experts": EXPERTS, "num_nextn_predict_layers": 1});
    let decoder = of_family("KimiK3ForConditionalGeneration", keys)
        .with_layers("language_model.model.", |model, prefix, n| {
            sparse_layer(model, prefix, n).with_weights(prefix, &[("mlp_res_proj", &[1, W])])
        })
        .with_ends("language_model.");
    let prefix = "language_model.model.layers.8.";
    let whole = sparse_layer(decoder, prefix, 1).with_mtp_input(prefix);
    nested(whole.with_norms(prefix, "shared_head.norm"), "kimi_k3")
}

/// The tiny target's layers under another `model_type`, and one more at `layer` with `own` beside it.
pub fn with_one_more_layer(model_type: &str, layer: &str, own: Shapes) -> Model {
    let mut model = target()
        .set("model_type", model_type)
        .set("head_dim", 16)
        .set("num_nextn_predict_layers", 1);
    for (name, tensor) in target().tensors {
        if let Some(name) = name.strip_prefix("model.layers.0.") {
            model = model.with_tensor(&format!("{layer}{name}"), tensor);
        }
    }
    model.with_weights("", own)
}
