//! DeepSeek's multi-head latent attention.

use super::layer::Layer;
use crate::checkpoint::spec::{Expected, Heads, LatentSpec, axis};
use crate::finding::Finding;

const QUERY_KEYS: &[&str] = &[
    "num_attention_heads",
    "qk_nope_head_dim",
    "qk_rope_head_dim",
];
const VALUE_KEYS: &[&str] = &["num_attention_heads", "qk_nope_head_dim", "v_head_dim"];

impl Layer<'_> {
    pub(super) fn latent_attention(&self) -> Result<Option<LatentSpec>, Finding> {
        let config = self.config;
        let sizes = config.sizes;
        let Some(kv_rank) = sizes.count("kv_lora_rank")? else {
            return Ok(None);
        };
        config.cannot_run("latent attention");
        let heads = sizes.required_count("num_attention_heads")?;
        let plain_size = sizes.required_count("qk_nope_head_dim")?;
        let rope_size = sizes.required_count("qk_rope_head_dim")?;
        let value_size = sizes.required_count("v_head_dim")?;

        let mut tensors = Vec::new();
        let mut add = |module: &str, axes: &[_]| {
            tensors.push(Expected::new(
                self.name(&format!("self_attn.{module}.weight")),
                axes,
            ));
        };
        let queries = axis(heads * (plain_size + rope_size), QUERY_KEYS);
        match sizes
            .count("q_lora_rank")?
            .map(|rank| axis(rank, &["q_lora_rank"]))
        {
            Some(rank) => {
                add("q_a_proj", &[rank, self.input]);
                add("q_a_layernorm", &[rank]);
                add("q_b_proj", &[queries, rank]);
            }
            None => add("q_proj", &[queries, self.input]),
        }
        let rank = axis(kv_rank, &["kv_lora_rank"]);
        let with_rope = axis(kv_rank + rope_size, &["kv_lora_rank", "qk_rope_head_dim"]);
        let expanded = axis(heads * (plain_size + value_size), VALUE_KEYS);
        let mixed = axis(heads * value_size, &["num_attention_heads", "v_head_dim"]);
        add("kv_a_proj_with_mqa", &[with_rope, self.input]);
        add("kv_a_layernorm", &[rank]);
        add("kv_b_proj", &[expanded, rank]);
        add("o_proj", &[config.hidden, mixed]);
        if let Some(size) = sizes
            .count("index_head_dim")?
            .filter(|_| self.has_an_indexer())
        {
            add("indexer.wk", &[axis(size, &["index_head_dim"]), self.input]);
        }
        Ok(Some(LatentSpec {
            heads: Heads {
                queries: heads,
                keys: sizes.count("num_key_value_heads")?.unwrap_or(heads),
                size: rope_size,
            },
            rope: config.rope(rope_size, false)?,
            tensors,
        }))
    }

    /// Where layers share sparse attention's indexer, the config has more keys that say which.
    fn has_an_indexer(&self) -> bool {
        let sizes = self.config.sizes;
        let tells_of_sharing =
            |key: &str| key.starts_with("indexer_types") || key.starts_with("index_topk_");
        sizes.get("index_topk").is_some()
            && !sizes.keys().any(tells_of_sharing)
            && self.input.size == self.config.hidden.size
    }
}
