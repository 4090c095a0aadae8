//! How the target is related to each model that the draft names.

use super::card::{Card, Claim};
use super::{CARD, Checkpoint, Reader};
use crate::error::{ErrorKind, Result};
use crate::finding::Side;
use crate::pair::RepoId;
use crate::source::{Hub, Source};

/// Cards that are read on the way from a fine-tune to its ancestors.
const MOST_ANCESTORS: usize = 8;
const MOST_CLAIMS: usize = 16;

/// The closest relation first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kinship {
    Same,
    /// Another name for the same weights, byte for byte.
    Copy,
    Quantisation,
    /// The named repository, but its weights are not known to be those of the named commit.
    Moved {
        why: String,
    },
    Descendant,
    /// Neither confirmed nor ruled out.
    Unidentified {
        why: String,
    },
    /// A folder that the hub cache holds under another name.
    CachedAs {
        repo: String,
    },
    Different,
    /// The claim names no repository.
    NoRepository,
}

pub fn relate(
    hub: &Hub,
    source: &Source,
    target: &Checkpoint,
    draft: &Checkpoint,
) -> Result<Vec<(Claim, Kinship)>> {
    let genealogy = Genealogy {
        hub,
        source,
        target,
    };
    let mut claims = draft.claims();
    // A claim that names the target needs no request, and if it holds the rest are moot.
    claims.sort_by_key(|claim| !genealogy.is_named(claim));
    let mut related: Vec<(Claim, Kinship)> = Vec::new();
    for claim in claims.into_iter().take(MOST_CLAIMS) {
        if related.iter().all(|(_, kinship)| *kinship != Kinship::Same) {
            let kinship = genealogy.kinship(&claim)?;
            related.push((claim, kinship));
        }
    }
    Ok(related)
}

struct Genealogy<'a> {
    hub: &'a Hub,
    source: &'a Source,
    target: &'a Checkpoint,
}

impl Genealogy<'_> {
    fn is_named(&self, claim: &Claim) -> bool {
        (claim.repo.as_ref()).is_some_and(|named| self.is_called(named))
    }

    fn is_called(&self, name: &RepoId) -> bool {
        let given = self.source.identity().map(|(repo, _)| repo);
        (given.into_iter().chain(self.source.current_name())).any(|repo| repo.is(name))
    }

    /// Whether `named` is a name that the target had before it was renamed.
    fn was_called(&self, named: &RepoId, commit: Option<&str>) -> Result<bool> {
        let other = self.optional(self.hub.open_remembered(named, commit))?;
        let current = other.ok().and_then(|other| other.current_name());
        Ok(current.is_some_and(|name| self.is_called(&name)))
    }

    fn kinship(&self, claim: &Claim) -> Result<Kinship> {
        let Some(named) = &claim.repo else {
            return Ok(Kinship::NoRepository);
        };
        let identity = self.source.identity();
        if let Some((_, commit)) = &identity
            && (self.is_named(claim) || self.was_called(named, claim.commit.as_deref())?)
        {
            return Ok(match &claim.commit {
                Some(wanted) if !commit.starts_with(wanted) => {
                    match self.same_weights(named, Some(wanted))? {
                        Ok(true) => Kinship::Same,
                        Ok(false) => moved("its weights have changed since"),
                        Err(why) => moved(&format!("that commit cannot be compared: {why}")),
                    }
                }
                _ => Kinship::Same,
            });
        }

        let comparison = self.same_weights(named, claim.commit.as_deref())?;
        let card = &self.target.card;
        let is_parent = parents(card).any(|parent| parent.is(named));
        let retrained = (card.relation.as_deref()).is_some_and(|relation| relation != "quantized");
        let quantised = (self.target.model.as_ref()).is_some_and(|model| model.quantised);
        // The hub's own "quantized" tag is a guess, so the config has to say it.
        let is_quantisation = is_parent && quantised && !retrained && card.base_models.len() == 1;
        let namesake =
            (identity.iter()).any(|(repo, _)| repo.name.eq_ignore_ascii_case(&named.name));

        Ok(match (comparison, identity) {
            (Ok(true), _) => Kinship::Copy,
            _ if is_quantisation => Kinship::Quantisation,
            _ if self.descends_from(named)? => Kinship::Descendant,
            (Err(why), Some(_)) if namesake => Kinship::Unidentified { why },
            (_, Some((repo, _))) if self.source.is_folder() => Kinship::CachedAs {
                repo: repo.to_string(),
            },
            (_, Some(_)) => Kinship::Different,
            (Err(why), None) => Kinship::Unidentified { why },
            (Ok(false), None) => Kinship::Unidentified {
                why: "its weight files differ from that repository's".to_owned(),
            },
        })
    }

    /// Whether `repo` has the target's weight files, or why that cannot be told.
    fn same_weights(
        &self,
        repo: &RepoId,
        commit: Option<&str>,
    ) -> Result<std::result::Result<bool, String>> {
        let Some(tensors) = &self.target.tensors else {
            return Ok(Err("the target's weights cannot be read".to_owned()));
        };
        let other = self.hub.open_remembered(repo, commit);
        self.optional(other.and_then(|other| self.source.has_same(&tensors.files(), &other)))
    }

    fn descends_from(&self, named: &RepoId) -> Result<bool> {
        let mut ancestors: Vec<RepoId> = parents(&self.target.card).cloned().collect();
        for next in 0..MOST_ANCESTORS {
            if next == ancestors.len() || ancestors.iter().any(|repo| repo.is(named)) {
                break;
            }
            let source = self.hub.open_remembered(&ancestors[next], None);
            let card = source.and_then(|s| Ok(Reader::new(Side::Target, &s, &[CARD])?.card()));
            ancestors.extend(parents(&self.optional(card)?.unwrap_or_default()).cloned());
        }
        Ok(ancestors.iter().any(|repo| repo.is(named)))
    }

    /// A third repository may be gated or gone. A broken network is an error, lest it be taken
    /// for evidence, except that a pair of folders must be auditable without one.
    fn optional<T>(&self, result: Result<T>) -> Result<std::result::Result<T, String>> {
        match result {
            Ok(value) => Ok(Ok(value)),
            Err(error) if error.kind == ErrorKind::Unavailable => Ok(Err(error.message)),
            Err(_) if self.source.is_folder() => Ok(Err("the hub cannot be reached".to_owned())),
            Err(error) => Err(error),
        }
    }
}

fn moved(why: &str) -> Kinship {
    Kinship::Moved {
        why: why.to_owned(),
    }
}

fn parents(card: &Card) -> impl Iterator<Item = &RepoId> {
    (card.base_models.iter()).filter_map(|claim| claim.repo.as_ref())
}
