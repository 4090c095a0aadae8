//! DeepSeek V4, under the names of its reference code. Hyper-connections give its residual
//! `hc_mult` streams. A tap is their mean, so it has the hidden size as in any other family.
//! Only the MTP layer is described, whose attention has no compressor.

use super::definition::Family;
use super::parts::{Layer, listed};
use crate::checkpoint::dtype::Dtype;
use crate::checkpoint::mtp_style::MtpStyle;
use crate::checkpoint::spec::{Axis, Expected, Sublayer, axis};
use crate::finding::Finding;

pub const FAMILY: Family = Family {
    model_types: &["deepseek_v4", "deepseek_ref"],
    describe: Some(describe),
    mtp: Some(MtpStyle::DeepSeekV4),
    ..Family::OUTLINED
};

fn describe(layer: &Layer) -> Result<Vec<Sublayer>, Finding> {
    let hidden = layer.config.hidden;
    let own: [(_, &[_]); 3] = [
        ("e_proj", &[hidden, hidden]),
        ("attn_norm", &[hidden]),
        ("ffn_norm", &[hidden]),
    ];
    Ok(listed(&[
        layer.weights("", &own),
        attention(layer)?,
        feed_forward(layer)?,
        hyper_connections(layer)?,
        copies(layer)?,
    ]))
}

fn attention(layer: &Layer) -> Result<Vec<Expected>, Finding> {
    let hidden = layer.config.hidden;
    let heads = layer.size(&["num_attention_heads"])?;
    let size = layer.size(&["head_dim"])?;
    let rank = layer.size(&["q_lora_rank"])?;
    let groups = layer.config.count("o_groups")?;
    let queries = axis(heads.size * size.size, &["num_attention_heads", "head_dim"]);
    let of_a_group = axis(queries.size / groups, &["num_attention_heads", "o_groups"]);
    let output_rank = layer.size(&["o_lora_rank"])?.times(groups);
    let modules: [(_, &[_]); 7] = [
        ("wq_a", &[rank, hidden]),
        ("q_norm", &[rank]),
        ("wq_b", &[queries, rank]),
        ("wkv", &[size, hidden]),
        ("kv_norm", &[size]),
        ("wo_a", &[output_rank, of_a_group]),
        ("wo_b", &[hidden, output_rank]),
    ];
    let sinks = layer.parameters(&[("attn.attn_sink", &[heads])]);
    Ok([layer.weights("attn.", &modules), sinks].concat())
}

fn feed_forward(layer: &Layer) -> Result<Vec<Expected>, Finding> {
    let hidden = layer.config.hidden;
    let count = layer.size(&["n_routed_experts"])?;
    let inner = layer.size(&["moe_intermediate_size"])?;
    // Four-bit experts are stored two to a byte, and as signed bytes.
    let first = layer.stored("ffn.experts.0.w1.weight");
    let is_packed = first
        .is_some_and(|info| info.dtype == Dtype::I8 && info.shape.last() != Some(&hidden.size));
    let read = |inputs: Axis| axis(inputs.size / if is_packed { 2 } else { 1 }, inputs.keys);
    let (up, down) = ([inner, read(hidden)], [hidden, read(inner)]);
    let routed: [(_, &[_]); 3] = [("w1", &up), ("w2", &down), ("w3", &up)];
    let mut tensors = layer.weights("ffn.", &[("gate", &[count, hidden])]);
    tensors.extend(layer.parameters(&[("ffn.gate.bias", &[count])]));
    tensors.extend(layer.experts("ffn.experts.", count, &routed)?);

    let shared = inner.times(layer.config.whole_number("n_shared_experts"));
    if shared.size > 0 {
        let (up, down) = ([shared, hidden], [hidden, shared]);
        let modules: [(_, &[_]); 3] = [("w1", &up), ("w2", &down), ("w3", &up)];
        tensors.extend(layer.weights("ffn.shared_experts.", &modules));
    }
    Ok(tensors)
}

fn hyper_connections(layer: &Layer) -> Result<Vec<Expected>, Finding> {
    let streams = layer.size(&["hc_mult"])?;
    let all = axis(
        streams.size * layer.config.hidden.size,
        &["hc_mult", "hidden_size"],
    );
    // A weight into the sublayer and one out of it for each stream, and a matrix among them.
    let mixes = streams.times(2 + streams.size);
    Ok(layer.parameters(&[
        ("hc_attn_fn", &[mixes, all]),
        ("hc_attn_base", &[mixes]),
        ("hc_attn_scale", &[axis(3, &[])]),
        ("hc_ffn_fn", &[mixes, all]),
        ("hc_ffn_base", &[mixes]),
        ("hc_ffn_scale", &[axis(3, &[])]),
        ("hc_head_fn", &[streams, all]),
        ("hc_head_base", &[streams]),
        ("hc_head_scale", &[axis(1, &[])]),
    ]))
}

/// Of the target's embedding and output head.
fn copies(layer: &Layer) -> Result<Vec<Expected>, Finding> {
    let table = [layer.size(&["vocab_size"])?, layer.config.hidden];
    let copies = layer.weights("", &[("emb.tok_emb", &table), ("head", &table)]);
    Ok(copies
        .into_iter()
        .map(|copy| copy.required_if(false))
        .collect())
}
