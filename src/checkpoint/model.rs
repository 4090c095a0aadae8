//! The one description of a model that the rules and the runtime share.

use super::assistant::Assistant;
use super::block::Dflash;
use super::head::{Bundle, TapHead};
use super::json::Section;
use super::mtp_style::Mtp;
use super::spec::{AttentionSpec, Heads, ModelSpec, Op, RopeSpec};
use crate::pair::Method;

#[derive(Clone, Debug)]
pub struct Model {
    /// The part of the config that holds the sizes.
    pub sizes: Section,
    pub kind: Kind,
    /// The `model_type` of the decoder, or nothing.
    pub family: String,
    pub hidden: usize,
    pub layers: usize,
    pub vocab: usize,
    pub max_positions: Option<usize>,
    pub tied: bool,
    pub quantised: bool,
    pub familiarity: Familiarity,
    /// Absent where we do not know what is inside a layer.
    pub spec: Option<ModelSpec>,
    /// Whether `check` holds its tensors to `spec`, or reads them only in outline.
    pub is_audited_by_tensor: bool,
    pub names: Names,
    /// What the model does that the embedded runtime does not.
    pub unsupported: Vec<String>,
    /// Config keys that seem to change the forward pass, and that we do not know.
    pub unknown_switches: Vec<(Section, String)>,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Language,
    Eagle(Eagle),
    Eagle3(TapHead),
    /// Any block draft, DSpark included.
    Dflash(Dflash),
    Mtp(Mtp),
    /// Gemma 4's, which engines serve as MTP.
    Assistant(Assistant),
    Compiled(Bundle),
}

#[derive(Clone, Copy, Debug)]
pub struct Eagle {
    pub fc_bias: bool,
    /// Whether the config is in the authors' layout and has no `bias`, which they take for true.
    pub implies_fc_bias: bool,
    /// The authors' heads have neither norm.
    pub first_norm: bool,
    pub last_norm: bool,
}

/// How far the config is one that we know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Familiarity {
    Known,
    /// A known family under another class, which may have tensors of its own.
    OtherClass,
    Unknown,
}

/// How this checkpoint spells its tensors.
#[derive(Clone, Debug)]
pub struct Names {
    /// What comes before `layers.`, such as `model.`.
    pub root: String,
    /// What the embedding is called under the root.
    pub embedding: &'static str,
    /// What the final norm is called under the root.
    pub final_norm: &'static str,
    /// Whether layer 0 is called `midlayer`.
    pub midlayer: bool,
}

impl Names {
    pub const HEAD: &str = "lm_head.weight";
    const WRAPPED: &str = "language_model.";

    pub fn top(&self, name: &str) -> String {
        format!("{}{name}", self.root)
    }

    pub fn embedding(&self) -> String {
        self.top(self.embedding)
    }

    /// A wrapper that holds a whole language model has the output head inside that too.
    pub fn head(&self) -> String {
        let is_wrapped = self.root.starts_with(Self::WRAPPED);
        format!(
            "{}{}",
            if is_wrapped { Self::WRAPPED } else { "" },
            Self::HEAD
        )
    }

    pub fn fc(&self) -> String {
        self.top("fc.weight")
    }

    pub fn in_layer(&self, layer: usize, name: &str) -> String {
        match layer {
            0 if self.midlayer => self.top(&format!("midlayer.{name}")),
            _ => self.top(&format!("layers.{layer}.{name}")),
        }
    }

    /// The layer that a tensor is in, and its name there.
    pub fn layer_of<'a>(&self, tensor: &'a str) -> Option<(usize, &'a str)> {
        Self::layer_under(&self.root, tensor)
    }

    pub fn layer_under<'a>(root: &str, tensor: &'a str) -> Option<(usize, &'a str)> {
        let within = tensor.strip_prefix(root)?.strip_prefix("layers.")?;
        let (layer, name) = within.split_once('.')?;
        Some((layer.parse().ok()?, name))
    }
}

impl Model {
    /// The method that the tensors are made for.
    pub fn method(&self) -> Method {
        match &self.kind {
            Kind::Language => Method::Standalone,
            Kind::Eagle(_) => Method::Eagle,
            Kind::Eagle3(_) | Kind::Compiled(_) => Method::Eagle3,
            Kind::Dflash(dflash) => dflash.method(),
            Kind::Mtp(_) | Kind::Assistant(_) => Method::Nextn,
        }
    }

    /// The rules use this and not `spec`, so that what is only run raises no errors.
    pub fn audited_spec(&self) -> Option<&ModelSpec> {
        self.spec.as_ref().filter(|_| self.is_audited_by_tensor)
    }

    pub fn heads(&self) -> Option<Heads> {
        self.with_usual_attention()?.heads()
    }

    pub fn rope(&self) -> Option<RopeSpec> {
        self.with_usual_attention()?.rope()
    }

    /// DeepSeek V4's classes read the keys of their attention in ways of which no rule knows.
    fn with_usual_attention(&self) -> Option<&ModelSpec> {
        self.audited_spec().filter(|spec| spec.hyper_head.is_none())
    }

    /// Of each layer that has grouped-query attention.
    pub fn attention(&self) -> impl Iterator<Item = &AttentionSpec> {
        self.audited_spec()
            .into_iter()
            .flat_map(ModelSpec::ops)
            .filter_map(|op| match op {
                Op::Attention(attention) => Some(&**attention),
                _ => None,
            })
    }

    /// Whether its class is one whose forward pass we know, and so no code of its own is needed.
    pub fn is_known(&self) -> bool {
        self.familiarity == Familiarity::Known
    }

    /// A block draft has Qwen3's, whichever family lent it a config, unless it lies inside its target.
    pub fn has_its_familys_layers(&self) -> bool {
        self.dflash()
            .is_none_or(|draft| draft.is_in_its_target && self.family == "deepseek_v4")
    }

    pub fn has_qk_norms(&self) -> bool {
        self.attention()
            .any(|attention| attention.qk_norms.is_some())
    }

    pub fn is_head(&self) -> bool {
        !matches!(self.kind, Kind::Language)
    }

    pub fn eagle3(&self) -> Option<&TapHead> {
        match &self.kind {
            Kind::Eagle3(head) => Some(head),
            _ => None,
        }
    }

    pub fn dflash(&self) -> Option<&Dflash> {
        match &self.kind {
            Kind::Dflash(dflash) => Some(dflash),
            _ => None,
        }
    }

    pub fn assistant(&self) -> Option<&Assistant> {
        match &self.kind {
            Kind::Assistant(assistant) => Some(assistant),
            _ => None,
        }
    }

    /// Whether it is a P-EAGLE head.
    pub fn is_parallel(&self) -> bool {
        self.eagle3().is_some_and(|head| head.is_parallel)
    }

    pub fn bundle(&self) -> Option<&Bundle> {
        match &self.kind {
            Kind::Compiled(bundle) => Some(bundle),
            _ => None,
        }
    }

    /// What EAGLE3 and DFlash have in common.
    pub fn tap_head(&self) -> Option<&TapHead> {
        self.eagle3().or(self.dflash().map(|dflash| &dflash.head))
    }

    /// The rows of its output head, for a kind whose vocabulary may be reduced.
    pub fn draft_vocab(&self) -> Option<usize> {
        let of_head = self.tap_head().map(|head| head.draft_vocab);
        of_head.or(self.bundle().map(|bundle| bundle.draft_vocab))
    }

    /// How many tokens it can propose.
    pub fn output_vocab(&self) -> usize {
        self.draft_vocab().unwrap_or(self.vocab)
    }

    /// The weight that reads the target's hidden states.
    pub fn input_projection(&self) -> String {
        match &self.kind {
            Kind::Mtp(mtp) => format!("{}.weight", mtp.projection()),
            Kind::Assistant(_) => format!("{}.weight", Assistant::INPUT),
            Kind::Dflash(draft) if draft.is_in_its_target => {
                format!("{}.weight", Dflash::STAGES_FC)
            }
            _ => self.names.fc(),
        }
    }
}
