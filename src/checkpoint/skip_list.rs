//! The list of modules that a quantisation leaves in floating point, as an engine reads it.

use super::quantisation::Quantisation;
pub use super::skip_entry::{Entry, Patterns, Plain, Reading};

/// Engines hold each group in one module, and a list may name that.
const FUSED: [(&str, &[&str]); 2] = [
    ("qkv_proj", &["q_proj", "k_proj", "v_proj"]),
    ("gate_up_proj", &["gate_proj", "up_proj"]),
];

/// A quantisation's list, as an engine reads it.
pub struct SkipList<'a> {
    pub quantisation: &'a Quantisation,
    pub reading: Reading,
}

impl SkipList<'_> {
    /// The key that is read, or that would be.
    pub fn key(&self) -> &'static str {
        let mut keys = self.reading.keys.iter();
        keys.find(|key| !self.quantisation.entries(key).is_empty())
            .unwrap_or(&self.reading.keys[0])
    }

    /// Whether a linear module of this name is built quantised.
    pub fn quantises(&self, module: &str) -> bool {
        !self.quantisation.is_selective() && !self.spares(module)
    }

    /// Whether the list names it, or the module that an engine fuses it into.
    pub fn spares(&self, module: &str) -> bool {
        let quantisation = self.quantisation;
        let reading = &self.reading;
        let is_spared = |name: &str| {
            let mut entries = quantisation.entries(self.key()).iter().chain(&reading.more);
            entries.any(|entry| entry.matches(name, reading))
                || quantisation
                    .exceptions
                    .iter()
                    .any(|entry| entry.matches_as_a_pattern(name))
        };
        is_spared(module) || fused_name(module).is_some_and(|fused| is_spared(&fused))
    }

    /// How to spare more modules, so that this reading takes it.
    pub fn advice(&self) -> String {
        let how = match (self.reading.patterns, self.reading.plain) {
            (Patterns::None, Plain::Whole) => {
                ", each by its whole name: no wildcard or part of a name is read there"
            }
            (Patterns::None, _) => ", or the name of their layer: no wildcard is read there",
            (Patterns::Globs, _) => {
                ", best with a pattern that ends in `*` and covers the whole layer"
            }
            (Patterns::Expressions, _) => {
                ", best with a pattern that begins with `re:` and covers the whole layer"
            }
        };
        format!("add them to `{}`{how}", self.key())
    }
}

pub fn fused_name(module: &str) -> Option<String> {
    let (parent, last) = module.rsplit_once('.')?;
    let (fused, _) = FUSED.iter().find(|(_, parts)| parts.contains(&last))?;
    Some(format!("{parent}.{fused}"))
}
