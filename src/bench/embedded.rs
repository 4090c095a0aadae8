//! Variants of decoding on the embedded runtime.

use std::collections::BTreeSet;
use std::time::Instant;

use super::hardware::Hardware;
use super::options::Options;
use super::results::{Benchmark, Conditions, Level, Memory, Phases, RowSelection};
use super::timing::{Reply, Run, Runner, Runs, compare};
use super::workload::{Batch, LEAST_BATCHES, Schedule, Workload};
use crate::error::Result;
use crate::finding::{Code, Finding};
use crate::pair::TreeShape;
use crate::runtime::plain::{self, Plain};
use crate::runtime::{
    Decoder, Decoding, Draft, Drafter, Generation, Length, Request, Runnable, TargetVerifier,
    chain, peak, speculate,
};
use crate::support::text::{join, some_of};
use crate::trial::setup::{Setup, longest, sampler};
use crate::trial::statistics::Tally;
use crate::trial::{Attempt, Halt, TreeView};

const SAMPLING_SEED: u64 = 0;
/// Up to this many, a pass on a GPU waits for memory, on an engine as here.
const MOST_MEMORY_BOUND_ROWS: usize = 8;

/// The models in memory, and what they are to decode.
pub struct Harness<'a> {
    pub setup: &'a Setup<'a>,
    pub workload: &'a Workload<'a>,
    pub target: Decoder,
    draft: Option<Draft>,
    pub requests: Vec<Request<'a>>,
    /// In a pass of the target, after the prefill.
    most_rows: usize,
}

pub struct Variant<'a> {
    harness: &'a Harness<'a>,
    /// Absent for the plain target. Known lengths are given for the whole workload.
    drafter: Option<Drafter<'a>>,
}

impl<'a> Harness<'a> {
    /// `trees` are those that will be run beside the pair's own.
    pub fn load(
        setup: &'a Setup<'a>,
        workload: &'a Workload<'a>,
        options: &Options,
        trees: &[TreeShape],
    ) -> Result<Self> {
        let prompts = &workload.prompts;
        let largest_batch = options.concurrencies.iter().copied().max().unwrap_or(1);
        let own = setup.draft.iter().map(|(_, tree)| *tree);
        let chains = options
            .adaptive
            .iter()
            .map(|adaptive| chain(adaptive.longest));
        let largest = own
            .chain(chains)
            .chain(trees.iter().copied())
            .max_by_key(|tree| tree.draft_tokens.max(tree.topk * tree.steps));
        let new_tokens = setup.stop.max_new_tokens;
        let backend = setup
            .need_with(
                largest.as_ref(),
                largest_batch,
                largest_batch,
                longest(prompts),
                new_tokens,
            )
            .device(setup.plan.device)?;

        let target = setup.target.open(backend)?.load_target()?;
        let load = |(draft, _): &(Runnable, _)| draft.open(backend)?.load_draft(&target.embeddings);
        Ok(Self {
            setup,
            workload,
            draft: setup.draft.as_ref().map(load).transpose()?,
            target,
            most_rows: largest_batch * largest.map_or(1, |tree| tree.draft_tokens),
            requests: Request::all(prompts.iter().map(|prompt| &prompt.ids[..]), SAMPLING_SEED),
        })
    }

    pub fn gpu_timing(&self) -> Option<Finding> {
        let rows = self.most_rows;
        let is_on_a_gpu = self.target.backend.machine().card.is_some();
        (is_on_a_gpu && rows > MOST_MEMORY_BOUND_ROWS).then(|| {
            let message = format!(
                "a pass has up to {rows} tokens; past {MOST_MEMORY_BOUND_ROWS} an engine gains from \
                 tensor cores, which draftlock does not use, so those times do not predict an engine's"
            );
            let help = "time the engine itself, with `bench --server URL --baseline URL`";
            Finding::new(Code::GpuTiming, message, help)
        })
    }

    /// Only for the harness of a pair.
    pub fn draft(&self) -> &Draft {
        self.draft
            .as_ref()
            .expect("the harness of a pair has a draft")
    }

    pub fn variant(&'a self, drafter: impl Into<Option<Drafter<'a>>>) -> Variant<'a> {
        Variant {
            harness: self,
            drafter: drafter.into(),
        }
    }

    pub fn conditions(&self, options: &Options) -> Conditions {
        Conditions {
            hardware: Some(Hardware::of(self.target.backend)),
            dtype: Some(join(self.setup.target.dtypes())),
            tree: self.setup.draft.as_ref().map(|(_, tree)| *tree),
            ..self.workload.conditions("embedded", options)
        }
    }

    /// With no draft, the plain target stands on both sides.
    pub fn benchmark(&'a self, options: &Options) -> Attempt<Benchmark> {
        let drafter = self
            .draft
            .as_ref()
            .map(|draft| Drafter::new(draft, self.setup.speculation().1));
        let mut levels = Vec::new();
        for &concurrency in &options.concurrencies {
            let schedule = self.workload.schedule(concurrency, options.repeats);
            let label = format!("concurrency {concurrency}");
            let [plain, pair] = compare(
                &label,
                [&self.variant(None), &self.variant(drafter)],
                &schedule,
            )?;
            self.require_plain_output("the pair", &pair, &plain)?;
            levels.push(Level {
                row_selection: drafter
                    .map(|d| self.row_selection(d, schedule))
                    .transpose()?
                    .flatten(),
                ..Level::of(self.workload, concurrency, &plain, &pair)
            });
        }
        Ok(Benchmark {
            tree_view: drafter
                .map(|drafter| self.tree_view(drafter))
                .transpose()?
                .flatten(),
            ..Benchmark::new(self.conditions(options), levels)
        })
    }

    pub fn require_plain_output(&self, name: &str, runs: &Runs, plain: &Runs) -> Attempt<()> {
        let is_wrong = |(ours, plain): &(&Reply, &Reply)| ours.ids != plain.ids;
        let wrong = runs.replies().zip(plain.replies()).filter(is_wrong);
        let ids = BTreeSet::from_iter(
            wrong.map(|(ours, _)| &self.workload.prompts[ours.prompt].prompt.id),
        );
        if ids.is_empty() || !self.setup.plan.mode.name().is_greedy() {
            return Ok(());
        }
        let ids = some_of(&Vec::from_iter(ids));
        Err(Halt::Finding(Box::new(Finding::new(
            Code::OutputDiffers,
            format!("the output of {name} differs from plain greedy output on {ids}"),
            "no draft should be able to do that; please report it as a fault in draftlock",
        ))))
    }

    pub fn tree_view(&'a self, drafter: Drafter<'a>) -> Attempt<Option<TreeView>> {
        let generation = &self.variant(drafter).decode(&vec![0])?[0].generation;
        Ok(TreeView::of(
            &self.workload.prompts[0],
            generation,
            &self.setup.encoder,
        ))
    }

    /// The saving is a large share of the one phase, so the fewest batches show it.
    fn row_selection(
        &'a self,
        drafter: Drafter<'a>,
        mut schedule: Schedule,
    ) -> Attempt<Option<RowSelection>> {
        // A block draft's draft-extend only caches.
        if drafter.draft.block().is_some() {
            return Ok(None);
        }
        schedule.batches.truncate(LEAST_BATCHES);
        schedule.repeats = 1;
        let wasteful = Drafter {
            scores_every_row: true,
            ..drafter
        };
        let [selected, every] = compare(
            "row selection",
            [&self.variant(drafter), &self.variant(wasteful)],
            &schedule,
        )?;
        let waste = every.phase_over(&selected, |phases| phases.draft_extend);
        let is_same = |(a, b): (&Reply, &Reply)| (&a.ids, &a.accepted) == (&b.ids, &b.accepted);
        let measured = || {
            let selected_ms = selected.mean_phases()?.draft_extend;
            Some(RowSelection {
                selected_ms,
                every_row_ms: every.mean_phases()?.draft_extend,
                saved_ms: waste?.map(|times| (times - 1.0) * selected_ms),
                saved_bytes: every.memory?.working as i64 - selected.memory?.working as i64,
                identical_output: selected.replies().zip(every.replies()).all(is_same),
            })
        };
        Ok(measured())
    }
}

impl Variant<'_> {
    fn decode(&self, batch: &Batch) -> Result<Vec<Plain>> {
        let Harness { setup, target, .. } = self.harness;
        let requests: Vec<Request> = batch
            .iter()
            .map(|place| self.harness.requests[*place])
            .collect();
        let stop = setup.stop.clone();
        let sampler = sampler(&setup.plan.mode);
        let Some(mut drafter) = self.drafter else {
            return plain::decode(target, &requests, &Decoding { stop, sampler });
        };
        let known: Vec<&[usize]>;
        if let Length::Known(all) = drafter.policy.length {
            known = batch.iter().map(|place| all[*place]).collect();
            drafter.policy.length = Length::Known(&known);
        }
        let generations = speculate::decode(
            &TargetVerifier { target, sampler },
            &drafter,
            &requests,
            &stop,
        )?;
        let unexamined = |generation| Plain {
            generation,
            finite: true,
        };
        Ok(generations.into_iter().map(unexamined).collect())
    }
}

impl Runner for Variant<'_> {
    fn run(&self, batch: &Batch) -> Attempt<Run> {
        let started = Instant::now();
        let results = self.decode(batch)?;
        let seconds = started.elapsed().as_secs_f64();
        if results.iter().any(|result| !result.finite) {
            return Err(Halt::not_finite());
        }

        let generations: Vec<&Generation> = results.iter().map(|r| &r.generation).collect();
        let speculates = self.drafter.is_some();
        let phases = phases(&generations, seconds, speculates);
        let accepted: Vec<usize> = generations
            .iter()
            .flat_map(|g| &g.accepted)
            .copied()
            .collect();
        let reply = |(result, prompt): (Plain, &usize)| Reply {
            prompt: *prompt,
            prompt_tokens: self.harness.requests[*prompt].prompt.len(),
            drafted: speculates.then_some(result.generation.drafted),
            first_token_seconds: result.generation.first_token_seconds,
            seconds: phases.prefill + result.generation.decode_seconds,
            tokens: result.generation.output_ids.len(),
            tally: speculates.then(|| Tally::of(&result.generation.accepted)),
            ids: result.generation.output_ids,
            text: String::new(),
            accepted: result.generation.accepted,
        };
        Ok(Run {
            seconds,
            replies: results.into_iter().zip(batch).map(reply).collect(),
            tally: speculates.then(|| Tally::of(&accepted)),
            phases: Some(phases),
        })
    }

    fn warm_up(&self, batch: &Batch) -> Attempt<Option<Memory>> {
        let setup = self.harness.setup;
        let draft = setup
            .draft
            .iter()
            .filter(|_| self.drafter.is_some())
            .map(|(draft, _)| draft);
        let decode = || self.decode(batch).map(drop);
        Ok(Some(Memory {
            weights: Runnable::weight_bytes(draft.chain([&setup.target])),
            working: peak::during(self.harness.target.backend, decode)?,
        }))
    }
}

/// Each prompt has a prefill of its own, and the request that ends last was in every round.
fn phases(batch: &[&Generation], seconds: f64, speculates: bool) -> Phases {
    let sum = |part: fn(&Generation) -> f64| batch.iter().map(|g| part(g)).sum::<f64>();
    let most = |part: fn(&Generation) -> f64| batch.iter().map(|g| part(g)).fold(0.0, f64::max);
    let phases = Phases {
        prefill: sum(|g| g.prefill_seconds),
        policy: most(|g| g.policy_seconds),
        draft: most(|g| g.draft_seconds),
        tree_build: most(|g| g.tree_seconds),
        verify: if speculates {
            most(|g| g.verify_seconds)
        } else {
            most(|g| g.decode_seconds)
        },
        draft_extend: sum(|g| g.draft_prefill_seconds) + most(|g| g.extend_seconds),
        other: 0.0,
    };
    Phases {
        other: (seconds - phases.in_order().iter().sum::<f64>()).max(0.0),
        ..phases
    }
}
