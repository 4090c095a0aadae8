//! Whether the layers of a model that we know only in outline look whole. Families differ too much
//! for any of this to be certain, so a doubt is `unproven` and never a failure.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::checkpoint::family::parts::EXPERT_KEYS;
use crate::checkpoint::{Model, Tensors, mtp};
use crate::support::limits::LAYERS;
use crate::support::text::some_of;

const MIXERS: &str = "self_attn attention attn linear_attn conv mixer";
const FEEDS: &str = "mlp feed_forward block_sparse_moe moe ffn mixer";
/// Some families' layers share these with an earlier layer.
const SHARED_PARTS: [&str; 4] = ["k_proj", "v_proj", "k_norm", "indexer"];
/// Only some kinds of layer have these, and one of `KIND_KEYS` gives each layer's kind.
const PARTS_OF_A_KIND: [&str; 3] = ["compressor", "index", "sink"];
const KIND_KEYS: [&str; 5] = [
    "layer_types",
    "compress_ratios",
    "indexer_types",
    "hybrid_layer_pattern",
    "sparse_attention_freq",
];

/// The modules of each layer, by its number.
pub struct Layers<'a>(pub BTreeMap<usize, BTreeSet<&'a str>>);

/// A layer, and what it lacks.
type Doubt = (usize, String);

/// Which of the two halves of a layer is not among these parts.
pub fn lacking_half<'a>(parts: impl Iterator<Item = &'a str>) -> Option<&'static str> {
    let parts: BTreeSet<&str> = parts.collect();
    let halves = [(MIXERS, "attention"), (FEEDS, "a feed-forward block")];
    let lacks = |(names, _): &(&str, _)| !names.split(' ').any(|name| parts.contains(name));
    halves.into_iter().find(lacks).map(|(_, what)| what)
}

/// What the config's lists say of a layer.
fn kind_of(model: &Model, layer: usize) -> [Option<Value>; KIND_KEYS.len()] {
    let nested = model.sizes.section("sparse_attention_config");
    KIND_KEYS.map(|key| {
        let list = model.sizes.get(key).or_else(|| nested.as_ref()?.get(key))?;
        list.get(layer).cloned()
    })
}

/// Whether we know what is inside the layer, and its config calls for no such module.
fn is_described_without(model: &Model, layer: usize, module: &str) -> bool {
    let Some(sublayers) = model.spec.as_ref().and_then(|spec| spec.layers.get(layer)) else {
        return false;
    };
    let mut tensors = Vec::new();
    for sublayer in sublayers {
        sublayer.list(&mut tensors);
    }
    let prefix = model.names.in_layer(layer, module);
    !tensors.iter().any(|own| own.name.starts_with(&prefix))
}

impl<'a> Layers<'a> {
    pub fn of(model: &Model, tensors: &'a Tensors) -> Self {
        let mut layers: BTreeMap<usize, BTreeSet<&str>> = BTreeMap::new();
        let own = tensors
            .by_name
            .keys()
            .filter(|name| !mtp::owns(model, name));
        for (layer, name) in own.filter_map(|name| model.names.layer_of(name)) {
            let split = name
                .rsplit_once('.')
                .filter(|(_, last)| !last.contains("sink"));
            let module = split.map_or(name, |(module, _)| module);
            layers.entry(layer).or_default().insert(module);
        }
        Self(layers)
    }

    pub fn doubt(&self, model: &Model) -> Option<Doubt> {
        self.halved()
            .or_else(|| self.poorer(model))
            .or_else(|| self.short_of_experts(model))
    }

    fn halved(&self) -> Option<Doubt> {
        self.0.iter().find_map(|(layer, modules)| {
            let parts = modules.iter().filter_map(|module| module.split('.').next());
            let what = lacking_half(parts)?;
            Some((*layer, what.to_owned()))
        })
    }

    /// Layers come in a few kinds. A kind that has a part of what another has, and nothing of its
    /// own, has probably lost the rest.
    fn poorer(&self, model: &Model) -> Option<Doubt> {
        let mut kinds: BTreeMap<&BTreeSet<&str>, Vec<usize>> = BTreeMap::new();
        // Kinds are compared in pairs. Layers beyond these are a finding of their own.
        for (layer, modules) in self.0.range(..LAYERS.most) {
            kinds.entry(modules).or_default().push(*layer);
        }
        kinds.iter().find_map(|(modules, layers)| {
            let is_richer = |(other, _): &(&&BTreeSet<&str>, _)| {
                other.len() > modules.len() && modules.is_subset(other)
            };
            let richer = kinds.iter().filter(is_richer);
            let (richer, others) = richer.min_by_key(|(other, _)| other.len())?;
            let lost: Vec<&&str> = richer.difference(modules).collect();
            let are_all = |parts: &[&str]| {
                let is_one = |module: &&&str| parts.iter().any(|part| module.contains(part));
                lost.iter().all(is_one)
            };
            let theirs = kind_of(model, others[0]);
            let is_another_kind = layers.iter().all(|layer| kind_of(model, *layer) != theirs);
            let is_unneeded = lost
                .iter()
                .all(|module| is_described_without(model, layers[0], module));
            let is_by_design = ((layers.len() > 1 || is_unneeded) && are_all(&SHARED_PARTS))
                || (is_another_kind && are_all(&PARTS_OF_A_KIND));
            (!is_by_design).then(|| {
                (
                    layers[0],
                    format!("{}, which other layers have", some_of(&lost)),
                )
            })
        })
    }

    fn short_of_experts(&self, model: &Model) -> Option<Doubt> {
        let counts = EXPERT_KEYS
            .iter()
            .copied()
            .filter_map(|key| Some((key, model.sizes.index(key)?)));
        let (key, count) = counts.into_iter().find(|(_, count)| *count > 1)?;
        let is_an_expert = |module: &&str| module.contains("experts") || *module == "moe.up_proj";
        // A family's first layers may be dense, so the last is the one to look at.
        let mut with_experts = self
            .0
            .iter()
            .rev()
            .filter(|(_, modules)| modules.iter().any(is_an_expert));
        let Some((layer, modules)) = with_experts.next() else {
            return Some((
                *self.0.keys().next_back()?,
                format!("the {count} experts of `{key}`"),
            ));
        };
        let number = |module: &&str| {
            module
                .split_once(".experts.")?
                .1
                .split('.')
                .next()?
                .parse::<usize>()
                .ok()
        };
        let numbered: BTreeSet<usize> = modules.iter().filter_map(number).collect();
        // With none numbered, they are stored together.
        (1..count).contains(&numbered.len()).then(|| {
            (
                *layer,
                format!(
                    "{} of the {count} experts of `{key}`",
                    count - numbered.len()
                ),
            )
        })
    }
}
