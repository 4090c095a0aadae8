//! Qwen3-Next: a hybrid, with Gated DeltaNet in most layers and gated attention in the rest.

use serde_json::Value;

use super::definition::{Family, Runs};
use super::parts::{Attention, HeadKeys, Layer, Role, usable};
use super::qwen3_moe;
use crate::checkpoint::mtp_style::MtpStyle;
use crate::checkpoint::spec::{
    DeltaProjections, DeltaSpec, LinearSpec, NormSpec, Op, RecurrentHeads, Sublayer, axis,
};
use crate::finding::Finding;

pub const FAMILY: Family = Family {
    model_types: &["qwen3_next"],
    describe: Some(describe),
    runs: Runs::IfEveryKeyIsKnown(KEYS),
    mtp: Some(MtpStyle::Qwen),
    has_zero_centred_norms: true,
    defaults: &[
        ("head_dim", 256.0),
        ("num_key_value_heads", 2.0),
        ("partial_rotary_factor", 0.25),
        ("full_attention_interval", 4.0),
        ("linear_conv_kernel_dim", 4.0),
        ("linear_num_key_heads", 16.0),
        ("linear_key_head_dim", 128.0),
        ("linear_num_value_heads", 32.0),
        ("linear_value_head_dim", 128.0),
    ],
    ..Family::OUTLINED
};

const KEYS: &str = "attn_output_gate decoder_sparse_step full_attention_interval \
    layer_types linear_conv_kernel_dim linear_key_head_dim linear_num_key_heads \
    linear_num_value_heads linear_value_head_dim mamba_ssm_dtype mlp_only_layers \
    moe_intermediate_size mtp_num_hidden_layers mtp_use_dedicated_embeddings norm_topk_prob \
    num_experts num_experts_per_tok output_gate_type partial_rotary_factor \
    shared_expert_intermediate_size use_sliding_window sliding_window max_window_layers";

pub(super) const CHANNEL_KEYS: HeadKeys = &[
    "linear_num_key_heads",
    "linear_key_head_dim",
    "linear_num_value_heads",
    "linear_value_head_dim",
];

fn describe(layer: &Layer) -> Result<Vec<Sublayer>, Finding> {
    let projections = |heads: RecurrentHeads| {
        let qkvz = axis(heads.conv_channels() + heads.value_channels(), CHANNEL_KEYS);
        let ba = axis(2 * heads.values, &["linear_num_value_heads"]);
        let linears = [("in_proj_qkvz", qkvz), ("in_proj_ba", ba)]
            .map(|(name, outputs)| layer.linear(&format!("linear_attn.{name}"), outputs));
        DeltaProjections::Interleaved(Box::new(linears))
    };
    let renormalise = layer.config.switch("norm_topk_prob").unwrap_or(true);
    layer.sublayers(
        token_mixer(layer, projections)?,
        qwen3_moe::feed_forward(layer, renormalise)?,
    )
}

pub(super) fn token_mixer(
    layer: &Layer,
    projections: impl FnOnce(RecurrentHeads) -> DeltaProjections,
) -> Result<Op, Finding> {
    if layer.role == Role::Decoder && is_linear_attention(layer)? {
        return gated_delta_net(layer, projections);
    }
    if layer.config.switch("use_sliding_window") == Some(true) {
        layer.config.cannot_run("a sliding window");
    }
    layer.attention(Attention {
        qk_norm: true,
        output_gate: layer.config.sizes.flag("attn_output_gate")?.unwrap_or(true),
        takes_partial_rope: true,
        ..Attention::of_llama(layer)?
    })
}

fn is_linear_attention(layer: &Layer) -> Result<bool, Finding> {
    let config = layer.config;
    let types = config.or_cannot_run(usable(config.sizes, "layer_types", Value::as_array));
    let Some(types) = types else {
        let interval = config.count("full_attention_interval")?;
        return Ok(!(layer.index + 1).is_multiple_of(interval));
    };
    let kind = types.get(layer.index).and_then(Value::as_str);
    match kind {
        Some("linear_attention" | "full_attention") => {}
        Some(other) => config.cannot_run(format!("layers of type `{other}`")),
        None => config.cannot_run("too few entries in `layer_types`"),
    }
    Ok(kind == Some("linear_attention"))
}

fn gated_delta_net(
    layer: &Layer,
    projections: impl FnOnce(RecurrentHeads) -> DeltaProjections,
) -> Result<Op, Finding> {
    let config = layer.config;
    let kernel = &["linear_conv_kernel_dim"];
    let recurrence = layer.recurrence("linear_attn.", CHANNEL_KEYS, kernel)?;
    let heads = recurrence.heads;
    let gate = config.or_cannot_run(usable(config.sizes, "output_gate_type", Value::as_str));
    if let Some(gate) = gate.filter(|gate| !["silu", "swish"].contains(gate)) {
        config.cannot_run(format!("the `output_gate_type` {gate}"));
    }
    let name = |name: &str| layer.name(&format!("linear_attn.{name}"));
    let head_size = axis(heads.value_size, &["linear_value_head_dim"]);
    let values = axis(heads.value_channels(), &CHANNEL_KEYS[2..]);
    Ok(Op::GatedDeltaNet(Box::new(DeltaSpec {
        projections: projections(heads),
        recurrence,
        norm: NormSpec {
            is_zero_centred: false,
            ..config.norm(name("norm"), head_size)?
        },
        output: LinearSpec::new(name("out_proj"), config.hidden, values),
    })))
}
