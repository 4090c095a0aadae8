//! gpt-oss: attention with sinks and a window in every other layer, and fused experts with biases.

use super::definition::{Family, Runs};
use super::parts::{Attention, Layer, Sliding};
use crate::checkpoint::spec::{Activation, Fused, Op, RopeScaling, Sublayer, Yarn};
use crate::finding::Finding;

pub const FAMILY: Family = Family {
    model_types: &["gpt_oss"],
    describe: Some(describe),
    runs: Runs::IfEveryKeyIsKnown(KEYS),
    defaults: &[("sliding_window", 128.0)],
    ..Family::OUTLINED
};

const KEYS: &str = "experts_per_token initial_context_length layer_types num_experts \
    num_experts_per_tok num_local_experts sliding_window swiglu_alpha swiglu_limit";

fn describe(layer: &Layer) -> Result<Vec<Sublayer>, Finding> {
    layer.sublayers(attention(layer)?, experts(layer)?)
}

fn attention(layer: &Layer) -> Result<Op, Finding> {
    let config = layer.config;
    let bias = config.switch("attention_bias").unwrap_or(true);
    let may_slide = config.sizes.get("layer_types").is_some() || layer.index.is_multiple_of(2);
    let with = Attention {
        qkv_bias: bias,
        output_bias: bias,
        sinks: true,
        window: layer.window(Sliding::Always).filter(|_| may_slide),
        ..Attention::of_llama(layer)?
    };
    let heads = layer.heads(with.module)?;
    let mut rope = config.rope(heads.size, false)?;
    let is_absent = |key: &&str| config.sizes.get(key).is_none();
    if ["rope_scaling", "rope_parameters"].iter().all(is_absent) {
        rope.scaling = Some(default_yarn());
    }
    Ok(Op::Attention(layer.attention_of(&with, heads, rope)?))
}

/// What the config's class puts where the config has no scaling.
fn default_yarn() -> RopeScaling {
    let factor = 32.0;
    RopeScaling::Yarn(Yarn {
        factor,
        original_positions: 4096.0,
        slow_turns: 1.0,
        fast_turns: 32.0,
        whole_bounds: false,
        gain: 1.0 + 0.1 * f64::ln(factor),
        latent_gain: 1.0,
    })
}

fn experts(layer: &Layer) -> Result<Op, Finding> {
    let config = layer.config;
    let mut moe = layer.required_moe("mlp.", &["intermediate_size"], true)?;
    moe.router.module = layer.name("mlp.router");
    moe.router.bias = true;
    let experts = &mut moe.experts;
    experts.mlp.bias = true;
    experts.mlp.activation = Activation::SwigluOai {
        alpha: config.number("swiglu_alpha").unwrap_or(1.702) as f32,
        limit: config.number("swiglu_limit").unwrap_or(7.0) as f32,
    };
    experts.fused = experts.fused.and(Some(Fused {
        is_interleaved: true,
        is_by_input: true,
    }));
    Ok(Op::Moe(moe))
}
