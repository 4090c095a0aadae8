//! What a decoder layer computes, and with which tensors.

use super::rope::RopeSpec;
use super::tensor::{Axis, Expected, LinearSpec, NormSpec};

/// Its result is added to the residual.
#[derive(Clone, Debug)]
pub struct Sublayer {
    /// An EAGLE head's first has none.
    pub norm: Option<NormSpec>,
    pub op: Op,
}

#[derive(Clone, Debug)]
pub enum Op {
    Attention(Box<AttentionSpec>),
    Latent(LatentSpec),
    GatedDeltaNet(Box<DeltaSpec>),
    Mlp(MlpSpec),
    Moe(Box<MoeSpec>),
    /// What is audited and not run, by its tensors.
    Listed(Vec<Expected>),
}

#[derive(Clone, Copy, Debug)]
pub struct Heads {
    pub queries: usize,
    pub keys: usize,
    pub size: usize,
}

/// Grouped-query attention.
#[derive(Clone, Debug)]
pub struct AttentionSpec {
    pub heads: Heads,
    pub rope: RopeSpec,
    /// How many positions a row sees, where that is not all of them.
    pub window: Option<usize>,
    pub qkv: [LinearSpec; 3],
    /// For each head of the queries and of the keys.
    pub qk_norms: Option<[NormSpec; 2]>,
    /// Whether each head of the queries is followed by a gate for that head's output.
    pub output_gate: bool,
    pub output: LinearSpec,
}

/// DeepSeek's multi-head latent attention, which is audited and not run.
#[derive(Clone, Debug)]
pub struct LatentSpec {
    /// With the size of the part that RoPE rotates.
    pub heads: Heads,
    pub rope: RopeSpec,
    pub tensors: Vec<Expected>,
}

#[derive(Clone, Copy, Debug)]
pub struct DeltaHeads {
    /// Queries have as many heads as keys, of the same size.
    pub keys: usize,
    pub key_size: usize,
    pub values: usize,
    pub value_size: usize,
}

/// Gated DeltaNet: a short convolution, then a recurrence with a matrix for each value head.
#[derive(Clone, Debug)]
pub struct DeltaSpec {
    pub heads: DeltaHeads,
    pub projections: DeltaProjections,
    pub conv_kernel: usize,
    pub conv: Expected,
    pub a_log: Expected,
    pub dt_bias: Expected,
    /// For each head of the output.
    pub norm: NormSpec,
    pub output: LinearSpec,
}

/// `z` gates the output, `b` sets how much is written and `a` how much is forgotten.
#[derive(Clone, Debug)]
pub enum DeltaProjections {
    /// For `qkv`, `z`, `b` and `a`.
    Separate(Box<[LinearSpec; 4]>),
    /// For `qkvz` and `ba`, each with all the outputs of one key head before the next one's.
    Interleaved(Box<[LinearSpec; 2]>),
}

/// SwiGLU.
#[derive(Clone, Debug)]
pub struct MlpSpec {
    /// What the names of its tensors begin with.
    pub prefix: String,
    pub hidden: Axis,
    pub intermediate: Axis,
    pub bias: bool,
}

#[derive(Clone, Debug)]
pub struct MoeSpec {
    pub router: LinearSpec,
    /// Added to the experts' scores to choose among them, and not to weight them.
    pub correction_bias: Option<Expected>,
    pub routing: Routing,
    pub experts: ExpertsSpec,
    /// Every token goes through it.
    pub shared_expert: Option<MlpSpec>,
    pub shared_expert_gate: Option<LinearSpec>,
}

#[derive(Clone, Copy, Debug)]
pub struct Routing {
    pub scoring: Scoring,
    /// How many experts a token goes through.
    pub active: usize,
    /// Whether their weights are made to add up to 1, before `scale`.
    pub renormalise: bool,
    pub scale: f32,
}

#[derive(Clone, Copy, Debug)]
pub enum Scoring {
    Softmax,
    /// Experts are chosen only from the groups whose two best scores add up to most.
    Sigmoid {
        groups: usize,
        chosen_groups: usize,
    },
}

#[derive(Clone, Debug)]
pub struct ExpertsSpec {
    pub count: Axis,
    /// What every expert is like, with the prefix that they share.
    pub mlp: MlpSpec,
    /// Stored as two tensors for all the experts.
    pub is_fused: bool,
}

impl Sublayer {
    pub(super) fn list(&self, tensors: &mut Vec<Expected>) {
        match &self.op {
            Op::Attention(attention) => attention.list(tensors),
            Op::Latent(latent) => tensors.extend_from_slice(&latent.tensors),
            Op::GatedDeltaNet(delta) => delta.list(tensors),
            Op::Mlp(mlp) => mlp.list(tensors),
            Op::Moe(moe) => moe.list(tensors),
            Op::Listed(listed) => tensors.extend_from_slice(listed),
        }
        tensors.extend(self.norm.as_ref().map(NormSpec::tensor));
    }
}

impl AttentionSpec {
    fn list(&self, tensors: &mut Vec<Expected>) {
        for linear in self.qkv.iter().chain([&self.output]) {
            linear.list(tensors);
        }
        tensors.extend(self.qk_norms.iter().flatten().map(NormSpec::tensor));
    }
}

impl DeltaHeads {
    /// The values of all the keys, or of all the queries.
    pub fn key_channels(self) -> usize {
        self.keys * self.key_size
    }

    pub fn value_channels(self) -> usize {
        self.values * self.value_size
    }

    /// Queries, keys and values go through the convolution.
    pub fn conv_channels(self) -> usize {
        2 * self.key_channels() + self.value_channels()
    }

    pub fn state_size(self) -> usize {
        self.key_size * self.value_channels()
    }
}

impl DeltaSpec {
    fn list(&self, tensors: &mut Vec<Expected>) {
        let projections = match &self.projections {
            DeltaProjections::Separate(all) => &all[..],
            DeltaProjections::Interleaved(all) => &all[..],
        };
        for linear in projections.iter().chain([&self.output]) {
            linear.list(tensors);
        }
        tensors.extend([&self.conv, &self.a_log, &self.dt_bias].map(Expected::clone));
        tensors.push(self.norm.tensor());
    }
}

impl MlpSpec {
    /// The gate, up and down projections.
    pub fn linears(&self) -> [LinearSpec; 3] {
        let linear = |name, outputs, inputs| {
            LinearSpec::new(format!("{}{name}", self.prefix), outputs, inputs).with_bias(self.bias)
        };
        [
            linear("gate_proj", self.intermediate, self.hidden),
            linear("up_proj", self.intermediate, self.hidden),
            linear("down_proj", self.hidden, self.intermediate),
        ]
    }

    fn list(&self, tensors: &mut Vec<Expected>) {
        for linear in self.linears() {
            linear.list(tensors);
        }
    }
}

impl ExpertsSpec {
    /// Where they are stored one by one.
    pub fn each(&self) -> impl Iterator<Item = MlpSpec> {
        (0..self.count.size).map(|expert| MlpSpec {
            prefix: format!("{}{expert}.", self.mlp.prefix),
            ..self.mlp.clone()
        })
    }

    /// Where they are fused: each expert's gate rows and then its up rows, and the down projections.
    pub fn fused(&self) -> [Expected; 2] {
        let MlpSpec {
            ref prefix,
            hidden,
            intermediate,
            ..
        } = self.mlp;
        [
            Expected::new(
                format!("{prefix}gate_up_proj"),
                &[self.count, intermediate.times(2), hidden],
            ),
            Expected::new(
                format!("{prefix}down_proj"),
                &[self.count, hidden, intermediate],
            ),
        ]
    }
}

impl MoeSpec {
    fn list(&self, tensors: &mut Vec<Expected>) {
        self.router.list(tensors);
        tensors.extend(self.correction_bias.clone());
        if self.experts.is_fused {
            tensors.extend(self.experts.fused());
        } else {
            self.experts.each().for_each(|expert| expert.list(tensors));
        }
        if let Some(shared) = &self.shared_expert {
            shared.list(tensors);
        }
        tensors.extend(self.shared_expert_gate.as_ref().map(LinearSpec::weight));
    }
}
