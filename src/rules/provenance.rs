//! A source ties this draft to this target. Fit cannot: unrelated models share their shapes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Skip, Subject};
use crate::checkpoint::{Claim, Witness, names_a_draft};
use crate::finding::{Code, Finding};
use crate::provenance::claims;
use crate::provenance::lineage::Kinship;
use crate::provenance::name_similarity::look_alike;
use crate::support::secrets;
use crate::support::text::join;

/// What ties the draft to the target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "basis", rename_all = "kebab-case")]
pub enum Provenance {
    /// A file of the draft names a model.
    Declared {
        file: String,
        names: String,
        /// The commit of that model, where the file gives one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        commit: Option<String>,
        target_is: Relation,
    },
    /// The built-in catalogue has the publisher's statement.
    Catalogue {
        url: String,
        names: String,
        target_is: Relation,
    },
    /// The pair file's `[evidence]`: the operator's statement, which nothing confirms.
    Operator {
        url: String,
    },
    /// The target's own MTP layer, or a STANDALONE draft with its token ids, needs no source.
    Construction,
    None,
}

/// What the target is to the model that the draft names.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Relation {
    Same,
    Copy,
    Quantisation,
    /// The named model is a quantisation of the target, or of the same original.
    OtherPrecision,
    OtherCommit,
    FineTune,
    Unidentified,
    OtherModel,
}

pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<(), Skip> {
    let (provenance, finding) = weigh(subject);
    if finding.is_none() && provenance != Provenance::Construction {
        findings.extend(newer_commit(subject));
        findings.extend(disagreement(subject));
    }
    findings.extend(finding);
    Ok(())
}

pub fn of(subject: &Subject) -> Provenance {
    weigh(subject).0
}

fn weigh(subject: &Subject) -> (Provenance, Option<Finding>) {
    let target = subject.target;
    let draft = subject.draft;
    if (draft.is_inside_a_model || draft.is_compiled()) && draft.origin == target.origin {
        return (
            draft
                .model
                .as_ref()
                .map_or(Provenance::None, |_| Provenance::Construction),
            None,
        );
    }
    if draft.model.as_ref().is_some_and(|model| !model.is_head()) {
        // The tokenizer rule reports it if the ids differ or are unknown.
        let both = target.vocabulary.as_ref().zip(draft.vocabulary.as_ref());
        return if both.is_some_and(|(ours, theirs)| ours.conflict(theirs).is_none()) {
            (Provenance::Construction, None)
        } else {
            (Provenance::None, None)
        };
    }

    let closest = subject.lineage.iter().min_by_key(|(_, kinship)| kinship);
    let declared = closest.and_then(|(claim, kinship)| declared(subject, claim, kinship));
    let evidence = subject.pair.intent.evidence.as_ref();
    match (declared, evidence) {
        // With no layout the draft may be STANDALONE, whose card names its own parent.
        (Some((_, Some(_))), _) if draft.model.is_none() => (Provenance::None, None),
        (Some(declared), None) => declared,
        (Some(declared), Some(_))
            if !matches!(closest, Some((_, Kinship::Unidentified { .. }))) =>
        {
            declared
        }
        (_, Some(evidence)) => {
            let url = secrets::redact(&evidence.url);
            let message =
                format!("only the operator's statement ties the draft to this target: {url}");
            let help = "the page is recorded, not read; make sure that it names this very model";
            let label = subject.pair.label(&["evidence", "url"], "stated here");
            let note = Finding::new(Code::OperatorStatement, message, help).at(label);
            (Provenance::Operator { url }, Some(note))
        }
        (None, None) => (Provenance::None, Some(missing(subject))),
    }
}

fn missing(subject: &Subject) -> Finding {
    let first = subject.lineage.first();
    let draft = subject.draft;
    let hint = claims::in_catalogue(draft).into_iter().next();
    let message = match (first, &draft.card.fault, hint) {
        (.., Some(entry)) => format!(
            "the draft's publisher names its target only in words, at {}; they suggest {}",
            entry.source, entry.target
        ),
        (Some((claim, Kinship::Draft)), ..) => {
            format!(
                "{} names {}, which is another draft and no target",
                claim.witness, claim.name
            )
        }
        (Some((claim, _)), ..) => format!(
            "{} names `{}`, which is a training-time path and no repository",
            claim.witness, claim.name
        ),
        (None, Some(fault), _) => {
            format!("the front matter of the draft's card cannot be read: {fault}")
        }
        (None, None, _) => "nothing names the target that the draft was trained for".to_owned(),
    };
    let help = "give the draft's README.md a `base_model`, or put the address of the publisher's \
                statement in the pair file as `[evidence] url`";
    Finding::new(Code::NoProvenance, message, help)
        .at(first.and_then(|(claim, _)| claim.label.clone()))
}

fn newer_commit(subject: &Subject) -> Option<Finding> {
    let (claim, _) = subject
        .lineage
        .iter()
        .find(|(_, kinship)| *kinship == Kinship::Same)?;
    let (named, (_, commit)) = claim
        .commit
        .as_ref()
        .zip(subject.target.identity.as_ref())?;
    (!commit.starts_with(named)).then(|| {
        let message = format!(
            "{} names the target at {named}; it has moved to {commit}, with the same weights",
            claim.witness
        );
        let help = "nothing to do, unless its config or chat template changed with it";
        Finding::new(Code::NewerCommit, message, help).at(claim.label.clone())
    })
}

/// One source may list several models. A second source that lists none of them is a doubt.
fn disagreement(subject: &Subject) -> Option<Finding> {
    let (held, _) = subject.lineage.iter().min_by_key(|(_, kinship)| kinship)?;
    let claims = claims::stated(subject.draft);
    let repo = held.repo.as_ref()?;
    let agrees = |claim: &Claim| {
        claim
            .repo
            .as_ref()
            .is_none_or(|other| look_alike(other, repo))
    };
    let is_alone = |claim: &&Claim| {
        let is_file = matches!(claim.witness, Witness::File(_));
        is_file
            && !claims
                .iter()
                .any(|other| other.witness == claim.witness && agrees(other))
    };
    let in_prose = claims::in_prose(&subject.draft.card);
    let firm = claims
        .iter()
        .filter(|claim| !names_a_draft(&claim.name))
        .find(is_alone);
    let other = firm.or(in_prose.iter().find(|claim| !agrees(claim)))?;
    let message = format!(
        "{} names {}, but {} names {}",
        held.witness, held.name, other.witness, other.name
    );
    let help = "ask the publisher which is right, or measure the pair with `draftlock test`";
    Some(
        Finding::new(Code::SourcesDisagree, message, help)
            .at(other.label.clone())
            .at(held.label.clone()),
    )
}

fn declared(
    subject: &Subject,
    claim: &Claim,
    kinship: &Kinship,
) -> Option<(Provenance, Option<Finding>)> {
    let target = &subject.target.origin;
    let named = &claim.name;
    let measure = "run `draftlock test`, and accept this code with an `[[allow]]` that says why";
    let (target_is, fault) = match kinship {
        Kinship::NoRepository | Kinship::Draft => return None,
        Kinship::Same => (Relation::Same, None),
        Kinship::Copy => (Relation::Copy, None),
        Kinship::Quantisation => {
            let but = format!(", and the target, {target}, is a quantisation of it");
            let help = "most quantisations keep acceptance, but some destroy it; measure the pair";
            (
                Relation::Quantisation,
                Some((Code::Quantised, but, help.into())),
            )
        }
        Kinship::OtherPrecision => {
            let but =
                format!(", which is a quantisation of the same model as the target, {target}");
            let help = "most quantisations keep acceptance, but some destroy it; measure the pair";
            (
                Relation::OtherPrecision,
                Some((Code::Quantised, but, help.into())),
            )
        }
        Kinship::Moved { why } => {
            let commit = claim.commit.as_deref().unwrap_or_default();
            let but = format!(" at {commit}, but the target is {target}, and {why}");
            let help = format!("pin the target to {commit}; or {measure}");
            (Relation::OtherCommit, Some((Code::TargetMoved, but, help)))
        }
        Kinship::Descendant => {
            let but = format!(", and the target, {target}, is a fine-tune of it");
            (
                Relation::FineTune,
                Some((Code::FineTune, but, measure.into())),
            )
        }
        Kinship::Unidentified { why } => {
            let but =
                format!(", and the target, {target}, cannot be shown to be that model: {why}");
            let help =
                format!("give {named} as the target, or vouch for this one with `[evidence]`");
            (
                Relation::Unidentified,
                Some((Code::UnidentifiedTarget, but, help)),
            )
        }
        Kinship::CachedAs { repo } => {
            let but = format!(", but the target is a folder that the hub cache holds as {repo}");
            let help = format!("give {named} as the target, or {repo} by name for a verdict on it");
            (
                Relation::Unidentified,
                Some((Code::UnidentifiedTarget, but, help)),
            )
        }
        Kinship::Different => {
            let but = format!(", but the target is {target}");
            let help = format!(
                "serve this draft with {named}, or use a draft trained for this target; a draft \
                 for another model may load and run, and only be slower"
            );
            (Relation::OtherModel, Some((Code::OtherTarget, but, help)))
        }
    };
    let finding = fault.map(|(code, but, help)| {
        let names = match kinship {
            Kinship::Different => join(subject.lineage.iter().map(|(claim, _)| &claim.name)),
            _ => named.clone(),
        };
        let message = format!("{} names {names} as its target{but}", claim.witness);
        let chosen = |key| subject.pair.label(&["target", key], "the target");
        let finding = Finding::new(code, message, help).at(claim.label.clone());
        finding.at(chosen("repo").or_else(|| chosen("path")))
    });
    let names = named.clone();
    let commit = claim.commit.clone();
    let provenance = match &claim.witness {
        Witness::Catalogue(url) => Provenance::Catalogue {
            url: (*url).to_owned(),
            names,
            target_is,
        },
        Witness::File(file) => Provenance::Declared {
            file: file.clone(),
            names,
            commit,
            target_is,
        },
        Witness::Host => Provenance::Declared {
            file: "MTP layer".to_owned(),
            names,
            commit,
            target_is,
        },
    };
    Some((provenance, finding))
}
