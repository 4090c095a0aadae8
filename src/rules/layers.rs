//! Whether the layers of a model that we know only in outline look whole. Families differ too much
//! for any of this to be certain, so a doubt is `unproven` and never a failure.

use std::collections::{BTreeMap, BTreeSet};

use crate::checkpoint::family::parts::EXPERT_KEYS;
use crate::checkpoint::{Model, Tensors, mtp};
use crate::support::limits::LAYERS;
use crate::support::text::some_of;

const MIXERS: [&str; 5] = ["self_attn", "attention", "attn", "linear_attn", "mixer"];
const FEEDS: [&str; 5] = ["mlp", "feed_forward", "block_sparse_moe", "ffn", "mixer"];
/// Some families' layers share these with an earlier layer.
const SHARED_PARTS: [&str; 4] = ["k_proj", "v_proj", "k_norm", "indexer"];

/// The modules of each layer, by its number.
pub struct Layers<'a>(pub BTreeMap<usize, BTreeSet<&'a str>>);

/// A layer, and what it lacks.
type Doubt = (usize, String);

impl<'a> Layers<'a> {
    pub fn of(model: &Model, tensors: &'a Tensors) -> Self {
        let mut layers: BTreeMap<usize, BTreeSet<&str>> = BTreeMap::new();
        let own = tensors
            .by_name
            .keys()
            .filter(|name| !mtp::owns(model, name));
        for (layer, name) in own.filter_map(|name| model.names.layer_of(name)) {
            let module = name.rsplit_once('.').map_or(name, |(module, _)| module);
            layers.entry(layer).or_default().insert(module);
        }
        Self(layers)
    }

    pub fn doubt(&self, model: &Model) -> Option<Doubt> {
        self.halved()
            .or_else(|| self.poorer())
            .or_else(|| self.short_of_experts(model))
    }

    fn halved(&self) -> Option<Doubt> {
        self.0.iter().find_map(|(layer, modules)| {
            let has = |parts: &[&str]| {
                modules.iter().any(|module| {
                    parts
                        .iter()
                        .any(|part| module.split('.').next() == Some(part))
                })
            };
            let (_, what) = [(MIXERS, "attention"), (FEEDS, "a feed-forward block")]
                .into_iter()
                .find(|(parts, _)| !has(parts))?;
            Some((*layer, what.to_owned()))
        })
    }

    /// Layers come in a few kinds. A kind that has a part of what another has, and nothing of its
    /// own, has probably lost the rest.
    fn poorer(&self) -> Option<Doubt> {
        let mut kinds: BTreeMap<&BTreeSet<&str>, Vec<usize>> = BTreeMap::new();
        // Kinds are compared in pairs. Layers beyond these are a finding of their own.
        for (layer, modules) in self.0.range(..LAYERS.most) {
            kinds.entry(modules).or_default().push(*layer);
        }
        kinds.iter().find_map(|(modules, layers)| {
            let is_richer =
                |other: &&&BTreeSet<&str>| other.len() > modules.len() && modules.is_subset(other);
            let lost: Vec<&&str> = kinds.keys().find(is_richer)?.difference(modules).collect();
            let is_shared = |module: &&&str| SHARED_PARTS.iter().any(|part| module.contains(part));
            let is_by_design = layers.len() > 1 && lost.iter().all(is_shared);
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
        // A family's first layers may be dense, so the last is the one to look at.
        let mut with_experts = self
            .0
            .iter()
            .rev()
            .filter(|(_, modules)| modules.iter().any(|m| m.contains("experts")));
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
