//! How a layer treats positions: RoPE's scaling, and sliding windows. Only the runtime needs these,
//! so an error here names what it cannot run, and is no fault of the checkpoint.

use serde_json::Value;

use super::Dialect;
use crate::checkpoint::{RopeScaling, Section, Yarn};

const WINDOW: &str = "sliding_window";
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
        for key in ["rope_scaling", "rope_parameters"] {
            usable(&self.sizes, key, Value::as_object)?;
        }
        let Some(rope) = self.rope() else {
            return Ok(None);
        };
        for key in ["rope_type", "type"] {
            usable(&rope, key, Value::as_str)?;
        }
        let Some(kind) = type_of(&rope) else {
            return Ok(None);
        };
        let number = |key: &str| usable(&rope, key, |value| value.as_f64().filter(|n| *n > 0.0));
        let required = |key: &str| {
            number(key)?.ok_or_else(|| format!("RoPE scaling of type `{kind}` with no `{key}`"))
        };
        let original_positions = || {
            let key = "original_max_position_embeddings";
            let stated =
                [key, "max_position_embeddings"].map(|key| self.sizes.index(key).map(|n| n as f64));
            (stated[0].or(number(key)?).or(stated[1])).map_or_else(|| required(key), Ok)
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
                let weight =
                    |key| usable(&rope, key, Value::as_f64).map(|w| w.filter(|w| *w != 0.0));
                let weights = weight("mscale")?.zip(weight("mscale_all_dim")?);
                let implied = weights.map_or(gain(1.0), |(some, all)| gain(some) / gain(all));
                RopeScaling::Yarn(Yarn {
                    factor,
                    original_positions: original_positions()?,
                    slow_turns: number("beta_slow")?.unwrap_or(1.0),
                    fast_turns: number("beta_fast")?.unwrap_or(32.0),
                    whole_bounds: usable(&rope, "truncate", Value::as_bool)?.unwrap_or(true),
                    gain: number("attention_factor")?.unwrap_or(implied),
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
        let types = usable(sizes, "layer_types", Value::as_array)?;
        let is_switched_on = family == "mistral"
            || usable(sizes, "use_sliding_window", Value::as_bool)?
                .unwrap_or(family == "llama" && types.is_some());
        let whole = |key| usable(sizes, key, |_| sizes.index(key));
        let is_stated = sizes.keys().any(|key| key == WINDOW);
        let window = |layer: usize| {
            let slides = match types.map(|types| types.get(layer).and_then(Value::as_str)) {
                Some(Some("full_attention")) => false,
                Some(Some("sliding_attention")) => true,
                Some(Some(other)) => return Err(format!("layers of type `{other}`")),
                _ if !is_switched_on => false,
                Some(None) => return Err(format!("no entry in `layer_types` for layer {layer}")),
                None if matches!(family, "mistral" | "qwen3_moe") => true,
                None => layer >= whole("max_window_layers")?.unwrap_or(DEFAULT_FULL_LAYERS),
            };
            match is_stated {
                _ if !slides || !is_switched_on => Ok(None),
                true => usable(sizes, WINDOW, |_| {
                    sizes.index(WINDOW).filter(|size| *size > 0)
                }),
                false => Ok(Some(DEFAULT_WINDOW)),
            }
        };
        (0..layers).map(window).collect()
    }
}

/// A value that is there and cannot be read must not be run as if it were absent.
pub(super) fn usable<'a, T>(
    section: &'a Section,
    key: &str,
    read: impl Fn(&'a Value) -> Option<T>,
) -> Result<Option<T>, String> {
    let unusable = || format!("a `{}` that makes no sense", section.path_to(key));
    section
        .get(key)
        .map(|value| read(value).ok_or_else(unusable))
        .transpose()
}

/// Absent for plain RoPE.
fn type_of(rope: &Section) -> Option<&str> {
    (rope.text("rope_type").or(rope.text("type"))).filter(|kind| *kind != "default")
}
