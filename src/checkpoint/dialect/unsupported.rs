//! What a model does that the embedded runtime does not.

use serde_json::Value;

use super::positions::usable;
use super::{Dialect, families};
use crate::checkpoint::{Block, Kind, MtpStyle, Section};
use crate::finding::Finding;

/// Each changes what a layer computes, in some family that borrows Llama's config.
const FOREIGN_KEYS: [(&str, &str); 5] = [
    ("kv_lora_rank", "latent attention"),
    ("dual_chunk_attention_config", "dual chunk attention"),
    ("attn_logit_softcapping", "capped attention scores"),
    ("final_logit_softcapping", "capped logits"),
    ("logit_scale", "scaled logits"),
];

impl Dialect<'_> {
    pub(super) fn unsupported(
        &self,
        family: &str,
        kind: &Kind,
        block: Option<&Block>,
        layers: usize,
    ) -> Result<Vec<String>, Finding> {
        let sizes = &self.sizes;
        let activation = sizes
            .text("hidden_act")
            .filter(|name| !["silu", "swish"].contains(name));
        let is_partial = |section: &Section| {
            let factor = section.get("partial_rotary_factor");
            factor.is_some_and(|factor| factor.as_f64() != Some(1.0))
        };
        let is_off = |key: &str| sizes.get(key).is_some_and(|on| on == false);
        let has = |present: bool, what: &str| present.then(|| what.to_owned());
        let experts = block.and_then(|block| block.experts.as_ref());
        let mut found = vec![
            has(
                !families::has_known_layers(family),
                &format!("`model_type` {family}"),
            ),
            has(self.checkpoint.quantisation.is_some(), "quantised weights"),
            self.rope_scaling().err(),
            usable(sizes, "norm_topk_prob", Value::as_bool).err(),
            self.windows(family, layers).err(),
            activation.map(|name| format!("the activation `{name}`")),
            has(
                self.rope().iter().chain([sizes]).any(is_partial),
                "partial RoPE",
            ),
            has(
                sizes.flag("rope_interleaved")? == Some(true) || is_off("rope_is_neox_style"),
                "interleaved RoPE",
            ),
            has(is_off("is_causal"), "attention that is not causal"),
            has(
                experts.is_some_and(|experts| !(1..=experts.count).contains(&experts.active)),
                "no usable `num_experts_per_tok`",
            ),
            has(
                experts.is_some_and(|e| e.shared > 0 || e.gated_shared.is_some() || e.router_bias),
                "shared experts or a biased router",
            ),
            match kind {
                Kind::Language => has(!sizes.is_root(), "a multimodal layout"),
                Kind::Eagle(eagle) => has(eagle.first_norm || eagle.last_norm, "extra norms"),
                Kind::Eagle3(head) => has(head.tap_count() == 0, "no taps"),
                Kind::Dflash(_) => has(true, "DFlash layers"),
                Kind::Mtp(mtp) => has(
                    mtp.style != MtpStyle::Mimo,
                    "an MTP layer that is not in MiMo's layout",
                ),
                Kind::Compiled(_) => has(true, "graphs compiled for an NPU"),
            },
        ];
        found.extend(FOREIGN_KEYS.map(|(key, what)| has(sizes.get(key).is_some(), what)));
        Ok(found.into_iter().flatten().collect())
    }
}
