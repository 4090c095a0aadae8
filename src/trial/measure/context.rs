//! What generation and the probe share: how the draft is loaded, and what is said of both models.

use crate::audit::Audit;
use crate::finding::Side;
use crate::pair::{Method, ModeTable, TreeShape};
use crate::runtime::{BackendRef, Draft, Lender, Opened, Runnable};
use crate::support::text;
use crate::trial::controls::Control;
use crate::trial::diagnosis::Examination;
use crate::trial::halt::Attempt;
use crate::trial::plan::modes;
use crate::trial::probe::Guesser;
use crate::trial::results::{Dtypes, Loading, Trial};
use crate::trial::setup::Setup;
use crate::trial::weights::{Inspector, WeightCheck};
use crate::trial::{artifacts, judge};

pub struct Context<'a> {
    pub audit: &'a Audit,
    pub setup: &'a Setup<'a>,
    pub target_inspector: Inspector<'a>,
    pub tree: TreeShape,
    /// Each once, the default first.
    pub modes: Vec<ModeTable>,
}

/// A draft in memory, and the inspector that watches it.
pub struct Loaded<'a> {
    pub draft: Draft,
    /// The target's layers whose inputs it gets.
    pub taps: &'a [usize],
    inspector: Inspector<'a>,
}

impl Loaded<'_> {
    pub fn guesser(&self) -> Guesser<'_> {
        Guesser {
            draft: &self.draft,
            taps: self.taps,
        }
    }
}

impl<'a> Context<'a> {
    pub fn new(audit: &'a Audit, setup: &'a Setup<'a>, asked: ModeTable) -> Self {
        Self {
            audit,
            setup,
            target_inspector: Inspector::new(audit, Side::Target, &setup.target),
            tree: setup.speculation().1,
            modes: modes(audit, asked),
        }
    }

    /// Runs `measure` on the draft. Engines differ in how they load one, so with none named it
    /// runs again if one engine's way proves better. The target stays as it is.
    pub fn with_the_draft(
        &self,
        weights: &Opened,
        target: &dyn Lender,
        mut measure: impl FnMut(&Loaded) -> Attempt<Trial>,
    ) -> Attempt<Trial> {
        let mut draft = self.setup.speculation().0.clone();
        let mut taps = self.setup.target.taps.clone();
        let mut trial = measure(&self.load(weights, &draft, &taps, target)?)?;
        let diagnosis = trial.diagnosis.as_ref().filter(|_| !self.names_an_engine());
        let Some((mut fix, loading)) = diagnosis.and_then(|diagnosis| {
            let mut changes = diagnosis.wiring.iter().chain(&diagnosis.fix);
            changes.find_map(|fix| Some((fix.clone(), fix.by_an_engine.clone()?)))
        }) else {
            return Ok(trial);
        };
        match loading {
            Loading::TargetsEmbedding => {
                draft.borrows_embedding = true;
                fix.help.insert_str(
                    0,
                    "SGLang gives it the target's embedding, and vLLM uses the draft's own; ",
                );
            }
            Loading::Taps(better) => taps = better,
        }
        trial = measure(&self.load(weights, &draft, &taps, target)?)?;
        if let Some(diagnosis) = &mut trial.diagnosis {
            diagnosis.one_engine = Some(fix);
        }
        Ok(trial)
    }

    fn names_an_engine(&self) -> bool {
        self.audit.pair.intent.engine.is_some()
    }

    fn load<'r>(
        &'r self,
        weights: &Opened<'r>,
        runnable: &'r Runnable<'r>,
        taps: &'r [usize],
        target: &dyn Lender,
    ) -> Attempt<Loaded<'r>> {
        let inspector = Inspector::new(self.audit, Side::Draft, runnable);
        let draft = weights
            .wired_as(runnable)
            .inspected_by(&inspector.inspection)
            .load_draft(target)?;
        self.target_inspector.require_finite()?;
        inspector.require_finite()?;
        Ok(Loaded {
            draft,
            taps,
            inspector,
        })
    }

    /// Adds the examination of the weights, and then the search for a fix, whose variants must not
    /// count among the activations that were seen.
    pub fn examine(
        &self,
        mut trial: Trial,
        loaded: &Loaded,
        examination: Option<&Examination>,
    ) -> Attempt<Trial> {
        trial.weights = Some(WeightCheck::of([&self.target_inspector, &loaded.inspector]));
        let run =
            |examination: &Examination| examination.run(loaded.guesser(), self.names_an_engine());
        trial.diagnosis = examination.map(run).transpose()?;
        if self.setup.speculation().0.model.method() == Method::Nextn
            && judge::needs_no_state(&trial)
        {
            trial.make_advisory(&Control::WrongPositions.name());
        }
        if judge::finds_it_weak(&trial, &self.audit.pair)
            && let Some((examination, diagnosis)) = examination.zip(trial.diagnosis.as_mut())
            && diagnosis.nothing_helps().is_some()
        {
            examination.try_templates(loaded.guesser(), diagnosis)?;
        }
        Ok(trial)
    }

    /// All but the measurements.
    pub fn blank(&self, backend: BackendRef, prompts_used: usize) -> Trial {
        let Setup { plan, target, .. } = self.setup;
        let draft = &self.setup.speculation().0;
        let machine = backend.machine();
        let dtype = |model: &Runnable| text::join(model.dtypes());
        let is_quantised = |model: &Runnable| model.checkpoint.quantisation.is_some();
        let floor = self.audit.pair.intent.test.floor;
        Trial {
            runtime: "embedded".to_owned(),
            device: machine.device,
            kernel: machine.kernel,
            card: machine.card,
            driver: machine.driver,
            dtype: Dtypes {
                target: dtype(target),
                draft: dtype(draft),
                compute: "F32".to_owned(),
                activations_quantised: (is_quantised(target) || is_quantised(draft))
                    .then_some(false),
            },
            artifact_controls: artifacts::run(&self.audit.subject(), draft.model),
            ..Trial::unmeasured(
                plan.prompts.summary(prompts_used),
                plan.max_new_tokens,
                floor.unwrap_or_else(|| judge::default_floor(self.tree)),
            )
        }
    }
}
