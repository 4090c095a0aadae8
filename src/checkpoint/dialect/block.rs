//! The sizes inside one decoder layer.

use serde_json::Value;

use super::{Class, ConfigClass, Dialect};
use crate::checkpoint::{Block, Experts, Latent};
use crate::finding::Finding;
use crate::support::limits::EXPERTS;

impl Dialect<'_> {
    pub(super) fn block(
        &self,
        family: &str,
        hidden: usize,
        layers: usize,
        class: &Class,
    ) -> Result<Block, Finding> {
        let sizes = &self.sizes;
        let heads = sizes.required_count("num_attention_heads")?;
        let latent = self.latent()?;
        let first_layer = match class {
            Class::Mtp(mtp) => mtp.layer_prefix(),
            _ => self.names.in_layer(0, ""),
        };
        let stored = |name: &str, axis: usize| {
            let tensors = self.tensors()?;
            let info = tensors.get(&format!("{first_layer}self_attn.{name}.weight"))?;
            info.shape.get(axis).copied()
        };
        // For an absent key a family's class has a fixed number, and trainers with their own code
        // derive one. The weights show which was meant; the engine's rules say what it will take.
        let default = |key: &str| ConfigClass::default(family, key);
        let size = |key: &str, derived: usize, fits: bool| {
            let fixed = default(key).filter(|_| !fits && sizes.raw(key).is_none());
            let stated = sizes.count(key)?;
            Ok::<_, Finding>(stated.or(fixed.map(|n| n as usize)).unwrap_or(derived))
        };
        let head_dim = match latent {
            Some(latent) => latent.rope_dim,
            None => {
                let width = stored("q_norm", 0).or(stored("o_proj", 1).map(|all| all / heads));
                size("head_dim", hidden / heads, width == Some(hidden / heads))?
            }
        };
        let has_a_key_for_each = latent.is_some() || stored("k_proj", 0) == Some(heads * head_dim);
        let kv_heads = size("num_key_value_heads", heads, has_a_key_for_each)?;
        if heads % kv_heads != 0 {
            let fault = format!("is {kv_heads}, which does not divide {heads} attention heads");
            let expected = "the number of key heads in the weights";
            return Err(sizes.bad_value("num_key_value_heads", &fault, expected));
        }
        if head_dim == 0 || head_dim % 2 != 0 {
            let fault = format!("comes to {head_dim}, and rotary embedding needs an even size");
            return Err(sizes.bad_value("head_dim", &fault, "the size of one attention head"));
        }

        let (layer, experts) = match class {
            Class::Mtp(mtp) => (mtp.layer_prefix(), self.experts(&mtp.layer_prefix(), 1)?),
            Class::Language if family == "qwen3_moe" => {
                (String::new(), self.experts_of_a_stack(layers)?)
            }
            _ => (self.names.in_layer(0, ""), None),
        };
        // EAGLE heads for Qwen come both with and without the family's extras.
        let extra = |name: &str| {
            let any_of = |side| self.has(&format!("{layer}self_attn.{side}_{name}"));
            !matches!(class, Class::Eagle | Class::Eagle3) || ["q", "k"].into_iter().any(any_of)
        };
        let attention_bias = sizes.flag("attention_bias")?.unwrap_or(false);
        let is_qwen2 = matches!(family, "qwen2" | "mimo");
        let is_qwen3 = family.starts_with("qwen3");
        let gate_by_default = is_qwen3 && !matches!(family, "qwen3" | "qwen3_moe");
        let mut theta = None;
        for section in [
            self.rope(),
            sizes.section("rope_parameters"),
            Some(sizes.clone()),
        ]
        .iter()
        .flatten()
        {
            theta = theta.or(section.positive_number("rope_theta")?);
        }
        Ok(Block {
            intermediate: match (&experts, family) {
                (Some(experts), _) if experts.dense_layers.is_empty() => experts.width,
                (_, "llama4_text") => sizes.required_count("intermediate_size_mlp")?,
                _ => sizes.required_count("intermediate_size")?,
            },
            heads,
            kv_heads,
            head_dim,
            norm_epsilon: (sizes.positive_number("rms_norm_eps")?)
                .or(default("rms_norm_eps"))
                .unwrap_or(1e-6) as f32,
            rope_theta: theta.or(default("rope_theta")).unwrap_or(10_000.0),
            // `unsupported` has these two's errors.
            rope_scaling: self.rope_scaling().unwrap_or_default(),
            windows: self.windows(family, layers).unwrap_or_default(),
            qkv_bias: attention_bias
                || sizes.flag("qkv_bias")? == Some(true)
                || (is_qwen2 && extra("proj.bias")),
            output_bias: attention_bias && !is_qwen2 && !family.starts_with("glm"),
            mlp_bias: sizes.flag("mlp_bias")?.unwrap_or(false),
            qk_norm: (is_qwen3 && extra("norm.weight"))
                || (family.starts_with("glm") && sizes.flag("use_qk_norm")? == Some(true)),
            output_gate: gate_by_default && sizes.flag("attn_output_gate")? != Some(false),
            latent,
            experts,
        })
    }

    fn latent(&self) -> Result<Option<Latent>, Finding> {
        let sizes = &self.sizes;
        let Some(kv_rank) = sizes.count("kv_lora_rank")? else {
            return Ok(None);
        };
        Ok(Some(Latent {
            query_rank: sizes.count("q_lora_rank")?,
            kv_rank,
            plain_dim: sizes.required_count("qk_nope_head_dim")?,
            rope_dim: sizes.required_count("qk_rope_head_dim")?,
            // Where layers share an indexer, the config has more keys that say which.
            index_dim: (sizes.count("index_head_dim")?).filter(|_| {
                sizes.get("index_topk").is_some()
                    && !sizes.keys().any(|k| {
                        ["indexer_types", "index_topk_"]
                            .iter()
                            .any(|w| k.starts_with(w))
                    })
            }),
            value_dim: sizes.required_count("v_head_dim")?,
        }))
    }

    fn experts_of_a_stack(&self, layers: usize) -> Result<Option<Experts>, Finding> {
        let listed = self
            .sizes
            .whole_numbers("mlp_only_layers")?
            .unwrap_or_default();
        let step = self.sizes.count("decoder_sparse_step")?.unwrap_or(1);
        let is_dense =
            |layer: &usize| listed.contains(&(*layer as i64)) || !(layer + 1).is_multiple_of(step);
        let first_sparse = (0..layers).find(|layer| !is_dense(layer)).unwrap_or(0);
        let experts = self.experts(&self.names.in_layer(first_sparse, ""), layers)?;
        Ok(experts.map(|experts| Experts {
            dense_layers: (0..layers).filter(is_dense).collect(),
            ..experts
        }))
    }

    /// Those of `layer`, which is one of `layers` that have as many.
    fn experts(&self, layer: &str, layers: usize) -> Result<Option<Experts>, Finding> {
        let sizes = &self.sizes;
        let key = ["n_routed_experts", "num_experts", "num_local_experts"]
            .into_iter()
            .find(|k| sizes.index(k) > Some(0));
        let Some(key) = key else { return Ok(None) };
        let count = sizes.required_count(key)?;
        if !EXPERTS.allows(count * layers) {
            let fault = format!("is {count}, which is over the limit of {EXPERTS}");
            return Err(sizes.bad_value(key, &fault, "the number in the weights"));
        }
        let fused = |name| self.has(&format!("{layer}mlp.experts.{name}"));
        Ok(Some(Experts {
            count,
            active: sizes.index("num_experts_per_tok").unwrap_or(0),
            renormalise: sizes.get("norm_topk_prob") == Some(&Value::Bool(true)),
            dense_layers: Vec::new(),
            width: sizes.required_count("moe_intermediate_size")?,
            shared: sizes.index("n_shared_experts").unwrap_or(0),
            gated_shared: sizes
                .index("shared_expert_intermediate_size")
                .filter(|w| *w > 0),
            router_bias: sizes.text("topk_method") == Some("noaux_tc"),
            fused: fused("gate_up_proj") || fused("down_proj"),
        }))
    }
}
