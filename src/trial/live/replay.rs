//! Most servers cannot prove which weights they hold. Where the pair's are on this machine, they are
//! run over the server's own output, which they should write in the same steps.

use std::collections::BTreeSet;
use std::slice::from_ref;

use super::connect::Connected;
use super::steps::{Differences, Written};
use crate::audit::{Audit, Opened};
use crate::engine::live::Description;
use crate::engine::{Release, Version};
use crate::error::Result;
use crate::finding::{Code, Finding, Severity, Side};
use crate::pair::{EngineTable, TreeShape};
use crate::runtime::memory::Need;
use crate::runtime::{
    BackendRef, DeviceChoice, ProbedDraft, Replay, Request, Runnable, Stop, speculate,
};
use crate::trial::diagnosis::STREAMED_STATES;
use crate::trial::served;

/// Room for a target of 8 or 9 billion weights in 16 bits, and its draft.
const MOST_WEIGHT_BYTES: u64 = 20 << 30;

struct Replaying<'a> {
    target: Runnable<'a>,
    draft: Runnable<'a>,
    tree: TreeShape,
    written: &'a [Written],
    backend: BackendRef,
}

/// Absent if the server proves both models, or if what is `said` already explains other steps.
pub fn finding<'a>(
    audit: &'a Audit,
    served: &Connected,
    written: &[Written],
    said: &[Finding],
) -> Result<Option<Finding>> {
    let is_proven = |side| served.proven.contains(&side);
    let explains = |f: &Finding| f.code.needs_server() && f.severity() == Severity::Error;
    let is_open = !(is_proven(Side::Target) && is_proven(Side::Draft) || said.iter().any(explains));
    let Some(release) = release_of(audit, &served.server.description).filter(|_| is_open) else {
        return Ok(None);
    };
    let mut unfollowed = served.server.description.terms.unfollowed_flags.iter();
    if let Some(flag) = unfollowed.find(|flag| release.flags.has_any_key_of(flag)) {
        let cause = format!("the embedded runtime does not follow {flag}");
        return Ok(Some(not_replayed(&cause)));
    }
    let runnable = |side: &'a Opened| Runnable::new(&side.checkpoint, &side.source);
    let (mut target, mut draft) = match (runnable(&audit.target), runnable(&audit.draft)) {
        (Ok(target), Ok(draft)) => (target, draft),
        (Err(cause), _) | (_, Err(cause)) => return Ok(Some(not_replayed(&cause))),
    };
    served::configure_on(Some(release), audit, &mut target, &mut draft);
    if let Some(cause) = served::obstacle(&target, &draft) {
        return Ok(Some(not_replayed(&cause)));
    }
    let replaying = Replaying {
        target,
        draft,
        tree: served.tree,
        written,
        // This machine's GPU may be the server's.
        backend: DeviceChoice::Cpu.open()?,
    };
    if let Some(cause) = replaying.obstacle(&served.server.description)? {
        return Ok(Some(not_replayed(&cause)));
    }
    let [tokens, steps] = replaying.run()?;
    Ok(Some(match tokens.are_beyond_rounding() {
        true if is_proven(Side::Target) => not_replayed("the embedded runtime writes other tokens"),
        true => other_target(tokens),
        false if steps.are_beyond_rounding() => other_draft(steps),
        false => same_draft(steps),
    }))
}

/// Absent for an engine that loads GGUF files, since it also rounds its activations to 8 bits.
fn release_of(audit: &Audit, reported: &Description) -> Option<Release> {
    let version = reported.release.as_deref().and_then(Version::parse_base);
    let of_the_server = EngineTable {
        name: reported.engine().key(),
        version: version.map(|version| version.to_string()),
        image: None,
        args: Vec::new(),
        env: Default::default(),
    };
    let release = Release::of(audit.pair.intent.engine.as_ref().unwrap_or(&of_the_server));
    release.ok().filter(|own| !own.rules().loads_only_gguf())
}

impl Replaying<'_> {
    /// Why it would cost too much, or could mislead.
    fn obstacle(&self, reported: &Description) -> Result<Option<String>> {
        let models = [&self.target, &self.draft];
        let cache_dtype = reported.cache_dtype.as_deref().unwrap_or_default();
        let is_quantised = reported.quantisation.is_some()
            || reported.draft_quantisation.is_some()
            || cache_dtype.contains("fp")
            || models.iter().any(|m| m.checkpoint.quantisation.is_some());
        let is_large = Runnable::weight_bytes(models.into_iter()) > MOST_WEIGHT_BYTES;
        let is_at_hand = models.iter().all(|model| model.is_at_hand());
        let obstacles = [
            (is_large, "they are too large"),
            (is_quantised, "quantised kernels round in their own way"),
            (reported.adapts_tree, "the server adapts its tree"),
            (reported.tree.is_none(), "the server reports no tree"),
            (!is_at_hand, "they are not on this machine"),
            (self.written.is_empty(), "no short reply came step by step"),
        ];
        if let Some((_, cause)) = obstacles.into_iter().find(|(holds, _)| *holds) {
            return Ok(Some(cause.to_owned()));
        }
        let rows: usize = self.written.iter().map(|w| w.text.tokens.len()).sum();
        let states = rows * (self.target.taps.len() + STREAMED_STATES * self.target.spec.streams());
        let draft = ProbedDraft::new(&self.draft, false);
        let need = Need::to_probe(&self.target, &draft, false).and_states(&self.target, states);
        let shortfall = need.shortfall(self.backend)?;
        Ok(shortfall.map(|own| format!("that {}", own.figures)))
    }

    /// In the target's tokens, and in the steps.
    fn run(&self) -> Result<[Differences; 2]> {
        let texts = Vec::from_iter(self.written.iter().map(|written| written.text.clone()));
        let taps = &self.target.taps;
        let layers = Vec::from_iter(BTreeSet::from_iter(taps.iter().copied()));
        let target = self.target.open(self.backend)?;
        let readings = target.stream(&texts, &layers)?;
        let opened = ProbedDraft::new(&self.draft, false).open(self.backend)?;
        let draft = opened.load_draft(&target)?;

        let (mut tokens, mut steps) = (Differences::default(), Differences::default());
        for (written, reading) in self.written.iter().zip(&readings) {
            let (prompt, output) = written.text.tokens.split_at(written.text.prompt_length);
            tokens.add(
                reading
                    .choices
                    .iter()
                    .zip(&output[1..])
                    .map(|(a, b)| a != b),
            );
            let stop = Stop {
                max_new_tokens: output.len(),
                ids: BTreeSet::new(),
            };
            let transcript = reading.transcript(taps)?;
            let replay = Replay(from_ref(&transcript));
            let requests = Request::all([prompt], 0);
            for (ours, _) in speculate(&replay, &draft, self.tree, &requests, &stop)? {
                steps.add(written.partings(&ours.accepted));
            }
        }
        Ok([tokens, steps])
    }
}

fn not_replayed(cause: &str) -> Finding {
    let message = format!("the server's output was not replayed with the pair's weights: {cause}");
    let help = "another model under the same name, or a draft that it does not name, would not be \
                seen; compare its launch line with the pair";
    Finding::new(Code::Replay, message, help)
}

fn other_target(tokens: Differences) -> Finding {
    let message = format!(
        "the server does not write what the pair's target does: {} of {} tokens of its greedy \
         output are not that target's choice",
        tokens.differing, tokens.compared
    );
    let help = "it holds other weights under that name, or a flag changes how it runs them; start \
                it as `draftlock export` gives it";
    Finding::new(Code::Unidentified, message, help)
}

fn other_draft(steps: Differences) -> Finding {
    let message = format!(
        "the server does not draft as the pair does: on its own output, the pair's draft gets \
         another number of tokens accepted in {} of {} steps",
        steps.differing, steps.compared
    );
    let help = "it holds another draft, or a flag changes how it drafts; start it as `draftlock \
                export` gives it";
    Finding::new(Code::OtherDraft, message, help)
}

fn same_draft(steps: Differences) -> Finding {
    let message = format!(
        "on the server's own output, the pair's draft gets as many tokens accepted as the \
         server's in {} of {} steps",
        steps.compared - steps.differing,
        steps.compared
    );
    let help = "a draft that differs only slightly from the pair's would do so too";
    Finding::new(Code::Replay, message, help)
}
