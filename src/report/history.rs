//! Records for people: one, two side by side, or all of them.

use std::path::Path;

use super::Compared;
use super::changes::changes_since;
use super::section::{Block, Chart, Lines, Section, Table};
use super::style::titled;
use super::summary::Summary;
use crate::audit::ModelEntry;
use crate::pair::RESTORED_FOLDER;
use crate::record::changes;
use crate::record::{Locked, LogEntry, Record, Restores, Stored};
use crate::source::Origin;
use crate::support::text::{count, join, percent, printable};
use crate::trial::Trial;
use crate::workflow::restore::Restoration;

pub fn record(pair: &str, stored: &Stored) -> String {
    let record = &stored.record;
    let mut summary = Summary::default();
    let tool = &record.tool;
    let writer = format!(
        "`{} {}`, version {}",
        tool.name, record.action, tool.version
    );
    summary.row("written", format!("{} by {writer}", record.created));
    if let Some(restores) = &record.restores {
        summary.row("restores", restored_from(restores));
    }
    if let Some(reason) = &record.reason {
        summary.row("reason", reason);
    }
    if let Some(previous) = &record.previous {
        summary.row("follows", previous.to_string());
    }
    summary.deployment(&record.deployment, true);
    match &record.trial {
        Some(trial) => {
            summary.trial(trial);
            summary.row("prompt set", trial.prompt_set.digest.to_string());
            summary.comparisons(&record.comparisons);
        }
        None if record.deployment.draft.is_none() => {}
        None => summary.row(
            "trial",
            "none: this is a static record, and nothing was run",
        ),
    }
    record
        .bench
        .iter()
        .for_each(|bench| summary.benchmark(bench));
    for finding in &record.findings {
        let text = format!("{}: {}", finding.code, finding.message);
        summary.row(&finding.severity.to_string(), text);
        if let Some(reason) = &finding.allowed {
            summary.row("", format!("accepted: {reason}"));
        }
    }
    summary.row("verdict", record.verdict.to_string());
    let heading = format!(
        "{pair}, record {} ({})",
        record.number,
        stored.path.display()
    );
    titled(&heading, &summary.text())
}

pub fn log(pair: &str, entries: &[LogEntry]) -> String {
    let Some(newest) = entries.first() else {
        return printable(&format!("{pair} has no record\n"));
    };
    titled(
        &format!("{pair}, {}", count(newest.number, "record")),
        &table(entries).text(),
    )
}

pub fn section(entries: &[LogEntry]) -> Section {
    let oldest_first = || entries.iter().rev();
    let lengths: Vec<_> = oldest_first()
        .map(|entry| entry.acceptance_length)
        .collect();
    let chart = lengths.iter().any(Option::is_some).then(|| {
        Block::Chart(Chart::Lines(Lines {
            title: "Acceptance length".to_owned(),
            x_title: "record",
            places: oldest_first()
                .map(|entry| entry.number.to_string())
                .collect(),
            series: vec![("tokens a verify step".to_owned(), lengths)],
        }))
    });
    let title = if entries.is_empty() {
        "no record"
    } else {
        "history"
    };
    Section::new(
        title,
        chart.into_iter().chain([Block::Table(table(entries))]),
    )
}

fn table(entries: &[LogEntry]) -> Table {
    let heading = [
        "#",
        "written",
        "action",
        "target",
        "draft",
        "tree",
        "acceptance",
        "change",
    ];
    let mut rows = Vec::new();
    for entry in entries {
        let restores = entry
            .restores
            .as_ref()
            .map(|r| format!("back to {}", restored_from(r)));
        let changed =
            Some(join(&entry.changed)).filter(|words| !words.is_empty() && restores.is_none());
        let reason = entry.reason.as_ref().map(|reason| format!("\"{reason}\""));
        let length = entry
            .acceptance_length
            .map(|length| match &entry.server {
                Some(server) => format!("{:.2} on {server}", length.mean),
                None => format!("{:.2}", length.mean),
            })
            .or(entry
                .agreement
                .map(|share| format!("probe {}", percent(share.mean))));
        let fell = entry.drops.first().map(|drop| {
            format!(
                "fell from {:.2} in record {} to {:.2}",
                drop.before.mean, drop.record, drop.after.mean
            )
        });
        rows.push([
            entry.number.to_string(),
            entry
                .created
                .get(..16)
                .unwrap_or(&entry.created)
                .replace('T', " "),
            entry.action.clone(),
            entry.target.short(),
            entry
                .draft
                .as_ref()
                .map_or("off".to_owned(), |draft| draft.short()),
            entry.tree.map_or("-".to_owned(), |tree| tree.to_string()),
            length.unwrap_or(if entry.draft.is_some() { "static" } else { "-" }.to_owned()),
            [
                restores,
                changed,
                fell,
                entry.recommendation.map(|r| r.to_string()),
                reason,
            ]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(": "),
        ]);
    }
    Table::new(heading, rows)
}

pub fn side_by_side(pair: &str, compared: &Compared) -> String {
    let column = |record: &Record| {
        let deployment = &record.deployment;
        [
            Some(format!("record {}", record.number)),
            Some(format!("{} by {}", record.created, record.action)),
            Some(deployment.target.origin.to_string()),
            Some(
                deployment
                    .draft
                    .as_ref()
                    .map_or("off".to_owned(), |draft| draft.origin.to_string()),
            ),
            deployment.method.map(|method| method.to_string()),
            deployment.tree.map(|tree| tree.effective.to_string()),
            deployment.engine.as_ref().map(ToString::to_string),
            record.trial.as_ref().map(|trial| {
                let set = trial
                    .probe
                    .as_ref()
                    .map_or(&trial.prompt_set, |probe| &probe.transcripts);
                format!("{}, {} new tokens", set.name, trial.max_new_tokens)
            }),
            record.trial.as_ref().and_then(Trial::headline),
            record.bench.as_ref().map(|bench| {
                let speedups = bench
                    .levels
                    .iter()
                    .map(|level| format!("{:.2} at {}", level.speedup.mean, level.concurrency));
                format!("{}: {}", bench.recommendation, join(speedups))
            }),
            record.reason.clone(),
        ]
    };
    let names = [
        "",
        "written",
        "target",
        "draft",
        "method",
        "tree",
        "engine",
        "prompts",
        "acceptance",
        "bench",
        "reason",
    ];
    let both = column(&compared.from).into_iter().zip(column(&compared.to));
    let rows = names
        .into_iter()
        .zip(both)
        .filter(|(_, (from, to))| from.is_some() || to.is_some());
    let cell = |value: Option<String>| value.unwrap_or("-".to_owned());
    let rows: Vec<_> = rows
        .map(|(name, (from, to))| vec![name.to_owned(), cell(from), cell(to)])
        .collect();

    let number = compared.from.number;
    let mut summary = Summary::default();
    summary.comparisons(&compared.comparisons);
    format!(
        "{}\n{}{}",
        titled(pair, &Table(rows).text()),
        changes_since(number, &compared.changes),
        summary.text()
    )
}

/// The launch line stands alone on the last line, where it can be copied or piped.
pub fn restoration(pair: &str, restored: &Restoration) -> String {
    let Some(locked @ Locked { stored, is_new, .. }) = &restored.locked else {
        return String::new();
    };
    let record = &stored.record;
    let mut summary = Summary::default();
    let heading = match (&record.restores, is_new) {
        (Some(restores), true) => format!("{pair} is back at {}", restored_from(restores)),
        (Some(restores), false) => format!("{pair} is already back at {}", restored_from(restores)),
        (None, _) => format!("{pair} is already as in record {}", record.number),
    };
    summary.deployment(&record.deployment, false);
    if !restored.changes.is_empty() {
        summary.row("changed", join(changes::in_short(&restored.changes)));
    }
    summary.written(locked);
    let is_unpacked = |model: &ModelEntry| matches!(&model.origin, Origin::Folder { path } if Path::new(path).starts_with(RESTORED_FOLDER));
    for (side, _) in record
        .deployment
        .models()
        .filter(|(_, model)| is_unpacked(model))
    {
        summary.row(
            "unpacked",
            format!("git ignores the {side}'s folder, so another checkout needs the bundle too"),
        );
    }
    if restored.launch.is_some()
        && record.deployment.effective.is_none()
        && record.deployment.draft.is_some()
    {
        summary.row(
            "launch",
            "the line is for SGLang, which the pair was not audited for; `export` checks it",
        );
    }
    let line = restored.launch.as_ref().map(|line| format!("\n{line}\n"));
    titled(&heading, &summary.text()) + &line.unwrap_or_default()
}

fn restored_from(restores: &Restores) -> String {
    format!(
        "record {}{}",
        restores.record,
        if restores.from_bundle {
            " of a bundle"
        } else {
            ""
        }
    )
}
