//! Grouped-query attention.

use super::batch::{Batch, Rows};
use super::modules::{linear, norm};
use crate::checkpoint::spec::{AttentionSpec, Heads, Irope, RopeSpec};
use crate::error::Result;
use crate::runtime::backend::mask::{Mask, Visible};
use crate::runtime::backend::{AttentionArgs, Binary, Buffer, Rotation};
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

    pub fn forward(&self, layer: usize, inputs: &Buffer, batch: &mut Batch) -> Result<Buffer> {
        let mut shared = Vec::new();
        let outputs = batch.map(layer, inputs, |x, rows| {
            self.forward_chunk(x, rows, &mut shared)
        })?;
        if let Some(name) = self.shared_as {
            batch
                .carried
                .insert(name.to_owned(), Buffer::join_rows(&shared)?);
        }
        Ok(outputs)
    }

    /// Where its keys and values are shared, they are added to `shared`, side by side.
    fn forward_chunk(
        &self,
        inputs: &Buffer,
        mut rows: Rows,
        shared: &mut Vec<Buffer>,
    ) -> Result<Buffer> {
        let backend = self.output.backend;
        let [mut queries, keys, values] = Linear::forward_each(self.qkv.each_ref(), inputs)?;
        let mut gate = None;
        if self.output_gate {
            let size = self.heads.size;
            gate = Some(queries.narrow_parts(self.heads.queries, size, size)?);
            queries = queries.narrow_parts(self.heads.queries, 0, size)?;
        }
        let queries = self.positioned(queries, QUERIES, &mut rows)?;
        let [keys, values] = self.as_cached([keys, values], &mut rows)?;
        if self.shared_as.is_some() {
            shared.push(Buffer::join_columns(&[&keys, &values])?);
        }

        let mixed = rows.for_each_sequence(|state, first, mask| {
            let own = |all: &Buffer| all.narrow_rows(first, mask.rows);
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
        let mut mixed = Buffer::join_rows(&mixed)?;
        if let Some(gate) = gate {
            mixed = gate.combine(Binary::SigmoidGate, &mixed)?;
        }
        self.output.forward(&mixed)
    }

    /// Caches the keys and values of `inputs`, which attend to nothing themselves.
    pub fn remember(&self, inputs: &Buffer, mut rows: Rows) -> Result<()> {
        let projected = Linear::forward_each([&self.qkv[1], &self.qkv[2]], inputs)?;
        let [keys, values] = self.as_cached(projected, &mut rows)?;
        rows.for_each_sequence(|state, first, mask| {
            let own = |all: &Buffer| all.narrow_rows(first, mask.rows);
            state.kv_cache.keys.write(&own(&keys)?, mask.slots)?;
            state.kv_cache.values.write(&own(&values)?, mask.slots)
        })?;
        Ok(())
    }

    pub fn rotate_whole_heads(&mut self) {
        self.rope.size = self.heads.size;
    }

    fn as_cached(&self, [keys, mut values]: [Buffer; 2], rows: &mut Rows) -> Result<[Buffer; 2]> {
        if let Some(scale) = self.value_scale {
            values = values.scaled(scale)?;
        }
        if let Some(norm) = &self.value_norm {
            values = norm.forward(&values)?;
        }
        Ok([self.positioned(keys, KEYS, rows)?, values])
    }

    /// The queries or the keys, through their norm and RoPE.
    fn positioned(&self, mut heads: Buffer, side: usize, rows: &mut Rows) -> Result<Buffer> {
        if let Some(norms) = &self.qk_norms {
            heads = norms[side].forward(&heads)?;
        }
        if self.rope.size == 0 {
            return Ok(heads);
        }
        let backend = self.output.backend;
        let how = Rotation::new(self.heads.size, self.has_interleaved_rope);
        let heads = backend.rotate(&heads, &rows.angles(backend, self.rope)?, how)?;
        self.irope.normed(backend, heads, self.heads.size)
    }
}
