//! A trial with the target in memory, which generates in each mode.

use super::context::Context;
use crate::pair::ModeTable;
use crate::runtime::Text;
use crate::runtime::memory::Need;
use crate::trial::diagnosis::{Examination, Texts, layers_to_keep};
use crate::trial::halt::Attempt;
use crate::trial::results::{ModeNotRun, Trial};
use crate::trial::setup::{Encoded, Setup, chosen_for, distinct, longest};
use crate::trial::smoke::{self, Smoke};
use crate::trial::tree_view::TreeView;

pub fn run(context: &Context) -> Attempt<Trial> {
    let setup = context.setup;
    let prompts = distinct(setup.prompts()?);
    let mut need = Need::default();
    let mut modes_not_run = Vec::new();
    let mut runnable = Vec::new();
    for mode in &context.modes {
        match setup.in_mode(&chosen_for(mode, &prompts), mode) {
            Ok(prompts) => {
                need = need.max(need_of(setup, mode, &prompts));
                runnable.push((mode, prompts));
            }
            Err(reason) => modes_not_run.push(ModeNotRun {
                name: mode.name(),
                reason,
            }),
        }
    }

    let backend = need.device(setup.plan.device)?;
    let blank = Trial {
        modes_not_run,
        ..context.blank(backend, prompts.len())
    };
    let opened = setup.target.open(backend)?;
    let target = opened
        .inspected_by(&context.target_inspector.inspection)
        .load_target()?;
    let read = |texts: &[Text], layers: &[usize]| target.read(texts, layers);
    let mut smoke = Smoke::new(context.tree, &setup.stop, setup.draft_positions());
    let mut examination = None;
    let draft = setup.speculation().0.open(backend)?;
    context.with_the_draft(&draft, &target.embeddings, |loaded| {
        let mut trial = blank.clone();
        let mut tapped = target.clone();
        tapped.taps = loaded.taps.to_vec();
        let mut first_texts = None;
        for (mode, prompts) in &runnable {
            let results = smoke.run(&tapped, &loaded.draft, mode, prompts)?;
            trial.modes.push(results.mode);
            if first_texts.is_none() {
                trial.tree_view = TreeView::of(&prompts[0], &results.first, &setup.encoder);
                first_texts = Some(results.texts);
            }
        }
        // The texts are the target's greedy output, which is the same with any draft.
        if examination.is_none()
            && let Some(texts) = Texts::new(setup, &first_texts.unwrap_or_default())
        {
            examination = Some(Examination {
                setup,
                choosing: read(&texts.choosing, &layers_to_keep(setup))?,
                texts,
                read: &read,
                writer: Some(&target),
            });
        }
        context.examine(trial, loaded, examination.as_ref())
    })
}

fn need_of(setup: &Setup, mode: &ModeTable, prompts: &[Encoded]) -> Need {
    let held = smoke::group_size(mode, prompts);
    setup.need(
        held,
        mode.batch(),
        longest(prompts),
        setup.stop.max_new_tokens,
    )
}
