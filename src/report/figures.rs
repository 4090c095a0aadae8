//! Timed figures as text, and the parts that every table of them has.

use super::section::{Block, Table};
use super::summary::Summary;
use crate::bench::{Figure, Figures, Outputs};
use crate::support::text::count;
use crate::trial::Estimate;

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
