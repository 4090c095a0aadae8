//! Runs a pair: smoke generation or a probe beside negative controls, diagnosis, and plain generation.

mod artifacts;
mod chat;
mod compare;
mod controls;
mod diagnosis;
mod filler;
pub mod generate;
mod judge;
pub mod live;
pub mod looping;
mod measure;
mod probe;
mod prompts;
mod results;
mod served;
pub mod setup;
pub mod sketch;
mod smoke;
pub mod statistics;
mod weights;

pub use compare::Comparison;
pub use judge::findings;
pub use probe::Probe;
pub use prompts::PromptSet;
pub use results::{Mode, PromptSummary, Trial};
pub use statistics::Estimate;

use self::live::Servers;
use self::setup::{Halt, Setup};
use crate::audit::Audit;
use crate::error::Result;
use crate::finding::{Code, Finding};
use crate::pair::{ModeTable, Pair};
use crate::rules::Assessment;
use crate::runtime::BackendRef;

pub const DEFAULT_MAX_NEW_TOKENS: usize = 48;
const RULE: &str = "behaviour";
/// How far a long prompt goes beyond the draft's position limit.
const OVERSHOOT_TOKENS: usize = 64;

#[derive(Clone, Debug)]
pub struct Plan {
    pub on: BackendRef,
    pub prompts: PromptSet,
    pub max_new_tokens: usize,
    /// The one that flags ask for. A trial runs it beside the default and the pair file's.
    pub mode: ModeTable,
    /// Whether that mode's prompts are to cross the draft's position limit.
    pub long_prompt: bool,
    /// Why to probe even a target that fits.
    pub probe: Option<String>,
    /// Whether the search for a fix runs every variant on every text, and lists them.
    pub diagnose: bool,
    /// Present if a live engine takes the place of the embedded runtime.
    pub servers: Option<Servers>,
}

/// Runs the trial if the audit allows, and adds what it shows to `assessment`.
pub fn run(audit: &Audit, plan: &Plan, assessment: &mut Assessment) -> Result<Option<Trial>> {
    if !audit.pair.speculates() {
        return Ok(None);
    }
    if assessment.rules_out_a_trial(&audit.pair) {
        assessment.skip(RULE, "the audit failed, so nothing was run");
        return Ok(None);
    }
    let findings = &mut assessment.findings;
    let outcome = match &plan.servers {
        Some(servers) => live::trial(audit, plan, servers, findings),
        None => Setup::for_pair(audit, plan).and_then(|setup| {
            let positions = setup.target.positions();
            let asked = asked_for(plan, positions, setup.draft_positions(), findings);
            let trial = measure::trial(audit, &setup, asked);
            findings.extend(setup.findings());
            Ok(Some((asked, trial?)))
        }),
    };
    match outcome {
        Ok(None) => {
            assessment.skip(RULE, "the server is not serving this pair");
            Ok(None)
        }
        Ok(Some((asked, trial))) => {
            findings.extend(judge::findings(&trial, &audit.pair));
            findings.extend(of_the_search(&trial, plan, &audit.pair, findings));
            if asked != ModeTable::default() && !trial.has_run(&asked) {
                let message = format!("the flags ask for {}", judge::why_not_run(&trial, &asked));
                let help = match plan.servers {
                    Some(_) => "leave them out, or start the server so that it can run that mode",
                    None => "leave them out, or measure that mode on the engine",
                };
                findings.push(Finding::new(Code::CannotRun, message, help));
            }
            Ok(Some(trial))
        }
        Err(Halt::Finding(finding)) => {
            findings.push(*finding);
            assessment.skip(RULE, "the pair could not be run");
            Ok(None)
        }
        Err(Halt::Error(error)) => Err(error),
    }
}

/// What this run has to say of a search that found no fix, or could not be made.
fn of_the_search(trial: &Trial, plan: &Plan, pair: &Pair, said: &[Finding]) -> Option<Finding> {
    let is_weak = judge::finds_it_weak(trial, pair);
    let is_open = said.iter().any(|f| f.code == Code::TooLittleOutput);
    match &trial.diagnosis {
        Some(diagnosis) => diagnosis
            .no_fix(plan.diagnose)
            .filter(|_| is_weak || plan.diagnose),
        None if trial.is_live() || is_weak || is_open => None,
        None => Some(Finding::new(
            Code::TooLittleOutput,
            "too few prompts gave an answer to search for a better way to read the draft, and the \
             target cannot read the built-in transcripts",
            "give at least four short prompts that the target answers at length",
        )),
    }
}

/// Each once, the default first.
fn modes(audit: &Audit, asked: ModeTable) -> Vec<ModeTable> {
    let mut modes = vec![ModeTable::default()];
    for mode in audit.pair.intent.mode.iter().chain([&asked]) {
        if modes.iter().all(|earlier| earlier.name() != mode.name()) {
            modes.push(*mode);
        }
    }
    modes
}

/// The flags' mode, with the length that `--long-prompt` comes to for this pair.
fn asked_for(
    plan: &Plan,
    target_positions: Option<usize>,
    draft_positions: Option<usize>,
    findings: &mut Vec<Finding>,
) -> ModeTable {
    let mut mode = plan.mode;
    if plan.long_prompt {
        let room = target_positions.map_or(usize::MAX, |n| n.saturating_sub(plan.max_new_tokens));
        let limit = draft_positions.filter(|limit| *limit < room);
        mode.prompt_tokens = limit.map(|limit| limit + OVERSHOOT_TOKENS.min((room - limit) / 2));
        if limit.is_none() {
            let message = "no long prompt was run: none that the target takes crosses the draft's position limit";
            findings.push(Finding::new(
                Code::ModeNotRun,
                message,
                "--prompt-tokens runs prompts of any length",
            ));
        }
    }
    mode
}
