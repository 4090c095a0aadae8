//! A layer's attention.

use candle_core::Tensor;

use crate::checkpoint::Block;
use crate::error::Result;
use crate::runtime::backend::heads::Heads;
use crate::runtime::backend::mask::Mask;
use crate::runtime::state::Segment;
use crate::runtime::weights::{Linear, RmsNorm, WeightStore};

#[derive(Clone)]
pub struct Attention {
    heads: Heads,
    window: Option<usize>,
    /// For queries, keys and values.
    projections: [Linear; 3],
    /// For each head of the queries and of the keys.
    pub norms: Option<[RmsNorm; 2]>,
    /// Whether the two values that RoPE turns together are neighbours in the projections.
    pub is_interleaved: bool,
    output: Linear,
}

impl Attention {
    pub fn load(weights: &WeightStore, prefix: &str, block: &Block, layer: usize) -> Result<Self> {
        let projection = |name| weights.linear(&format!("{prefix}{name}_proj"), block.qkv_bias);
        let norm = |name| weights.norm(&format!("{prefix}{name}_norm.weight"), block.norm_epsilon);
        Ok(Self {
            heads: Heads {
                queries: block.heads,
                keys: block.kv_heads,
                size: block.head_dim,
            },
            window: block.windows.get(layer).copied().flatten(),
            projections: [projection("q")?, projection("k")?, projection("v")?],
            norms: match block.qk_norm {
                true => Some([norm("q")?, norm("k")?]),
                false => None,
            },
            is_interleaved: false,
            output: weights.linear(&format!("{prefix}o_proj"), block.output_bias)?,
        })
    }

    /// `inputs` holds the rows of each segment in turn, and `slot` is this layer's in their caches.
    pub fn forward(
        &self,
        inputs: &Tensor,
        angles: &Tensor,
        batch: &mut [Segment],
        slot: usize,
    ) -> Result<Tensor> {
        let on = self.output.on;
        let [mut queries, mut keys, values] =
            Linear::forward_each(self.projections.each_ref(), inputs)?;
        if self.is_interleaved {
            let in_halves = |heads: &Tensor| {
                let pairs = heads.reshape(((), self.heads.size / 2, 2))?;
                pairs.transpose(1, 2)?.reshape(heads.shape())
            };
            (queries, keys) = (in_halves(&queries)?, in_halves(&keys)?);
        }
        if let Some([query_norm, key_norm]) = &self.norms {
            (queries, keys) = (query_norm.forward(&queries)?, key_norm.forward(&keys)?);
        }
        let (queries, keys) = (
            on.rotate(&queries, angles, self.heads.size)?,
            on.rotate(&keys, angles, self.heads.size)?,
        );

        let (mut mixed, mut first) = (Vec::new(), 0);
        for segment in batch {
            let rows = segment.positions.len();
            let own = |all: &Tensor| all.narrow(0, first, rows);
            let [cached_keys, cached_values] = &mut segment.cache.layers[slot];
            let cache = [
                &cached_keys.append(&own(&keys)?)?,
                &cached_values.append(&own(&values)?)?,
            ];
            let mask = Mask {
                rows,
                slots: cache[0].dim(0)?,
                mask: segment.mask,
                window: self.window,
            };
            mixed.push(on.attend(self.heads, &own(&queries)?, cache, mask)?);
            first += rows;
        }
        self.output.forward(&Tensor::cat(&mixed, 0)?)
    }
}
