//! A whole target or draft: what comes before its layers, the layers, and what comes after.

use super::assistant::AssistantSpec;
use super::attention::Heads;
use super::block::BlockSpec;
use super::embedding::EmbeddingSpec;
use super::hyper_connection::HyperConnectionSpec;
use super::latent::LatentSpec;
use super::layer::{Op, Sublayer};
use super::rope::RopeSpec;
use super::tensor::{Expected, LinearSpec, NormSpec};

#[derive(Clone, Debug)]
pub struct ModelSpec {
    pub embed_tokens: Expected,
    pub input: InputSpec,
    pub layers: Vec<Vec<Sublayer>>,
    /// Makes one of the residual's streams, for `norm`.
    pub hyper_head: Option<HyperConnectionSpec>,
    /// Before the output head.
    pub norm: Option<NormSpec>,
    pub lm_head: Expected,
    /// Logits are squashed by `tanh` to lie within this.
    pub logit_cap: Option<f32>,
    /// The tensors of parts that are audited and not run.
    pub extra: Vec<Expected>,
    /// Tensors that exports may carry, and that no engine uses.
    pub spare: Vec<Expected>,
}

/// How a token's embedding and the hidden state before it become the input of the first layer.
#[derive(Clone, Debug)]
pub enum InputSpec {
    /// An ordinary model reads no hidden state.
    Embedding(EmbeddingSpec),
    Assistant(Box<AssistantSpec>),
    Eagle {
        fc: LinearSpec,
    },
    /// EAGLE3.
    Taps(TapsSpec),
    /// A block draft's layers read the embedding alone, and attend to the target's hidden states.
    Block(Box<BlockSpec>),
    Mtp {
        embedding_norm: NormSpec,
        hidden_norm: NormSpec,
        projection: LinearSpec,
        /// Where the embedding has one to itself, and `projection` reads each stream of the state.
        embedding_projection: Option<LinearSpec>,
    },
}

#[derive(Clone, Debug)]
pub struct TapsSpec {
    /// Over all the taps together.
    pub norm_before_fc: Option<NormSpec>,
    /// One for each tap, or none.
    pub tap_norms: Vec<NormSpec>,
    /// A head with no taps has none.
    pub fc: Option<LinearSpec>,
    pub hidden_norm: NormSpec,
}

impl ModelSpec {
    /// Every weight. The token map is not one, and has a rule of its own.
    pub fn tensors(&self) -> Vec<Expected> {
        let mut tensors = vec![self.embed_tokens.clone()];
        match &self.input {
            InputSpec::Embedding(own) => own.list(&mut tensors),
            InputSpec::Assistant(own) => own.list(&mut tensors),
            InputSpec::Eagle { fc } => fc.list(&mut tensors),
            InputSpec::Taps(taps) => {
                taps.fc.iter().for_each(|fc| fc.list(&mut tensors));
                let norms = taps.norm_before_fc.iter().chain(&taps.tap_norms);
                tensors.extend(norms.chain([&taps.hidden_norm]).map(NormSpec::tensor));
            }
            InputSpec::Block(block) => block.list(&mut tensors),
            InputSpec::Mtp {
                embedding_norm,
                hidden_norm,
                projection,
                embedding_projection,
            } => {
                projection.list(&mut tensors);
                tensors.extend(embedding_projection.as_ref().map(LinearSpec::weight));
                tensors.extend([embedding_norm.tensor(), hidden_norm.tensor()]);
            }
        }
        for sublayer in self.layers.iter().flatten() {
            sublayer.list(&mut tensors);
        }
        tensors.extend(self.final_norm_tensors());
        tensors.push(self.lm_head.clone());
        tensors.extend_from_slice(&self.extra);
        tensors.extend_from_slice(&self.spare);
        tensors
    }

    /// What it multiplies its embeddings by.
    pub fn embedding_scale(&self) -> f32 {
        match &self.input {
            InputSpec::Block(own) => own.embedding_scale,
            _ => self.embedding().scale,
        }
    }

    /// Any draft but a language model takes the rows of the table as they are.
    pub fn embedding(&self) -> &EmbeddingSpec {
        match &self.input {
            InputSpec::Embedding(own) => own,
            _ => const { &EmbeddingSpec::PLAIN },
        }
    }

    /// Those between the last layer and the output head.
    pub fn final_norm_tensors(&self) -> Vec<Expected> {
        let mut tensors = Vec::new();
        if let Some(head) = &self.hyper_head {
            head.list(&mut tensors);
        }
        tensors.extend(self.norm.as_ref().map(NormSpec::tensor));
        tensors
    }

    pub fn ops(&self) -> impl Iterator<Item = &Op> {
        self.layers.iter().flatten().map(|sublayer| &sublayer.op)
    }

    /// How many times the hidden size its residual is.
    pub fn streams(&self) -> usize {
        self.hyper_head.as_ref().map_or(1, |head| head.streams)
    }

    pub fn latent_attention(&self) -> impl Iterator<Item = &LatentSpec> {
        self.ops().filter_map(|op| match op {
            Op::Latent(latent) => Some(&**latent),
            _ => None,
        })
    }

    pub fn has_latent_attention(&self) -> bool {
        self.latent_attention().next().is_some()
    }

    /// The size of the keys and values that a pass leaves for an assistant, at each position.
    pub fn shared_kv_size(&self) -> usize {
        let sizes = self.ops().filter_map(|op| match op {
            Op::Attention(own) => own.shared_as.and(Some(2 * own.heads.keys * own.heads.size)),
            _ => None,
        });
        sizes.sum()
    }

    pub fn has_experts(&self) -> bool {
        self.ops().any(|op| matches!(op, Op::Moe(_)))
    }

    /// Of the first layer with attention of any kind.
    pub fn heads(&self) -> Option<Heads> {
        self.first_attention().map(|(heads, _)| heads)
    }

    pub fn rope(&self) -> Option<RopeSpec> {
        let rope = self.first_attention().map(|(_, rope)| rope);
        rope.filter(|rope| *rope != RopeSpec::NONE)
    }

    fn first_attention(&self) -> Option<(Heads, RopeSpec)> {
        self.ops().find_map(|op| match op {
            Op::Attention(attention) => Some((attention.heads, attention.rope)),
            Op::Latent(latent) => Some((latent.heads, latent.rope)),
            Op::Compressed(attention) => Some((attention.heads, attention.rope)),
            _ => None,
        })
    }

    /// The largest of any MLP or expert.
    pub fn intermediate_size(&self) -> usize {
        let sizes = self.ops().filter_map(|op| match op {
            Op::Mlp(mlp) => Some(mlp.intermediate.size),
            Op::Moe(moe) => Some(moe.experts.mlp.intermediate.size),
            _ => None,
        });
        sizes.max().unwrap_or(0)
    }

    /// All the norms have the same.
    pub fn norm_epsilon(&self) -> f32 {
        let mut norms = self
            .layers
            .iter()
            .flatten()
            .flat_map(|sublayer| &sublayer.norm);
        norms.next().map_or(0.0, |norm| norm.epsilon)
    }
}
