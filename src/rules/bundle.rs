//! A compiled Mobilint bundle: what its config shows, and what nobody can read.

use super::{Skip, Subject, model_of};
use crate::finding::{Code, Finding};
use crate::provenance::claims;

pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<(), Skip> {
    let Some((draft, bundle)) = subject
        .draft
        .model
        .as_ref()
        .and_then(|m| Some((m, m.bundle()?)))
    else {
        return Ok(());
    };
    let tree = bundle.tree;
    let candidates = bundle.tree.candidates();
    let drafted = tree.draft_tokens - 1;
    let claims = [
        claims::stated(subject.draft),
        claims::in_prose(&subject.draft.card),
    ]
    .concat();
    let named = claims
        .first()
        .map_or("a target that nothing names", |claim| &claim.name);
    let message = format!(
        "the draft is a bundle compiled for Mobilint's NPU, which holds {named} and its EAGLE3 \
         head. Top-k {}, depth {} and {} tokens make a tree of {} of {candidates} candidates",
        tree.topk,
        tree.steps,
        tree.draft_tokens,
        drafted.min(candidates)
    );
    let help = "its taps, its weights and their quantisation are fixed inside the compiled graphs \
                and cannot be audited; measure it on the NPU";
    findings.push(
        Finding::new(Code::CompiledBundle, message, help)
            .at(draft.sizes.label("model_type", "a bundle")),
    );

    let budget = |code, fault: String, nearest: usize| {
        let help = format!("set `num_assistant_tokens`, which counts the root, to {nearest}");
        Finding::new(code, format!("the bundle's tree, {tree}, {fault}"), help)
            .at(bundle.budget_label.clone())
    };
    if drafted == 0 {
        findings.push(budget(Code::TreeBounds, "has only its root".to_owned(), 2));
    } else if drafted > candidates {
        let fault = format!("asks for {drafted} of {candidates} candidates, and is capped");
        findings.push(budget(Code::CappedTree, fault, candidates + 1));
    }

    let target = model_of(subject.target)?;
    for (code, key, own, theirs) in [
        (
            Code::HiddenWidth,
            "hidden_size",
            draft.hidden,
            target.hidden,
        ),
        (
            Code::OtherFamily,
            "num_hidden_layers",
            draft.layers,
            target.layers,
        ),
    ] {
        if own != theirs {
            let message = format!(
                "the bundle holds a target whose `{key}` is {own}, and this one's is {theirs}"
            );
            let finding = Finding::new(code, message, "give the target that it was compiled from");
            findings.push(
                finding
                    .at(draft.sizes.label(key, "the bundle's"))
                    .at(target.sizes.label(key, "the target's")),
            );
        }
    }
    Ok(())
}
