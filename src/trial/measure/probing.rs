//! A trial with one layer of the target in memory at a time, which generates nothing.

use super::context::Context;
use crate::runtime::Text;
use crate::runtime::memory::Need;
use crate::support::progress;
use crate::trial::diagnosis::{Examination, STREAMED_STATES, Texts, layers_to_keep};
use crate::trial::halt::{Attempt, Halt};
use crate::trial::probed_length::Replays;
use crate::trial::prompts::PromptSet;
use crate::trial::results::{ModeNotRun, Probe, Trial};
use crate::trial::transcripts;

pub fn run(context: &Context, reason: &str) -> Attempt<Trial> {
    let setup = context.setup;
    let given = &setup.plan.prompts;
    let built_in = PromptSet::built_in_transcripts();
    let has_answers = given.prompts.iter().any(|prompt| prompt.answer.is_some());
    let set = if has_answers { given } else { &built_in };
    let (prompts, mut texts) = transcripts::for_a_probe(setup, set, has_answers)?;
    let mut reason = reason.to_owned();
    if !has_answers && given.digest() != PromptSet::built_in().digest() {
        reason += &format!("; {} has no answers, so it was not used", given.name);
    }

    // What the search needs is kept on the way, since a second pass would cost as much again.
    let searched = Texts::new(setup, &texts);
    let layers = layers_to_keep(setup);
    // One layer is all that an MTP layer may read, and it may be probed again with that.
    let taps = if layers.len() == 1 {
        &layers
    } else {
        &setup.target.taps
    };
    let rows: usize = texts.iter().map(|text| text.tokens.len()).sum();
    let choosing = searched.iter().flat_map(|searched| &searched.choosing);
    let places: Vec<usize> = choosing.map(|text| place_among(&mut texts, text)).collect();
    let for_the_search = searched
        .as_ref()
        .map_or(0, |texts| texts.states(layers.len(), taps.len()));
    Need::to_probe(&setup.target, &setup.speculation().0)
        .and_states(
            &setup.target,
            rows * (taps.len() + STREAMED_STATES) + for_the_search,
        )
        .require(setup.plan.backend)?;

    progress::log(
        "the probe reads the whole target once, and up to twice more for each fix that it has to test",
    );
    let target = setup.target.open(setup.plan.backend)?;
    let target = target.inspected_by(&context.target_inspector.inspection);
    let readings = target.stream(
        &texts,
        |at| if places.contains(&at) { &layers } else { taps },
    )?;
    let read = |texts: &[Text], layers: &[usize]| target.stream(texts, |_| layers);
    let examination = searched.map(|texts| Examination {
        setup,
        texts,
        choosing: places.iter().map(|at| readings[*at].clone()).collect(),
        read: &read,
        writer: None,
    });
    context.with_the_draft(&target.load_embeddings()?, |loaded| {
        if readings.iter().any(|reading| !reading.finite) {
            return Err(Halt::not_finite());
        }
        let not_run = context.modes[1..].iter().map(|mode| ModeNotRun {
            name: mode.name(),
            reason: "a probe generates nothing".to_owned(),
        });
        let replays = Replays {
            draft: &loaded.draft,
            taps: loaded.taps,
            measured: &prompts,
            readings: &readings[..prompts.len()],
            stop: &setup.stop,
        };
        let trial = Trial {
            modes_not_run: not_run.collect(),
            probe: Some(Probe::measure(
                context.audit,
                &replays,
                set,
                reason.clone(),
            )?),
            ..context.blank(if has_answers { prompts.len() } else { 0 })
        };
        context.examine(trial, loaded, examination.as_ref())
    })
}

/// Adds it if it is not there.
fn place_among(texts: &mut Vec<Text>, text: &Text) -> usize {
    texts.iter().position(|own| own == text).unwrap_or_else(|| {
        texts.push(text.clone());
        texts.len() - 1
    })
}
