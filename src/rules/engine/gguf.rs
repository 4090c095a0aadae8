//! A pair with a GGUF in it, to which no engine's rules by release apply.

use super::not_audited;
use crate::checkpoint::{Checkpoint, GgufVocabulary};
use crate::engine::{self, ENGINES};
use crate::finding::Finding;
use crate::pair::Method;
use crate::rules::Subject;

/// Absent if neither side is one.
pub fn check(subject: &Subject) -> Option<Vec<Finding>> {
    let Subject {
        pair,
        target,
        draft,
        ..
    } = *subject;
    let side = [target, draft]
        .into_iter()
        .find(|own| own.gguf.is_some())?
        .side;
    let named = pair.intent.engine.as_ref();
    let mut findings = Vec::new();
    // The method is all that tells of a draft whose architecture is not read.
    let is_standalone = match &draft.model {
        Some(model) => !model.is_head(),
        None => pair.intent.method == Some(Method::Standalone),
    };
    if let (true, Some(ours), Some(theirs)) = (is_standalone, vocabulary(target), vocabulary(draft))
    {
        let engines = named.map_or(ENGINES.to_vec(), |own| {
            Vec::from_iter(engine::named(&own.name))
        });
        findings.extend(
            engines
                .iter()
                .filter_map(|own| own.check_gguf_vocabularies(ours, theirs)),
        );
    }
    findings.extend(named.map(|engine| {
        let why = format!("the {side} is a GGUF, and how a release loads one is not audited");
        not_audited(engine, &why).at(pair.label(&["engine", "name"], "named here"))
    }));
    Some(findings)
}

fn vocabulary(checkpoint: &Checkpoint) -> Option<&GgufVocabulary> {
    checkpoint.gguf.as_ref()?.vocabulary.as_deref()
}
