//! A benchmark as sections of a report.

use indicatif::HumanBytes;

use super::comparison::adaptive;
use super::section::{Block, Chart, Lines, Section, Table};
use super::summary::Summary;
use crate::bench::{Benchmark, Conditions, Figure, Figures, Level, Outputs};
use crate::support::text::{count, join};
use crate::trial::Estimate;

pub fn sections(benchmark: &Benchmark) -> Vec<Section> {
    let conditions = &benchmark.conditions;
    let levels = &benchmark.levels;
    let names = [
        "plain",
        if conditions.tree.is_some() {
            "pair"
        } else {
            "plain again"
        },
    ];
    let mut sections = vec![self::conditions(conditions), curves(levels, names)];
    sections.extend(levels.iter().map(|level| self::level(level, names)));
    sections.extend(benchmark.adaptive.iter().map(adaptive));
    let tree = benchmark
        .tree_view
        .clone()
        .map(|tree_view| Block::Chart(Chart::Tree(tree_view)));
    sections.push(Section::new("a round", tree));
    sections
}

pub fn conditions(conditions: &Conditions) -> Section {
    Section::new("conditions", [Block::Facts(facts_of(conditions))])
}

fn facts_of(conditions: &Conditions) -> Summary {
    let set = &conditions.prompt_set;
    let mut facts = Summary::default();
    let dtype = conditions
        .dtype
        .as_ref()
        .map(|dtype| format!(", {dtype} weights"));
    match (&conditions.server, &conditions.baseline) {
        (Some(server), Some(baseline)) => facts.row(
            "runtime",
            format!("{server}, against {baseline} with no draft"),
        ),
        _ => facts.row(
            "runtime",
            format!("{}{}", conditions.runtime, dtype.unwrap_or_default()),
        ),
    }
    if conditions.other_traffic {
        facts.row(
            "caution",
            "a server had other traffic, which is in its times",
        );
    }
    if conditions.cached_prompts {
        facts.row(
            "caution",
            "a server took prompts from its prefix cache, which makes the speed-up too high; turn that cache off",
        );
    }
    let stated = conditions
        .stated_hardware
        .as_ref()
        .map(|words| format!("{words}, as stated"));
    let hardware = conditions
        .hardware
        .iter()
        .map(ToString::to_string)
        .chain(stated);
    match hardware.collect::<Vec<_>>().join("; ") {
        none if none.is_empty() => facts.row("hardware", "not known; --hardware states it"),
        hardware => facts.row("hardware", hardware),
    }
    let thinking = conditions.thinking.map(|is_on| {
        if is_on {
            ", thinking on"
        } else {
            ", thinking off"
        }
    });
    facts.row(
        "workload",
        format!(
            "{} of {}, {} tokens on average, and up to {} new tokens; {}{}",
            count(set.count, "prompt"),
            set.name,
            conditions.mean_prompt_tokens,
            conditions.max_new_tokens,
            conditions.sampling,
            thinking.unwrap_or_default()
        ),
    );
    if set.count == 1 {
        facts.row("caution", "one prompt says nothing of other prompts");
    }
    if !conditions.prompts_repeated_at.is_empty() {
        let levels = join(&conditions.prompts_repeated_at);
        facts.row(
            "repeated",
            format!("prompts were repeated to fill the batches at concurrency {levels}; each distinct prompt counts once"),
        );
    }
    if conditions.prompts_too_long > 0 {
        let prompts = count(conditions.prompts_too_long, "prompt");
        facts.row(
            "left out",
            format!("{prompts} for which the target has no room"),
        );
    }
    let repeats = count(conditions.repeats, "repeat");
    facts.row(
        "timing",
        format!("warmed up and interleaved, {repeats}, with 95% intervals"),
    );
    facts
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

pub fn phases<'a>(variants: impl Iterator<Item = (&'a str, &'a Figures)>) -> Option<Block> {
    let row = |(name, figures): (&str, &Figures)| {
        let phases = figures
            .phases_ms?
            .in_order()
            .map(|ms| or_blank(Some(ms).filter(|ms| *ms >= 0.05), number));
        Some([&[name.to_owned()][..], &phases].concat())
    };
    let heading = [
        "ms a batch",
        "prefill",
        "policy",
        "draft",
        "tree build",
        "verify",
        "draft-extend",
        "other",
    ];
    let rows = [Some(heading.map(str::to_owned).to_vec())]
        .into_iter()
        .chain(variants.map(row));
    Some(Block::Table(Table(rows.collect::<Option<_>>()?).trimmed()))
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
    pub fn outputs(&mut self, outputs: Outputs, [plain, pair]: [&Figures; 2]) {
        let all = count(outputs.compared, "prompt");
        match outputs.different {
            0 => self.row(
                "output",
                format!("equals the plain target's on {} of {all}", outputs.compared),
            ),
            different => self.row(
                "output",
                format!("differs from the plain target's on {different} of {all}"),
            ),
        }
        if outputs.unequal_lengths > 0 {
            let caution = format!(
                "output lengths are unequal on {} of {all} ({} tokens against {} plain), so \
                 latencies do not compare; the speed-up is scaled to equal length",
                outputs.unequal_lengths, pair.output_tokens, plain.output_tokens
            );
            self.row("caution", caution);
        }
        if outputs.looping > 0 {
            let loops = outputs.looping;
            self.row(
                "caution",
                format!("output repeats itself on {loops} of {all}, which flatters a draft"),
            );
        }
    }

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

pub fn or_blank<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map(show).unwrap_or_default()
}

fn decimals(value: f64) -> usize {
    usize::from(value < 100.0) + usize::from(value < 10.0)
}

pub fn number(value: f64) -> String {
    format!("{value:.*}", decimals(value))
}

pub fn with_interval(figure: impl Into<Figure>) -> String {
    let figure = figure.into();
    let Some(Estimate { mean, low, high }) = figure.interval() else {
        return number(figure.mean);
    };
    let places = decimals(mean);
    format!("{mean:.places$} ({low:.places$} to {high:.places$})")
}
