//! Grouped-query attention.

use candle_core::Tensor;
use candle_nn::ops::sigmoid;

use super::batch::{Batch, Rows};
use super::modules::{linear, norm};
use super::rope;
use crate::checkpoint::spec::{AttentionSpec, Heads, Irope, RopeSpec};
use crate::error::Result;
use crate::runtime::backend::AttentionArgs;
use crate::runtime::backend::mask::{Mask, Visible};
use crate::runtime::weights::{Linear, RmsNorm, WeightStore};

/// Places in `qk_norms`.
const QUERIES: usize = 0;
const KEYS: usize = 1;

#[derive(Clone)]
pub struct Attention {
    heads: Heads,
    pub rope: RopeSpec,
    /// Whether the two values that RoPE turns together are neighbours in the projections.
    pub has_interleaved_rope: bool,
    irope: Irope,
    pub window: Option<usize>,
    scale: f32,
    value_scale: Option<f32>,
    logit_cap: Option<f32>,
    sinks: Vec<f32>,
    qkv: [Linear; 3],
    pub qk_norms: Option<[RmsNorm; 2]>,
    value_norm: Option<RmsNorm>,
    shared_as: Option<&'static str>,
    output_gate: bool,
    output: Linear,
}

impl Attention {
    pub fn load(weights: &WeightStore, spec: &AttentionSpec) -> Result<Self> {
        let [queries, keys, values] = &spec.qkv;
        let (queries, keys) = (linear(weights, queries)?, linear(weights, keys)?);
        let values = if spec.has_keys_as_values() {
            keys.clone()
        } else {
            linear(weights, values)?
        };
        let qk_norms = match &spec.qk_norms {
            Some([queries, keys]) => Some([norm(weights, queries)?, norm(weights, keys)?]),
            None => None,
        };
        let like_the_keys = qk_norms.as_ref().filter(|_| spec.normalises_values);
        let value_norm = like_the_keys.map(|[_, keys]| keys.unscaled(spec.heads.size));
        Ok(Self {
            heads: spec.heads,
            rope: spec.rope,
            has_interleaved_rope: spec.irope.is_some(),
            irope: spec.irope.unwrap_or_default(),
            window: spec.window,
            scale: spec.scale,
            value_scale: spec.value_scale,
            logit_cap: spec.logit_cap,
            sinks: match &spec.sinks {
                Some(sinks) => weights.floats(&sinks.name)?,
                None => Vec::new(),
            },
            qkv: [queries, keys, values],
            qk_norms,
            value_norm: value_norm.transpose()?,
            shared_as: spec.shared_as,
            output_gate: spec.output_gate,
            output: linear(weights, &spec.output)?,
        })
    }

    pub fn forward(&self, layer: usize, inputs: &Tensor, batch: &mut Batch) -> Result<Tensor> {
        let mut shared = Vec::new();
        let outputs = batch.map(layer, inputs, |x, rows| {
            self.forward_chunk(x, rows, &mut shared)
        })?;
        if let Some(name) = self.shared_as {
            batch
                .carried
                .insert(name.to_owned(), Tensor::cat(&shared, 0)?);
        }
        Ok(outputs)
    }

    /// Where its keys and values are shared, they are added to `shared`, side by side.
    fn forward_chunk(
        &self,
        inputs: &Tensor,
        mut rows: Rows,
        shared: &mut Vec<Tensor>,
    ) -> Result<Tensor> {
        let backend = self.output.backend;
        let [mut queries, keys, values] = Linear::forward_each(self.qkv.each_ref(), inputs)?;
        let mut gate = None;
        if self.output_gate {
            gate = Some(self.half_of_each_head(&queries, 1)?);
            queries = self.half_of_each_head(&queries, 0)?;
        }
        let queries = self.positioned(queries, QUERIES, &mut rows)?;
        let [keys, values] = self.as_cached([keys, values], &mut rows)?;
        if self.shared_as.is_some() {
            shared.push(Tensor::cat(&[&keys, &values], 1)?);
        }

        let mixed = rows.for_each_sequence(|state, first, mask| {
            let own = |all: &Tensor| all.narrow(0, first, mask.rows);
            let keys = state.kv_cache.keys.write(&own(&keys)?, mask.slots)?;
            let values = state.kv_cache.values.write(&own(&values)?, mask.slots)?;
            let mask = Mask {
                window: self.window,
                ..mask
            };
            let listed = self.irope.within_chunks(mask);
            let how = AttentionArgs {
                heads: self.heads,
                scale: self.scale,
                logit_cap: self.logit_cap,
                sinks: &self.sinks,
                visible: listed
                    .as_deref()
                    .map_or(Visible::Mask(mask), Visible::Slots),
            };
            let queries = self.irope.tempered(own(&queries)?, mask)?;
            backend.attend(how, &queries, [&keys, &values])
        })?;
        let mut mixed = Tensor::cat(&mixed, 0)?;
        if let Some(gate) = gate {
            mixed = (mixed * sigmoid(&gate)?)?;
        }
        self.output.forward(&mixed)
    }

    /// Caches the keys and values of `inputs`, which attend to nothing themselves.
    pub fn remember(&self, inputs: &Tensor, mut rows: Rows) -> Result<()> {
        let projected = Linear::forward_each([&self.qkv[1], &self.qkv[2]], inputs)?;
        let [keys, values] = self.as_cached(projected, &mut rows)?;
        rows.for_each_sequence(|state, first, mask| {
            let own = |all: &Tensor| all.narrow(0, first, mask.rows);
            state.kv_cache.keys.write(&own(&keys)?, mask.slots)?;
            state.kv_cache.values.write(&own(&values)?, mask.slots)
        })?;
        Ok(())
    }

    pub fn rotate_whole_heads(&mut self) {
        self.rope.size = self.heads.size;
    }

    fn as_cached(&self, [keys, mut values]: [Tensor; 2], rows: &mut Rows) -> Result<[Tensor; 2]> {
        if let Some(scale) = self.value_scale {
            values = (values * f64::from(scale))?;
        }
        if let Some(norm) = &self.value_norm {
            values = norm.forward(&values)?;
        }
        Ok([self.positioned(keys, KEYS, rows)?, values])
    }

    /// The queries or the keys, through their norm and RoPE.
    fn positioned(&self, mut heads: Tensor, side: usize, rows: &mut Rows) -> Result<Tensor> {
        if let Some(norms) = &self.qk_norms {
            heads = norms[side].forward(&heads)?;
        }
        if self.rope.size == 0 {
            return Ok(heads);
        }
        let backend = self.output.backend;
        let heads = self.rotate(heads, &rows.angles(backend, self.rope)?)?;
        self.irope.normed(backend, heads, self.heads.size)
    }

    fn half_of_each_head(&self, both: &Tensor, half: usize) -> Result<Tensor> {
        let rows = both.dim(0)?;
        let halves = both.reshape((rows, self.heads.queries, 2, self.heads.size))?;
        Ok(halves.narrow(2, half, 1)?.reshape((rows, ()))?)
    }

    fn rotate(&self, heads: Tensor, angles: &Tensor) -> Result<Tensor> {
        let backend = self.output.backend;
        rope::rotate(
            backend,
            &heads,
            angles,
            self.heads.size,
            self.has_interleaved_rope,
        )
    }
}
