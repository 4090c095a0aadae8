//! Writes a corrected copy of a draft and a pair file for it. One fix may uncover the next, so it
//! judges the copy and corrects it again until nothing more can be done.

mod card;
mod copy;
mod layout;
mod output;
mod selection;
mod settings;

use std::path::{Path, PathBuf};

pub use selection::Applied;

use self::copy::DraftCopy;
use self::output::Output;
use self::selection::Selector;
use super::inputs::pair_from;
use crate::audit::{Audit, CheckpointCache};
use crate::error::{Error, Result};
use crate::finding::{Layout, Verdict};
use crate::outcome::Outcome;
use crate::pair::edit::fresh;
use crate::support::progress;
use crate::support::text::printable;
use crate::trial::Plan;

pub struct Request<'a> {
    pub output: &'a Path,
    pub layout: Option<Layout>,
    pub plan: &'a Plan,
    /// The file that the plan's prompts are from.
    pub prompts: Option<PathBuf>,
    pub deny_warnings: bool,
}

pub struct Fixed {
    /// Of the new pair, or of the original if none was written.
    pub outcome: Outcome,
    pub applied: Vec<Applied>,
    /// The new pair file.
    pub written: Option<PathBuf>,
}

pub fn fix(checkpoints: &CheckpointCache, original: &Audit, request: &Request) -> Result<Fixed> {
    if [&original.target, &original.draft]
        .iter()
        .any(|own| own.checkpoint.gguf.is_some())
    {
        let help = "fix the pair that it was converted from, and convert that again";
        return Err(Error::unproven("`fix` does not write GGUF files").help(help));
    }
    output::require_free(request.output, &original.pair)?;
    let mut selector = Selector::new(original, request.layout)?;
    let (mut outcome, next) = judge(original, &selector, request)?;
    let mut written = None;
    if !next.is_empty() || outcome.verdict == Verdict::Pass {
        let (corrected, file) = write(checkpoints, original, request, &mut selector, next)?;
        (outcome, written) = (corrected, Some(file));
    }
    let notes = selector.notes(&outcome.assessment.findings);
    outcome.assessment.findings.extend(notes);
    outcome.verdict = outcome.assessment.verdict(request.deny_warnings);
    Ok(Fixed {
        outcome,
        applied: selector.applied,
        written,
    })
}

/// Begins with the fixes in `next`. Gives the new pair's outcome and its file.
fn write(
    checkpoints: &CheckpointCache,
    original: &Audit,
    request: &Request,
    selector: &mut Selector,
    mut next: Vec<Applied>,
) -> Result<(Outcome, PathBuf)> {
    let mut output = Output::create(request.output)?;
    let (mut intent, left_out) = settings::carried_over(
        original,
        request.output,
        request.prompts.as_deref(),
        selector.copies(),
    )?;
    let copy = selector
        .copies()
        .then(|| DraftCopy::of(&original.draft))
        .transpose()?;
    let mut latest = None;
    loop {
        let fixes = selector.take(next);
        for fix in &fixes {
            progress::log(&printable(&format!("fixing: {fix}")));
            settings::apply(&mut intent, fix);
        }
        if let Some(copy) = &copy {
            let from = latest.as_ref().unwrap_or(original);
            output.put_draft(|folder| copy.write(from, &fixes, &selector.applied, folder))?;
        }
        let pair = pair_from(&output.pair_file(), fresh(&intent).as_bytes())?;
        pair.draft
            .iter()
            .for_each(|draft| checkpoints.forget(draft));
        let audit = latest.insert(Audit::gather_from(checkpoints, pair)?);
        let (mut outcome, more) = judge(audit, selector, request)?;
        if more.is_empty() {
            outcome.assessment.findings.extend(left_out);
            return Ok((outcome, output.finish(&intent)?));
        }
        next = more;
    }
}

/// The outcome, and what to do about it. A pair is run only once its files need nothing more.
fn judge(audit: &Audit, selector: &Selector, request: &Request) -> Result<(Outcome, Vec<Applied>)> {
    let with = |plan| {
        let outcome = Outcome::evaluate(audit, plan, request.deny_warnings)?;
        let next = selector.next(audit, &outcome.assessment.findings)?;
        Ok((outcome, next))
    };
    match with(None)? {
        (_, next) if next.is_empty() => with(Some(request.plan)),
        found => Ok(found),
    }
}
