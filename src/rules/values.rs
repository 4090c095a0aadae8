//! Sampled rows look like trained weights, and a shipped embedding is the target's. One NaN is
//! damage. For the rest a sample is little evidence, so they only warn.

use super::{Skip, Subject};
use crate::finding::{Code, Finding};
use crate::support::text::join;

/// Unrelated vectors of hundreds of values have a cosine near 0; a fine-tune's stays near 1.
const UNRELATED_COSINE: f64 = 0.3;

pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<(), Skip> {
    let samples = subject.samples;
    let label = |name: &str| {
        subject
            .draft
            .tensors
            .as_ref()
            .map(|t| t.label(name, "sampled"))
    };
    if let Some(fault) = &samples.fault {
        let message = format!("no values were sampled: {fault}");
        findings.push(Finding::new(
            Code::NotSampled,
            message,
            "`draftlock test` reads them all",
        ));
    }

    let mut report = |code, what: &str, holds: fn(&[f64]) -> bool| {
        let names: Vec<&String> = samples
            .values
            .iter()
            .filter(|(_, v)| holds(v))
            .map(|(n, _)| n)
            .collect();
        if let Some(first) = names.first() {
            let message = format!(
                "the sampled rows of the draft's `{}` {what}",
                join(&names).replace(", ", "`, `")
            );
            let help =
                "the export went wrong, or a copy did; `draftlock test` examines every weight";
            findings.push(Finding::new(code, message, help).at(label(first)));
        }
    };
    report(Code::NotANumber, "hold NaN or infinity", |values| {
        values.iter().any(|v| !v.is_finite())
    });
    report(Code::AllZero, "are all zero", |values| {
        values.iter().all(|v| *v == 0.0)
    });

    let unlike = samples
        .embedding
        .filter(|similarity| similarity.distance.is_finite() && !similarity.is_copy());
    if let Some((similarity, draft)) = unlike.zip(subject.draft.model.as_ref()) {
        let message = format!(
            "sampled rows of the draft's embedding differ from the target's by {:.0}%, with a \
             cosine of {:.2}",
            similarity.distance * 100.0,
            similarity.cosine
        );
        let help = if similarity.cosine < UNRELATED_COSINE {
            "they are unrelated: the draft is for another model, or its embedding is random"
        } else {
            "the draft is for a relative of this target, or its embedding was trained with it"
        };
        findings.push(
            Finding::new(Code::UnlikeEmbedding, message, help).at(label(&draft.names.embedding())),
        );
    }
    Ok(())
}
