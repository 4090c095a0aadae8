//! A tiny Gemma 4 and its assistant. Only their shapes mean anything.

use safetensors::Dtype;
use serde_json::{Value, json};

use super::model::{Model, Tensor};
use super::tiny::{TARGET, VOCAB, WIDTH, blank, target};

pub const NARROW: usize = 32;
const KINDS: [&str; 2] = ["sliding_attention", "full_attention"];

fn text_config(layers: usize) -> Value {
    let text = blank(layers)
        .unset("architectures")
        .set("model_type", "gemma4_text")
        .set("layer_types", KINDS.repeat(layers / 2))
        .set("head_dim", 16)
        .set("global_head_dim", 32)
        .set("hidden_size_per_layer_input", 0)
        .set("vocab_size_per_layer_input", 0);
    text.config
}

pub fn gemma4() -> Model {
    let mut model = target().renaming(|name| name.replace("model.", "model.language_model."));
    model.config = json!({"architectures": ["Gemma4ForConditionalGeneration"],
        "model_type": "gemma4", "dtype": "bfloat16", "text_config": text_config(8)});
    model
}

pub fn assistant() -> Model {
    let ends: [(&str, &[usize]); 4] = [
        ("model.embed_tokens.weight", &[VOCAB, NARROW]),
        ("model.norm.weight", &[NARROW]),
        ("pre_projection.weight", &[NARROW, 2 * WIDTH]),
        ("post_projection.weight", &[WIDTH, NARROW]),
    ];
    let mut model = blank(2).with_shapes("", &ends).with_card(TARGET);
    for (layer, head) in [(0, 16), (1, 32)] {
        let shapes: [(&str, &[usize]); 11] = [
            ("self_attn.q_proj.weight", &[4 * head, NARROW]),
            ("self_attn.q_norm.weight", &[head]),
            ("self_attn.o_proj.weight", &[NARROW, 4 * head]),
            ("mlp.gate_proj.weight", &[96, NARROW]),
            ("mlp.up_proj.weight", &[96, NARROW]),
            ("mlp.down_proj.weight", &[NARROW, 96]),
            ("input_layernorm.weight", &[NARROW]),
            ("post_attention_layernorm.weight", &[NARROW]),
            ("pre_feedforward_layernorm.weight", &[NARROW]),
            ("post_feedforward_layernorm.weight", &[NARROW]),
            ("layer_scalar", &[1]),
        ];
        model = model.with_shapes(&format!("model.layers.{layer}."), &shapes);
    }
    model.config = json!({"architectures": ["Gemma4AssistantForCausalLM"],
        "model_type": "gemma4_assistant", "dtype": "bfloat16", "backbone_hidden_size": WIDTH,
        "text_config": text_config(2)});
    in_text(model, "hidden_size", NARROW)
}

/// As the assistants of E2B and E4B are.
pub fn ordered_assistant() -> Model {
    let ordering = Tensor::new(&[VOCAB], (0..).map(|id| id as f32)).stored_as(Dtype::I64);
    assistant()
        .set("use_ordered_embeddings", true)
        .set("num_centroids", 40)
        .with_shapes("masked_embedding.", &[("centroids.weight", &[40, NARROW])])
        .with_tensor("masked_embedding.token_ordering", ordering)
}

pub fn in_text(mut model: Model, key: &str, value: impl Into<Value>) -> Model {
    model.config["text_config"][key] = value.into();
    model
}
