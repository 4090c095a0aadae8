//! One trial from start to end: generation in each mode, or a probe where the target does not fit.

use super::diagnosis::{self, Examination, Read, Texts};
use super::halt::Halt;
use super::plan::{DEFAULT_MAX_NEW_TOKENS, modes};
use super::probe::Guesser;
use super::prompts::PromptSet;
use super::results::{Dtypes, ModeNotRun, Probe, Trial};
use super::setup::{Setup, chosen_for, distinct, longest};
use super::smoke::{self, Smoke};
use super::tree_view::TreeView;
use super::weights::{Inspector, WeightCheck};
use super::{artifacts, judge};
use crate::audit::Audit;
use crate::finding::Side;
use crate::pair::{ModeTable, TreeShape};
use crate::runtime::memory::Need;
use crate::runtime::{Draft, Reading, Runnable, Text};
use crate::support::{progress, text};

/// A target fits if it can take this many prompts of this length.
const SMALL_WORKLOAD: (usize, usize) = (8, 128);

struct Measuring<'a> {
    audit: &'a Audit,
    setup: &'a Setup<'a>,
    draft: &'a Runnable<'a>,
    /// Of the target, and of the draft.
    inspectors: [Inspector<'a>; 2],
    tree: TreeShape,
    /// Each once, the default first.
    modes: Vec<ModeTable>,
}

pub fn trial<'a>(audit: &'a Audit, setup: &'a Setup<'a>, asked: ModeTable) -> Result<Trial, Halt> {
    let draft = &setup.speculation().0;
    let mut trial = Measuring::new(audit, setup, draft, asked).run()?;

    // Engines differ on whose embedding a head gets, and with none named it may have the better one.
    let fix = trial.diagnosis.as_mut().and_then(|diagnosis| {
        let has_no_engine = audit.pair.intent.engine.is_none();
        diagnosis
            .fix
            .take_if(|fix| has_no_engine && fix.changes_the_embedding)
    });
    if fix.is_some() {
        let mut borrowing = draft.clone();
        borrowing.borrows_embedding = true;
        trial = Measuring::new(audit, setup, &borrowing, asked).run()?;
        if let Some(diagnosis) = &mut trial.diagnosis {
            diagnosis.one_engine = fix;
        }
    }
    Ok(trial)
}

impl<'a> Measuring<'a> {
    fn new(
        audit: &'a Audit,
        setup: &'a Setup<'a>,
        draft: &'a Runnable<'a>,
        asked: ModeTable,
    ) -> Self {
        Self {
            audit,
            setup,
            draft,
            inspectors: [
                Inspector::new(audit, Side::Target, &setup.target),
                Inspector::new(audit, Side::Draft, draft),
            ],
            tree: setup.speculation().1,
            modes: modes(audit, asked),
        }
    }

    fn run(&self) -> Result<Trial, Halt> {
        let setup = self.setup;
        let (prompts, tokens) = SMALL_WORKLOAD;
        let least = setup.need(prompts, 1, tokens, DEFAULT_MAX_NEW_TOKENS);
        let least = least.and_states(&setup.target, prompts * tokens * self.layers().len());
        match (least.shortfall(setup.plan.backend)?, &setup.plan.probe) {
            (Some(figures), _) => {
                progress::log(&format!("generation {figures}, so this is a probe"));
                self.probe("the target does not fit in memory")
            }
            (None, Some(reason)) => self.probe(reason),
            (None, None) => self.generate(),
        }
    }

    fn generate(&self) -> Result<Trial, Halt> {
        let setup = self.setup;
        let backend = self.setup.plan.backend;
        let prompts = distinct(setup.prompts()?);
        let mut trial = self.blank(prompts.len());
        let mut runnable = Vec::new();
        for mode in &self.modes {
            match setup.in_mode(&chosen_for(mode, &prompts), mode) {
                Ok(prompts) => {
                    let group = smoke::group_size(mode, &prompts);
                    setup
                        .need(
                            group,
                            mode.batch(),
                            longest(&prompts),
                            setup.stop.max_new_tokens,
                        )
                        .require(backend)?;
                    runnable.push((mode, prompts));
                }
                Err(reason) => trial.modes_not_run.push(ModeNotRun {
                    name: mode.name(),
                    reason,
                }),
            }
        }

        let [of_target, of_draft] = &self.inspectors;
        let target = setup
            .target
            .open(backend)?
            .inspected_by(&of_target.inspection)
            .load_target()?;
        let draft = self
            .draft
            .open(backend)?
            .inspected_by(&of_draft.inspection)
            .load_draft(&target.ends)?;
        self.inspectors
            .iter()
            .try_for_each(Inspector::require_finite)?;
        let mut smoke = Smoke::new(
            &target,
            &draft,
            self.tree,
            &setup.stop,
            setup.draft_positions(),
        );
        let mut first_texts = None;
        for (mode, prompts) in runnable {
            let (mode, texts) = smoke.run(mode, &prompts)?;
            trial.modes.push(mode);
            if let Some(generation) = smoke.first.as_ref().filter(|_| first_texts.is_none()) {
                trial.tree_view = TreeView::of(&prompts[0], generation, &setup.encoder);
            }
            first_texts.get_or_insert(texts);
        }

        let read = |texts: &[Text], layers: &[usize]| target.read(texts, layers);
        trial.weights = Some(WeightCheck::of(&self.inspectors));
        if let Some(texts) = Texts::new(setup, &first_texts.unwrap_or_default()) {
            let choosing = read(&texts.choosing, &self.layers())?;
            let examination = Examination {
                writer: Some(&target),
                ..self.examination(&trial, &draft, &read)
            };
            trial.diagnosis = Some(examination.run(&texts, &choosing)?);
        }
        Ok(trial)
    }

    fn probe(&self, reason: &str) -> Result<Trial, Halt> {
        let setup = self.setup;
        let backend = self.setup.plan.backend;
        let built_in = PromptSet::built_in_transcripts();
        let has_answers = setup
            .plan
            .prompts
            .prompts
            .iter()
            .any(|prompt| prompt.answer.is_some());
        let set = if has_answers {
            &setup.plan.prompts
        } else {
            &built_in
        };
        let (prompts, mut texts): (Vec<_>, Vec<Text>) = setup
            .transcripts(set, setup.encoder.style(None), setup.stop.max_new_tokens)?
            .into_iter()
            .unzip();

        let mut reason = reason.to_owned();
        if !has_answers && setup.plan.prompts.digest() != PromptSet::built_in().digest() {
            reason += &format!(
                "; {} has no answers, so it was not used",
                setup.plan.prompts.name
            );
        }

        // What the search needs is kept on the way, since a second pass would cost as much again.
        let searched = Texts::new(setup, &texts);
        let layers = self.layers();
        let taps = &setup.target.taps;
        let rows: usize = texts.iter().map(|text| text.tokens.len()).sum();
        let mut places = Vec::new();
        for text in searched.iter().flat_map(|searched| &searched.choosing) {
            places.push(texts.iter().position(|own| own == text).unwrap_or_else(|| {
                texts.push(text.clone());
                texts.len() - 1
            }));
        }
        let for_the_search = searched
            .as_ref()
            .map_or(0, |texts| texts.states(layers.len(), taps.len()));
        Need::to_probe(&setup.target, self.draft)
            .and_states(&setup.target, rows * (taps.len() + 2) + for_the_search)
            .require(backend)?;

        let [of_target, of_draft] = &self.inspectors;
        let target = setup
            .target
            .open(backend)?
            .inspected_by(&of_target.inspection);
        let readings = target.stream(
            &texts,
            |at| if places.contains(&at) { &layers } else { taps },
        )?;
        let draft = self
            .draft
            .open(backend)?
            .inspected_by(&of_draft.inspection)
            .load_draft(&target.load_ends()?)?;
        self.inspectors
            .iter()
            .try_for_each(Inspector::require_finite)?;
        if readings.iter().any(|reading| !reading.finite) {
            return Err(Halt::not_finite());
        }
        let guesser = Guesser {
            draft: &draft,
            taps: &setup.target.taps,
        };
        let not_run = self.modes[1..].iter().map(|mode| ModeNotRun {
            name: mode.name(),
            reason: "a probe generates nothing".to_owned(),
        });
        let mut trial = Trial {
            modes_not_run: not_run.collect(),
            probe: Some(Probe::measure(
                guesser,
                self.tree.depth(),
                (set, &prompts),
                &readings[..prompts.len()],
                reason,
            )?),
            ..self.blank(if has_answers { prompts.len() } else { 0 })
        };

        let read = |texts: &[Text], layers: &[usize]| target.stream(texts, |_| layers);
        trial.weights = Some(WeightCheck::of(&self.inspectors));
        if let Some(texts) = &searched {
            let choosing: Vec<Reading> = places.iter().map(|at| readings[*at].clone()).collect();
            trial.diagnosis = Some(
                self.examination(&trial, &draft, &read)
                    .run(texts, &choosing)?,
            );
        }
        Ok(trial)
    }

    fn layers(&self) -> Vec<usize> {
        diagnosis::layers_to_keep(self.setup)
    }

    fn examination<'e>(
        &'e self,
        trial: &Trial,
        draft: &'e Draft,
        read: Read<'e>,
    ) -> Examination<'e> {
        Examination {
            setup: self.setup,
            draft,
            read,
            writer: None,
            is_weak: judge::finds_it_weak(trial, &self.audit.pair),
        }
    }

    /// All but the measurements.
    fn blank(&self, prompts_used: usize) -> Trial {
        let plan = self.setup.plan;
        let target = &self.setup.target;
        let machine = plan.backend.machine();
        let dtype = |model: &Runnable| text::join(model.dtypes());
        let floor = self
            .audit
            .pair
            .intent
            .test
            .floor
            .unwrap_or_else(|| judge::default_floor(self.tree));
        Trial {
            runtime: "embedded".to_owned(),
            device: machine.device,
            kernel: machine.kernel,
            card: machine.card,
            driver: machine.driver,
            dtype: Dtypes {
                target: dtype(target),
                draft: dtype(self.draft),
                compute: if target.is_rounded(plan.backend) {
                    format!("F32, with products in {}", dtype(target))
                } else {
                    "F32".to_owned()
                },
            },
            artifact_controls: artifacts::run(&self.audit.subject(), self.draft.model),
            ..Trial::unmeasured(
                plan.prompts.summary(prompts_used),
                plan.max_new_tokens,
                floor,
            )
        }
    }
}
