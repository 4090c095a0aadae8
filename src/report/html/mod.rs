//! One page that needs nothing else: no script, font or request. The template escapes all text.

mod chart;
mod tree;

use minijinja::Environment;
use serde::Serialize;

use self::chart::Drawing;
use super::ci::findings_of;
use super::history;
use super::json::{PairReport, Report};
use super::section::{Block, Chart, Lines, Section};
use super::summary::Summary;
use crate::bench::Recommendation;
use crate::finding::{FindingEntry, Verdict};
use crate::support::text::printable;
use crate::trial::Trial;

const TEMPLATE: &str = include_str!("page.html");

#[derive(Serialize)]
struct Page<'a> {
    command: &'a str,
    version: &'static str,
    errors: Vec<[&'a str; 3]>,
    pairs: Vec<PairView<'a>>,
}

#[derive(Serialize)]
struct PairView<'a> {
    name: &'a str,
    banner: Option<Banner<'a>>,
    findings: Vec<&'a FindingEntry>,
    sections: Vec<SectionView>,
}

#[derive(Default, Serialize)]
struct Banner<'a> {
    /// `good`, `bad` or `open`.
    tone: &'static str,
    headline: String,
    detail: Option<&'a str>,
    command: Option<&'a str>,
}

#[derive(Serialize)]
struct SectionView {
    title: String,
    blocks: Vec<BlockView>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum BlockView {
    Facts(Vec<[String; 2]>),
    Table(Vec<Vec<String>>),
    Drawing(Drawing),
}

pub fn html(report: &Report) -> String {
    let errors = report.errors.iter().map(|error| {
        let [pair, help] =
            [&error.pair, &error.help].map(|text| text.as_deref().unwrap_or_default());
        [pair, &error.message, help]
    });
    let overview = report.scan.as_ref().map(|scan| PairView {
        name: "overview",
        banner: None,
        findings: Vec::new(),
        sections: vec![section(scan.section())],
    });
    let pairs = report.pairs.iter().map(|pair| view(report, pair));
    let page = Page {
        command: &report.command,
        version: env!("CARGO_PKG_VERSION"),
        errors: errors.collect(),
        pairs: overview.into_iter().chain(pairs).collect(),
    };
    let mut templates = Environment::new();
    // The name's ending turns escaping on.
    let rendered = templates
        .add_template("page.html", TEMPLATE)
        .and_then(|()| {
            templates
                .get_template("page.html")?
                .render(minijinja::value::Serde(&page))
        });
    printable(&rendered.expect("the template is a constant, and tested")) + "\n"
}

fn section(Section { title, blocks }: Section) -> SectionView {
    let block = |block| match block {
        Block::Facts(facts) => BlockView::Facts(facts.rows()),
        Block::Table(table) => BlockView::Table(table.0),
        Block::Chart(Chart::Lines(lines)) => BlockView::Drawing(chart::lines(&lines)),
        Block::Chart(Chart::Speedups(rows)) => BlockView::Drawing(chart::speedups(&rows)),
        Block::Chart(Chart::Tree(tree_view)) => BlockView::Drawing(tree::tree(&tree_view)),
    };
    SectionView {
        title,
        blocks: blocks.into_iter().map(block).collect(),
    }
}

fn view<'a>(report: &'a Report, pair: &'a PairReport) -> PairView<'a> {
    let filled = sections(pair)
        .into_iter()
        .filter(|section| !section.blocks.is_empty());
    PairView {
        name: &pair.name,
        banner: banner(pair),
        findings: findings_of(report, pair).collect(),
        sections: filled.map(section).collect(),
    }
}

fn banner(pair: &PairReport) -> Option<Banner<'_>> {
    let of_verdict = pair.verdict.map(|verdict| Banner {
        tone: match verdict {
            Verdict::Pass => "good",
            Verdict::Fail => "bad",
            Verdict::Unproven => "open",
        },
        headline: verdict.to_string(),
        ..Banner::default()
    });
    let of_bench = pair.bench.as_ref().map(|bench| Banner {
        tone: match bench.recommendation {
            Recommendation::Enable => "good",
            Recommendation::Disable => "bad",
            Recommendation::NoDifference => "open",
        },
        headline: bench.recommendation.to_string(),
        detail: Some(&bench.reason),
        command: None,
    });
    let of_sweep = pair.sweep.as_ref().map(|sweep| {
        let (headline, detail) = sweep.advice.split_once(": ").unwrap_or((&sweep.advice, ""));
        Banner {
            tone: "open",
            headline: headline.to_owned(),
            detail: Some(detail),
            command: sweep.upgrade.as_deref(),
        }
    });
    of_verdict.or(of_bench).or(of_sweep)
}

fn sections(pair: &PairReport) -> Vec<Section> {
    let record = pair.record.as_ref();
    let mut facts = Summary::default();
    let deployment = pair
        .deployment
        .as_ref()
        .or(record.map(|record| &record.deployment));
    deployment
        .iter()
        .for_each(|deployment| facts.deployment(deployment, false));
    if let Some(record) = record {
        facts.row(
            "record",
            format!("{}, written {}", record.number, record.created),
        );
    }
    for (part, change) in super::changes::change_rows(pair.changes.as_deref().unwrap_or_default()) {
        facts.row("changed", format!("{part}: {change}"));
    }
    facts.comparisons(&pair.comparisons);
    if let Some(record) = record.filter(|_| pair.comparisons.is_empty()) {
        facts.comparisons(&record.comparisons);
    }
    for skipped in &pair.skipped {
        facts.row("not run", format!("{}: {}", skipped.rule, skipped.reason));
    }

    // A benchmark's record repeats an earlier trial, which is not what was run now. Where the gate
    // did not pass, the record's figures may be of other files.
    let recorded = record
        .and_then(|record| record.trial.as_ref())
        .filter(|_| pair.bench.is_none() && pair.verdict.is_none_or(|v| v == Verdict::Pass));
    let mut sections = Vec::from_iter(pair.trial.as_ref().or(recorded).map(trial));
    sections.extend(pair.measurement());
    sections.extend(pair.history.as_deref().map(history::section));
    // The curves come first on a page, and the conditions after the figures.
    if pair.bench.is_some() || pair.sweep.is_some() {
        sections.rotate_left(1);
    }
    sections.push(Section::new(
        "the pair",
        (!facts.is_empty()).then_some(Block::Facts(facts)),
    ));
    sections
}

fn trial(trial: &Trial) -> Section {
    let mut blocks = Vec::new();
    for mode in &trial.modes {
        let controls = mode
            .controls
            .iter()
            .map(|c| (&*c.name, &c.rate_by_depth[..]));
        let series = [("the pair", &mode.rate_by_depth[..])]
            .into_iter()
            .chain(controls);
        blocks.extend(Lines::by_depth(
            &format!("Accepted ({})", mode.name),
            series,
        ));
    }
    if let Some(probe) = &trial.probe {
        let controls = probe
            .controls
            .iter()
            .map(|c| (&*c.name, &c.agreement_by_depth[..]));
        let series = [("the pair", &probe.agreement_by_depth[..])]
            .into_iter()
            .chain(controls);
        blocks.extend(Lines::by_depth("Agreement", series));
    }
    let mut facts = Summary::default();
    facts.trial(trial);
    blocks.push(Block::Facts(facts));
    blocks.extend(
        trial
            .tree_view
            .clone()
            .map(|tree_view| Block::Chart(Chart::Tree(tree_view))),
    );
    Section::new("behaviour", blocks)
}
