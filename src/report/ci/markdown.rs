//! Markdown for a job summary. Whatever comes from a repository or a pair file stays plain text.

use super::findings_of;
use crate::finding::{FindingEntry, Severity, Side, Verdict};
use crate::report::changes::change_rows;
use crate::report::history;
use crate::report::json::{PairReport, Report};
use crate::report::section::{Block, Section, Table};
use crate::report::summary::Summary;
use crate::report::trial::compared;
use crate::support::text::{percent, printable};

pub fn markdown(report: &Report) -> String {
    let verdict = match (report.verdict, report.exit_code) {
        (Some(verdict), _) => format!(": {verdict}"),
        (None, 0) => String::new(),
        (None, code) => format!(": stopped with exit code {code}"),
    };
    let mut text = format!("## draftlock {}{verdict}\n", report.command);
    let mut pairs: Vec<&PairReport> = report.pairs.iter().collect();
    pairs.sort_by_key(|pair| pair.verdict);
    if let Some(scan) = &report.scan {
        text += &section(scan.section());
    } else if pairs.iter().any(|pair| pair.verdict.is_some()) {
        text += "\n| Pair | Verdict | Record | Target | Draft | Tree | Acceptance length |\n|---|---|---|---|---|---|---|\n";
        text.extend(
            pairs
                .iter()
                .filter(|pair| pair.verdict.is_some())
                .map(|pair| row(report, pair)),
        );
    }
    for error in &report.errors {
        let name = error.pair.as_deref().unwrap_or("draftlock");
        text += &format!(
            "\n### {}: not judged\n\n- {}\n",
            plain(name),
            plain(&error.message)
        );
        text.extend(
            error
                .help
                .iter()
                .map(|help| format!("  - {}\n", plain(help))),
        );
    }
    for pair in pairs {
        let details = details(report, pair);
        if !details.is_empty() {
            text += &format!("\n### {}\n\n{details}", plain(&pair.name));
        }
    }
    text
}

fn row(report: &Report, pair: &PairReport) -> String {
    let record = pair.record.as_ref();
    let deployment = pair
        .deployment
        .as_ref()
        .or(record.map(|record| &record.deployment));
    let draft = deployment.map(|d| {
        d.draft
            .as_ref()
            .map_or("off".to_owned(), |draft| draft.origin.to_string())
    });
    let cells = [
        record.map(|record| record.number.to_string()),
        deployment.map(|d| d.target.origin.to_string()),
        draft,
        deployment
            .and_then(|d| d.tree)
            .map(|tree| tree.effective.to_string()),
        acceptance(report, pair),
    ];
    let verdict = match pair.verdict {
        Some(Verdict::Pass) => "pass".to_owned(),
        other => other.map_or(String::new(), |verdict| format!("**{verdict}**")),
    };
    let cells = cells.map(|cell| plain(cell.as_deref().unwrap_or("none")));
    format!(
        "| {} | {verdict} | {} |\n",
        plain(&pair.name),
        cells.join(" | ")
    )
}

/// Whose figure it is, and what it was before.
fn acceptance(report: &Report, pair: &PairReport) -> Option<String> {
    let (figure, accepted_drop) = match &pair.trial {
        Some(trial) => (trial.headline()?, None),
        None => {
            let record = pair.record.as_ref()?;
            let figure = record.trial.as_ref()?.headline()?;
            let may_differ = |finding: &FindingEntry| {
                finding.severity == Severity::Error && finding.code.starts_with("record::")
            };
            if findings_of(report, pair).any(may_differ) {
                return Some("not measured as the pair is now".to_owned());
            }
            (
                format!("{figure} in record {}", record.number),
                record.drops().next(),
            )
        }
    };
    let Some(first) = pair.comparisons.first().or(accepted_drop) else {
        return Some(figure);
    };
    let before = if first.is_of_probes() {
        percent(first.before.mean)
    } else {
        format!("{:.2}", first.before.mean)
    };
    Some(format!("{figure}; was {before} in record {}", first.record))
}

fn details(report: &Report, pair: &PairReport) -> String {
    let mut text = String::new();
    if let Some(bench) = &pair.bench {
        text += &format!("**{}**: {}\n\n", bench.recommendation, plain(&bench.reason));
    }
    if let Some(sweep) = &pair.sweep {
        text += &format!("**Advice**: {}\n\n", plain(&sweep.advice));
        // An indented line is code, whatever it holds.
        let command = sweep
            .upgrade
            .as_ref()
            .map(|line| printable(line).replace('\n', " "));
        text.extend(command.map(|command| format!("    {command}\n\n")));
    }
    for finding in findings_of(report, pair) {
        let severity = finding.severity;
        let code = &finding.code;
        let mut places = finding.locations.iter();
        let place = places.find(|place| place.side == Side::Deployment);
        let place = place.and_then(|at| Some(format!(" ({}:{})", at.file, at.line?)));
        let message = plain(&(finding.message.clone() + &place.unwrap_or_default()));
        text += &match &finding.allowed {
            Some(reason) => format!(
                "- allowed {severity} `{code}`: {message}\n  - accepted: {}\n",
                plain(reason)
            ),
            None if severity == Severity::Note => format!("- note `{code}`: {message}\n"),
            None => format!(
                "- **{severity}** `{code}`: {message}\n  - help: {}\n",
                plain(&finding.help)
            ),
        };
    }
    for skipped in &pair.skipped {
        text += &format!(
            "- **not run** `{}`: {}\n",
            skipped.rule,
            plain(&skipped.reason)
        );
    }
    for (part, change) in change_rows(pair.changes.as_deref().unwrap_or_default()) {
        text += &format!("- changed, {part}: {}\n", plain(&change));
    }
    for comparison in &pair.comparisons {
        text += &format!("- compared: {}\n", plain(&compared(comparison)));
    }
    let mut sections = pair.measurement();
    if let Some(deployment) = pair.deployment.as_ref().filter(|_| !sections.is_empty()) {
        let mut facts = Summary::default();
        facts.deployment(deployment, false);
        sections.push(Section::new("the pair", [Block::Facts(facts)]));
    }
    sections.extend(pair.history.as_deref().map(history::section));
    text + &sections.into_iter().map(section).collect::<String>()
}

fn section(Section { title, blocks }: Section) -> String {
    let line = |cells: &Vec<String>| {
        let cells: Vec<String> = cells.iter().map(|cell| plain(cell)).collect();
        format!("| {} |\n", cells.join(" | "))
    };
    let fact = |[name, value]: [String; 2]| match &*name {
        "" => format!("  - {}\n", plain(&value)),
        name => format!("- {name}: {}\n", plain(&value)),
    };
    let block = |block| match block {
        Block::Facts(facts) => Some(facts.rows().into_iter().map(fact).collect()),
        Block::Table(Table(rows)) => {
            let rule = "|---".repeat(rows[0].len());
            let body = rows[1..].iter().map(line);
            Some(format!(
                "{}{rule}|\n{}",
                line(&rows[0]),
                body.collect::<String>()
            ))
        }
        Block::Chart(_) => None,
    };
    match blocks
        .into_iter()
        .filter_map(block)
        .collect::<Vec<String>>()
    {
        none if none.is_empty() => String::new(),
        blocks => format!("\n#### {}\n\n{}", plain(&title), blocks.join("\n")),
    }
}

/// One line in which no character is markup, a mention or the start of a link.
fn plain(text: &str) -> String {
    let mut escaped = String::new();
    for character in printable(text).replace('\n', " ").chars() {
        if "\\`*_[]<>|~&#!$@".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped.replace("://", "\\://").replace("www.", "www\\.")
}
