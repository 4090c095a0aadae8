//! Runs a pair: smoke generation or a probe beside negative controls, diagnosis, and plain generation.

mod artifacts;
mod chat;
mod compare;
mod controls;
mod diagnosis;
mod filler;
pub mod generate;
mod halt;
mod judge;
pub mod live;
pub mod looping;
mod measure;
mod plan;
mod probe;
mod probed_length;
mod prompts;
mod results;
pub mod served;
pub mod setup;
mod smoke;
pub mod statistics;
pub mod student;
mod transcripts;
mod tree_view;
mod weights;

pub use compare::Comparison;
pub use halt::{Attempt, Halt};
pub use judge::findings;
pub use plan::{DEFAULT_MAX_NEW_TOKENS, DEFAULT_TIMEOUT_SECONDS, Plan, Servers};
pub use prompts::{PromptSet, PromptSummary};
pub use results::{Mode, Probe, ServerSummary, Trial};
pub use statistics::Estimate;
pub use tree_view::TreeView;

use self::plan::asked_for;
use self::setup::Setup;
use crate::audit::Audit;
use crate::error::Result;
use crate::finding::{Code, Finding};
use crate::pair::{ModeTable, Pair};
use crate::rules::Assessment;

const RULE: &str = "behaviour";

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
        Some(diagnosis) => {
            judge::no_fix(diagnosis, plan.diagnose).filter(|_| is_weak || plan.diagnose)
        }
        None if trial.is_live() || is_weak || is_open => None,
        None => Some(Finding::new(
            Code::TooLittleOutput,
            "too few prompts gave an answer to search for a better way to read the draft, and the \
             target cannot read the built-in transcripts",
            "give at least four short prompts that the target answers at length",
        )),
    }
}
