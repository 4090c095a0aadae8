//! What every method's layout is made of.

use crate::checkpoint::family::Describe;
use crate::checkpoint::family::parts::{Config, Layer, Role};
use crate::checkpoint::model::Model;
use crate::checkpoint::spec::{Expected, NormSpec, Sublayer, axis};
use crate::finding::Finding;

pub struct Stack<'a> {
    pub model: &'a Model,
    pub config: &'a Config<'a>,
    pub describe: Describe,
}

impl Stack<'_> {
    pub fn layer(&self, role: Role, index: usize) -> Layer<'_> {
        Layer {
            config: self.config,
            role,
            index,
            prefix: self.model.names.in_layer(index, ""),
            input: self.config.hidden,
        }
    }

    /// As many as the config counts.
    pub fn layers(&self, role: Role) -> Result<Vec<Vec<Sublayer>>, Finding> {
        (0..self.model.layers)
            .map(|index| (self.describe)(&self.layer(role, index)))
            .collect()
    }

    pub fn norm(&self, module: String) -> Result<NormSpec, Finding> {
        self.config.norm(module, self.config.hidden)
    }

    pub fn final_norm(&self) -> Result<NormSpec, Finding> {
        let names = &self.model.names;
        self.norm(names.top(names.final_norm))
    }

    /// An embedding or an output head, which a draft may leave out and borrow from its target.
    pub fn for_each_token(&self, name: String) -> Expected {
        let vocab = axis(self.model.vocab, &["vocab_size"]);
        Expected::new(name, &[vocab, self.config.hidden]).required_if(false)
    }

    pub fn embed_tokens(&self) -> Expected {
        self.for_each_token(self.model.names.embedding())
    }

    pub fn lm_head(&self) -> Expected {
        self.for_each_token(self.model.names.head())
    }
}
