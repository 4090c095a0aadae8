//! Grouped-query attention.

use super::irope::Irope;
use super::rope::RopeSpec;
use super::tensor::{Expected, LinearSpec, NormSpec};

#[derive(Clone, Copy, Debug)]
pub struct Heads {
    pub queries: usize,
    pub keys: usize,
    pub size: usize,
}

#[derive(Clone, Debug)]
pub struct AttentionSpec {
    pub heads: Heads,
    pub rope: RopeSpec,
    pub irope: Option<Irope>,
    /// How many positions a row sees, where that is not all of them.
    pub window: Option<usize>,
    /// What the product of a query and a key is multiplied by.
    pub scale: f32,
    /// Scores are squashed by `tanh` to lie within this.
    pub logit_cap: Option<f32>,
    /// For each query head, the score of a slot whose value is zero.
    pub sinks: Option<Expected>,
    /// The last two may be one projection.
    pub qkv: [LinearSpec; 3],
    /// Of the queries and of the keys: for each head, or for all at once.
    pub qk_norms: Option<[NormSpec; 2]>,
    /// Whether the values go through a norm like the keys', but with no scale.
    pub normalises_values: bool,
    /// What the values are multiplied by.
    pub value_scale: Option<f32>,
    /// The name under which later layers, or a draft, find its keys and values.
    pub shared_as: Option<&'static str>,
    /// Whether each head of the queries is followed by a gate for that head's output.
    pub output_gate: bool,
    pub output: LinearSpec,
}

impl Heads {
    pub fn usual_scale(self) -> f32 {
        (self.size as f32).sqrt().recip()
    }
}

impl AttentionSpec {
    pub fn has_keys_as_values(&self) -> bool {
        self.qkv[1].module == self.qkv[2].module
    }

    pub(super) fn list(&self, tensors: &mut Vec<Expected>) {
        let [queries, keys, values] = &self.qkv;
        let values = (!self.has_keys_as_values()).then_some(values);
        for linear in [queries, keys]
            .into_iter()
            .chain(values)
            .chain([&self.output])
        {
            linear.list(tensors);
        }
        tensors.extend(self.qk_norms.iter().flatten().map(NormSpec::tensor));
        tensors.extend(self.sinks.clone());
    }
}
