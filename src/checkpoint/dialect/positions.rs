//! How a layer treats positions: RoPE's scaling, and sliding windows. Only the runtime needs these,
//! so an error here names what it cannot run, and is no fault of the checkpoint.

use serde_json::Value;

use super::Dialect;
use crate::checkpoint::{RopeScaling, Section, Yarn};

/// What transformers gives Mistral and Qwen when the config says nothing.
const DEFAULT_WINDOW: usize = 4096;
const DEFAULT_FULL_LAYERS: usize = 28;

impl Dialect<'_> {
    pub(super) fn rope(&self) -> Option<Section> {
        (self.sizes.section("rope_scaling"))
            .filter(|rope| type_of(rope).is_some())
            .or_else(|| self.sizes.section("rope_parameters"))
            .or_else(|| self.sizes.section("rope_scaling"))
    }

    pub(super) fn rope_scaling(&self) -> Result<Option<RopeScaling>, String> {
        let Some(rope) = self.rope() else {
            return Ok(None);
        };
        let Some(kind) = type_of(&rope) else {
            return Ok(None);
        };
        let number = |key: &str| rope.get(key).and_then(Value::as_f64).filter(|n| *n > 0.0);
        let required = |key: &str| {
            number(key)
                .ok_or_else(|| format!("RoPE scaling of type `{kind}` with no usable `{key}`"))
        };
        let original_positions = || {
            let stated = self.sizes.index("max_position_embeddings");
            required("original_max_position_embeddings")
                .or_else(|lack| Ok::<_, String>(stated.ok_or(lack)? as f64))
        };
        Ok(Some(match kind {
            "linear" => RopeScaling::Linear {
                factor: required("factor")?,
            },
            "llama3" => RopeScaling::Llama3 {
                factor: required("factor")?,
                original_positions: original_positions()?,
                slow_turns: required("low_freq_factor")?,
                fast_turns: required("high_freq_factor")?,
            },
            "yarn" => {
                let factor = required("factor")?;
                let gain = |weight: f64| 1.0 + 0.1 * weight * factor.max(1.0).ln();
                let weights = number("mscale").zip(number("mscale_all_dim"));
                let implied = weights.map_or(gain(1.0), |(some, all)| gain(some) / gain(all));
                RopeScaling::Yarn(Yarn {
                    factor,
                    original_positions: original_positions()?,
                    slow_turns: number("beta_slow").unwrap_or(1.0),
                    fast_turns: number("beta_fast").unwrap_or(32.0),
                    whole_bounds: rope.get("truncate") != Some(&Value::Bool(false)),
                    gain: number("attention_factor").unwrap_or(implied),
                })
            }
            other => return Err(format!("RoPE scaling of type `{other}`")),
        }))
    }

    /// For each layer, how many positions a row sees, where that is not all of them.
    pub(super) fn windows(
        &self,
        family: &str,
        layers: usize,
    ) -> Result<Vec<Option<usize>>, String> {
        let sizes = &self.sizes;
        let is_switched_on = match sizes.get("use_sliding_window") {
            _ if family == "mistral" => true,
            Some(switch) => *switch == Value::Bool(true),
            None => family == "llama" && sizes.get("layer_types").is_some(),
        };
        let size = match sizes.keys().any(|key| key == "sliding_window") {
            true => sizes.index("sliding_window").filter(|size| *size > 0),
            false => Some(DEFAULT_WINDOW),
        };
        let full_layers = match family {
            "mistral" | "qwen3_moe" => 0,
            _ => sizes
                .index("max_window_layers")
                .unwrap_or(DEFAULT_FULL_LAYERS),
        };
        let window = |layer: usize| {
            let stated = sizes.get("layer_types").and_then(|types| types.get(layer));
            let slides = match stated.and_then(Value::as_str) {
                None => layer >= full_layers,
                Some("full_attention") => false,
                Some("sliding_attention") => true,
                Some(other) => return Err(format!("layers of type `{other}`")),
            };
            Ok(size.filter(|_| slides && is_switched_on))
        };
        (0..layers).map(window).collect()
    }
}

/// Absent for plain RoPE.
fn type_of(rope: &Section) -> Option<&str> {
    (rope.text("rope_type").or(rope.text("type"))).filter(|kind| *kind != "default")
}
