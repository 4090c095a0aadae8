//! The statements that tie a draft to a target, from every source that we read.

use super::catalogue::{self, Declared};
use super::name_similarity::look_alike;
use crate::checkpoint::{Card, Checkpoint, Claim, Witness};

/// The models that a draft is said to be for, by anything firmer than its card's text.
pub fn stated(draft: &Checkpoint) -> Vec<Claim> {
    if draft.is_inside_a_model {
        let host = |(repo, commit)| Claim::new(&format!("{repo}@{commit}"), Witness::Host, None);
        return draft.identity.clone().map(host).into_iter().collect();
    }
    let declared = in_catalogue(draft)
        .into_iter()
        .filter(|entry| entry.stated)
        .map(|entry| Claim::new(entry.target, Witness::Catalogue(entry.source), None));
    let mut claims = draft.card.base_models.clone();
    claims.extend(draft.verifier().into_iter().chain(declared));
    claims
}

/// The target that the card's text names. A text that seems to name several unlike models names none.
pub fn in_prose(card: &Card) -> Vec<Claim> {
    let claims = card.in_prose();
    let repos: Vec<_> = claims.iter().flat_map(|claim| &claim.repo).collect();
    if repos.iter().all(|repo| look_alike(repo, repos[0])) {
        claims
    } else {
        Vec::new()
    }
}

pub fn in_catalogue(draft: &Checkpoint) -> Vec<Declared> {
    match &draft.identity {
        Some((repo, _)) => catalogue::for_draft(repo),
        None => Vec::new(),
    }
}
