//! How each release reads each scheme's list of unquantised modules.

use super::sglang::{flags::FP8_SKIP_LIST, releases};
use super::{EngineId, Release};
use crate::checkpoint::quantisation::Quantisation;
use crate::checkpoint::skip_list::{Entry, Patterns, Plain, Reading, SkipList};

impl Release {
    pub fn skip_list<'a>(&self, quantisation: &'a Quantisation) -> SkipList<'a> {
        let sglang_has = |span| self.id() == EngineId::Sglang && self.has(span);
        let scheme = &*quantisation.scheme;
        let (keys, patterns): (&[&str], _) = match scheme {
            "fp8" if sglang_has(releases::FP8_READS_ONE_KEY) => {
                (&["ignored_layers"], Patterns::None)
            }
            "fp8" => (
                &["ignored_layers", "modules_to_not_convert"],
                Patterns::None,
            ),
            "compressed-tensors" => (&["ignore"], Patterns::Expressions),
            "modelopt" => (&["exclude_modules", "ignore"], Patterns::Globs),
            _ => (&["modules_to_not_convert"], Patterns::None),
        };
        let mut changes = releases::SKIP_LIST_ENTRIES.into_iter();
        let plain = match changes.find(|(name, _, span)| *name == scheme && sglang_has(*span)) {
            Some((_, plain, _)) => plain,
            None if matches!(scheme, "fp8" | "compressed-tensors") => Plain::Whole,
            None => Plain::Substring,
        };
        let variable = (self.flags.env.get(FP8_SKIP_LIST))
            .filter(|_| scheme == "fp8" && sglang_has(releases::FP8_SKIP_LIST_VARIABLE));
        let more = variable
            .iter()
            .flat_map(|list| list.split(','))
            .map(str::trim);
        SkipList {
            quantisation,
            reading: Reading {
                keys,
                plain,
                patterns,
                more: more
                    .filter(|name| !name.is_empty())
                    .map(Entry::new)
                    .collect(),
            },
        }
    }
}
