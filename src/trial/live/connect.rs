//! Connects to a server, and compares what it reports with the audited pair.

use super::identity::{self, Identity, Place};
use super::{ServerSummary, Servers, settings};
use crate::audit::{Audit, Opened};
use crate::engine::Version;
use crate::engine::live::{Served, Server, Speculation};
use crate::error::{Error, Result};
use crate::finding::{Code, Finding, Waiver};
use crate::pair::{Method, TreeShape};
use crate::support::text::count;
use crate::support::threads::MOST_REQUEST_THREADS;
use crate::trial::chat::Encoder;

/// Between them they meet a tokenizer's rules for words, digits, spaces and other scripts.
const TOKENIZER_PROBES: [&str; 4] = [
    "The surveyor's unremarkable report wasn't finished.",
    "In 2024, 1234567 items cost $89.05",
    "def area(r):\n    return 3.14 * r ** 2\n",
    "Größe, naïve, привет, 東京",
];

pub struct Connected {
    pub server: Server,
    pub summary: ServerSummary,
    pub findings: Vec<Finding>,
    /// The server's, or the pair's where it reports none.
    pub tree: TreeShape,
    pub is_baseline: bool,
}

/// What has been learned of one server so far.
struct Comparing<'a> {
    audit: &'a Audit,
    server: &'a Server,
    /// `server` or `baseline`.
    role: &'static str,
    findings: Vec<Finding>,
    not_reported: Vec<&'static str>,
    /// What may differ from the pair without being seen to.
    open: Vec<String>,
}

impl Connected {
    pub fn speculative(audit: &Audit, servers: &Servers) -> Result<Self> {
        let server = Server::connect(&servers.server, servers.timeout)?;
        let mut comparing = Comparing::of_the_target(audit, &server, "server")?;
        comparing.speculation();
        let (findings, summary) = comparing.conclude();
        Ok(Self {
            tree: (server.description.tree)
                .filter(|tree| tree.depth() > 0)
                .unwrap_or(audit.effective_tree()),
            is_baseline: false,
            server,
            summary,
            findings,
        })
    }

    /// A baseline that will not do says nothing against the pair, so it only leaves it unproven.
    pub fn baseline(audit: &Audit, servers: &Servers, served: &Self) -> Result<Option<Self>> {
        let Some(address) = &servers.baseline else {
            return Ok(None);
        };
        let server = Server::connect(address, servers.timeout)?;
        let mut comparing = Comparing::of_the_target(audit, &server, "baseline")?;
        for finding in &mut comparing.findings {
            if finding.code.waiver() == Waiver::No {
                finding.code = Code::BadBaseline;
            }
        }
        let (family, theirs) = (server.description.family, served.summary.engine);
        let other_engine = format!("the baseline is {family}, and the server is {theirs}");
        (comparing.findings).extend((family != theirs).then(|| bad_baseline(other_engine)));
        match server.description.speculates {
            Some(true) => comparing.findings.push(baseline_speculates()),
            Some(false) => {}
            None => comparing.leave_open("whether it speculates"),
        }
        let (findings, summary) = comparing.conclude();
        Ok(Some(Self {
            tree: served.tree,
            is_baseline: true,
            server,
            summary,
            findings,
        }))
    }

    /// Whether a measurement on it would be of this pair.
    pub fn is_usable(&self) -> bool {
        (self.findings.iter()).all(|finding| finding.code.waiver() != Waiver::No)
    }

    /// Whether it can decode so many requests together. The error says why not.
    pub fn can_take(&self, requests: usize) -> std::result::Result<(), String> {
        let role = if self.is_baseline {
            "baseline"
        } else {
            "server"
        };
        match self.server.description.most_requests {
            Some(slots) if requests > slots.max(1) => Err(format!(
                "the {role} decodes only {} at a time",
                count(slots, "request")
            )),
            _ if requests > MOST_REQUEST_THREADS => Err(format!(
                "draftlock sends at most {MOST_REQUEST_THREADS} requests at a time"
            )),
            _ => Ok(()),
        }
    }

    /// Whether a run's counters show what its settings promised: drafts, or for a baseline none.
    pub fn judge_counters(&self, counted: Option<&Speculation>) -> Option<Finding> {
        match counted {
            Some(counted) if self.is_baseline => (counted.drafts > 0).then(baseline_speculates),
            Some(counted) => (counted.drafts == 0 && counted.steps > 0).then(|| {
                not_speculating(&format!(
                    "it drafted nothing while it generated {} tokens",
                    counted.tokens
                ))
            }),
            None if self.is_baseline => None,
            None => Some(Finding::new(
                Code::NoCounters,
                "the server gives no counters that belong to our requests alone, so nothing shows \
                 that it speculates",
                "start vLLM with --per-request-spec-decode-metrics summary, or test it while it \
                 is idle and without --disable-log-stats",
            )),
        }
    }

    /// For a record, which names no host.
    pub(super) fn without_address(&self, error: &Error) -> String {
        let after = error.message.split_once(" answered ");
        format!(
            "{} answered {}",
            self.summary.engine,
            self.server.quoted(after.map_or("", |(_, words)| words))
        )
    }
}

impl<'a> Comparing<'a> {
    fn of_the_target(audit: &'a Audit, server: &'a Server, role: &'static str) -> Result<Self> {
        let mut comparing = Self {
            audit,
            server,
            role,
            findings: Vec::new(),
            not_reported: vec!["file digests", "device"],
            open: Vec::new(),
        };
        let reported = &server.description;
        match &reported.target {
            Some(served) if comparing.is_a_speculator(served) => {
                comparing.model("draft", served, &audit.draft);
                comparing.leave_open("target");
            }
            Some(served) => comparing.model("target", served, &audit.target),
            None => {
                comparing.not_reported.push("target");
                let message = format!("the {role} does not name its target");
                comparing.findings.push(unidentified(message));
            }
        }
        comparing.release();
        comparing.tokenizer()?;
        Ok(comparing)
    }

    /// vLLM can be given such a draft alone, and finds the target in its config.
    fn is_a_speculator(&self, served: &Served) -> bool {
        let draft = &self.audit.draft;
        let config = draft.checkpoint.config.as_ref();
        config.is_some_and(|config| config.get("speculators_config").is_some())
            && matches!(
                identity::of(served, None, draft),
                Identity::Same | Identity::Alike(_)
            )
    }

    fn model(&mut self, side: &str, served: &Served, ours: &Opened) {
        let (role, server) = (self.role, self.server);
        let sizes = server.description.sizes.as_ref();
        let place = server.quoted(&Place::of(served).to_string());
        let both = format!(
            "the {role}'s {side} is {place}, and the pair's is {}",
            ours.source.origin
        );
        let finding = match identity::of(served, sizes, ours) {
            Identity::Same => return,
            Identity::Alike(gap) => return self.open.push(format!("its {side} {gap}")),
            Identity::Unknown => unidentified(format!("{both}; nothing shows that they are one")),
            Identity::Other(difference) => Finding::new(
                Code::OtherModel,
                format!("{both}: {}", server.quoted(&difference)),
                "check the address, or start it with the pair's models",
            ),
        };
        let label = self.audit.pair.label(&[side], "the pair's");
        self.findings.push(finding.at(label));
    }

    fn release(&mut self) {
        let reported = &self.server.description;
        let version = reported.release.as_deref().and_then(Version::parse);
        match (reported.family.product(), version) {
            _ if reported.release.is_none() => self.leave_open("release"),
            (Some(product), Some(version)) if version > product.known_releases().1 => {
                let gap = "its release is newer than any whose counters draftlock knows";
                self.open.push(gap.to_owned());
            }
            _ => {}
        }
    }

    fn tokenizer(&mut self) -> Result<()> {
        let target = &self.audit.target.checkpoint;
        // Without a tokenizer of our own there are no prompts either, and that is reported.
        let Ok(encoder) = Encoder::new(target) else {
            return Ok(());
        };
        let end_token = target.chat.special_tokens.get("eos_token");
        for text in TOKENIZER_PROBES.into_iter().chain(end_token.map(|t| &**t)) {
            let Some(theirs) = self.server.tokenize(text)? else {
                self.leave_open("tokenizer");
                break;
            };
            let Some(ours) = (encoder.tokenize(text, false).ok()).filter(|ours| *ours != theirs)
            else {
                continue;
            };
            let same = ours.iter().zip(&theirs).take_while(|(a, b)| a == b).count();
            let at = |ids: &[u32]| ids.get(same).map_or("nothing".to_owned(), u32::to_string);
            let message = format!(
                "the {}'s tokenizer is not the target's: token {} of {text:?} is {} there, and {} \
                 here",
                self.role,
                same + 1,
                at(&theirs),
                at(&ours)
            );
            let help = "it serves another model, or was given another tokenizer";
            (self.findings).push(Finding::new(Code::OtherTokenizer, message, help));
            break;
        }
        Ok(())
    }

    fn speculation(&mut self) {
        let (audit, server) = (self.audit, self.server);
        let reported = &server.description;
        if reported.speculates == Some(false) {
            let cause = server.quoted(&reported.why_not_speculating);
            return self.findings.push(not_speculating(&cause));
        }
        self.findings.extend(settings::compare(audit, server));
        match &reported.draft {
            Some(served) => self.model("draft", served, &audit.draft),
            // The layer inside the target is the only one that it can be.
            None if reported.method.is_some() && audit.pair.draft.is_none() => {}
            None => self.leave_open("draft"),
        }
        if reported.method.is_none() {
            self.leave_open("method");
        }
        if reported.tree.is_none() {
            self.not_reported.push("tree");
        }
        if matches!(audit.method(), Some(Method::Eagle3 | Method::Dflash)) {
            self.not_reported.push("taps");
        }
    }

    fn leave_open(&mut self, part: &'static str) {
        self.not_reported.push(part);
        self.open.push(match part.contains(' ') {
            true => format!("it does not report {part}"),
            false => format!("it does not report its {part}"),
        });
    }

    fn conclude(mut self) -> (Vec<Finding>, ServerSummary) {
        if !self.open.is_empty() {
            let (role, gaps) = (self.role, self.open.join("; "));
            self.findings.push(Finding::new(
                Code::Unconfirmed,
                format!("the {role} cannot confirm all of the pair: {gaps}"),
                "compare its launch line with the pair; SGLang, and vLLM with \
                 VLLM_SERVER_DEV_MODE=1, report the repositories and commits that they were given",
            ));
        }
        let summary = ServerSummary::of(self.server, self.not_reported);
        (self.findings, summary)
    }
}

fn unidentified(message: String) -> Finding {
    let help = "start it with the repository and commit, or accept this code if you know that the \
                files are the same";
    Finding::new(Code::Unidentified, message, help)
}

fn not_speculating(cause: &str) -> Finding {
    let message = format!("the server answers, but it is not speculating: {cause}");
    let help = "its start-up log has the details; start it again with the pair's draft";
    Finding::new(Code::NotSpeculating, message, help)
}

fn baseline_speculates() -> Finding {
    bad_baseline("the baseline is speculating".to_owned())
}

fn bad_baseline(message: String) -> Finding {
    let help = "--baseline is the same engine and target, with no draft";
    Finding::new(Code::BadBaseline, message, help)
}
