//! A source ties this draft to this target. Fit cannot: unrelated models share their shapes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Skip, Subject, tokenizer};
use crate::checkpoint::Claim;
use crate::checkpoint::lineage::Kinship;
use crate::finding::{Code, Finding};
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
    /// The pair file's `[evidence]`: the operator's statement, which nothing confirms.
    Operator {
        url: String,
    },
    /// A STANDALONE draft with the target's token ids needs no source.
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
    OtherCommit,
    FineTune,
    Unidentified,
    OtherModel,
}

pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<(), Skip> {
    findings.extend(weigh(subject).1);
    Ok(())
}

pub fn of(subject: &Subject) -> Provenance {
    weigh(subject).0
}

fn weigh(subject: &Subject) -> (Provenance, Option<Finding>) {
    let (target, draft) = (subject.target, subject.draft);
    if draft.model.as_ref().is_some_and(|model| !model.is_head()) {
        // The tokenizer rule reports it if the ids differ or are unknown.
        let both = target.vocabulary.as_ref().zip(draft.vocabulary.as_ref());
        return match both.is_some_and(|(ours, theirs)| tokenizer::conflict(ours, theirs).is_none())
        {
            true => (Provenance::Construction, None),
            false => (Provenance::None, None),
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
    let path = subject.lineage.first().map(|(claim, _)| claim);
    let message = match (path, &subject.draft.card.fault) {
        (Some(claim), _) => format!(
            "the draft's {} names `{}`, which is a training-time path and no repository",
            claim.file, claim.name
        ),
        (None, Some(fault)) => {
            format!("the front matter of the draft's card cannot be read: {fault}")
        }
        (None, None) => "nothing names the target that the draft was trained for".to_owned(),
    };
    let help = "give the draft's README.md a `base_model`, or put the address of the publisher's \
                statement in the pair file as `[evidence] url`";
    Finding::new(Code::NoProvenance, message, help).at(path.and_then(|claim| claim.label.clone()))
}

fn declared(
    subject: &Subject,
    claim: &Claim,
    kinship: &Kinship,
) -> Option<(Provenance, Option<Finding>)> {
    let (target, named) = (&subject.target.origin, &claim.name);
    let measure = "run `draftlock test`, and accept this code with an `[[allow]]` that says why";
    let (target_is, fault) = match kinship {
        Kinship::NoRepository => return None,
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
        Kinship::Moved { why } => {
            let commit = claim.commit.as_deref().unwrap_or_default();
            let but = format!(" at {commit:.7}, but the target is {target}, and {why}");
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
        let message = format!(
            "the draft's {} names {names} as its target{but}",
            claim.file
        );
        let chosen = |key| subject.pair.label(&["target", key], "the target");
        let finding = Finding::new(code, message, help).at(claim.label.clone());
        finding.at(chosen("repo").or_else(|| chosen("path")))
    });
    let provenance = Provenance::Declared {
        file: claim.file.clone(),
        names: named.clone(),
        commit: claim.commit.clone(),
        target_is,
    };
    Some((provenance, finding))
}
