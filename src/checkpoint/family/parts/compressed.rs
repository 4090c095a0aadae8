//! DeepSeek V4's attention. Of each two names, the first is its authors' and the second transformers'.

use serde_json::Value;

use super::config::{Config, usable};
use super::layer::{Layer, Role};
use crate::checkpoint::spec::{
    Axis, CompressedSpec, CompressorSpec, EntryIndexerSpec, Expected, Heads, LinearSpec, NormSpec,
    Op, RopeScaling, RopeSpec, axis,
};
use crate::finding::Finding;

const SPARSE: &str = "compressed_sparse_attention";
const HEAVY: &str = "heavily_compressed_attention";
const FRACTION: &str = "partial_rotary_factor";

/// How many tokens make an entry, and whether entries overlap and are chosen by an indexer.
#[derive(Clone, Copy)]
struct Compression {
    ratio: usize,
    is_sparse: bool,
}

/// The attention or one of its compressors.
struct Module<'a> {
    layer: &'a Layer<'a>,
    prefix: String,
}

impl Layer<'_> {
    pub fn compressed_attention(&self) -> Result<Op, Finding> {
        let config = self.config;
        let hidden = config.hidden;
        let heads = self.size(&["num_attention_heads"])?;
        let size = self.size(&["head_dim"])?;
        let rank = self.size(&["q_lora_rank"])?;
        let groups = config.count("o_groups")?;
        let queries = axis(heads.size * size.size, &["num_attention_heads", "head_dim"]);
        if !queries.size.is_multiple_of(groups) {
            config.cannot_run("an `o_groups` that does not divide its heads");
        }
        let of_a_group = axis(queries.size / groups, &["num_attention_heads", "o_groups"]);
        let output_rank = self.size(&["o_lora_rank"])?.times(groups);

        let own = Module {
            layer: self,
            prefix: self.either("", ["attn.", "self_attn."]),
        };
        let compression = self.compression();
        let rope =
            config.or_cannot_run(config.tail_rope(size.size, compression.is_some()).map(Some));
        let rope = rope.unwrap_or(RopeSpec::NONE);
        let compressor =
            compression.map(|how| own.within(["compressor."; 2]).compressor(how, size));
        let sparse = compression.filter(|how| how.is_sparse);
        Ok(Op::Compressed(Box::new(CompressedSpec {
            heads: Heads {
                queries: heads.size,
                keys: 1,
                size: size.size,
            },
            rope,
            window: config.above_zero("sliding_window"),
            sinks: own.parameter(["attn_sink", "sinks"], &[heads]),
            queries: [
                own.linear(["wq_a", "q_a_proj"], rank, hidden),
                own.linear(["wq_b", "q_b_proj"], queries, rank),
            ],
            query_norm: own.norm(["q_norm", "q_a_norm"], rank)?,
            key: own.linear(["wkv", "kv_proj"], size, hidden),
            // transformers saves it under the name that a compressor's has.
            key_norm: own.norm(["kv_norm", "norm"], size)?,
            compressor: compressor.transpose()?,
            indexer: sparse.map(|how| own.indexer(how, rank, rope)).transpose()?,
            output_groups: groups,
            output: [
                own.linear(["wo_a", "o_a_proj"], output_rank, of_a_group),
                own.linear(["wo_b", "o_b_proj"], hidden, output_rank),
            ],
        })))
    }

    /// Absent in a layer that has only its window, as a draft's all do.
    fn compression(&self) -> Option<Compression> {
        if self.role != Role::Decoder {
            return None;
        }
        let config = self.config;
        let kinds = [
            ("sliding_attention", None),
            (SPARSE, Some(true)),
            (HEAVY, Some(false)),
        ];
        if let Some(kind) = self.kind_in("layer_types", &kinds) {
            return kind.map(|is_sparse| config.compression(is_sparse));
        }
        let of_this_layer = |all: &Value| usize::try_from(all.get(self.index)?.as_u64()?).ok();
        match config.or_cannot_run(usable(config.sizes, "compress_ratios", of_this_layer)) {
            Some(0 | 1) => None,
            // transformers takes these two for the names of the kinds.
            Some(ratio @ (4 | 128)) => Some(config.compression(ratio == 4)),
            Some(ratio) => Some(Compression {
                ratio,
                is_sparse: false,
            }),
            None => Some(config.compression(self.index > 1 && self.index % 2 == 1)),
        }
    }
}

impl Config<'_> {
    fn compression(&self, is_sparse: bool) -> Compression {
        let (kind, key) = if is_sparse {
            (SPARSE, "compress_rate_csa")
        } else {
            (HEAVY, "compress_rate_hca")
        };
        let rates = self.sizes.section("compress_rates");
        let listed = rates
            .and_then(|rates| rates.index(kind))
            .filter(|ratio| *ratio > 0);
        let ratio = listed.filter(|_| self.sizes.get(key).is_none());
        Compression {
            ratio: ratio.unwrap_or_else(|| self.above_zero(key)),
            is_sparse,
        }
    }

    fn above_zero(&self, key: &str) -> usize {
        let value = self.whole_number(key);
        if value == 0 {
            self.cannot_run(format!("a `{key}` of 0"));
        }
        value.max(1)
    }

    /// Only layers with a compressor have RoPE's scaling, and they have a base of their own.
    fn tail_rope(&self, head_size: usize, is_compressed: bool) -> Result<RopeSpec, String> {
        let (part, base_key) = if is_compressed {
            ("compress", "compress_rope_theta")
        } else {
            ("main", "rope_theta")
        };
        let whole = self
            .sizes
            .section("rope_scaling")
            .or_else(|| self.sizes.section("rope_parameters"));
        let own = whole.as_ref().and_then(|whole| whole.section(part));
        let number = |key| {
            own.as_ref()
                .map_or(Ok(None), |own| usable(own, key, Value::as_f64))
        };

        let fraction = number(FRACTION)?.or(self.number(FRACTION));
        let size = match (fraction, self.sizes.index("qk_rope_head_dim")) {
            (None, Some(size)) => size,
            _ => (head_size as f64 * fraction.unwrap_or(0.125)) as usize,
        };
        if !(2..=head_size).contains(&size) || !size.is_multiple_of(2) {
            return Err(format!("RoPE on {size} of a head's {head_size} values"));
        }
        let base = number("rope_theta")?
            .or(self.number(base_key))
            .filter(|base| *base > 0.0);
        let base = base.ok_or_else(|| format!("a `{base_key}` that makes no sense"))?;

        let flat = whole.filter(|_| is_compressed && own.is_none());
        let mut scaling = match own.as_ref().or(flat.as_ref()) {
            Some(section) => self.scaling_in(section)?,
            None => None,
        };
        // The authors' YaRN changes only the frequencies, which the newer layout says outright.
        if let Some(RopeScaling::Yarn(yarn)) = &mut scaling
            && flat.is_some_and(|flat| flat.get("attention_factor").is_none())
        {
            yarn.gain = 1.0;
        }
        Ok(RopeSpec {
            size,
            base,
            scaling,
        })
    }
}

impl Module<'_> {
    fn within(&self, names: [&str; 2]) -> Self {
        Self {
            layer: self.layer,
            prefix: self.layer.either(&self.prefix, names),
        }
    }

    fn name(&self, names: [&str; 2]) -> String {
        self.layer.name(&self.layer.either(&self.prefix, names))
    }

    fn linear(&self, names: [&str; 2], outputs: Axis, inputs: Axis) -> LinearSpec {
        LinearSpec::new(self.name(names), outputs, inputs)
    }

    fn norm(&self, names: [&str; 2], size: Axis) -> Result<NormSpec, Finding> {
        self.layer.config.norm(self.name(names), size)
    }

    fn parameter(&self, names: [&str; 2], axes: &[Axis]) -> Expected {
        Expected::new(self.name(names), axes).allowing_zeros()
    }

    fn compressor(&self, how: Compression, size: Axis) -> Result<CompressorSpec, Finding> {
        let outputs = size.times(1 + usize::from(how.is_sparse));
        let places = axis(how.ratio, &["compress_ratios"]);
        let projections = [["wkv", "kv_proj"], ["wgate", "gate_proj"]];
        Ok(CompressorSpec {
            ratio: how.ratio,
            projections: projections
                .map(|names| self.linear(names, outputs, self.layer.config.hidden)),
            position_bias: self.parameter(["ape", "position_bias"], &[places, outputs]),
            norm: self.norm(["norm", "kv_norm"], size)?,
        })
    }

    fn indexer(
        &self,
        how: Compression,
        rank: Axis,
        rope: RopeSpec,
    ) -> Result<EntryIndexerSpec, Finding> {
        let config = self.layer.config;
        let heads = self.layer.size(&["index_n_heads"])?;
        let size = self.layer.size(&["index_head_dim"])?;
        if size.size < rope.size {
            config.cannot_run("an `index_head_dim` that is less than RoPE turns");
        }
        let queries = ["indexer.wq_b", "compressor.indexer.q_b_proj"];
        let head_weights = [
            "indexer.weights_proj",
            "compressor.indexer.scorer.weights_proj",
        ];
        Ok(EntryIndexerSpec {
            compressor: self
                .within(["indexer.compressor.", "compressor.indexer."])
                .compressor(how, size)?,
            queries: self.linear(queries, heads.times(size.size), rank),
            head_weights: self.linear(head_weights, heads, config.hidden),
            top_k: config.above_zero("index_topk"),
        })
    }
}
