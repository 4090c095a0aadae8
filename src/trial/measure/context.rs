//! What generation and the probe share: how the draft is loaded, and what is said of both models.

use crate::audit::Audit;
use crate::finding::Side;
use crate::pair::{ModeTable, TreeShape};
use crate::runtime::{Draft, Embeddings, Runnable};
use crate::support::text;
use crate::trial::diagnosis::Examination;
use crate::trial::halt::Attempt;
use crate::trial::plan::modes;
use crate::trial::results::{Dtypes, Trial};
use crate::trial::setup::Setup;
use crate::trial::weights::{Inspector, WeightCheck};
use crate::trial::{artifacts, judge};

pub struct Context<'a> {
    audit: &'a Audit,
    pub setup: &'a Setup<'a>,
    pub target_inspector: Inspector<'a>,
    pub tree: TreeShape,
    /// Each once, the default first.
    pub modes: Vec<ModeTable>,
}

/// A draft in memory, and the inspector that watches it.
pub struct Loaded<'a> {
    pub draft: Draft,
    inspector: Inspector<'a>,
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
        target: &Embeddings,
        mut measure: impl FnMut(&Loaded) -> Attempt<Trial>,
    ) -> Attempt<Trial> {
        let mut draft = self.setup.speculation().0.clone();
        let mut trial = measure(&self.load(&draft, target)?)?;
        let has_no_engine = self.audit.pair.intent.engine.is_none();
        let one_engine = trial.diagnosis.as_mut().and_then(|diagnosis| {
            diagnosis
                .fix
                .take_if(|fix| has_no_engine && fix.changes_the_embedding)
        });
        if one_engine.is_some() {
            draft.borrows_embedding = true;
            trial = measure(&self.load(&draft, target)?)?;
            if let Some(diagnosis) = &mut trial.diagnosis {
                diagnosis.one_engine = one_engine;
            }
        }
        Ok(trial)
    }

    fn load<'r>(&'r self, runnable: &'r Runnable<'r>, target: &Embeddings) -> Attempt<Loaded<'r>> {
        let inspector = Inspector::new(self.audit, Side::Draft, runnable);
        let opened = runnable.open(self.setup.plan.backend)?;
        let draft = opened
            .inspected_by(&inspector.inspection)
            .load_draft(target)?;
        self.target_inspector.require_finite()?;
        inspector.require_finite()?;
        Ok(Loaded { draft, inspector })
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
        if let Some(examination) = examination {
            let is_weak = judge::finds_it_weak(&trial, &self.audit.pair);
            trial.diagnosis = Some(examination.run(&loaded.draft, is_weak)?);
        }
        Ok(trial)
    }

    /// All but the measurements.
    pub fn blank(&self, prompts_used: usize) -> Trial {
        let Setup { plan, target, .. } = self.setup;
        let draft = &self.setup.speculation().0;
        let machine = plan.backend.machine();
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
                compute: if target.is_rounded(plan.backend) {
                    format!("F32, with products in {}", dtype(target))
                } else {
                    "F32".to_owned()
                },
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
