//! Evidence, waivers and measurements are about the models that they were recorded with.

use crate::audit::ResolvedPair;
use crate::finding::{Code, Finding, Side};
use crate::outcome::Outcome;
use crate::pair::{Allow, Pair};
use crate::record::{History, Record, settings};
use crate::rules::BEFORE_ITS_RELEASES;
use crate::rules::provenance::Provenance;
use crate::support::secrets::publishable;

/// A finding of these families says nothing of the weights, so its waiver does not lapse with them.
const OF_THE_SETTINGS: [&str; 5] = ["engine::", "tree::", "revision::", "record::", "policy::"];

fn with_a_draft(history: &History) -> impl DoubleEndedIterator<Item = &Record> + Clone {
    let records = history.records.iter().map(|stored| &stored.record);
    records.filter(|record| record.deployment.draft.is_some())
}

/// The record of other weights for which the pair's `[evidence]` was given, unless it has been
/// stated for these too.
pub fn evidence<'a>(history: &'a History, pair: &Pair, now: &ResolvedPair) -> Option<&'a Record> {
    let stated = settings::as_recorded(&pair.intent, None).evidence;
    let mut with_it = with_a_draft(history).filter(|record| {
        pair.speculates() && stated.is_some() && record.pair_file.evidence == stated
    });
    let vouches = |record: &Record| {
        record.deployment.has_the_weights_of(now)
            && matches!(record.deployment.provenance, Provenance::Operator { .. })
            && record.finding(Code::OldEvidence).is_none()
    };
    let is_stated = with_it.clone().any(vouches);
    with_it.rfind(|record| !is_stated && !record.deployment.has_the_weights_of(now))
}

/// Where the pair's provenance rests on evidence that has lapsed.
pub fn old_evidence(history: &History, pair: &Pair, now: &ResolvedPair) -> Option<[Finding; 2]> {
    let rests_on_it = matches!(now.provenance, Provenance::Operator { .. });
    let number = evidence(history, pair, now).filter(|_| rests_on_it)?.number;
    let message =
        format!("`[evidence]` was given for the weights of record {number}, which have changed");
    let help = "if the statement covers the new weights, give it again with `draftlock upgrade --evidence URL`";
    let label = pair.label(&["evidence", "url"], "as it was");
    Some([
        Finding::new(
            Code::NoProvenance,
            "nothing ties these weights of the draft and the target together",
            help,
        ),
        Finding::new(Code::OldEvidence, message, help).at(label),
    ])
}

/// One for each `[[allow]]` that was recorded for other models or another finding than it now
/// accepts. The codes in `restated` have been given a reason for this very pair.
pub fn waivers(
    history: &History,
    pair: &Pair,
    outcome: &Outcome,
    restated: &[String],
) -> Vec<Finding> {
    let lapsed = |(index, allow): (usize, &Allow)| {
        let code = Code::parse(&allow.code).filter(|_| !restated.contains(&allow.code))?;
        let why = why_it_lapses(code, &given_for(history, allow), pair, outcome)?;
        let message = format!("the `[[allow]]` for `{}` was given for {why}", allow.code);
        let help = format!(
            "if it still holds, give it again with `draftlock upgrade --allow {} --reason TEXT`",
            allow.code
        );
        let label = pair.label(&["allow", &index.to_string(), "reason"], "as it was");
        Some(Finding::new(Code::OldAllow, message, help).at(label))
    };
    let entries = pair.intent.allow.iter().enumerate();
    entries
        .filter(|_| pair.speculates())
        .filter_map(lapsed)
        .collect()
}

/// The records that have this entry. One for a mode is written after the record that it is for.
fn given_for<'a>(history: &'a History, allow: &Allow) -> Vec<&'a Record> {
    let mut records: Vec<&Record> = with_a_draft(history)
        .filter(|r| r.has_allow(allow))
        .collect();
    if allow.code == Code::ModeNotRecorded.id()
        && let Some(newest) = with_a_draft(history).next_back()
        && newest
            .pair_file
            .allow
            .iter()
            .all(|old| old.code != allow.code)
    {
        records.push(newest);
    }
    records
}

fn why_it_lapses(
    code: Code,
    given_for: &[&Record],
    pair: &Pair,
    outcome: &Outcome,
) -> Option<String> {
    let number = given_for.last()?.number;
    let now = &outcome.deployment;
    let findings = outcome.assessment.findings.iter();
    let accepted: Vec<&Finding> = findings
        .filter(|f| f.code == code && f.allowed.is_some())
        .collect();
    let has_run = |mode| outcome.trial.iter().any(|trial| trial.has_run(mode));
    let vouches_for_weights = match code {
        Code::ModeNotRecorded => !pair.intent.mode.iter().all(has_run),
        _ => {
            !accepted.is_empty()
                && !OF_THE_SETTINGS
                    .iter()
                    .any(|family| code.id().starts_with(family))
        }
    };
    if vouches_for_weights
        && !given_for
            .iter()
            .any(|r| r.deployment.has_the_weights_of(now))
    {
        return Some(format!(
            "the weights of record {number}, which have changed"
        ));
    }
    let is_new = |finding: &&Finding| {
        !given_for
            .iter()
            .any(|record| has_seen(record, finding, now))
    };
    let new = accepted.into_iter().find(is_new)?;
    Some(format!(
        "record {number}, which does not have this finding: {}",
        new.message
    ))
}

fn has_seen(record: &Record, finding: &Finding, now: &ResolvedPair) -> bool {
    let code = finding.code;
    // A later release may word a finding about the same pair differently.
    let is_the_same_pair = record.deployment.serves_as(now) && !code.needs_trial();
    let could_not_tell = code.needs_trial() && record.trial.is_none();
    let wanted = gist(code, &publishable(&finding.message), now);
    let mut alike = record.findings.iter().filter(|old| old.code == code.id());
    is_the_same_pair
        || could_not_tell
        || alike.any(|old| gist(code, &old.message, &record.deployment) == wanted)
}

/// A message without what changes although the fault does not: commits, releases and measured figures.
fn gist(code: Code, message: &str, deployment: &ResolvedPair) -> String {
    match code {
        Code::WeakMode => message.split(": ").next().unwrap_or(message).to_owned(),
        _ if code.needs_trial() => String::new(),
        _ => {
            let message = message.split(BEFORE_ITS_RELEASES).next().unwrap_or(message);
            let origins = deployment
                .models()
                .map(|(_, model)| model.origin.to_string());
            let release = deployment
                .effective
                .iter()
                .map(|effective| effective.release.clone());
            origins
                .chain(release)
                .fold(message.to_owned(), |text, name| text.replace(&name, ""))
        }
    }
}

/// For a static record: what has changed since the pair was last run, or first audited.
pub fn untried(history: &History, now: &ResolvedPair) -> Option<Finding> {
    let draft = now.draft.as_ref()?;
    let has_this_draft = |record: &Record| {
        record
            .deployment
            .draft
            .iter()
            .any(|old| old.has_the_weights_of(draft))
    };
    let measured = || with_a_draft(history).filter(|record| record.trial.is_some());
    let help =
        "`draftlock upgrade` measures the pair, and compares it with any earlier measurement";
    let Some(last) = measured().next_back() else {
        let first = with_a_draft(history).find(|record| has_this_draft(record))?;
        let message = "the target's weights have changed under the same draft, and nothing was run";
        let finding = Finding::new(Code::UntriedWeights, message, help);
        return Some(finding).filter(|_| !first.deployment.has_the_weights_of(now));
    };
    let (code, what) = if !measured().any(|record| record.deployment.has_the_weights_of(now)) {
        let side = if has_this_draft(last) {
            Side::Target
        } else {
            Side::Draft
        };
        (Code::UntriedWeights, format!("the {side}'s weights have"))
    } else if !measured().any(|record| record.deployment.drafts_as(now, false)) {
        (Code::LowerBaseline, "what the engine reads has".to_owned())
    } else {
        return None;
    };
    let figure = last.trial.as_ref()?.headline().unwrap_or_default();
    let message = format!(
        "{what} changed since record {} measured {figure}, and nothing was run",
        last.number
    );
    Some(Finding::new(code, message, help))
}
