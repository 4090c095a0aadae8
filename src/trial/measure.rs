//! One trial from start to end: generation in each mode, or a probe where the target does not fit.

use super::diagnosis::{self, Examination, Read};
use super::probe::{Guesser, Probe};
use super::prompts::PromptSet;
use super::results::{Dtypes, ModeNotRun, Trial};
use super::setup::{Encoded, Halt, Setup, distinct, longest};
use super::sketch::Sketch;
use super::smoke::{self, Smoke};
use super::{DEFAULT_MAX_NEW_TOKENS, artifacts, judge};
use crate::audit::Audit;
use crate::pair::{ModeTable, TreeShape};
use crate::runtime::memory::Need;
use crate::runtime::{Draft, Runnable, Text};
use crate::support::{progress, text};

/// A target fits if it can take this many prompts of this length.
const SMALL_WORKLOAD: (usize, usize) = (8, 128);
/// Each costs a long prefill, and this many are enough for a verdict.
const MOST_LONG_PROMPTS: usize = 8;

struct Measuring<'a> {
    audit: &'a Audit,
    setup: &'a Setup<'a>,
    draft: &'a Runnable<'a>,
    tree: TreeShape,
    /// Each once, the default first.
    modes: Vec<ModeTable>,
}

pub fn trial<'a>(audit: &'a Audit, setup: &'a Setup<'a>, asked: ModeTable) -> Result<Trial, Halt> {
    let (draft, tree) = setup.speculation();
    let measuring = Measuring {
        audit,
        setup,
        draft,
        tree: *tree,
        modes: super::modes(audit, asked),
    };
    let least = setup.need(
        SMALL_WORKLOAD.0,
        1,
        SMALL_WORKLOAD.1,
        DEFAULT_MAX_NEW_TOKENS,
    );
    match least.shortfall(setup.plan.on)? {
        Some(figures) => {
            progress::log(&format!("generation {figures}, so this is a probe"));
            measuring.probe("the target does not fit in memory")
        }
        None => match &setup.plan.probe {
            Some(reason) => measuring.probe(reason),
            None => measuring.generate(),
        },
    }
}

impl Measuring<'_> {
    fn generate(&self) -> Result<Trial, Halt> {
        let (setup, on) = (self.setup, self.setup.plan.on);
        let prompts = distinct(setup.prompts()?);
        let (mut trial, mut runnable) = (self.blank(prompts.len()), Vec::new());
        for mode in &self.modes {
            match setup.in_mode(&chosen_for(mode, &prompts), mode) {
                Ok(prompts) => {
                    let group = smoke::group_size(mode, &prompts);
                    (setup.need(
                        group,
                        mode.batch(),
                        longest(&prompts),
                        setup.stop.max_new_tokens,
                    ))
                    .require(on)?;
                    runnable.push((mode, prompts));
                }
                Err(reason) => trial.modes_not_run.push(ModeNotRun {
                    name: mode.name(),
                    reason,
                }),
            }
        }

        let target = setup.target.open(on)?.load_target()?;
        let draft = self.draft.open(on)?.load_draft(&target.ends)?;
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
                trial.sketch = Sketch::of(&prompts[0], generation, &setup.encoder);
            }
            first_texts.get_or_insert(texts);
        }

        let read = |texts: &[Text], layers: &[usize]| target.read(texts, layers);
        if let Some(examination) = self.examination(&trial, &draft, &read) {
            trial.diagnosis = examination.of_texts(first_texts.unwrap_or_default())?;
        }
        Ok(trial)
    }

    fn probe(&self, reason: &str) -> Result<Trial, Halt> {
        let (setup, on) = (self.setup, self.setup.plan.on);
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
        let (prompts, texts): (Vec<_>, Vec<Text>) = setup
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

        // What a diagnosis needs is kept on the way, since a second pass would cost as much again.
        let layers = diagnosis::layers_to_keep(setup);
        let rows = texts.iter().map(|text| text.tokens.len()).sum();
        Need::to_probe(&setup.target, self.draft, rows, layers.len()).require(on)?;
        let target = setup.target.open(on)?;
        let readings = target.stream(&texts, &layers)?;
        if readings.iter().any(|reading| !reading.finite) {
            return Err(Halt::not_finite());
        }
        let draft = self.draft.open(on)?.load_draft(&target.load_ends()?)?;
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
                &readings,
                reason,
            )?),
            ..self.blank(if has_answers { prompts.len() } else { 0 })
        };

        let read = |texts: &[Text], layers: &[usize]| target.stream(texts, layers);
        if let Some(examination) = self.examination(&trial, &draft, &read) {
            trial.diagnosis = examination.of_readings(readings)?;
        }
        Ok(trial)
    }

    /// Present if the trial found the pair weak, or a diagnosis was asked for.
    fn examination<'e>(
        &'e self,
        trial: &Trial,
        draft: &'e Draft,
        read: Read<'e>,
    ) -> Option<Examination<'e>> {
        let is_weak = judge::finds_it_weak(trial, &self.audit.pair);
        (is_weak || self.setup.plan.diagnose).then_some(Examination {
            setup: self.setup,
            draft,
            read,
            is_weak,
        })
    }

    /// All but the measurements.
    fn blank(&self, prompts_used: usize) -> Trial {
        let (plan, target) = (self.setup.plan, &self.setup.target);
        let (machine, dtype) = (plan.on.machine(), |model: &Runnable| {
            text::join(model.dtypes())
        });
        Trial {
            runtime: "embedded".to_owned(),
            server: None,
            baseline: None,
            device: machine.device,
            kernel: machine.kernel,
            card: machine.card,
            driver: machine.driver,
            dtype: Dtypes {
                target: dtype(target),
                draft: dtype(self.draft),
                compute: match target.is_rounded(plan.on) {
                    true => format!("F32, with products in {}", dtype(target)),
                    false => "F32".to_owned(),
                },
            },
            prompt_set: plan.prompts.summary(prompts_used),
            max_new_tokens: plan.max_new_tokens,
            floor: (self.audit.pair.intent.test.floor)
                .unwrap_or_else(|| judge::default_floor(self.tree)),
            modes: Vec::new(),
            modes_not_run: Vec::new(),
            probe: None,
            artifact_controls: artifacts::run(&self.audit.subject(), self.draft.model),
            diagnosis: None,
            sketch: None,
        }
    }
}

pub fn chosen_for<'a>(mode: &ModeTable, prompts: &[Encoded<'a>]) -> Vec<Encoded<'a>> {
    let count = mode
        .prompt_tokens
        .map_or(prompts.len(), |_| prompts.len().min(MOST_LONG_PROMPTS));
    (0..count)
        .map(|number| prompts[number * prompts.len() / count].clone())
        .collect()
}
