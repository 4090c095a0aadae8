//! Compares what a server reports of itself with the audited pair.

use super::identity::{self, Identity, Place};
use super::{resolved, settings};
use crate::audit::{Audit, Opened};
use crate::engine::Server;
use crate::engine::Version;
use crate::engine::live::Served;
use crate::error::Result;
use crate::finding::{Code, Finding, Side};
use crate::pair::Method;
use crate::trial::chat::Encoder;
use crate::trial::results::ServerSummary;

/// Between them they meet a tokenizer's rules for words, digits, spaces and other scripts.
const TOKENIZER_PROBES: [&str; 4] = [
    "The surveyor's unremarkable report wasn't finished.",
    "In 2024, 1234567 items cost $89.05",
    "def area(r):\n    return 3.14 * r ** 2\n",
    "Größe, naïve, привет, 東京",
];

/// What has been learned of one server so far.
pub struct Comparing<'a> {
    audit: &'a Audit,
    server: &'a Server,
    /// `server` or `baseline`.
    role: &'static str,
    pub findings: Vec<Finding>,
    /// The sides that it names with the pair's repository and commit.
    pub proven: Vec<Side>,
    not_reported: Vec<&'static str>,
    /// What may differ from the pair without being seen to.
    open: Vec<String>,
}

impl<'a> Comparing<'a> {
    pub fn of_the_target(audit: &'a Audit, server: &'a Server, role: &'static str) -> Result<Self> {
        let mut comparing = Self {
            audit,
            server,
            role,
            findings: Vec::new(),
            proven: Vec::new(),
            not_reported: vec!["file digests"],
            open: Vec::new(),
        };
        let reported = &server.description;
        if reported.device.is_none() {
            comparing.not_reported.push("device");
        }
        match &reported.target {
            Some(served) if comparing.is_a_speculator(served) => {
                comparing.model(Side::Draft, served, &audit.draft);
                comparing.leave_open("target");
            }
            Some(served) => comparing.model(Side::Target, served, &audit.target),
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

    /// An engine may be given such a draft alone, and finds the target in its config.
    fn is_a_speculator(&self, served: &Served) -> bool {
        let draft = &self.audit.draft;
        let config = draft.checkpoint.config.as_ref();
        config.is_some_and(|config| config.get("speculators_config").is_some())
            && matches!(
                identity::of(served, None, draft),
                Identity::Same | Identity::Alike(_)
            )
    }

    fn model(&mut self, side: Side, served: &Served, ours: &Opened) {
        let role = self.role;
        let server = self.server;
        let sizes = server.description.sizes.as_ref();
        let place = server.quoted(&Place::of(served).to_string());
        let both = format!(
            "the {role}'s {side} is {place}, and the pair's is {}",
            ours.source.origin
        );
        let finding = match identity::of(served, sizes, ours) {
            Identity::Same => return self.proven.push(side),
            Identity::Alike(gap) => return self.open.push(format!("its {side} {gap}")),
            Identity::Unknown => unidentified(format!("{both}; nothing shows that they are one")),
            Identity::Other(difference) => Finding::new(
                Code::OtherModel,
                format!("{both}: {}", server.quoted(&difference)),
                "check the address, or start it with the pair's models",
            ),
        };
        let label = self.audit.pair.label(&[&side.to_string()], "the pair's");
        self.findings.push(finding.at(label));
    }

    fn release(&mut self) {
        let reported = &self.server.description;
        let version = reported.release.as_deref().and_then(Version::parse_dotted);
        let version = version.map(|version| reported.engine().release_of(version));
        match (reported.engine().engine().rules(), version) {
            _ if reported.release.is_none() => self.leave_open("release"),
            (Some(rules), Some(version)) if version > rules.tables().newest() => {
                let gap = "its release is newer than any whose counters draftlock knows";
                self.open.push(gap.to_owned());
            }
            _ => {}
        }
    }

    fn tokenizer(&mut self) -> Result<()> {
        let target = &self.audit.target.checkpoint;
        let audit = self.audit;
        let reported = &self.server.description;
        let encoder = Encoder::served(&audit.target, Some(&audit.pair), Some(reported))?;
        let end_token = target.chat.special_tokens.get("eos_token");
        for text in TOKENIZER_PROBES.into_iter().chain(end_token.map(|t| &**t)) {
            let Some(theirs) = self.server.tokenize(text)? else {
                self.leave_open("tokenizer");
                break;
            };
            let Some(ours) = encoder
                .tokenize(text, false)
                .ok()
                .filter(|ours| *ours != theirs)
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
            self.findings
                .push(Finding::new(Code::OtherTokenizer, message, help));
            break;
        }
        Ok(())
    }

    pub fn speculation(&mut self) {
        let audit = self.audit;
        let server = self.server;
        let reported = &server.description;
        if reported.speculates == Some(false) {
            let cause = server.quoted(&reported.why_not_speculating);
            return self.findings.push(not_speculating(&cause));
        }
        self.findings.extend(settings::compare(audit, server));
        self.findings.extend(resolved::compare(audit, server));
        // A GGUF's precision is that of its file.
        let rules = reported.engine().engine().rules();
        if rules.is_some_and(|own| !own.loads_only_gguf()) && !reported.reports_precision {
            self.leave_open("dtype");
            self.leave_open("quantisation");
        }
        match &reported.draft {
            Some(served) => self.model(Side::Draft, served, &audit.draft),
            // The layer inside the target is the only one that it can be.
            None if reported.method.is_some() && audit.pair.draft.is_none() => {
                if self.proven.contains(&Side::Target) {
                    self.proven.push(Side::Draft);
                }
            }
            None => self.leave_open("draft"),
        }
        if reported.method.is_none() {
            self.leave_open("method");
        }
        if reported.tree.is_none() {
            self.not_reported.push("tree");
        }
        if matches!(
            audit.method(),
            Some(Method::Eagle3 | Method::Dflash | Method::Dspark)
        ) {
            self.not_reported.push("taps");
        }
    }

    pub fn leave_open(&mut self, part: &'static str) {
        self.not_reported.push(part);
        self.open.push(if part.contains(' ') {
            format!("it does not report {part}")
        } else {
            format!("it does not report its {part}")
        });
    }

    pub fn conclude(mut self) -> (Vec<Finding>, ServerSummary) {
        if !self.open.is_empty() {
            let role = self.role;
            let gaps = self.open.join("; ");
            let message = format!("the {role} cannot confirm all of the pair: {gaps}");
            let mut help = "compare its launch line with the pair".to_owned();
            if let Some(setting) = self.server.description.terms.advice.for_a_full_report {
                help += &format!(
                    "; with {setting} it reports the repositories and commits that it was given"
                );
            }
            self.findings
                .push(Finding::new(Code::Unconfirmed, message, help));
        }
        let summary = summary(self.server, self.not_reported);
        (self.findings, summary)
    }
}

fn summary(server: &Server, not_reported: Vec<&str>) -> ServerSummary {
    let reported = &server.description;
    let text = |words: &Option<String>| words.as_deref().map(|words| server.quoted(words));
    let model =
        |served: &Option<Served>| text(&served.as_ref().map(|model| Place::of(model).to_string()));
    ServerSummary {
        engine: reported.engine(),
        release: text(&reported.release),
        target: model(&reported.target),
        draft: model(&reported.draft),
        method: text(&reported.method),
        tree: reported.tree,
        dtype: text(&reported.dtype),
        quantisation: text(&reported.quantisation),
        context_length: reported.context_length,
        device: text(&reported.device),
        not_reported: not_reported.into_iter().map(str::to_owned).collect(),
    }
}

fn unidentified(message: String) -> Finding {
    let help = "start it with the repository and commit, or accept this code if you know that the \
                files are the same";
    Finding::new(Code::Unidentified, message, help)
}

pub fn not_speculating(cause: &str) -> Finding {
    let message = format!("the server answers, but it is not speculating: {cause}");
    let help = "its start-up log has the details; start it again with the pair's draft";
    Finding::new(Code::NotSpeculating, message, help)
}
