//! A benchmark or a sweep in a terminal, with its advice on the last lines.

use clap::builder::styling::{AnsiColor, Style};

use super::section::{Block, Section};
use super::style::{caution, styled, titled};
use super::summary::Summary;
use super::{benchmark, comparison};
use crate::bench::{Measured, Measurement, Recommendation};
use crate::record::Locked;
use crate::support::text::printable;

pub fn text(pair: &str, measured: &Measured, locked: Option<&Locked>) -> String {
    caution(&measured.assessment);
    let (sections, advice) = match &measured.measurement {
        Some(Measurement::Benchmark(bench)) => {
            let colour = match bench.recommendation {
                Recommendation::Enable => AnsiColor::Green,
                Recommendation::NoDifference => AnsiColor::Yellow,
                Recommendation::Disable => AnsiColor::Red,
            };
            let word = styled(
                &bench.recommendation.to_string(),
                colour.on_default().bold(),
            );
            let reason = printable(&format!("{pair}: {}", bench.reason));
            (benchmark::sections(bench), format!("{word}: {reason}\n"))
        }
        Some(Measurement::Sweep(sweep)) => {
            let advice = styled(&format!("{pair}: {}", sweep.advice), Style::new().bold());
            let command = sweep
                .upgrade
                .as_ref()
                .map(|line| printable(&format!("{line}\n")));
            let limit = "this holds for the hardware and workload above";
            (
                comparison::sweep(sweep),
                format!("{advice}\n{limit}\n{}", command.unwrap_or_default()),
            )
        }
        None => return String::new(),
    };
    let mut summary = Summary::default();
    measured
        .deployment
        .iter()
        .for_each(|deployment| summary.deployment(deployment, false));
    locked.iter().for_each(|locked| summary.written(locked));
    let of_pair = Section::new(pair, (!summary.is_empty()).then_some(Block::Facts(summary)));
    format!(
        "{}{advice}",
        self::sections([of_pair].into_iter().chain(sections))
    )
}

/// Each is followed by an empty line.
pub fn sections(sections: impl IntoIterator<Item = Section>) -> String {
    let block = |block| match block {
        Block::Facts(facts) => Some(facts.text()),
        Block::Table(table) => Some(table.text()),
        Block::Chart(_) => None,
    };
    let section = |Section { title, blocks }| {
        let texts: Vec<String> = blocks.into_iter().filter_map(block).collect();
        (!texts.is_empty()).then(|| titled(&title, &texts.join("\n")) + "\n")
    };
    sections.into_iter().filter_map(section).collect()
}
