//! One Llama decoder layer, which targets and drafts share.

use candle_core::{Device, Tensor};
use rayon::prelude::*;

use super::cache::{KvCache, Segment};
use super::kernels::attention::{self, Heads};
use super::values;
use super::weights::{Linear, RmsNorm, Weights};
use crate::checkpoint::{Block, Names};
use crate::error::Result;

#[derive(Clone)]
pub struct Layer {
    /// Which of a cache's layers is this one's.
    index: usize,
    heads: Heads,
    frequencies: Vec<f32>,
    /// An EAGLE head's first layer has none.
    input_norm: Option<RmsNorm>,
    query: Linear,
    key: Linear,
    value: Linear,
    output: Linear,
    mlp_norm: RmsNorm,
    gate: Linear,
    up: Linear,
    down: Linear,
}

impl Layer {
    pub fn load(
        weights: &Weights,
        names: &Names,
        block: &Block,
        index: usize,
        input_norm: bool,
    ) -> Result<Self> {
        let linear = |name, bias| weights.linear(&names.in_layer(index, name), bias);
        let norm = |name| weights.norm(&names.in_layer(index, name), block.norm_epsilon);
        let exponent = |pair: usize| (2 * pair) as f32 / block.head_dim as f32;
        let frequency = |pair| (block.rope_theta as f32).powf(exponent(pair)).recip();
        Ok(Self {
            index,
            heads: Heads {
                queries: block.heads,
                keys: block.kv_heads,
                size: block.head_dim,
            },
            frequencies: (0..block.head_dim / 2).map(frequency).collect(),
            input_norm: (input_norm.then(|| norm("input_layernorm.weight"))).transpose()?,
            query: linear("self_attn.q_proj", block.qkv_bias)?,
            key: linear("self_attn.k_proj", block.qkv_bias)?,
            value: linear("self_attn.v_proj", block.qkv_bias)?,
            output: linear("self_attn.o_proj", block.output_bias)?,
            mlp_norm: norm("post_attention_layernorm.weight")?,
            gate: linear("mlp.gate_proj", block.mlp_bias)?,
            up: linear("mlp.up_proj", block.mlp_bias)?,
            down: linear("mlp.down_proj", block.mlp_bias)?,
        })
    }

    /// An empty cache for a stack of `layers`, which is never empty.
    pub fn cache_for(layers: &[Self]) -> KvCache {
        KvCache::new(layers.len(), layers[0].heads.keys * layers[0].heads.size)
    }

    pub fn normalise(&self, stream: &Tensor) -> Result<Tensor> {
        match &self.input_norm {
            Some(norm) => norm.forward(stream),
            None => Ok(stream.clone()),
        }
    }

    pub fn forward(&self, stream: &Tensor, batch: &mut [Segment]) -> Result<Tensor> {
        self.forward_reading(&self.normalise(stream)?, stream, batch)
    }

    /// Attention reads `input`, which for EAGLE3 is more than the normed `stream`.
    pub fn forward_reading(
        &self,
        input: &Tensor,
        stream: &Tensor,
        batch: &mut [Segment],
    ) -> Result<Tensor> {
        let stream = (stream + self.output.forward(&self.attend(input, batch)?)?)?;
        let normed = self.mlp_norm.forward(&stream)?;
        let gated = swiglu(&self.gate.forward(&normed)?, &self.up.forward(&normed)?)?;
        Ok((stream + self.down.forward(&gated)?)?)
    }

    fn attend(&self, input: &Tensor, batch: &mut [Segment]) -> Result<Tensor> {
        let project = |linear: &Linear| values(&linear.forward(input)?, <[f32]>::to_vec);
        let (mut queries, mut keys) = (project(&self.query)?, project(&self.key)?);
        let new_values = project(&self.value)?;
        let query_width = self.heads.queries * self.heads.size;
        let key_width = self.heads.keys * self.heads.size;

        let positions = batch.iter().flat_map(|segment| &segment.positions);
        let rows = (queries.chunks_mut(query_width)).zip(keys.chunks_mut(key_width));
        for ((query, key), position) in rows.zip(positions) {
            let angles = attention::angles(*position, &self.frequencies);
            attention::rotate(query, &angles);
            attention::rotate(key, &angles);
        }

        let (mut mixed, mut first) = (Vec::with_capacity(queries.len()), 0);
        for segment in batch {
            let end = first + segment.positions.len();
            let cache = &mut segment.cache.layers[self.index];
            cache.keys.extend(&keys[first * key_width..end * key_width]);
            (cache.values).extend(&new_values[first * key_width..end * key_width]);
            let queries = &queries[first * query_width..end * query_width];
            let seen = (&cache.keys[..], &cache.values[..]);
            mixed.extend(attention::attend(self.heads, queries, seen, segment.mask));
            first = end;
        }
        Ok(Tensor::from_vec(mixed, (first, query_width), &Device::Cpu)?)
    }
}

/// Not candle's `silu`, which starts a second pool of threads that spin against the kernels'.
fn swiglu(gate: &Tensor, up: &Tensor) -> Result<Tensor> {
    let mut gated = values(gate, <[f32]>::to_vec)?;
    values(up, |up| {
        let pairs = gated.par_iter_mut().zip(up).with_min_len(2048);
        pairs.for_each(|(gate, up)| *gate = *gate / (1.0 + (-*gate).exp()) * up);
    })?;
    Ok(Tensor::from_vec(gated, gate.shape(), &Device::Cpu)?)
}
