//! Where a release of SGLang reads a list of unquantised modules in its own way.

use super::flags::FP8_SKIP_LIST;
use super::releases;
use crate::checkpoint::quantisation::Quantisation;
use crate::checkpoint::skip_list::{Entry, SkipList};
use crate::engine::{Release, skip_list};

pub fn read<'a>(release: &Release, quantisation: &'a Quantisation) -> SkipList<'a> {
    let mut list = skip_list::usual(quantisation);
    let scheme = &*quantisation.scheme;
    let mut changes = releases::SKIP_LIST_ENTRIES.into_iter();
    if let Some((_, plain, _)) =
        changes.find(|(name, _, span)| *name == scheme && release.has(*span))
    {
        list.reading.plain = plain;
    }
    if scheme == "fp8" && release.has(releases::FP8_READS_ONE_KEY) {
        list.reading.keys = &["ignored_layers"];
    }
    if scheme == "fp8"
        && release.has(releases::FP8_SKIP_LIST_VARIABLE)
        && let Some(variable) = release.flags.variable(FP8_SKIP_LIST)
    {
        let names = variable.split(',').map(str::trim);
        let names = names.filter(|name| !name.is_empty());
        list.reading.more = names.map(Entry::new).collect();
    }
    list
}
