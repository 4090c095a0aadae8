//! What a run is asked to do.

use std::time::Duration;

use super::prompts::PromptSet;
use crate::audit::Audit;
use crate::engine::live::Address;
use crate::finding::{Code, Finding};
use crate::pair::ModeTable;
use crate::runtime::DeviceChoice;

pub const DEFAULT_MAX_NEW_TOKENS: usize = 48;
pub const DEFAULT_TIMEOUT_SECONDS: u64 = 120;
/// How far a long prompt goes beyond the draft's position limit.
const OVERSHOOT_TOKENS: usize = 64;

#[derive(Clone, Debug)]
pub struct Plan {
    pub device: DeviceChoice,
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

#[derive(Clone, Debug)]
pub struct Servers {
    pub server: Address,
    /// The same target with no draft.
    pub baseline: Option<Address>,
    /// For each request, to the end of its reply.
    pub timeout: Duration,
}

/// Each once, the default first.
pub fn modes(audit: &Audit, asked: ModeTable) -> Vec<ModeTable> {
    let mut modes = vec![ModeTable::default()];
    for mode in audit.pair.intent.mode.iter().chain([&asked]) {
        if modes.iter().all(|earlier| earlier.name() != mode.name()) {
            modes.push(*mode);
        }
    }
    modes
}

/// The flags' mode, with the length that `--long-prompt` comes to for this pair.
pub fn asked_for(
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
