//! RoPE's base, its scaling, and how much of a head it rotates.

use serde_json::Value;

use super::config::{Config, usable};
use crate::checkpoint::json::Section;
use crate::checkpoint::spec::{RopeScaling, RopeSpec, Yarn};
use crate::finding::Finding;

const FRACTION: &str = "partial_rotary_factor";

impl Config<'_> {
    pub fn rope(&self, head_size: usize, may_be_partial: bool) -> Result<RopeSpec, Finding> {
        if head_size == 0 || !head_size.is_multiple_of(2) {
            let fault = format!("comes to {head_size}, and rotary embedding needs an even size");
            return Err(self
                .sizes
                .bad_value("head_dim", &fault, "the size of one attention head"));
        }
        let places = [
            self.rope_section(),
            self.sizes.section("rope_parameters"),
            Some(self.sizes.clone()),
        ];
        let places: Vec<Section> = places.into_iter().flatten().collect();
        let mut base = None;
        for section in &places {
            base = base.or(section.positive_number("rope_theta")?);
        }
        let size = self.or_cannot_run(self.rotary_size(&places, head_size, may_be_partial));
        Ok(RopeSpec {
            size: size.unwrap_or(head_size),
            base: base
                .or_else(|| self.default("rope_theta"))
                .unwrap_or(10_000.0),
            scaling: self.or_cannot_run(self.rope_scaling()),
        })
    }

    /// Absent if it is the whole head.
    fn rotary_size(
        &self,
        places: &[Section],
        head_size: usize,
        may_be_partial: bool,
    ) -> Result<Option<usize>, String> {
        let mut fractions = Vec::new();
        for section in places {
            fractions.extend(usable(section, FRACTION, Value::as_f64)?);
        }
        if !may_be_partial {
            let is_whole = fractions.iter().all(|fraction| *fraction == 1.0);
            return if is_whole {
                Ok(None)
            } else {
                Err("partial RoPE".to_owned())
            };
        }
        let rotated = usable(self.sizes, "rotary_dim", Value::as_f64)?;
        let fraction = fractions
            .first()
            .copied()
            .or(rotated.map(|size| size / head_size as f64))
            .or(self.default(FRACTION))
            .unwrap_or(1.0);
        let size = (head_size as f64 * fraction) as usize;
        if !(2..=head_size).contains(&size) || !size.is_multiple_of(2) {
            return Err(format!(
                "a `{FRACTION}` that leaves RoPE {size} of a head's {head_size} values"
            ));
        }
        Ok(Some(size))
    }

    fn rope_section(&self) -> Option<Section> {
        self.sizes
            .section("rope_scaling")
            .filter(|rope| type_of(rope).is_some())
            .or_else(|| self.sizes.section("rope_parameters"))
            .or_else(|| self.sizes.section("rope_scaling"))
    }

    fn rope_scaling(&self) -> Result<Option<RopeScaling>, String> {
        for key in ["rope_scaling", "rope_parameters"] {
            usable(self.sizes, key, Value::as_object)?;
        }
        let Some(rope) = self.rope_section() else {
            return Ok(None);
        };
        self.scaling_in(&rope)
    }

    /// As `rope_parameters` gives it for this type of layer, and else as `usual` is.
    pub fn rope_by_layer_type(&self, kind: &str, usual: RopeSpec) -> RopeSpec {
        if !usual.size.is_multiple_of(2) {
            self.cannot_run("heads of an odd size");
        }
        let own = self.or_cannot_run(self.rope_of_layers(kind, usual));
        own.unwrap_or(usual)
    }

    fn rope_of_layers(&self, kind: &str, usual: RopeSpec) -> Result<Option<RopeSpec>, String> {
        if usable(self.sizes, "rope_parameters", Value::as_object)?.is_none() {
            return Ok(None);
        }
        let all = self.sizes.section("rope_parameters");
        let own = all.and_then(|all| all.section(kind));
        let own = own.ok_or_else(|| format!("no `rope_parameters` for its `{kind:.40}` layers"))?;
        let positive = |key| usable(&own, key, |value| value.as_f64().filter(|n| *n > 0.0));
        let scaling = if type_of(&own) == Some("proportional") {
            Some(RopeScaling::Proportional {
                share: positive(FRACTION)?.unwrap_or(1.0),
                factor: positive("factor")?.unwrap_or(1.0),
            })
        } else {
            self.rotary_size(std::slice::from_ref(&own), usual.size, false)?;
            self.scaling_in(&own)?
        };
        Ok(Some(RopeSpec {
            base: positive("rope_theta")?.unwrap_or(usual.base),
            scaling,
            ..usual
        }))
    }

    pub fn scaling_in(&self, rope: &Section) -> Result<Option<RopeScaling>, String> {
        for key in ["rope_type", "type"] {
            usable(rope, key, Value::as_str)?;
        }
        let Some(kind) = type_of(rope) else {
            return Ok(None);
        };
        let number = |key: &str| usable(rope, key, |value| value.as_f64().filter(|n| *n > 0.0));
        let required = |key: &str| {
            number(key)?.ok_or_else(|| format!("RoPE scaling of type `{kind}` with no `{key}`"))
        };
        let original_positions = || {
            let key = "original_max_position_embeddings";
            let stated =
                [key, "max_position_embeddings"].map(|key| self.sizes.index(key).map(|n| n as f64));
            stated[0]
                .or(number(key)?)
                .or(stated[1])
                .map_or_else(|| required(key), Ok)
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
                    |key| usable(rope, key, Value::as_f64).map(|w| w.filter(|w| *w != 0.0));
                let weights = weight("mscale")?.zip(weight("mscale_all_dim")?);
                let implied = weights.map_or(gain(1.0), |(some, all)| gain(some) / gain(all));
                RopeScaling::Yarn(Yarn {
                    factor,
                    original_positions: original_positions()?,
                    slow_turns: number("beta_slow")?.unwrap_or(1.0),
                    fast_turns: number("beta_fast")?.unwrap_or(32.0),
                    whole_bounds: usable(rope, "truncate", Value::as_bool)?.unwrap_or(true),
                    gain: number("attention_factor")?.unwrap_or(implied),
                    latent_gain: weight("mscale_all_dim")?.map_or(1.0, gain),
                })
            }
            other => return Err(format!("RoPE scaling of type `{other}`")),
        }))
    }
}

/// Absent for plain RoPE.
fn type_of(rope: &Section) -> Option<&str> {
    rope.text("rope_type")
        .or(rope.text("type"))
        .filter(|kind| *kind != "default")
}
