//! Grouped-query attention, and the ways in which families vary it.

use super::layer::Layer;
use crate::checkpoint::spec::{AttentionSpec, Expected, Heads, LinearSpec, Op, RopeSpec, axis};
use crate::finding::Finding;

pub struct Attention {
    /// What it is called in its layer.
    pub module: &'static str,
    pub qkv_bias: bool,
    pub output_bias: bool,
    pub qk_norm: bool,
    /// Whether that norm is over all the heads at once, and not over each.
    pub norms_heads_together: bool,
    pub output_gate: bool,
    pub sinks: bool,
    /// Whether the family's own code obeys `partial_rotary_factor`.
    pub takes_partial_rope: bool,
    pub window: Option<usize>,
}

impl Attention {
    pub fn of_llama(layer: &Layer) -> Result<Self, Finding> {
        let sizes = layer.config.sizes;
        let bias = sizes.flag("attention_bias")?.unwrap_or(false);
        Ok(Self {
            module: "self_attn",
            qkv_bias: bias || sizes.flag("qkv_bias")? == Some(true),
            output_bias: bias,
            qk_norm: false,
            norms_heads_together: false,
            output_gate: false,
            sinks: false,
            takes_partial_rope: false,
            window: None,
        })
    }
}

impl Layer<'_> {
    /// Heads of any family may have latent attention in its place.
    pub fn attention(&self, with: Attention) -> Result<Op, Finding> {
        if let Some(latent) = self.latent_attention()? {
            return Ok(Op::Latent(latent.into()));
        }
        let heads = self.heads(with.module)?;
        let rope = self.config.rope(heads.size, with.takes_partial_rope)?;
        Ok(Op::Attention(self.attention_of(&with, heads, rope)?))
    }

    /// For a family that gives its heads or its RoPE in a way of its own.
    pub fn attention_of(
        &self,
        with: &Attention,
        heads: Heads,
        rope: RopeSpec,
    ) -> Result<Box<AttentionSpec>, Finding> {
        let config = self.config;
        let within = |name: &str| self.name(&format!("{}.{name}", with.module));
        let mixed = axis(
            heads.queries * heads.size,
            &["num_attention_heads", "head_dim"],
        );
        let queries = mixed.times(if with.output_gate { 2 } else { 1 });
        let keys = axis(
            heads.keys * heads.size,
            &["num_key_value_heads", "head_dim"],
        );
        let projection = |(name, outputs)| {
            self.linear(&format!("{}.{name}_proj", with.module), outputs)
                .with_bias(with.qkv_bias)
        };
        let norm = |name, all_heads| {
            let head = axis(heads.size, &["head_dim"]);
            let size = if with.norms_heads_together {
                all_heads
            } else {
                head
            };
            config.norm(within(name), size)
        };
        let qk_norms = [norm("q_norm", mixed)?, norm("k_norm", keys)?];
        let sinks = Expected::new(
            within("sinks"),
            &[axis(heads.queries, &["num_attention_heads"])],
        );
        let output = LinearSpec::new(within("o_proj"), config.hidden, mixed);
        Ok(Box::new(AttentionSpec {
            heads,
            rope,
            irope: None,
            window: with.window,
            scale: heads.usual_scale(),
            logit_cap: None,
            sinks: with.sinks.then_some(sinks.allowing_zeros()),
            qkv: [("q", queries), ("k", keys), ("v", keys)].map(projection),
            qk_norms: with.qk_norm.then_some(qk_norms),
            normalises_values: false,
            value_scale: None,
            shared_as: None,
            output_gate: with.output_gate,
            output: output.with_bias(with.output_bias),
        }))
    }

    /// Of the attention that has this name in the layer.
    pub fn heads(&self, attention: &str) -> Result<Heads, Finding> {
        let sizes = self.config.sizes;
        let queries = sizes.required_count("num_attention_heads")?;
        let stored = |module: &str, axis: usize| {
            self.stored(&format!("{attention}.{module}.weight"))?
                .shape
                .get(axis)
                .copied()
        };
        // For an absent key a family's class has a fixed number, and trainers with their own code
        // derive one. The weights show which was meant; the engine's rules say what it will take.
        let count = |key: &str, derived: usize, fits: bool| {
            let fixed = self
                .config
                .default(key)
                .filter(|_| !fits && sizes.raw(key).is_none());
            let stated = sizes.count(key)?;
            Ok::<_, Finding>(stated.or(fixed.map(|n| n as usize)).unwrap_or(derived))
        };
        let derived = self.config.hidden.size / queries;
        let stored_size = stored("q_norm", 0).or(stored("o_proj", 1).map(|all| all / queries));
        let size = count("head_dim", derived, stored_size == Some(derived))?;
        let keys = count(
            "num_key_value_heads",
            queries,
            stored("k_proj", 0) == Some(queries * size),
        )?;
        if !queries.is_multiple_of(keys) {
            let fault = format!("is {keys}, which does not divide {queries} attention heads");
            let expected = "the number of key heads in the weights";
            return Err(sizes.bad_value("num_key_value_heads", &fault, expected));
        }
        Ok(Heads {
            queries,
            keys,
            size,
        })
    }
}
