//! The settings that change a block draft's forward pass, apart from its anchor and its masks.
//! Each engine has a table of the places and releases in which it reads them.

use serde_json::Value;

use super::draft::{Dflash, Variant};

pub struct Feature {
    /// Its keys, with spaces between.
    pub names: &'static str,
    /// Whether a value changes anything in a draft of this variant.
    pub is_on: fn(&Value, Variant) -> bool,
    /// What a draft loses with it.
    pub what: &'static str,
    /// False where trainers copy the key from the target and may not use it, or little is lost.
    pub is_vital: bool,
}

const fn vital(
    names: &'static str,
    is_on: fn(&Value, Variant) -> bool,
    what: &'static str,
) -> Feature {
    Feature {
        names,
        is_on,
        what,
        is_vital: true,
    }
}

const fn doubtful(
    names: &'static str,
    is_on: fn(&Value, Variant) -> bool,
    what: &'static str,
) -> Feature {
    Feature {
        is_vital: false,
        ..vital(names, is_on, what)
    }
}

#[rustfmt::skip]
pub const FEATURES: &[Feature] = &[
    vital("attention_value_scale", scales, "the scale on its attention's values"),
    vital(Dflash::SINKS, is_true, "its attention sinks"),
    vital("is_neox_style rope_is_neox_style", |on, _| *on == false, "its interleaved RoPE"),
    vital("rope_dim", is_set, "its RoPE on a part of each head"),
    vital("use_gemma_norm", is_true, "the 1 that its norms add to their weights"),
    vital("has_own_lm_head", is_true, "its own output head"),
    vital("attention_mode", |mode, _| *mode == "mla", "its latent attention"),
    vital("conv_kernel_size", is_set, "its convolutions"),
    vital("conv_group_size", is_set, "its convolutions"),
    vital("selector_rank", is_set, "its candidate selector"),
    vital("selector_top_k", is_set, "its candidate selector"),
    vital(Dflash::MARKOV_RANK, |_, variant| variant == Variant::Dspark, "its Markov head"),
    vital("markov_head_type", |kind, _| *kind != "vanilla", "its kind of Markov head"),
    vital("projector_type", |kind, _| *kind == "domino", "its Domino head"),
    doubtful("partial_rotary_factor", scales, "its RoPE on a part of each head"),
    doubtful("input_embedding_scale", scales, "the scale on its embeddings"),
    doubtful("output_multiplier", |by, of| adds_to_logits(of) && scales(by, of), "the scale on its logits"),
    doubtful("final_logit_softcapping", |at, of| adds_to_logits(of) && is_set(at, of), "the cap on its logits"),
];

fn is_true(value: &Value, _: Variant) -> bool {
    *value == true
}

fn is_set(value: &Value, _: Variant) -> bool {
    value.as_f64() != Some(0.0)
}

fn scales(value: &Value, _: Variant) -> bool {
    value.as_f64() != Some(1.0)
}

/// A scale or a cap keeps the order of the logits, so it matters only where more is added to them.
fn adds_to_logits(variant: Variant) -> bool {
    variant != Variant::Plain
}
