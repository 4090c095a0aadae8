//! What each layer of a block draft sees.

use serde_json::Value;

use super::keys::{BlockKeys, Place, Stated};
use crate::checkpoint::family::parts::{DEFAULT_FULL_LAYERS, DEFAULT_WINDOW};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mask {
    /// How many positions it sees, where that is not all of them.
    pub window: Option<usize>,
    /// Whether a position of the block is kept from those after it.
    pub is_causal: bool,
}

impl BlockKeys {
    fn is_qwen3(&self) -> bool {
        let model_type = self.at(Place::Top, "model_type");
        model_type.is_some_and(|stated| *stated.value == "qwen3")
    }

    /// `sliding_window` as transformers hands it to an engine. Qwen3's class clears it unless
    /// `use_sliding_window` is on.
    pub fn loaded_window(&self) -> Option<usize> {
        let stated = self.at(Place::Top, "sliding_window");
        match self.flag_at(Place::Top, "use_sliding_window") {
            _ if !self.is_qwen3() => stated?.index(),
            _ if self.is_null_at(Place::Top, "sliding_window") => None,
            Some(true) => stated.map_or(Some(DEFAULT_WINDOW), |stated| stated.index()),
            _ => None,
        }
    }

    pub fn nested_window(&self) -> Option<usize> {
        self.at(Place::Nested, "swa_window_size")?.index()
    }

    /// Which layers `layer_types` calls sliding. Qwen3's class fills that list in.
    pub fn typed_as_sliding(&self, layers: usize) -> Vec<bool> {
        let types = self.at(Place::Top, "layer_types");
        let types = types.and_then(|stated| stated.value.as_array());
        let full = self.at(Place::Top, "max_window_layers");
        let full = full.and_then(|stated| stated.index());
        let slides = |layer: usize| match types {
            Some(types) => types.get(layer).and_then(Value::as_str) == Some("sliding_attention"),
            None => {
                self.is_qwen3()
                    && self.loaded_window().is_some()
                    && layer >= full.unwrap_or(DEFAULT_FULL_LAYERS)
            }
        };
        (0..layers).map(slides).collect()
    }

    /// Which layers have a window: `use_swa` gives one to all, where `layer_types` names none.
    pub fn sliding(&self, layers: usize) -> Vec<bool> {
        let typed = self.typed_as_sliding(layers);
        let is_for_all = self.flag_at(Place::Nested, "use_swa") == Some(true);
        if is_for_all && !typed.contains(&true) {
            vec![true; layers]
        } else {
            typed
        }
    }

    /// The key that says of every layer whether it is causal.
    pub fn causality(&self) -> Option<Stated<'_>> {
        self.first("is_causal causal")
    }

    /// As the draft was trained. Where no key says otherwise, just the sliding layers are causal.
    pub fn masks(&self, layers: usize) -> Vec<Mask> {
        let stated = self.first("swa_window_size sliding_window");
        let window = stated.and_then(|key| key.index()).or(self.loaded_window());
        let causality = self.causality().and_then(|key| key.value.as_bool());
        let is_dflash2 = self.text("speculators_model_type") == Some("dflash2");
        let sees_ahead = self.flag_at(Place::Speculator, "sliding_window_non_causal");
        let mask = |(slides, is_typed): (bool, bool)| Mask {
            window: window.filter(|_| slides),
            is_causal: causality.unwrap_or(is_typed && !sees_ahead.unwrap_or(is_dflash2)),
        };
        let sliding = self.sliding(layers).into_iter();
        sliding
            .zip(self.typed_as_sliding(layers))
            .map(mask)
            .collect()
    }
}
