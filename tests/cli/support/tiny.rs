//! Tiny seeded models whose drafts really work, with no training.
//!
//! Tokens lie on rings of `WIDTH`: the next token's embedding is this one's, shifted by one place.
//! The target's head names the next token on the ring, and its random layers push it off the ring
//! now and then, depending on the context. A head only has to shift the state that it is given,
//! so it is often right, and is wrong when that state comes from another position.

use std::collections::BTreeMap;

use fastrand::Rng;
use safetensors::Dtype;
use serde_json::json;
use tokenizers::pre_tokenizers::byte_level::ByteLevel;

use super::model::{Model, Tensor};

pub const TARGET: &str = "acme/tiny";
pub const WIDTH: usize = 64;
pub const VOCAB: usize = 320;
pub const BOS: u32 = 256;
const EOS: u32 = 257;
pub const DRAFT_VOCAB: usize = 256;
const LAYERS: usize = 8;
const INNER: usize = 96;
const KEY_WIDTH: usize = 32;
/// The largest weight that writes to the residual stream, in 256ths.
const LOUD: i8 = 7;
const QUIET: i8 = 2;

/// In 256ths, which every precision holds exactly.
fn random(shape: &[usize], most: i8, rng: &mut Rng) -> Tensor {
    let value = || f32::from(rng.i8(-most..=most)) / 256.0;
    Tensor::new(shape, std::iter::repeat_with(value))
}

/// For each token, the embedding of the one `back` places before it on its ring.
fn embeddings(tokens: impl Iterator<Item = usize>, back: usize) -> Tensor {
    let rings = random(&[VOCAB / WIDTH, WIDTH], 127, &mut Rng::with_seed(1)).values;
    let mut values = Vec::new();
    for token in tokens {
        let mut row = rings[token / WIDTH * WIDTH..][..WIDTH].to_vec();
        row.rotate_right((token + WIDTH - back) % WIDTH);
        values.extend(row.iter().map(|value| value * 4.0));
    }
    Tensor::new(&[values.len() / WIDTH, WIDTH], values)
}

/// A matrix that copies input `source(row)` to each output.
fn selector(inputs: usize, source: impl Fn(usize) -> usize) -> Tensor {
    let cell = |index: usize| f32::from(index % inputs == source(index / inputs));
    Tensor::new(&[WIDTH, inputs], (0..).map(cell))
}

fn ones() -> Tensor {
    Tensor::filled(&[WIDTH], 1.0)
}

pub fn blank(layers: usize) -> Model {
    Model {
        config: json!({
            "architectures": ["LlamaForCausalLM"], "model_type": "llama", "hidden_size": WIDTH,
            "intermediate_size": INNER, "num_hidden_layers": layers, "num_attention_heads": 4,
            "num_key_value_heads": 2, "vocab_size": VOCAB, "max_position_embeddings": 512,
            "eos_token_id": EOS, "torch_dtype": "bfloat16",
        }),
        tensors: BTreeMap::new(),
        other_files: BTreeMap::new(),
        shards: 1,
    }
}

pub fn with_layer(
    model: Model,
    prefix: &str,
    attention_input: usize,
    loudness: i8,
    seed: usize,
) -> Model {
    let rng = &mut Rng::with_seed(100 + seed as u64);
    let tensors = [
        (
            "self_attn.q_proj",
            random(&[WIDTH, attention_input], 120, rng),
        ),
        (
            "self_attn.k_proj",
            random(&[KEY_WIDTH, attention_input], 120, rng),
        ),
        (
            "self_attn.v_proj",
            random(&[KEY_WIDTH, attention_input], 120, rng),
        ),
        (
            "self_attn.o_proj",
            random(&[WIDTH, WIDTH], 2 * loudness, rng),
        ),
        ("mlp.gate_proj", random(&[INNER, WIDTH], 60, rng)),
        ("mlp.up_proj", random(&[INNER, WIDTH], 60, rng)),
        ("mlp.down_proj", random(&[WIDTH, INNER], loudness, rng)),
        ("input_layernorm", ones()),
        ("post_attention_layernorm", ones()),
    ];
    tensors.into_iter().fold(model, |model, (name, tensor)| {
        model.with_tensor(&format!("{prefix}.{name}.weight"), tensor)
    })
}

/// A token for each byte, then `<s>`, `</s>` and some that no text gives. It adds `<s>` itself.
pub fn tokenizer() -> String {
    let mut bytes: Vec<String> = ByteLevel::alphabet().iter().map(char::to_string).collect();
    bytes.sort();
    let rest = (258..VOCAB).map(|id| format!("<{id}>"));
    let tokens = bytes
        .into_iter()
        .chain(["<s>".into(), "</s>".into()])
        .chain(rest);
    let vocab: BTreeMap<String, u32> = tokens.zip(0..).collect();
    let special = |id, content| {
        json!({"id": id, "content": content, "special": true, "single_word": false,
               "lstrip": false, "rstrip": false, "normalized": false})
    };
    let byte_level = json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false});
    let sequence = json!([{"SpecialToken": {"id": "<s>", "type_id": 0}},
                          {"Sequence": {"id": "A", "type_id": 0}}]);
    let file = json!({
        "version": "1.0",
        "added_tokens": [special(BOS, "<s>"), special(EOS, "</s>")],
        "pre_tokenizer": byte_level,
        "decoder": byte_level,
        "post_processor": {"type": "TemplateProcessing", "single": sequence, "pair": sequence,
            "special_tokens": {"<s>": {"id": "<s>", "ids": [BOS], "tokens": ["<s>"]}}},
        "model": {"type": "BPE", "vocab": vocab, "merges": []},
    });
    format!("{file:#}")
}

fn language_model(layers: usize) -> Model {
    let chat = json!({
        "bos_token": "<s>", "eos_token": "</s>",
        "chat_template": "{{ bos_token }}{% for m in messages %}>{{ m.content }}{% endfor %}",
    });
    let layer =
        |model, index| with_layer(model, &format!("model.layers.{index}"), WIDTH, LOUD, index);
    (0..layers)
        .fold(blank(layers), layer)
        .with_tensor("model.embed_tokens.weight", embeddings(0..VOCAB, 0))
        .with_tensor("model.norm.weight", ones())
        .with_tensor("lm_head.weight", embeddings(0..VOCAB, 1))
        .with_file("tokenizer.json", tokenizer())
        .with_file("tokenizer_config.json", format!("{chat:#}"))
}

pub fn target() -> Model {
    language_model(LAYERS)
}

/// The same shapes, and other weights.
pub fn sibling() -> Model {
    target().changing("model.norm.weight", |scale| scale[0] = 0.5)
}

/// The target's first layers.
pub fn standalone() -> Model {
    language_model(2)
}

pub fn eagle() -> Model {
    let shifted_state = |row| WIDTH + (row + WIDTH - 1) % WIDTH;
    with_layer(blank(1), "layers.0", WIDTH, QUIET, 50)
        .without("layers.0.input_layernorm.weight")
        .with_tensor("fc.weight", selector(2 * WIDTH, shifted_state))
        .with_tensor("fc.bias", Tensor::filled(&[WIDTH], 0.0))
        .with_card(TARGET)
}

/// Its vocabulary lacks a stretch in the middle, so `d2t` has two different offsets.
pub fn eagle3() -> Model {
    let is_kept = |token: &usize| !(130..130 + VOCAB - DRAFT_VOCAB).contains(token);
    let kept = || (0..VOCAB).filter(is_kept);
    let offsets = kept().enumerate().map(|(id, token)| (token - id) as f32);
    let marks = (0..VOCAB).map(|token| f32::from(is_kept(&token)));
    with_layer(blank(1), "midlayer", 2 * WIDTH, QUIET, 60)
        .of_class("LlamaForCausalLMEagle3")
        .set("draft_vocab_size", DRAFT_VOCAB)
        .with_tensor("midlayer.hidden_norm.weight", ones())
        .with_tensor("fc.weight", selector(3 * WIDTH, |row| row))
        .with_tensor("norm.weight", ones())
        .with_tensor("lm_head.weight", embeddings(kept(), 2))
        .with_tensor(
            "d2t",
            Tensor::new(&[DRAFT_VOCAB], offsets).stored_as(Dtype::I64),
        )
        .with_tensor("t2d", Tensor::new(&[VOCAB], marks).stored_as(Dtype::BOOL))
        .with_card(TARGET)
}

/// A draft with other weights, which works as well. Each `version` has its own.
pub fn retrained(version: u8) -> Model {
    eagle3().changing("norm.weight", |scale| {
        scale[0] += f32::from(version) / 128.0
    })
}

/// A draft that cannot name a part of its vocabulary: worse, but above the floor.
pub fn weakened() -> Model {
    eagle3().changing("lm_head.weight", |head| {
        head.chunks_mut(WIDTH)
            .step_by(10)
            .flatten()
            .for_each(|value| *value = -*value);
    })
}

pub fn drafts() -> [(&'static str, Model); 3] {
    [
        ("EAGLE", eagle()),
        ("EAGLE3", eagle3()),
        ("STANDALONE", standalone()),
    ]
}
