//! A trial with one layer of the target in memory at a time, which generates nothing.

use super::announcement::announce;
use super::context::Context;
use super::states::States;
use crate::runtime::memory::Need;
use crate::runtime::{Capture, Captured, Opened, ProbedDraft, Text};
use crate::trial::diagnosis::{Examination, STREAMED_STATES, Texts, layers_to_keep};
use crate::trial::halt::{Attempt, Halt};
use crate::trial::probed_length::Replays;
use crate::trial::prompts::PromptSet;
use crate::trial::results::{ModeNotRun, Probe, Trial};
use crate::trial::setup::Setup;
use crate::trial::transcripts;

/// With `streams`, weights that are not on disk are read from the hub and not downloaded.
pub fn run(context: &Context, reason: &str, streams: bool) -> Attempt<Trial> {
    let setup = context.setup;
    let given = &setup.plan.prompts;
    let built_in = PromptSet::built_in_transcripts();
    let has_answers = given.prompts.iter().any(|prompt| prompt.answer.is_some());
    let set = if has_answers { given } else { &built_in };
    let (prompts, texts) = transcripts::for_a_probe(setup, set, has_answers)?;
    let mut reason = reason.to_owned();
    if !has_answers && given.digest() != PromptSet::built_in().digest() {
        reason += &format!("; {} has no answers, so it was not used", given.name);
    }

    let searched = Texts::new(setup, &texts).map(Texts::for_one_pass);
    let states = States::new(setup, &texts, searched.as_ref());
    let draft = ProbedDraft::new(&setup.speculation().0, streams && setup.target.can_stream());
    let (target, captured) = capture(context, states, &draft, streams)?;

    let layers = layers_to_keep(setup);
    let readings = captured.read_any(&texts, &layers);
    let read = |texts: &[Text], layers: &[usize]| Ok(captured.read(texts, layers));
    let examination = searched.map(|texts| Examination {
        setup,
        choosing: captured.read_any(&texts.choosing, &layers),
        texts,
        read: &read,
        writer: None,
    });
    context.with_the_draft(&draft.open(target.backend())?, &target, |loaded| {
        let not_run = context.modes[1..].iter().map(|mode| ModeNotRun {
            name: mode.name(),
            reason: "a probe generates nothing".to_owned(),
        });
        let replays = Replays {
            draft: &loaded.draft,
            taps: loaded.taps,
            measured: &prompts,
            readings: &readings,
            stop: &setup.stop,
        };
        let mut probe = Probe::measure(context.audit, &replays, set, reason.clone())?;
        probe.streamed = target.is_streamed();
        let trial = Trial {
            modes_not_run: not_run.collect(),
            probe: Some(probe),
            ..context.blank(
                target.backend(),
                if has_answers { prompts.len() } else { 0 },
            )
        };
        context.examine(trial, loaded, examination.as_ref())
    })
}

/// The one pass of the target, or as much of it as is not cached.
fn capture<'a>(
    context: &Context<'a>,
    states: States,
    draft: &ProbedDraft,
    streams: bool,
) -> Attempt<(Opened<'a>, Captured)> {
    let Setup { plan, target, .. } = context.setup;
    let is_streamed = streams && target.can_stream();
    let backend = Need::to_probe(target, draft, is_streamed)
        .and_states(
            target,
            states.needed.tokens() * STREAMED_STATES * target.spec.streams(),
        )
        .and_bytes(states.needed.bytes(target.model.hidden))
        .and_bytes(
            (states.needed.tokens() * target.spec.shared_kv_size() * size_of::<f32>()) as u64,
        )
        .device(plan.device)?;

    let inspector = &context.target_inspector;
    let opened = target.open_streaming(backend, streams)?;
    let opened = opened.inspected_by(&inspector.inspection);
    let capture = Capture::new(&opened, states.needed, Some(states.cached));
    announce(&capture, target, draft, is_streamed)?;
    let captured = capture.run()?;
    // No digest covers a stream, so the damage may not be in the files.
    if is_streamed && (inspector.has_found_damage() || !captured.is_finite()) {
        captured.uncache();
    }
    inspector.require_finite()?;
    if !captured.is_finite() {
        return Err(Halt::not_finite());
    }
    if !draft.borrows_head() {
        opened.drop_lm_head();
    }
    Ok((opened, captured))
}
