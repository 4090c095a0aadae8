//! Step 3.5, which is also the text model of Step 3.7. Only its MTP layers are described: gated
//! attention, an MLP, and an output head that each was trained with.

use serde_json::Value;

use super::definition::Family;
use super::parts::{Layer, listed};
use crate::checkpoint::mtp_style::MtpStyle;
use crate::checkpoint::spec::{Axis, Sublayer, axis};
use crate::finding::Finding;

pub const FAMILY: Family = Family {
    model_types: &["step3p5", "step3p7"],
    describe: Some(describe),
    mtp: Some(MtpStyle::Step),
    has_zero_centred_norms: true,
    has_uneven_heads: true,
    ..Family::OUTLINED
};

fn describe(layer: &Layer) -> Result<Vec<Sublayer>, Finding> {
    let sizes = layer.config.sizes;
    let hidden = layer.config.hidden;
    let inner = layer.size(&["intermediate_size"])?;
    let size = layer.size(&["head_dim"])?;
    let heads = heads(layer)?;
    let queries = heads.times(size.size);
    let keys = match sizes.get("num_attention_groups") {
        Some(_) => layer.size(&["num_attention_groups"])?,
        None => layer.size(&["num_key_value_heads"])?,
    };
    let keys = keys.times(size.size);
    let modules: [(_, &[_]); 12] = [
        ("input_layernorm", &[hidden]),
        ("self_attn.q_proj", &[queries, hidden]),
        ("self_attn.k_proj", &[keys, hidden]),
        ("self_attn.v_proj", &[keys, hidden]),
        ("self_attn.o_proj", &[hidden, queries]),
        ("self_attn.q_norm", &[size]),
        ("self_attn.k_norm", &[size]),
        ("post_attention_layernorm", &[hidden]),
        ("mlp.gate_proj", &[inner, hidden]),
        ("mlp.up_proj", &[inner, hidden]),
        ("mlp.down_proj", &[hidden, inner]),
        (
            "transformer.shared_head.output",
            &[layer.size(&["vocab_size"])?, hidden],
        ),
    ];
    let mut tensors = layer.weights("", &modules);
    let is_gated = sizes.flag("use_head_wise_attn_gate")?;
    if is_gated.unwrap_or(layer.has("self_attn.g_proj.weight")) {
        tensors.extend(layer.weights("self_attn.", &[("g_proj", &[heads, hidden])]));
    }
    Ok(listed(&[tensors]))
}

/// Layers with a sliding window have a number of their own.
fn heads(layer: &Layer) -> Result<Axis, Finding> {
    let sizes = layer.config.sizes;
    let other = sizes.section("attention_other_setting");
    let other = other.and_then(|other| other.index("num_attention_heads"));
    let is_sliding = layer_type(layer)? == "sliding_attention";
    match sizes.index("num_sliding_attention_heads").or(other) {
        Some(heads) if is_sliding => Ok(axis(heads, &["attention_other_setting"])),
        _ => layer.size(&["num_attention_heads"]),
    }
}

/// The published list goes on past the decoder's layers, and transformers saves the rest apart.
fn layer_type<'a>(layer: &Layer<'a>) -> Result<&'a str, Finding> {
    let sizes = layer.config.sizes;
    let lists = ["layer_types", "mtp_layer_types"].map(|key| sizes.get(key));
    if lists[0].is_none() {
        return Ok("full_attention");
    }
    let mut types = lists
        .into_iter()
        .flatten()
        .filter_map(Value::as_array)
        .flatten();
    let number = layer.config.layers + layer.index;
    types.nth(number).and_then(Value::as_str).ok_or_else(|| {
        let fault = format!("has no entry for layer {number}, which is an MTP layer");
        let expected = "the original's list; a quantiser may have cut it to the decoder's layers";
        sizes.bad_value("layer_types", &fault, expected)
    })
}
