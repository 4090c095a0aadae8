//! DeepSeek's multi-head latent attention.

use serde_json::Value;

use super::config::Config;
use super::layer::{Layer, Role};
use crate::checkpoint::spec::{
    Axis, Expected, Heads, IndexerSpec, LatentSpec, LinearSpec, NormSpec, RopeScaling, axis,
};
use crate::finding::Finding;

const QUERY_KEYS: &[&str] = &[
    "num_attention_heads",
    "qk_nope_head_dim",
    "qk_rope_head_dim",
];
const VALUE_KEYS: &[&str] = &["num_attention_heads", "qk_nope_head_dim", "v_head_dim"];
/// In the authors' code and in transformers, the norms inside attention ignore `rms_norm_eps`.
const EPSILON: f32 = 1e-6;

impl Layer<'_> {
    pub(super) fn latent_attention(&self) -> Result<Option<LatentSpec>, Finding> {
        let config = self.config;
        let sizes = config.sizes;
        let Some(rank) = sizes.count("kv_lora_rank")? else {
            return Ok(None);
        };
        let heads = sizes.required_count("num_attention_heads")?;
        let plain_size = sizes.required_count("qk_nope_head_dim")?;
        let rope_size = sizes.required_count("qk_rope_head_dim")?;
        let value_size = sizes.required_count("v_head_dim")?;
        let rope = config.rope(rope_size, false)?;
        if !matches!(rope.scaling, None | Some(RopeScaling::Yarn(_))) {
            config.cannot_run("latent attention with a RoPE scaling that is not YaRN");
        }

        let queries = axis(heads * (plain_size + rope_size), QUERY_KEYS);
        let with_rope = axis(rank + rope_size, &["kv_lora_rank", "qk_rope_head_dim"]);
        let rank = axis(rank, &["kv_lora_rank"]);
        let expanded = axis(heads * (plain_size + value_size), VALUE_KEYS);
        let mixed = axis(heads * value_size, &["num_attention_heads", "v_head_dim"]);
        let query_rank = sizes.count("q_lora_rank")?;
        let query_rank = query_rank.map(|size| axis(size, &["q_lora_rank"]));
        // Only engines run a draft, and they build no biases here.
        let bias = self.role == Role::Decoder && sizes.flag("attention_bias")? == Some(true);
        let biased = |module, outputs, inputs| self.within(module, outputs, inputs).with_bias(bias);
        Ok(Some(LatentSpec {
            heads: Heads {
                queries: heads,
                keys: sizes.count("num_key_value_heads")?.unwrap_or(heads),
                size: rope_size,
            },
            plain_size,
            rope,
            has_interleaved_rope: config.switch("rope_interleave").unwrap_or(true),
            query_latent: query_rank.map(|rank| {
                let norm = self.norm_within("q_a_layernorm", rank);
                (biased("q_a_proj", rank, self.input), norm)
            }),
            queries: match query_rank {
                Some(rank) => self.within("q_b_proj", queries, rank),
                None => self.within("q_proj", queries, self.input),
            },
            latent: biased("kv_a_proj_with_mqa", with_rope, self.input),
            latent_norm: self.norm_within("kv_a_layernorm", rank),
            expansion: self.within("kv_b_proj", expanded, rank),
            output: biased("o_proj", config.hidden, mixed),
            indexer: self.indexer(query_rank, rope_size)?,
            passes_on_its_choice: self.role == Role::Decoder
                && self.index + 1 < config.layers
                && config.shares_a_choice(self.index + 1),
        }))
    }

    fn indexer(
        &self,
        query_rank: Option<Axis>,
        rope_size: usize,
    ) -> Result<Option<IndexerSpec>, Finding> {
        let config = self.config;
        let Some(top_k) = config.sizes.count("index_topk")? else {
            return Ok(None);
        };
        let is_indexed = matches!(self.role, Role::Decoder | Role::Mtp);
        let Some(query_rank) = query_rank.filter(|_| is_indexed) else {
            config.cannot_run("sparse attention in a head, or with no `q_lora_rank`");
            return Ok(None);
        };
        if self.role == Role::Decoder && config.shares_a_choice(self.index) {
            if self.index == 0 {
                config.cannot_run("a first layer with no indexer of its own");
            }
            return Ok(None);
        }
        let size = self.size(&["index_head_dim"])?;
        let heads = self.size(&["index_n_heads"])?;
        if size.size < rope_size {
            config.cannot_run("an `index_head_dim` below its `qk_rope_head_dim`");
        }
        let queries = axis(heads.size * size.size, &["index_n_heads", "index_head_dim"]);
        let key_bias = Expected::new(self.name("self_attn.indexer.k_norm.bias"), &[size]);
        Ok(Some(IndexerSpec {
            top_k,
            has_interleaved_rope: (config.switch("indexer_rope_interleave"))
                .unwrap_or(config.default("indexer_rope_interleave").is_some()),
            serves_later_steps: self.role == Role::Mtp
                && config.switch("index_share_for_mtp_iteration") == Some(true),
            queries: self.within("indexer.wq_b", queries, query_rank),
            keys: self.within("indexer.wk", size, self.input),
            key_norm: self.norm_within("indexer.k_norm", size),
            key_bias: key_bias.allowing_zeros(),
            head_weights: self.within("indexer.weights_proj", heads, self.input),
        }))
    }

    fn within(&self, module: &str, outputs: Axis, inputs: Axis) -> LinearSpec {
        LinearSpec::new(self.name(&format!("self_attn.{module}")), outputs, inputs)
    }

    fn norm_within(&self, module: &str, size: Axis) -> NormSpec {
        NormSpec {
            weight: self.name(&format!("self_attn.{module}.weight")),
            size,
            epsilon: EPSILON,
            is_zero_centred: false,
        }
    }
}

impl Config<'_> {
    /// Whether a decoder layer has no indexer, and attends to what the last one before it chose.
    fn shares_a_choice(&self, layer: usize) -> bool {
        let stated = |key| Some((key, self.sizes.get(key)?));
        let Some((key, kinds)) = stated("indexer_types").or(stated("index_topk_pattern")) else {
            let every = self.whole_number("index_topk_freq").max(1);
            let offset = self.whole_number("index_skip_topk_offset");
            return !(layer + 1).saturating_sub(offset).is_multiple_of(every);
        };
        let kind = match kinds {
            Value::String(letters) => letters.get(layer..=layer),
            list => list.get(layer).and_then(Value::as_str),
        };
        if !matches!(kind, Some("shared" | "S" | "full" | "F")) {
            self.cannot_run(format!("an `{key}` that does not fit its layers"));
        }
        matches!(kind, Some("shared" | "S"))
    }
}
