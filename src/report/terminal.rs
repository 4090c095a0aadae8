//! Reports for people. The verdict comes last, where a terminal leaves it in view.

use std::io;

use clap::builder::styling::Style;

use super::diagnostic::Diagnostic;
use super::style::{caution, findings, has_colour, styled, verdict_word};
use super::summary::Summary;
use super::{Event, Exit, engines, history, measured};
use crate::error::Error;
use crate::finding::{Code, Explanation, Finding, Severity, Verdict};
use crate::outcome::Outcome;
use crate::pair::{RepoId, folder_of};
use crate::provenance::catalogue::{self, Declared};
use crate::rules::Assessment;
use crate::support::text::{count, join, printable};
use crate::trial::generate::Completion;
use crate::workflow::every_release::EveryRelease;
use crate::workflow::fix::Fixed;
use crate::workflow::sync::Synced;
use crate::workflow::upgrade::Upgraded;
use crate::workflow::verify::Verified;

/// For stderr.
pub fn error(pair: Option<&str>, error: &Error) -> String {
    let text = Diagnostic::of_error(pair, error).render(has_colour(&io::stderr()));
    text.trim_end().to_owned()
}

/// For stdout.
pub fn event(pair: &str, event: &Event) -> String {
    match event {
        Event::Judged { outcome, locked } => {
            let mut summary = summary_of(outcome);
            locked.iter().for_each(|locked| summary.written(locked));
            judged(pair, outcome.verdict, &outcome.assessment, summary)
        }
        Event::JudgedOnEveryRelease(every) => on_every_release(pair, every),
        Event::Scanned(scan) => super::scan::text(scan),
        Event::Verified(verified) => self::verified(pair, verified),
        Event::Upgraded(upgraded) => self::upgraded(pair, upgraded),
        Event::Fixed(fixed) => self::fixed(pair, fixed),
        Event::Restored(restored) if restored.locked.is_none() => {
            let mut summary = Summary::default();
            summary.row("record", "nothing was restored");
            judged(pair, restored.verdict, &restored.assessment, summary)
        }
        Event::Restored(restored) => {
            caution(&restored.assessment);
            history::restoration(pair, restored)
        }
        Event::Synced(synced) => self::synced(pair, synced),
        Event::Exported(exported) => {
            caution(&exported.assessment);
            let written = exported
                .written
                .as_ref()
                .map(|path| printable(&format!("wrote {}\n", path.display())));
            exported.text.clone().or(written).unwrap_or_default()
        }
        Event::Logged(entries) => history::log(pair, entries),
        Event::Compared(compared) => history::side_by_side(pair, compared),
        Event::Generated {
            generated,
            verdict: Some(verdict),
        } if generated.completions.is_none() => {
            let assessment = &generated.assessment;
            findings(assessment.findings.iter(), &io::stdout())
                + &last_line(pair, *verdict, assessment)
        }
        Event::Generated { generated, .. } => {
            caution(&generated.assessment);
            let texts = generated
                .completions
                .iter()
                .flatten()
                .map(|c| completion(pair, c));
            texts.collect::<Vec<_>>().join("\n")
        }
        Event::Measured {
            measured,
            verdict: Some(verdict),
            ..
        } if measured.measurement.is_none() => {
            judged(pair, *verdict, &measured.assessment, Summary::default())
        }
        Event::Measured {
            measured, locked, ..
        } => measured::text(pair, measured, locked.as_deref()),
        Event::Completions(script) => script.clone(),
        Event::Created {
            path,
            assessment,
            is_deployed,
        } => {
            caution(assessment);
            let has_errors = *is_deployed && event.verdict().is_some();
            let next = if has_errors || assessment.rules_out_loading() {
                format!(
                    "next: fix the errors above, in the models or in that file, and run `draftlock check {pair}`"
                )
            } else if *is_deployed {
                format!(
                    "next: `draftlock lock {pair}` tests and records it, and `draftlock sync {pair}` pins the deployment to that record"
                )
            } else {
                format!(
                    "next: `draftlock test {pair}`, or `draftlock lock {pair}` to keep a record"
                )
            };
            printable(&format!("wrote {}\n{next}\n", path.display()))
        }
        Event::Suggested { target, drafts } => suggestions(target, drafts),
        Event::Listed(all) => Vec::from_iter(all.iter().map(engines::listing)).join("\n"),
        Event::Explained(all) => all.iter().map(explanation).collect::<Vec<_>>().join("\n"),
        Event::Shown(stored) => history::record(pair, stored),
    }
}

fn suggestions(target: &RepoId, drafts: &[Declared]) -> String {
    if drafts.is_empty() {
        return format!("the catalogue has no draft for {target}\n");
    }
    let mut summary = Summary::default();
    for entry in drafts {
        let is_its_own = catalogue::is_same(entry.target, &target.to_string());
        let caveat = match (is_its_own, entry.stated) {
            (true, true) => String::new(),
            (true, false) => " (only suggested: the source names the target in words)".to_owned(),
            (false, _) => format!(" (for {}, which has a like name)", entry.target),
        };
        summary.row(entry.method, format!("{}{caveat}", entry.draft));
        summary.row("", entry.source);
    }
    format!(
        "{} for {target}\n{}",
        count(drafts.len(), "declared draft"),
        summary.text()
    )
}

fn explanation(explanation: &Explanation) -> String {
    let mut summary = Summary::default();
    summary.row("harm", &explanation.harm);
    summary.row("example", &explanation.example);
    summary.row("fix", &explanation.fix);
    let heading = format!("{}[{}]", explanation.severity, explanation.code);
    format!(
        "{}\n{}",
        styled(&heading, Style::new().bold()),
        summary.text()
    )
}

/// The last line of a run over several pairs, so that an early failure is not scrolled away.
pub fn tally(exits: &[Exit], noun: &str) -> String {
    let groups: [(&[Exit], &str); 3] = [
        (&[Exit::Fail], "failed"),
        (&[Exit::Unproven], "unproven"),
        (&[Exit::BadInput, Exit::Environment], "stopped by an error"),
    ];
    let parts = groups.iter().filter_map(|(kinds, word)| {
        let number = exits.iter().filter(|exit| kinds.contains(exit)).count();
        (number > 0).then(|| format!("{number} {word}"))
    });
    format!("\nof {}: {}\n", count(exits.len(), noun), join(parts))
}

fn summary_of(outcome: &Outcome) -> Summary {
    let mut summary = Summary::default();
    summary.deployment(&outcome.deployment, false);
    outcome.trial.iter().for_each(|trial| summary.trial(trial));
    summary.comparisons(&outcome.comparisons);
    summary
}

fn judged(name: &str, verdict: Verdict, assessment: &Assessment, summary: Summary) -> String {
    findings(assessment.findings.iter(), &io::stdout())
        + &judged_without_findings(name, verdict, assessment, summary)
}

fn judged_without_findings(
    name: &str,
    verdict: Verdict,
    assessment: &Assessment,
    mut summary: Summary,
) -> String {
    for skipped in &assessment.skipped {
        summary.row("not run", format!("{}: {}", skipped.rule, skipped.reason));
    }
    summary.text() + &last_line(name, verdict, assessment)
}

/// A gate runs over many pairs, so a note takes one line, and one that the record has takes none.
fn verified(pair: &str, verified: &Verified) -> String {
    let Verified {
        assessment,
        verdict,
        record,
        ..
    } = verified;
    let recorded = record.iter().flat_map(|stored| &stored.record.findings);
    let is_note =
        |finding: &Finding| finding.severity() == Severity::Note && finding.allowed.is_none();
    let is_old = |f: &Finding| {
        ![Code::Disabled, Code::HarmlessChange].contains(&f.code)
            && recorded.clone().any(|old| old.code == f.code.id())
    };
    let (notes, weighty): (Vec<Finding>, Vec<Finding>) =
        assessment.findings.iter().cloned().partition(is_note);

    let mut summary = Summary::default();
    for note in notes.iter().filter(|note| !is_old(note)) {
        summary.row("note", format!("{}: {}", note.code.id(), note.message));
    }
    verified.trial.iter().for_each(|trial| summary.trial(trial));
    let mut name = pair.to_owned();
    if let Some(stored) = record {
        summary.comparisons(&verified.comparisons);
        for drop in stored.record.drops() {
            summary.row(
                "accepted",
                format!(
                    "record {} has {}",
                    stored.record.number,
                    super::trial::compared(drop)
                ),
            );
        }
        name += &format!(", record {}", stored.record.number);
    }
    let rest = Assessment {
        findings: weighty,
        skipped: assessment.skipped.clone(),
    };
    judged(&name, *verdict, &rest, summary)
}

fn on_every_release(pair: &str, every: &EveryRelease) -> String {
    let EveryRelease { outcome, spans } = every;
    let name = format!("{pair} {}", engines::where_it_passes(spans));
    findings(outcome.assessment.findings.iter(), &io::stdout())
        + &engines::spans(spans)
        + &judged_without_findings(
            &name,
            outcome.verdict,
            &outcome.assessment,
            Summary::default(),
        )
}

fn fixed(pair: &str, fixed: &Fixed) -> String {
    let outcome = &fixed.outcome;
    let mut summary = summary_of(outcome);
    for applied in &fixed.applied {
        let cause = applied.code.unwrap_or("--layout");
        summary.row("fixed", format!("{cause}: {}", join(&applied.fixes)));
    }
    let name = match &fixed.written {
        Some(file) => {
            if fixed.applied.is_empty() {
                summary.row("fixed", "nothing needed it");
            }
            summary.row("wrote", file.display().to_string());
            folder_of(file).display().to_string()
        }
        None => {
            summary.row(
                "wrote",
                "nothing, since no fix that can be made here would make it pass",
            );
            pair.to_owned()
        }
    };
    judged(&name, outcome.verdict, &outcome.assessment, summary)
}

fn synced(pair: &str, synced: &Synced) -> String {
    let mut summary = Summary::default();
    let files = join(&synced.files);
    match (files.is_empty(), synced.dry_run) {
        (true, _) => summary.row("edited", "nothing"),
        (false, true) => summary.row("would edit", files),
        (false, false) => summary.row("edited", files),
    }
    if !synced.settings.is_empty() {
        summary.row("settings", join(&synced.settings));
    }
    let record = synced.record.map(|number| format!(", record {number}"));
    let name = format!("{pair}{}", record.unwrap_or_default());
    printable(&synced.diff) + &judged(&name, synced.verdict, &synced.assessment, summary)
}

fn upgraded(pair: &str, upgraded: &Upgraded) -> String {
    let outcome = &upgraded.outcome;
    let mut summary = summary_of(outcome);
    if outcome.trial.is_some() && outcome.comparisons.is_empty() {
        summary.row("compared", "with nothing: no record has such a measurement");
    }
    match &upgraded.locked {
        Some(locked) => summary.written(locked),
        None if upgraded.dry_run => {
            summary.row("record", "this is a dry run, so nothing was written")
        }
        None => summary.row("record", "the upgrade is refused, and nothing was written"),
    }
    judged(pair, outcome.verdict, &outcome.assessment, summary)
}

fn last_line(pair: &str, verdict: Verdict, assessment: &Assessment) -> String {
    let (allowed, standing): (Vec<&Finding>, Vec<&Finding>) = assessment
        .findings
        .iter()
        .partition(|finding| finding.allowed.is_some());
    let with = |severity| standing.iter().filter(|f| f.severity() == severity).count();
    let numbers = [
        (with(Severity::Error), "error"),
        (with(Severity::Unproven), "open question"),
        (with(Severity::Warning), "warning"),
        (with(Severity::Note), "note"),
        (allowed.len(), "allowed finding"),
    ];
    let present = numbers.into_iter().filter(|(number, _)| *number > 0);
    let counts = match join(present.map(|(number, noun)| count(number, noun))) {
        none if none.is_empty() => none,
        counts => format!(" ({counts})"),
    };
    let verdict = verdict_word(verdict);
    format!("{verdict}: {}{counts}\n", printable(pair))
}

fn completion(pair: &str, completion: &Completion) -> String {
    let steps = completion.accepted.len();
    let seconds = completion.decode_seconds;
    let tokens = count(completion.output_ids.len(), "token");
    let mut heading = format!(
        "{pair}, prompt {}: {tokens} in {seconds:.2} s",
        completion.id
    );
    if steps > 0 {
        let length = 1.0 + completion.accepted.iter().sum::<usize>() as f64 / steps as f64;
        heading += &format!(", acceptance length {length:.2}");
    }
    let heading = styled(&heading, Style::new().bold());
    format!("{heading}\n{}\n", printable(&completion.text))
}
