//! A benchmark as sections of a report.

use indicatif::HumanBytes;

use super::comparison::adaptive;
use super::conditions::{conditions, facts_of};
use super::figures::{number, or_blank, phases, with_interval};
use super::section::{Block, Chart, Lines, Section, Table};
use super::summary::Summary;
use crate::bench::{Benchmark, Figure, Figures, Level};
use crate::support::text::count;

pub fn sections(benchmark: &Benchmark) -> Vec<Section> {
    let levels = &benchmark.levels;
    let names = [
        "plain",
        if benchmark.conditions.tree.is_some() {
            "pair"
        } else {
            "plain again"
        },
    ];
    let mut sections = vec![conditions(&benchmark.conditions), curves(levels, names)];
    sections.extend(levels.iter().map(|level| self::level(level, names)));
    sections.extend(benchmark.adaptive.iter().map(adaptive));
    let tree = benchmark
        .tree_view
        .clone()
        .map(|tree_view| Block::Chart(Chart::Tree(tree_view)));
    sections.push(Section::new("a round", tree));
    sections
}

fn curves(levels: &[Level], names: [&str; 2]) -> Section {
    let chart = |title: &str, figure: fn(&Figures) -> Figure| {
        let plain = levels.iter().map(|level| Some(figure(&level.plain).into()));
        let pair = levels.iter().map(|level| Some(figure(&level.pair).into()));
        Block::Chart(Chart::Lines(Lines {
            title: title.to_owned(),
            x_title: "concurrency",
            places: levels
                .iter()
                .map(|level| level.concurrency.to_string())
                .collect(),
            series: vec![
                (names[1].to_owned(), pair.collect()),
                (names[0].to_owned(), plain.collect()),
            ],
        }))
    };
    let charts = [
        chart("Latency, ms", |figures| figures.latency_ms),
        chart("Throughput, tokens/s", |figures| figures.tokens_per_second),
    ];
    let depths = Lines::by_depth("Accepted", [(names[1], &levels[0].pair.rate_by_depth[..])]);
    Section::new("against concurrency", charts.into_iter().chain(depths))
}

fn level(level: &Level, names: [&str; 2]) -> Section {
    // What casts doubt on the times comes before them.
    let mut facts = Summary::default();
    facts.outputs(level.outputs, [&level.plain, &level.pair]);
    facts.row(
        "speed-up",
        format!("{}: {}", level.speedup, level.recommendation),
    );
    let sides = || names.into_iter().zip([&level.plain, &level.pair]);
    let totals = sides().map(|(name, figures)| {
        [
            name.to_owned(),
            with_interval(figures.tokens_per_second),
            with_interval(figures.latency_ms),
            with_interval(figures.first_token_ms),
            or_blank(figures.peak_memory, |memory| {
                let all = memory.weights + memory.working;
                let working = memory.working;
                format!("{} ({} working)", HumanBytes(all), HumanBytes(working))
            }),
            or_blank(figures.acceptance_length, with_interval),
        ]
    });
    let heading = [
        "",
        "throughput, tokens/s",
        "latency, ms",
        "TTFT, ms",
        "peak memory",
        "acceptance",
    ];
    let mut blocks = vec![
        Block::Facts(facts),
        Block::Table(Table::new(heading, totals).trimmed()),
    ];
    blocks.extend(phases(sides()));
    blocks.extend(categories(level));
    if let Some(rows) = &level.row_selection {
        let mut facts = Summary::default();
        let bytes = HumanBytes(rows.saved_bytes.max(0) as u64);
        facts.row(
            "draft head",
            format!(
                "selecting rows before it saves {} ms of {} a batch, and {bytes} at the peak, with {} output",
                with_interval(rows.saved_ms),
                number(rows.every_row_ms),
                if rows.identical_output {
                    "identical"
                } else {
                    "different"
                }
            ),
        );
        blocks.push(Block::Facts(facts));
    }
    Section::new(
        format!(
            "concurrency {}, {}",
            level.concurrency,
            count(level.batches, "batch")
        ),
        blocks,
    )
}

fn categories(level: &Level) -> Option<Block> {
    let change = |plain: Option<Figure>, pair: Option<Figure>| {
        or_blank(plain.zip(pair), |(a, b)| {
            format!("{} → {}", number(a.mean), number(b.mean))
        })
    };
    let rows = level.categories.iter().map(|category| {
        let plain = &category.plain;
        let pair = &category.pair;
        [
            category.name.clone(),
            category.prompts.to_string(),
            change(plain.tokens_per_second, pair.tokens_per_second),
            change(plain.latency_ms, pair.latency_ms),
            change(plain.first_token_ms, pair.first_token_ms),
            or_blank(pair.acceptance_length, with_interval),
            or_blank(category.speedup, with_interval),
        ]
    });
    let heading = [
        "category",
        "prompts",
        "throughput, tokens/s",
        "latency, ms",
        "TTFT, ms",
        "acceptance",
        "speed-up",
    ];
    (!level.categories.is_empty()).then(|| Block::Table(Table::new(heading, rows).trimmed()))
}

impl Summary {
    /// For a record, in a few lines.
    pub fn benchmark(&mut self, benchmark: &Benchmark) {
        self.row(
            "bench",
            format!("{}: {}", benchmark.recommendation, benchmark.reason),
        );
        for [name, fact] in facts_of(&benchmark.conditions).rows() {
            self.row("", format!("{name}: {fact}"));
        }
    }
}
