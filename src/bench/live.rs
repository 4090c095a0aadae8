//! Running engines, for which a batch is requests sent at the same moment.

use std::cell::{Cell, RefCell};
use std::time::Instant;

use super::options::Options;
use super::results::{Benchmark, Conditions, Level};
use super::timing::{Reply, Run, Runner, compare};
use super::workload::{Batch, Workload, has_the_engines_prompts};
use crate::audit::Audit;
use crate::engine::live::{Completion, Request, Sampling, Speculation};
use crate::error::{Error, Result};
use crate::rules::Assessment;
use crate::support::threads;
use crate::trial::live::{Connected, Prompts, Verification};
use crate::trial::statistics::Tally;
use crate::trial::{Attempt, Plan, Servers};

struct Timed<'a> {
    connected: &'a Connected,
    workload: &'a Workload<'a>,
    /// Of every batch whose counters were ours alone.
    counted: RefCell<Option<Speculation>>,
    saw_other_traffic: Cell<bool>,
    saw_a_cached_prompt: Cell<bool>,
}

/// Absent unless the servers are known to be the pair and its plain target; `assessment` then says why.
pub fn benchmark(
    audit: &Audit,
    plan: &Plan,
    servers: &Servers,
    options: &Options,
    assessment: &mut Assessment,
) -> Attempt<Option<Benchmark>> {
    let served = Connected::speculative(audit, servers)?;
    let baseline = Connected::baseline(audit, servers, &served)?.ok_or_else(|| {
        Error::input("--server needs --baseline, the plain server to time it against")
    })?;
    let both = [&baseline, &served];
    assessment
        .findings
        .extend(served.findings.iter().chain(&baseline.findings).cloned());
    if assessment.doubts_a_server(&audit.pair) {
        return Ok(None);
    }
    let most = options.concurrencies.iter().copied().max().unwrap_or(1);
    for side in both {
        side.can_take(most)
            .map_err(|reason| Error::input(format!("cannot time concurrency {most}: {reason}")))?;
    }

    let prompts = Prompts::new(audit, plan, both)?;
    let workload = Workload::for_servers(&prompts, options)?;
    if !has_the_engines_prompts(audit, prompts.findings(), assessment) {
        return Ok(None);
    }
    let verification = Verification::new(&served, &prompts);
    assessment.findings.extend(verification.before_timing(
        audit,
        &baseline.server,
        &workload.prompts,
    )?);
    if assessment.doubts_a_server(&audit.pair) {
        return Ok(None);
    }
    let [plain, pair] = both.map(|connected| Timed::new(connected, &workload));
    let mut levels = Vec::new();
    for &concurrency in &options.concurrencies {
        let schedule = workload.schedule(concurrency, options.repeats);
        let label = format!("concurrency {concurrency}");
        let [plain_runs, pair_runs] = compare(&label, [&plain, &pair], &schedule)?;
        let judged = [&pair, &plain].map(|side| {
            side.connected
                .judge_counters(side.counted.borrow().as_ref())
        });
        if judged.iter().any(Option::is_some) {
            assessment.findings.extend(judged.into_iter().flatten());
            return Ok(None);
        }
        levels.push(Level::of(&workload, concurrency, &plain_runs, &pair_runs));
    }
    let longest = pair.counted.take().and_then(|total| total.longest_draft);
    assessment
        .findings
        .extend(served.judge_draft_lengths(audit, longest));
    let conditions = Conditions {
        server: Some(served.summary.clone()),
        baseline: Some(baseline.summary.clone()),
        other_traffic: plain.saw_other_traffic.get() || pair.saw_other_traffic.get(),
        cached_prompts: plain.saw_a_cached_prompt.get() || pair.saw_a_cached_prompt.get(),
        tree: Some(served.tree),
        ..workload.conditions("live", options)
    };
    Ok((!assessment.doubts_a_server(&audit.pair)).then(|| Benchmark::new(conditions, levels)))
}

impl<'a> Timed<'a> {
    fn new(connected: &'a Connected, workload: &'a Workload<'a>) -> Self {
        Self {
            connected,
            workload,
            counted: RefCell::default(),
            saw_other_traffic: Cell::default(),
            saw_a_cached_prompt: Cell::default(),
        }
    }
}

impl Runner for Timed<'_> {
    fn run(&self, batch: &Batch) -> Attempt<Run> {
        let server = &self.connected.server;
        let Workload { plan, prompts, .. } = self.workload;
        let before = server.snapshot()?;
        let started = Instant::now();
        let completions = threads::map_requests(batch, |place| {
            let sampling = Sampling::of(&plan.mode, *place as u32);
            server.generate(Request {
                is_timed: true,
                ..Request::new(&prompts[*place].ids, plan.max_new_tokens, sampling)
            })
        });
        let seconds = started.elapsed().as_secs_f64();
        let completions = completions.into_iter().collect::<Result<Vec<_>>>()?;

        let window = server.since(&before, &completions)?;
        self.saw_other_traffic
            .update(|saw| saw || window.other_traffic);
        self.saw_a_cached_prompt
            .update(|saw| saw || completions.iter().any(|c| c.was_cached));
        if let Some(counters) = &window.speculation {
            let total = Speculation::sum(self.counted.take().iter().chain([counters]));
            self.counted.replace(Some(total));
        }
        let tally = |counters: Option<Speculation>| {
            Some(Tally::from(&counters?)).filter(|_| !self.connected.is_baseline)
        };
        let reply = |(completion, prompt): (Completion, &usize)| Reply {
            prompt: *prompt,
            prompt_tokens: prompts[*prompt].ids.len(),
            first_token_seconds: completion.first_token_seconds,
            seconds: completion.seconds,
            tokens: completion.tokens,
            ids: completion.ids.unwrap_or_default(),
            text: completion.text,
            // A batch's counters are those of its only request.
            tally: tally(
                completion
                    .speculation
                    .or(window.speculation.clone().filter(|_| batch.len() == 1)),
            ),
            ..Reply::default()
        };
        Ok(Run {
            seconds,
            replies: completions.into_iter().zip(batch).map(reply).collect(),
            tally: tally(window.speculation),
            ..Run::default()
        })
    }
}
