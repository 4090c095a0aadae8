//! The hardware and workload of a benchmark or a sweep, as a section of a report.

use super::section::{Block, Section};
use super::summary::Summary;
use crate::bench::Conditions;
use crate::support::text::{count, join};

pub fn conditions(conditions: &Conditions) -> Section {
    Section::new("conditions", [Block::Facts(facts_of(conditions))])
}

pub fn facts_of(conditions: &Conditions) -> Summary {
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
