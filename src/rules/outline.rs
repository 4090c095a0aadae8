//! The outline of a language model whose layers we cannot list tensor by tensor: its embedding and
//! head, that every layer is there, and that none has less than its like.

use std::collections::{BTreeMap, BTreeSet};

use crate::checkpoint::quantisation::is_float;
use crate::checkpoint::{Model, Tensors, mtp};
use crate::finding::{Code, Finding, Side};
use crate::support::text::some_of;

const HEADS: [&str; 3] = ["lm_head", "output", "head"];

/// The modules of each layer, by its number.
type Layers<'a> = BTreeMap<usize, BTreeSet<&'a str>>;

fn layers<'a>(model: &Model, tensors: &'a Tensors) -> Layers<'a> {
    let mut layers = Layers::new();
    let own = tensors
        .by_name
        .keys()
        .filter(|name| !mtp::owns(model, name));
    for (layer, name) in own.filter_map(|name| model.names.layer_of(name)) {
        let module = name.rsplit_once('.').map_or(name, |(module, _)| module);
        layers.entry(layer).or_default().insert(module);
    }
    layers
}

pub fn lacks_every_layer(model: &Model, tensors: &Tensors) -> bool {
    !model.is_head() && layers(model, tensors).is_empty()
}

pub fn check(side: Side, model: &Model, tensors: &Tensors) -> Vec<Finding> {
    if model.is_head() {
        return Vec::new();
    }
    let outline = Outline {
        side,
        model,
        tensors,
        layers: layers(model, tensors),
    };
    if outline.layers.is_empty() {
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
        outline.poorer_layer(),
    ];
    faults.into_iter().flatten().collect()
}

struct Outline<'a> {
    side: Side,
    model: &'a Model,
    tensors: &'a Tensors,
    layers: Layers<'a>,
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

    fn misshapen(&self) -> Option<Finding> {
        let (model, names) = (self.model, &self.model.names);
        let tables = [Some(names.embedding()), self.head()].into_iter().flatten();
        let norms = self
            .layers
            .keys()
            .map(|layer| names.in_layer(*layer, "input_layernorm.weight"));
        let expected = (tables.map(|name| (name, vec![model.vocab, model.hidden])))
            .chain(norms.map(|name| (name, vec![model.hidden])));
        let mut stored =
            expected.filter_map(|(name, shape)| Some((self.tensors.get(&name)?, name, shape)));
        let (info, name, shape) =
            stored.find(|(info, _, shape)| is_float(info.dtype) && info.shape != *shape)?;
        let message = format!(
            "the {}'s `{name}` is {:?}, but its config calls for {shape:?}",
            self.side, info.shape
        );
        let help = "make `vocab_size` and `hidden_size` agree with the weights";
        Some(
            Finding::new(Code::TensorShape, message, help)
                .at(self.tensors.label(&name, "as stored")),
        )
    }

    fn missing(&self) -> Option<Finding> {
        let (model, names) = (self.model, &self.model.names);
        let is_untied = model.sizes.get("tie_word_embeddings").is_some() && !model.tied;
        let absent_layers = (0..model.layers).filter(|layer| !self.layers.contains_key(layer));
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

    fn surplus(&self) -> Option<Finding> {
        let (layer, _) = self.layers.range(self.model.layers..).next()?;
        let message = format!(
            "the {} has a layer {layer}, but its config counts {}",
            self.side, self.model.layers
        );
        let help =
            "nothing to do if it is an MTP layer that is not in use; else correct the config";
        let label = self.model.sizes.label("num_hidden_layers", "as configured");
        Some(Finding::new(Code::UnusedTensor, message, help).at(label))
    }

    /// Layers come in a few kinds. One of a kind that has a part of what another has, and nothing
    /// of its own, has probably lost the rest.
    fn poorer_layer(&self) -> Option<Finding> {
        let mut kinds: BTreeMap<&BTreeSet<&str>, Vec<usize>> = BTreeMap::new();
        for (layer, modules) in self.layers.range(..self.model.layers) {
            kinds.entry(modules).or_default().push(*layer);
        }
        let mut lone = kinds.iter().filter(|(_, layers)| layers.len() == 1);
        let (layer, lost) = lone.find_map(|(modules, layers)| {
            let mut richer = kinds.keys().filter(|other| other.len() > modules.len());
            let richer = richer.find(|other| modules.is_subset(other))?;
            Some((layers[0], richer.difference(modules).collect::<Vec<_>>()))
        })?;
        let message = format!(
            "layer {layer} of the {} lacks {}, which its other layers have",
            self.side,
            some_of(&lost)
        );
        let help =
            "compare it with the published checkpoint; an engine may start with random values here";
        let label = self
            .tensors
            .label(&self.model.names.in_layer(layer, lost[0]), "absent");
        Some(Finding::new(Code::Incomplete, message, help).at(label))
    }
}
