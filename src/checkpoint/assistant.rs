//! Gemma 4's assistants: narrow decoders that have no keys or values, and attend to their target's.

use serde_json::Value;

use super::json::Section;
use crate::finding::Finding;

pub const SLIDING: &str = "sliding_attention";
pub const FULL: &str = "full_attention";
const PER_LAYER: &str = "per_layer_config";

#[derive(Clone, Debug)]
pub struct Assistant {
    /// The hidden size of the target that it was trained for.
    pub backbone: usize,
    pub centroids: Option<Centroids>,
    pub layers: Vec<CachedLayer>,
}

/// With ordered embeddings, the groups that its vocabulary is scored in.
#[derive(Clone, Copy, Debug)]
pub struct Centroids {
    pub count: usize,
    /// How many of them it drafts from.
    pub chosen: usize,
}

/// What a layer of Gemma 4 keeps in the KV cache, or reads from it.
#[derive(Clone, Debug)]
pub struct CachedLayer {
    /// Its entry in `layer_types`.
    pub kind: String,
    pub head_size: usize,
    pub kv_heads: usize,
    /// RoPE's base, and the share of a head that it rotates.
    pub rope: (f64, f64),
}

impl Assistant {
    pub const BACKBONE: &str = "backbone_hidden_size";
    pub const INPUT: &str = "pre_projection";
    pub const OUTPUT: &str = "post_projection";
    pub const ORDERING: &str = "masked_embedding.token_ordering";
    /// Each `model_type`, and its class.
    pub const CLASSES: [(&str, &str); 2] = [
        ("gemma4_assistant", "Gemma4AssistantForCausalLM"),
        (
            "gemma4_unified_assistant",
            "Gemma4UnifiedAssistantForCausalLM",
        ),
    ];

    /// Whether the layers of this `model_type` are Gemma 4's.
    pub fn is_of_its_family(model_type: &str) -> bool {
        model_type.starts_with("gemma4")
    }
}

impl CachedLayer {
    /// Of a target or an assistant, with the defaults of transformers' class.
    pub fn all_of(sizes: &Section, layers: usize) -> Result<Vec<Self>, Finding> {
        (0..layers)
            .map(|index| Self::of(sizes, layers, index))
            .collect()
    }

    pub fn of(sizes: &Section, layers: usize, index: usize) -> Result<Self, Finding> {
        let kind = Self::kind(sizes, layers, index);
        let (head_size, kv_heads) = match Self::overrides(sizes, index) {
            Some(own) => (own.count("head_dim")?, own.count("num_key_value_heads")?),
            None if kind == FULL && sizes.section(PER_LAYER).is_none() => global_sizes(sizes)?,
            None => (None, None),
        };
        Ok(Self {
            kind: kind.to_owned(),
            head_size: head_size.or(sizes.count("head_dim")?).unwrap_or(256),
            kv_heads: (kv_heads.or(sizes.count("num_key_value_heads")?)).unwrap_or(4),
            rope: rope(sizes, kind)?,
        })
    }

    /// The last layer's attention is full, whatever the config says.
    pub fn kind(sizes: &Section, layers: usize, index: usize) -> &str {
        let listed = sizes.get("layer_types").and_then(Value::as_array);
        let usual = if index % 6 == 5 { FULL } else { SLIDING };
        match listed.and_then(|all| all.get(index)?.as_str()) {
            _ if index + 1 == layers => FULL,
            kind => kind.unwrap_or(usual),
        }
    }

    /// Newer configs give the full layers' sizes by number, which they may pad with zeros, in place
    /// of the `global` keys.
    pub fn overrides(sizes: &Section, index: usize) -> Option<Section> {
        let all = sizes.section(PER_LAYER)?;
        (1..=4).find_map(|digits| all.section(&format!("{index:0digits$}")))
    }
}

fn global_sizes(sizes: &Section) -> Result<(Option<usize>, Option<usize>), Finding> {
    let keys_are_values = sizes.flag("attention_k_eq_v")? == Some(true);
    let kv_heads = sizes.count("num_global_key_value_heads")?;
    Ok((
        sizes.count("global_head_dim")?.or(Some(512)),
        kv_heads.filter(|_| keys_are_values),
    ))
}

fn rope(sizes: &Section, kind: &str) -> Result<(f64, f64), Finding> {
    let usual = if kind == FULL {
        (1e6, 0.25)
    } else {
        (1e4, 1.0)
    };
    let all = sizes.section("rope_parameters");
    let Some(own) = all.and_then(|all| all.section(kind)) else {
        return Ok(usual);
    };
    Ok((
        own.positive_number("rope_theta")?.unwrap_or(usual.0),
        own.positive_number("partial_rotary_factor")?.unwrap_or(1.0),
    ))
}
