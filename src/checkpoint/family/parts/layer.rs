//! The layer that a family is asked to describe.

use serde_json::Value;

use super::config::{Config, usable};
use crate::checkpoint::spec::{Axis, LinearSpec, NormSpec, Op, Sublayer};
use crate::checkpoint::tensors::TensorInfo;
use crate::finding::Finding;

pub struct Layer<'a> {
    pub config: &'a Config<'a>,
    pub role: Role,
    /// In its own stack.
    pub index: usize,
    /// What the names of its tensors begin with.
    pub prefix: String,
    /// What attention reads, which in EAGLE3 is twice the hidden size.
    pub input: Axis,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Decoder,
    /// Of an EAGLE or EAGLE3 head.
    Eagle,
    Dflash,
    Mtp,
}

impl Layer<'_> {
    pub fn name(&self, within: &str) -> String {
        format!("{}{within}", self.prefix)
    }

    pub fn stored(&self, tensor: &str) -> Option<&TensorInfo> {
        self.config.tensors?.get(&self.name(tensor))
    }

    pub fn has(&self, tensor: &str) -> bool {
        let tensors = self.config.tensors;
        tensors.is_some_and(|all| all.has_weight(&self.name(tensor)))
    }

    pub fn has_module(&self, module: &str) -> bool {
        let prefix = self.name(&format!("{module}."));
        let tensors = self.config.tensors;
        tensors.is_some_and(|all| all.with_prefix(&prefix).next().is_some())
    }

    /// `module` followed by the first name, or by the second where a whole model's tensors have it.
    pub fn either(&self, module: &str, names: [&str; 2]) -> String {
        let [first, second] = names.map(|name| format!("{module}{name}"));
        let prefix = self.name(&second);
        let tensors = self.config.tensors.filter(|_| self.role == Role::Decoder);
        let is_second = tensors.is_some_and(|all| all.with_prefix(&prefix).next().is_some());
        if is_second { second } else { first }
    }

    /// What its entry in a list of the layers' kinds stands for. Absent if there is no list.
    pub fn kind_in<T: Copy>(&self, key: &str, kinds: &[(&str, T)]) -> Option<T> {
        let own = |list: &Value| {
            let name = list.get(self.index)?.as_str()?;
            Some(kinds.iter().find(|(known, _)| *known == name)?.1)
        };
        self.config
            .or_cannot_run(usable(self.config.sizes, key, own))
    }

    /// EAGLE heads come both with and without their family's extras for queries and keys.
    pub fn is_a_head_without(&self, extra: &str) -> bool {
        let has_it = ["q", "k"]
            .iter()
            .any(|side| self.has(&format!("self_attn.{side}_{extra}")));
        self.role == Role::Eagle && !has_it
    }

    /// A projection of the layer's input.
    pub fn linear(&self, module: &str, outputs: Axis) -> LinearSpec {
        LinearSpec::new(self.name(module), outputs, self.input)
    }

    /// Of the hidden size.
    pub fn norm(&self, module: &str) -> Result<NormSpec, Finding> {
        self.config.norm(self.name(module), self.config.hidden)
    }

    /// The usual two, each with a norm before it.
    pub fn sublayers(&self, token_mixer: Op, feed_forward: Op) -> Result<Vec<Sublayer>, Finding> {
        let sublayer = |norm, op| Ok::<_, Finding>(Sublayer::new(Some(self.norm(norm)?), op));
        Ok(vec![
            sublayer("input_layernorm", token_mixer)?,
            sublayer("post_attention_layernorm", feed_forward)?,
        ])
    }
}
