//! How the target is related to each model that the draft names.

use super::name_similarity::look_alike;
use super::relatives::{Relatives, original_of, parents};
use super::{catalogue, claims};
use crate::checkpoint::{Checkpoint, Claim, names_a_draft};
use crate::error::Result;
use crate::pair::RepoId;
use crate::source::{Hub, Source};

const MOST_CLAIMS: usize = 16;

/// The closest relation first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kinship {
    Same,
    /// Another name for the same weights, byte for byte.
    Copy,
    Quantisation,
    /// The named model is a quantisation of the target, or of the target's own original.
    OtherPrecision,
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
    /// The claim names another draft, whose own target is not known.
    Draft,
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
        relatives: Relatives {
            hub,
            source,
            target,
        },
        source,
        target,
    };
    // A draft that was trained further names the draft that it began as. That one's target counts
    // last, after the card's text, since the training may have been for another.
    let (firm, weak) = genealogy
        .all(claims::stated(draft))?
        .into_iter()
        .partition(|(_, kinship)| *kinship < Kinship::Draft);
    let (firm, mut weak): (Vec<_>, Vec<_>) = (firm, weak);
    if !firm.is_empty() {
        return Ok(firm);
    }
    let mut in_prose = Vec::new();
    for claim in claims::in_prose(&draft.card) {
        // The text also names tools and data sets, which have no size in their names and are no models.
        let Some(repo) = &claim.repo else { continue };
        if genealogy.is_called(repo)
            || has_a_size(&repo.name)
            || genealogy.relatives.read(repo)?.is_some()
        {
            in_prose.push(claim);
        }
    }
    if !in_prose.is_empty() {
        return genealogy.all(in_prose);
    }
    for (claim, kinship) in &mut weak {
        if let Some(parent) = &claim.repo {
            *kinship = genealogy.through_draft(parent)?;
        }
    }
    Ok(weak)
}

/// Such as 8B or 135M.
fn has_a_size(name: &str) -> bool {
    let is_size = |word: &str| {
        word.strip_suffix(['b', 'B', 'm', 'M'])
            .is_some_and(|n| n.parse::<f64>().is_ok())
    };
    name.split(['-', '_']).any(is_size)
}

struct Genealogy<'a> {
    relatives: Relatives<'a>,
    source: &'a Source,
    target: &'a Checkpoint,
}

impl Genealogy<'_> {
    fn is_called(&self, name: &RepoId) -> bool {
        let given = self.source.identity().map(|(repo, _)| repo);
        let mut names = given.into_iter().chain(self.source.current_name());
        names.any(|repo| catalogue::is_same(&repo.to_string(), &name.to_string()))
    }

    fn all(&self, mut claims: Vec<Claim>) -> Result<Vec<(Claim, Kinship)>> {
        // A claim that names the target needs no request, and if it holds the rest are moot.
        claims.sort_by_key(|claim| !claim.repo.as_ref().is_some_and(|r| self.is_called(r)));
        let mut related: Vec<(Claim, Kinship)> = Vec::new();
        for claim in claims.into_iter().take(MOST_CLAIMS) {
            if related.iter().all(|(_, kinship)| *kinship != Kinship::Same) {
                let kinship = match &claim.repo {
                    Some(named) => match self.kinship(named, claim.commit.as_deref())? {
                        distant if distant > Kinship::Descendant && self.is_draft(named)? => {
                            Kinship::Draft
                        }
                        kinship => kinship,
                    },
                    None => Kinship::NoRepository,
                };
                related.push((claim, kinship));
            }
        }
        Ok(related)
    }

    fn is_draft(&self, named: &RepoId) -> Result<bool> {
        let by_its_config = self
            .relatives
            .read(named)?
            .map(|relative| relative.is_draft);
        Ok(by_its_config.unwrap_or(names_a_draft(&named.name))
            || !catalogue::for_draft(named).is_empty())
    }

    fn through_draft(&self, parent: &RepoId) -> Result<Kinship> {
        let relative = self.relatives.read(parent)?;
        let entries = catalogue::for_draft(parent);
        let stated = entries
            .iter()
            .filter(|e| e.stated)
            .filter_map(|e| RepoId::parse(e.target));
        let in_its_card = relative
            .iter()
            .flat_map(|relative| parents(&relative.card))
            .cloned();
        let mut kinships = stated
            .chain(in_its_card)
            .map(|target| self.kinship(&target, None));
        let closest = kinships.try_fold(Kinship::Draft, |closest, kinship| {
            kinship.map(|k| closest.min(k))
        })?;
        // It may have been trained for another target since, so the parent's rules none out.
        Ok(if closest <= Kinship::OtherPrecision {
            closest
        } else {
            Kinship::Draft
        })
    }

    fn kinship(&self, named: &RepoId, commit: Option<&str>) -> Result<Kinship> {
        let identity = self.source.identity();
        if let Some((repo, own_commit)) = &identity
            && (self.is_called(named)
                || self
                    .relatives
                    .current_name(named, commit)?
                    .is_some_and(|name| self.is_called(&name)))
        {
            return self.of_namesake(repo, own_commit, commit);
        }
        let comparison = self.relatives.same_weights(named, commit)?;
        if comparison == Ok(true) {
            return Ok(match self.relatives.other_difference(named, commit)? {
                Some(why) => Kinship::Unidentified { why },
                None => Kinship::Copy,
            });
        }

        let is_quantised = self.target.is_in_another_precision();
        let ours = self.relatives.originals()?;
        let is_ours = |repo: &RepoId| {
            ours.iter()
                .any(|own| catalogue::is_same(&own.to_string(), &repo.to_string()))
        };
        if is_ours(named) {
            return Ok(Kinship::Quantisation);
        }
        let relative = self.relatives.read(named)?;
        let theirs = relative
            .as_ref()
            .and_then(|r| original_of(Some(named), &r.card, r.is_quantised));
        if theirs.is_some_and(|theirs| self.is_called(theirs) || is_ours(theirs)) {
            return Ok(Kinship::OtherPrecision);
        }
        if self.relatives.is_ancestor(named)? {
            return Ok(Kinship::Descendant);
        }

        // A like name proves nothing, but it is reason enough not to say "another model".
        let is_alike = identity.iter().any(|(repo, _)| look_alike(repo, named));
        let may_be_a_copy = is_quantised
            || relative.is_some_and(|r| {
                r.is_quantised || parents(&r.card).any(|parent| self.is_called(parent))
            });
        let unidentified = |why: &str| Kinship::Unidentified {
            why: why.to_owned(),
        };
        Ok(match (comparison, identity) {
            (Err(why), Some(_)) if is_alike => unidentified(&why),
            (Ok(_), Some(_)) if is_alike && may_be_a_copy => unidentified(
                "the weights differ, and no card says that one is a quantisation of the other",
            ),
            (_, Some((repo, _))) if self.source.is_folder() => Kinship::CachedAs {
                repo: repo.to_string(),
            },
            (_, Some(_)) => Kinship::Different,
            (Err(why), None) => unidentified(&why),
            (Ok(_), None) => unidentified("its weight files differ from that repository's"),
        })
    }

    /// The target is the named repository, at `commit`.
    fn of_namesake(&self, repo: &RepoId, commit: &str, wanted: Option<&str>) -> Result<Kinship> {
        if self.relatives.has_replaced_weights()
            && self.relatives.same_weights(repo, Some(commit))? == Ok(false)
        {
            let why = "it lies in the hub cache, but its weights are not that commit's".to_owned();
            return Ok(Kinship::Unidentified { why });
        }
        let Some(wanted) = wanted.filter(|wanted| !commit.starts_with(wanted)) else {
            return Ok(Kinship::Same);
        };
        let why = match self.relatives.same_weights(repo, Some(wanted))? {
            Ok(true) => return Ok(Kinship::Same),
            Ok(false) => "its weights have changed since".to_owned(),
            Err(why) => format!("that commit cannot be compared: {why}"),
        };
        Ok(Kinship::Moved { why })
    }
}
