//! Whether a server verifies drafts as it must: greedy output is the target's greedy choice, and
//! sampled output is sampled. One that does not can show any acceptance length.

use std::slice::from_ref;

use super::connect::Connected;
use super::divergence::{self, Divergence, Output};
use super::evidence::{Conduct, Evidence};
use super::prompts::Prompts;
use super::replay;
use super::steps::Written;
use crate::audit::Audit;
use crate::engine::Server;
use crate::engine::live::{Request, Sampling};
use crate::error::Result;
use crate::finding::{Code, Finding};
use crate::pair::ModeTable;
use crate::trial::setup::Encoded;

/// How a server verifies does not depend on the prompt, so this many of a mode's are enough.
const MOST_OUTPUTS: usize = 32;
/// Of the requests that are sent only to be examined.
const PROBE_PROMPTS: usize = 6;
const PROBE_TOKENS: usize = 24;
/// At this temperature even a confident model often departs from its likeliest token.
const HIGH_TEMPERATURE: f64 = 2.0;
/// The first token of an output is the prefill's, which no draft has a part in.
pub const FIRST_VERIFIED: usize = 1;

pub struct Verification<'a> {
    served: &'a Connected,
    server: &'a Server,
    prompts: &'a Prompts<'a>,
    greedy: Evidence,
    /// Whether some greedy output had no baseline to vouch for it.
    needs_evidence: bool,
    /// Whether some ids came from the text, which may split otherwise than it was generated.
    is_approximate: bool,
    of_sampling: Vec<Finding>,
}

impl<'a> Verification<'a> {
    pub fn new(served: &'a Connected, prompts: &'a Prompts<'a>) -> Self {
        Self {
            served,
            server: &served.server,
            prompts,
            greedy: Evidence::default(),
            needs_evidence: false,
            is_approximate: false,
            of_sampling: Vec::new(),
        }
    }

    /// For a benchmark, whose own requests must do nothing else while they are timed.
    pub fn before_timing(
        mut self,
        audit: &Audit,
        baseline: &Server,
        chosen: &[Encoded],
    ) -> Result<Vec<Finding>> {
        let mode = &self.prompts.plan.mode;
        let ids = || chosen.iter().map(|prompt| &prompt.ids[..]);
        let outputs = self.probe(ids(), &ModeTable::default())?;
        self.examine_greedy(
            outputs
                .iter()
                .map(|(r, output)| (r, output, FIRST_VERIFIED)),
        )?;
        if self.greedy.tokens == 0 {
            self.needs_evidence = false;
            for (request, ours) in &outputs {
                let plain = Output::of(baseline.generate(*request)?, self.prompts);
                let divergence = divergence::between(baseline, request.prompt, &plain, ours)?;
                self.needs_evidence |=
                    !matches!(divergence, Divergence::None | Divergence::NearTie(_));
            }
        }
        let written = Written::all(&outputs);
        if !mode.name().is_greedy() && self.can_sample(mode).is_ok() {
            let outputs = self.probe(ids(), mode)?;
            // The findings have the reason.
            self.examine_sampled(mode, &outputs)?.ok();
        }
        let mut findings = self.findings();
        findings.extend(replay::finding(audit, self.served, &written, &findings)?);
        Ok(findings)
    }

    /// Each output is examined from the token at the given place.
    pub fn examine_greedy<'o>(
        &mut self,
        outputs: impl Iterator<Item = (&'o Request<'o>, &'o Output, usize)>,
    ) -> Result<()> {
        for (request, output, from) in outputs.take(MOST_OUTPUTS) {
            self.needs_evidence |= from == FIRST_VERIFIED && output.ids.len() > from;
            self.is_approximate |= output.completion.ids.is_none();
            examine(self.server, request, output, from, &mut self.greedy)?;
        }
        Ok(())
    }

    /// By what the server reports. The error says why the mode cannot be run.
    pub fn can_sample(&mut self, mode: &ModeTable) -> std::result::Result<(), String> {
        match &self.server.description.verifies_greedily {
            Some(cause) if !mode.name().is_greedy() => Err(self.does_not_sample(mode, cause)),
            _ => Ok(()),
        }
    }

    /// By what the outputs show. The inner error says why the mode does not count as run.
    pub fn examine_sampled(
        &mut self,
        mode: &ModeTable,
        outputs: &[(Request, Output)],
    ) -> Result<std::result::Result<(), String>> {
        let mut evidence = self.evidence_of(outputs)?;
        let mut examined = *mode;
        if evidence.when_sampling() == Conduct::Unclear && evidence.tokens > 0 {
            examined = ModeTable {
                temperature: Some(HIGH_TEMPERATURE),
                ..ModeTable::default()
            };
            let prompts = outputs.iter().map(|(request, _)| request.prompt);
            evidence = self.evidence_of(&self.probe(prompts.cycle(), &examined)?)?;
        }
        Ok(match evidence.when_sampling() {
            Conduct::Right => Ok(()),
            Conduct::Unclear if self.server.description.reports_verification => Ok(()),
            Conduct::Unclear => {
                let reason = "nothing shows that the server samples when it verifies".to_owned();
                let help = "let it return log probabilities, and give prompts with open answers";
                let message = format!("with {}, {reason}", mode.name());
                self.of_sampling
                    .push(Finding::new(Code::UnjudgedOutput, message, help));
                Err(reason)
            }
            Conduct::Wrong => {
                let cause = format!(
                    "at {}, {} of {} tokens were not the likeliest, where sampling gives about {:.0}",
                    examined.name().sampling,
                    evidence.departures,
                    evidence.tokens,
                    evidence.expected
                );
                Err(self.does_not_sample(mode, &cause))
            }
        })
    }

    pub fn findings(&self) -> Vec<Finding> {
        let of_sampling = self.of_sampling.iter().cloned();
        self.of_greedy().into_iter().chain(of_sampling).collect()
    }

    fn of_greedy(&self) -> Option<Finding> {
        let reported = &self.server.description;
        let advice = &reported.terms.advice;
        let evidence = self.greedy;
        if reported.lossy_setting.is_some() {
            return None;
        }
        let seen = format!(
            "by the server's own log probabilities, {} of {} tokens of its greedy output are not \
             the target's choice",
            evidence.departures, evidence.tokens
        );
        let message = match evidence.when_greedy() {
            Conduct::Wrong if !self.is_approximate => {
                let help = format!(
                    "its acceptance length is then not the pair's; look for {}, or for a penalty \
                     or logits processor that it applies to every request",
                    advice.lossy_settings
                );
                return Some(Finding::new(Code::ServerLossy, seen, help));
            }
            _ if !self.needs_evidence || reported.reports_verification => return None,
            Conduct::Right if evidence.tokens > 0 => return None,
            Conduct::Right => "the server gives no log probabilities and does not report how it \
                               verifies, so its acceptance may be simulated"
                .to_owned(),
            _ => format!("{seen}; rounding or the splitting of its text may explain that"),
        };
        let mut help = "`test --baseline` settles it, with the same target and no draft".to_owned();
        help.extend(
            advice
                .for_a_full_report
                .map(|setting| format!("; so does {setting}")),
        );
        Some(Finding::new(Code::UnjudgedOutput, message, help))
    }

    fn does_not_sample(&mut self, mode: &ModeTable, cause: &str) -> String {
        let reason = format!("the server does not sample when it verifies: {cause}");
        let help = "sampled requests get the wrong distribution there, and too high an acceptance \
                    length; serve them on a device and release that can verify by sampling";
        let message = format!("with {}, {reason}", mode.name());
        self.of_sampling
            .push(Finding::new(Code::ServerLossy, message, help));
        reason
    }

    fn evidence_of(&self, outputs: &[(Request, Output)]) -> Result<Evidence> {
        let mut evidence = Evidence::default();
        for (request, output) in outputs.iter().take(MOST_OUTPUTS) {
            examine(self.server, request, output, FIRST_VERIFIED, &mut evidence)?;
        }
        Ok(evidence)
    }

    fn probe<'p>(
        &self,
        prompts: impl Iterator<Item = &'p [u32]>,
        mode: &ModeTable,
    ) -> Result<Vec<(Request<'p>, Output)>> {
        let tokens = self.prompts.plan.max_new_tokens.min(PROBE_TOKENS);
        let ask = |(seed, prompt)| {
            let request = Request::new(prompt, tokens, Sampling::of(mode, seed));
            let before = self.server.snapshot()?;
            let mut completion = self.server.generate(request)?;
            let window = self.server.since(&before, from_ref(&completion))?;
            completion.speculation = window.speculation;
            Ok((request, Output::of(completion, self.prompts)))
        };
        (0..).zip(prompts.take(PROBE_PROMPTS)).map(ask).collect()
    }
}

fn examine(
    server: &Server,
    request: &Request,
    output: &Output,
    from: usize,
    evidence: &mut Evidence,
) -> Result<()> {
    let (before, tokens) = output.ids.split_at(from.min(output.ids.len()));
    let all = server.likeliest_along(&[request.prompt, before].concat(), tokens)?;
    for (token, likeliest) in tokens.iter().zip(&all) {
        evidence.add(*token, likeliest, request.sampling);
    }
    Ok(())
}
