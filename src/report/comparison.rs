//! Tables of ways to decode, as sections of a report: a sweep's trees, and adaptive lengths.

use super::conditions::conditions;
use super::figures::{number, or_blank, phases, with_interval};
use super::section::{Block, Chart, Section, Table};
use super::summary::Summary;
use crate::bench::{Adaptive, Entry, Sweep};
use crate::support::text::count;

pub fn sweep(sweep: &Sweep) -> Vec<Section> {
    let entries: Vec<&Entry> = sweep.rows.iter().map(|row| &row.entry).collect();
    let mut blocks = compared("tree", &entries, &entries[1].name);
    let winner = &sweep.winner;
    let mut facts = Summary::default();
    for skipped in &sweep.skipped {
        facts.row("skipped", format!("{}: {}", skipped.tree, skipped.reason));
    }
    let gain = or_blank(winner.against_own_tree, |gain| {
        format!(", and {gain} times {}", entries[1].name)
    });
    facts.row(
        "winner",
        format!(
            "{}: on fresh runs {} times the plain target{gain}",
            winner.tree, winner.speedup
        ),
    );
    blocks.push(Block::Facts(facts));

    let title = format!(
        "trees (steps/topk/draft tokens), at concurrency {}",
        sweep.concurrency
    );
    let mut sections = vec![conditions(&sweep.conditions), Section::new(title, blocks)];
    sections.extend(sweep.adaptive.iter().map(adaptive));
    let tree = sweep
        .tree_view
        .clone()
        .map(|tree_view| Block::Chart(Chart::Tree(tree_view)));
    sections.push(Section::new("a round of the winner", tree));
    sections
}

pub fn adaptive(adaptive: &Adaptive) -> Section {
    let mut blocks = compared(
        "policy",
        &Vec::from_iter(&adaptive.rows),
        &adaptive.best_fixed,
    );
    let learned = &adaptive.predictor;
    let order = &adaptive.monotonicity;
    let mut facts = Summary::default();
    facts.row(
        "predictor",
        format!(
            "trained on {} of {}, {}; on the measured prompts its loss is {:.2}, and the best constant's {:.2}",
            count(learned.training_prompts, "other prompt"),
            learned.training_set,
            count(learned.training_positions, "position"),
            learned.loss,
            learned.constant_loss
        ),
    );
    if let Some(file) = &learned.file {
        facts.row(
            "",
            format!(
                "{} {file}",
                if learned.trained_now {
                    "saved as"
                } else {
                    "read from"
                }
            ),
        );
    }
    facts.row(
        "violations",
        format!(
            "a longer verified history made the draft worse at {} of {}; it could have at {}{}",
            order.failures,
            count(order.positions, "position"),
            order.at_risk,
            or_blank(order.share, |share| format!(
                ", which makes {}",
                share.in_percent("%")
            ))
        ),
    );
    facts.row("conclusion", &adaptive.conclusion);
    blocks.push(Block::Facts(facts));
    Section::new(
        format!(
            "adaptive draft length, at concurrency {}",
            adaptive.concurrency
        ),
        blocks,
    )
}

/// The first entry is the plain target.
fn compared(kind: &str, entries: &[&Entry], reference: &str) -> Vec<Block> {
    let mut facts = Summary::default();
    let furthest = entries
        .iter()
        .max_by_key(|entry| (entry.outputs.unequal_lengths, entry.outputs.different));
    if let Some(entry) = furthest {
        facts.outputs(entry.outputs, [&entries[0].figures, &entry.figures]);
    }
    let row = |entry: &&Entry| {
        let unless =
            |is_itself: bool, speedup| or_blank((!is_itself).then_some(speedup), with_interval);
        [
            entry.name.clone(),
            with_interval(entry.figures.tokens_per_second),
            or_blank(entry.figures.acceptance_length, with_interval),
            or_blank(entry.figures.drafted_per_step, number),
            unless(entry.name == entries[0].name, entry.speedup),
            unless(entry.name == reference, entry.against_reference),
        ]
    };
    let against = format!("against {reference}");
    let heading = [
        kind,
        "throughput, tokens/s",
        "acceptance",
        "drafted",
        "against plain",
        &against,
    ];
    let speedups = entries[1..]
        .iter()
        .map(|entry| (entry.name.clone(), entry.speedup.into()));
    let mut blocks = vec![
        Block::Facts(facts),
        Block::Chart(Chart::Speedups(speedups.collect())),
        Block::Table(Table::new(heading, entries.iter().map(row))),
    ];
    blocks.extend(phases(
        entries.iter().map(|entry| (&*entry.name, &entry.figures)),
    ));
    blocks
}
