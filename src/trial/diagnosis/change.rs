//! Another way to read a draft, and the edit that would make it so.

use serde_json::{Map, Value};

use crate::checkpoint::Model;
use crate::finding::{Fix, TensorFix};
use crate::runtime::{BlockVariation, Variation};

/// The search judges a block by its first tokens, which a shorter one may give a little better, and
/// an operator may shorten one on purpose. So another size must score this much more.
const BLOCK_SIZE_HANDICAP: f64 = 0.04;

/// An edit, in words and as data.
#[derive(Clone)]
pub struct Change {
    /// What follows "with".
    pub name: String,
    /// The keys of the draft's config that make the change, with their values.
    pub settings: Map<String, Value>,
    pub help: String,
    /// Empty where the edit is not mechanical.
    pub fixes: Vec<Fix>,
}

pub struct Cause {
    pub variation: Variation,
    /// The depth at which it first shows.
    pub depth: usize,
    pub change: Change,
}

impl Cause {
    /// What it is listed as, among the changes that were tried.
    pub fn kind(&self) -> String {
        match self.variation {
            Variation::Block(BlockVariation::MaskToken(_)) => "other mask tokens".to_owned(),
            Variation::Block(BlockVariation::Size(_)) => "other sizes of block".to_owned(),
            _ => self.change.name.clone(),
        }
    }

    /// Whether it is named in place of any rarer changes that do no better.
    pub fn is_usual(&self) -> bool {
        use BlockVariation::{Causal, OtherAnchor, Size};
        matches!(
            self.variation,
            Variation::Block(OtherAnchor { .. } | Size(_) | Causal(_))
        )
    }

    /// How much more than another change it must gain.
    pub fn handicap(&self) -> f64 {
        match self.variation {
            Variation::Block(BlockVariation::Size(_)) => BLOCK_SIZE_HANDICAP,
            _ => 0.0,
        }
    }
}

impl Change {
    pub fn new(name: impl Into<String>, help: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            settings: Map::new(),
            help: help.into(),
            fixes: Vec::new(),
        }
    }

    pub fn in_config(draft: &Model, name: String, settings: &[(&str, Value)]) -> Self {
        let edit = |(key, value): &(&str, Value)| {
            format!("`{key}` to {}", value.to_string().replace(',', ", "))
        };
        let edits: Vec<String> = settings.iter().map(edit).collect();
        let help = format!("set {} in the draft's config.json", edits.join(" and "));
        let owned = |(key, value): &(&str, Value)| ((*key).to_owned(), value.clone());
        Self {
            settings: settings.iter().map(owned).collect(),
            fixes: settings
                .iter()
                .map(|(key, value)| draft.sizes.root().set(key, value.clone()))
                .collect(),
            ..Self::new(name, help)
        }
    }

    pub fn fixed_by(mut self, fixes: impl IntoIterator<Item = Fix>) -> Self {
        self.fixes.extend(fixes);
        self
    }

    pub fn in_weights(self, fixes: impl IntoIterator<Item = TensorFix>) -> Self {
        self.fixed_by(fixes.into_iter().map(Fix::Tensors))
    }

    pub fn by(self, variation: Variation) -> Cause {
        Cause {
            variation,
            depth: 1,
            change: self,
        }
    }
}
