//! Where a release of SGLang reads a list of unquantised modules in its own way.

use crate::checkpoint::Kind;
use crate::checkpoint::skip_list::{Entry, Experts, ModuleList, Patterns, Plain};
use crate::engine::Span;
use crate::engine::forms::{Class, Subject};
use crate::engine::sglang::flags::FP8_SKIP_LIST;
use crate::engine::sglang::releases::v;

/// Where it matches plain entries otherwise than is usual. See `is_layer_skipped` in
/// layers/quantization/utils.py, and layers/quantization/compressed_tensors/utils.py.
const ENTRIES: [(&[&str], Plain, Span); 4] = [
    (
        &["fp8", "mxfp8"],
        Plain::Substring,
        Span::between(v(7), v(11)),
    ),
    (
        &["fp8", "mxfp8", "modelopt"],
        Plain::Parts,
        Span::from(v(11)),
    ),
    (
        &["compressed-tensors", "w8a8_int8"],
        Plain::Substring,
        Span::between(v(7), v(17)),
    ),
    (
        &["compressed-tensors", "w8a8_int8"],
        Plain::LastParts,
        Span::from(v(17)),
    ),
];
/// Where an entry for one expert does not spare them all.
const EXPERTS_TOGETHER: [(&str, Span); 2] =
    [("modelopt", Span::ALWAYS), ("quark", Span::before(v(21)))];
const FP8_READS_ONE_KEY: Span = Span::before(v(7));
const FP8_READS_A_VARIABLE: Span = Span::from(v(10));
const MODELOPT_GLOBS_MATCH_A_PART: Span = Span::from(v(9));

pub fn read(subject: &Subject, list: &mut ModuleList) {
    let release = subject.release;
    let mut changes = ENTRIES.into_iter();
    let change = changes.find(|(schemes, _, span)| subject.has(schemes) && release.has(*span));
    if let Some((_, plain, _)) = change {
        list.matching.plain = plain;
    }
    let holds = |(scheme, span): (&str, Span)| subject.has(&[scheme]) && release.has(span);
    if EXPERTS_TOGETHER.into_iter().any(holds) {
        list.matching.experts = Experts::Together;
    }
    if holds(("modelopt", MODELOPT_GLOBS_MATCH_A_PART)) {
        list.matching.patterns = Patterns::GlobsOfAPart;
    }
    if holds(("fp8", FP8_READS_ONE_KEY)) && list.key != "ignored_layers" {
        list.key = "ignored_layers";
        list.entries.clear();
    }
    if holds(("fp8", FP8_READS_A_VARIABLE))
        && let Some(variable) = release.flags.variable(FP8_SKIP_LIST)
    {
        let names = variable.split(',').map(str::trim);
        let names = names.filter(|name| !name.is_empty());
        list.entries.extend(names.map(Entry::new));
    }
    if let Some(layer) = renamed_layer(subject) {
        for entry in list
            .entries
            .iter_mut()
            .filter(|e| e.text().contains(&layer))
        {
            *entry = Entry::new(entry.text().replace(&layer, "model.decoder"));
        }
    }
}

/// The name in a list that an MTP class changes to its own, `model.decoder`. DeepSeek's class
/// does so for DeepSeek-V3's number alone (models/deepseek_nextn.py, and
/// https://github.com/sgl-project/sglang/pull/34906).
fn renamed_layer(subject: &Subject) -> Option<String> {
    let Kind::Mtp(mtp) = &subject.model.kind else {
        return None;
    };
    let is_since = |patch| subject.release.has(Span::from(v(patch)));
    if subject.is_of(&["glm5_next"]) && is_since(21) {
        Some(mtp.prefix.trim_end_matches('.').to_owned())
    } else if subject.is_of(&["glm5_next"]) {
        Some(format!("model.layers.{}", subject.models.target.layers))
    } else {
        let is_mapped = subject.has(&["fp8", "mxfp8", "modelopt", "compressed-tensors", "quark"]);
        (subject.class() == Class::DeepSeekMtp && is_mapped && is_since(10))
            .then(|| "model.layers.61".to_owned())
    }
}
