//! What every method's layout is made of.

use crate::checkpoint::family::Describe;
use crate::checkpoint::family::parts::{Config, Layer, Role};
use crate::checkpoint::model::Model;
use crate::checkpoint::spec::{Expected, HyperConnectionSpec, NormSpec, Sublayer, axis};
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

    /// Absent where the layers have one stream. transformers keeps it in a module of its own.
    pub fn hyper_head(
        &self,
        layers: &[Vec<Sublayer>],
        prefix: &str,
    ) -> Result<Option<HyperConnectionSpec>, Finding> {
        let mut sublayers = layers.iter().flatten();
        if sublayers.all(|own| own.hyper_connection.is_none()) {
            return Ok(None);
        }
        let in_a_module = format!("{prefix}hc_head.hc_");
        let prefix = if !self.model.is_head() && self.has(&format!("{in_a_module}fn")) {
            in_a_module
        } else {
            format!("{prefix}hc_head_")
        };
        self.config.hyper_head(&prefix).map(Some)
    }

    pub fn has(&self, weight: &str) -> bool {
        self.config
            .tensors
            .is_some_and(|all| all.has_weight(weight))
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
