//! The outline of a language model whose layers we cannot list tensor by tensor: its embedding, its
//! head, its hidden size, and that every layer is there.

use super::layers::Layers;
use crate::checkpoint::family::{self, Family};
use crate::checkpoint::{Model, Tensors};
use crate::finding::{Code, Finding, Side};
use crate::support::text::some_of;

const TIED: &str = "tie_word_embeddings";
const HEADS: [&str; 4] = ["lm_head", "output", "head", "model.llm.unembed"];
const FINAL_NORMS: [&str; 4] = ["norm", "norm_f", "final_layernorm", "embedding_norm"];

pub fn lacks_every_layer(model: &Model, tensors: &Tensors) -> bool {
    !model.is_head() && Layers::of(model, tensors).0.is_empty()
}

pub fn check(side: Side, model: &Model, tensors: &Tensors) -> Vec<Finding> {
    if model.is_head() {
        return Vec::new();
    }
    let outline = Outline {
        side,
        model,
        tensors,
        layers: Layers::of(model, tensors),
        family: family::of(&model.family).unwrap_or(&Family::OUTLINED),
    };
    if outline.layers.0.is_empty() {
        let message = format!("the {side} has none of its {} decoder layers", model.layers);
        let help = "the rest of the audit went by its config; give the whole checkpoint";
        let label = tensors.label(&model.names.in_layer(0, "*"), "absent");
        let incomplete = Finding::new(Code::Incomplete, message, help).at(label);
        return outline
            .misshapen()
            .into_iter()
            .chain([incomplete])
            .collect();
    }
    let faults = [
        outline.misshapen(),
        outline.missing(),
        outline.surplus(),
        outline.unscaled(),
        outline.doubt(),
    ];
    faults.into_iter().flatten().collect()
}

struct Outline<'a> {
    side: Side,
    model: &'a Model,
    tensors: &'a Tensors,
    layers: Layers<'a>,
    family: &'a Family,
}

impl Outline<'_> {
    fn has_module(&self, name: &str) -> bool {
        let module = format!("{}.", name.trim_end_matches(".weight"));
        self.tensors.with_prefix(&module).next().is_some()
    }

    fn head(&self) -> Option<String> {
        let names =
            ["", "language_model."].map(|root| HEADS.map(|head| format!("{root}{head}.weight")));
        names
            .into_iter()
            .flatten()
            .find(|name| self.has_module(name))
    }

    /// Whether the config says so, and a multimodal model's outer config does not say otherwise.
    fn is_untied(&self) -> bool {
        let sizes = &self.model.sizes;
        let is_tied_outside = matches!(sizes.root().flag(TIED), Ok(Some(true)));
        sizes.get(TIED).is_some() && !self.model.tied && !is_tied_outside
    }

    fn misshapen(&self) -> Option<Finding> {
        let model = self.model;
        let names = &self.model.names;
        let tables = [Some(names.embedding()), self.head()].into_iter().flatten();
        let norms = self
            .layers
            .0
            .keys()
            .map(|layer| names.in_layer(*layer, "input_layernorm.weight"));
        let expected = tables
            .map(|name| (name, vec![model.vocab, model.hidden]))
            .chain(norms.map(|name| (name, vec![model.hidden])))
            .chain(self.layers.0.keys().filter_map(|layer| {
                Some((
                    names.in_layer(*layer, "self_attn.o_proj.weight"),
                    self.attention_output()?,
                ))
            }));
        let mut stored =
            expected.filter_map(|(name, shape)| Some((self.tensors.get(&name)?, name, shape)));
        let (info, name, shape) =
            stored.find(|(info, _, shape)| info.dtype.needs_no_scales() && info.shape != *shape)?;
        let message = format!(
            "the {}'s `{name}` is {:?}, but its config calls for {shape:?}",
            self.side, info.shape
        );
        let help = "make `vocab_size`, `hidden_size` and `head_dim` agree with the weights";
        Some(
            Finding::new(Code::TensorShape, message, help)
                .at(self.tensors.label(&name, "as stored")),
        )
    }

    fn missing(&self) -> Option<Finding> {
        let model = self.model;
        let names = &self.model.names;
        let is_untied = self.is_untied();
        let absent_layers = (0..model.layers).filter(|layer| !self.layers.0.contains_key(layer));
        let mut missing: Vec<String> = absent_layers
            .map(|layer| names.in_layer(layer, "*"))
            .collect();
        missing.extend(Some(names.embedding()).filter(|name| !self.has_module(name)));
        missing.extend((is_untied && self.head().is_none()).then(|| "lm_head.weight".to_owned()));
        let label = self.tensors.label(missing.first()?, "absent");
        let quoted: Vec<String> = missing.iter().map(|name| format!("`{name}`")).collect();
        let message = format!("the {} lacks {}", self.side, some_of(&quoted));
        let help = "export the checkpoint again, or correct a config that promises too much";
        Some(Finding::new(Code::MissingTensor, message, help).at(label))
    }

    /// One more layer than the config counts may be an MTP layer that is not in use.
    fn surplus(&self) -> Option<Finding> {
        let (layer, _) = self.layers.0.range(self.model.layers..).next_back()?;
        let message = format!(
            "the {} has a layer {layer}, but its config counts {}",
            self.side, self.model.layers
        );
        let (code, help) = if *layer == self.model.layers {
            (
                Code::UnusedTensor,
                "nothing to do if it is an MTP layer that is not in use",
            )
        } else {
            (
                Code::UnexplainedTensor,
                "correct `num_hidden_layers`, which also sets the default taps",
            )
        };
        Some(
            Finding::new(code, message, help)
                .at(self.model.sizes.label("num_hidden_layers", "as configured")),
        )
    }

    fn unscaled(&self) -> Option<Finding> {
        let mut weights = self
            .tensors
            .by_name
            .iter()
            .filter(|(name, _)| name.ends_with("_proj.weight"));
        let (name, info) =
            weights.find(|(_, info)| !self.model.quantised && !info.dtype.needs_no_scales())?;
        let message = format!(
            "the {}'s `{name}` is stored as {}, and its config declares no quantisation",
            self.side, info.dtype
        );
        let label = self.tensors.label(name, "as stored");
        Some(
            Finding::new(
                Code::TensorDtype,
                message,
                "restore the `quantization_config`",
            )
            .at(label),
        )
    }

    fn doubt(&self) -> Option<Finding> {
        let model = self.model;
        let names = &self.model.names;
        let is_unsaid = !self.is_untied() && !model.tied;
        let (place, lack) = if let Some((layer, lack)) = self.layers.doubt(model) {
            (
                names.in_layer(layer, "*"),
                format!("layer {layer} of the {} lacks {lack}", self.side),
            )
        } else if !FINAL_NORMS
            .iter()
            .any(|norm| self.has_module(&names.top(norm)))
        {
            (
                names.top("norm.weight"),
                format!("the {} has no final norm", self.side),
            )
        } else if self.head().is_none() && is_unsaid && !self.family.ties_by_default {
            (
                "lm_head.weight".to_owned(),
                format!(
                    "the {} has no output head, and its config ties none",
                    self.side
                ),
            )
        } else {
            return None;
        };
        let help =
            "compare it with the published checkpoint; an engine may start with random values here";
        Some(Finding::new(Code::Incomplete, lack, help).at(self.tensors.label(&place, "absent")))
    }

    /// The shape of `o_proj`, where the config alone gives it.
    fn attention_output(&self) -> Option<Vec<usize>> {
        let model = self.model;
        let sizes = &self.model.sizes;
        let is_even = sizes.get("kv_lora_rank").is_none() && !self.family.has_uneven_heads;
        let mixed = sizes.index("num_attention_heads")? * sizes.index("head_dim")?;
        is_even.then(|| vec![model.hidden, mixed])
    }
}
