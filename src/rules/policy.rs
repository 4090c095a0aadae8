//! The one pass that applies `[[allow]]`, orders the findings and gives the verdict.

use super::Assessment;
use crate::finding::{Code, Finding, Severity, Verdict, Waiver};
use crate::pair::Pair;
use crate::support::secrets::redact;

#[derive(Clone, Copy, Debug, Default)]
pub struct Policy {
    pub deny_warnings: bool,
    /// Whether the pair was run.
    pub measured: bool,
    /// Whether it was compared with its record.
    pub gated: bool,
}

impl Assessment {
    /// Whether something stands that no measurement could outweigh.
    pub fn rules_out_a_trial(&self, pair: &Pair) -> bool {
        self.standing(pair).any(|f| f.severity() == Severity::Error)
    }

    /// Whether it is open that a server runs this pair, or its plain target.
    pub fn doubts_a_server(&self, pair: &Pair) -> bool {
        self.standing(pair)
            .any(|f| f.code.needs_server() && f.severity() <= Severity::Unproven)
    }

    /// The findings that no `[[allow]]` of the pair could accept.
    fn standing(&self, pair: &Pair) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| {
            let mut allows = pair.intent.allow.iter();
            finding.code.waiver() == Waiver::No || allows.all(|a| a.code != finding.code.id())
        })
    }

    /// Whether the files are too broken to be loaded at all.
    pub fn rules_out_loading(&self) -> bool {
        let is_fatal =
            |f: &Finding| f.severity() == Severity::Error && f.code.waiver() == Waiver::No;
        self.findings.iter().any(is_fatal)
    }

    pub fn judge(&mut self, pair: &Pair, policy: Policy) -> Verdict {
        self.apply_allows(pair, policy);
        self.verdict(policy.deny_warnings)
    }

    /// With no regard to any pair file.
    pub fn verdict(&mut self, deny_warnings: bool) -> Verdict {
        self.findings
            .sort_by_key(|f| (f.allowed.is_some(), f.severity(), f.code));

        let standing = self.findings.iter().filter(|f| f.allowed.is_none());
        let verdicts = standing.map(|finding| match finding.severity() {
            Severity::Error => Verdict::Fail,
            Severity::Warning if deny_warnings => Verdict::Fail,
            Severity::Unproven => Verdict::Unproven,
            Severity::Warning | Severity::Note => Verdict::Pass,
        });
        let skipped = self.skipped.iter().map(|_| Verdict::Unproven);
        verdicts.chain(skipped).min().unwrap_or(Verdict::Pass)
    }

    fn apply_allows(&mut self, pair: &Pair, policy: Policy) {
        for (index, allow) in pair.intent.allow.iter().enumerate() {
            let code = Code::parse(&allow.code);
            let mut matched = false;
            for finding in self.findings.iter_mut().filter(|f| Some(f.code) == code) {
                // The gate gives each mode its own entry.
                if finding.code == Code::ModeNotRecorded {
                    matched |= finding.allowed == Some(redact(&allow.reason));
                    continue;
                }
                matched = true;
                match finding.code.waiver() {
                    Waiver::No => finding.help += ". `[[allow]]` cannot accept this code",
                    Waiver::OnceMeasured if !policy.measured => {
                        finding.help = "the pair file accepts this, which counts once the pair \
                                        is measured: run `draftlock test`"
                            .to_owned();
                    }
                    _ => finding.allowed = Some(redact(&allow.reason)),
                }
            }
            // An entry is not stale just because its rule did not get to run.
            let had_its_chance = code.is_none_or(|code| {
                self.skipped.is_empty()
                    && pair.speculates()
                    && (policy.measured || !code.needs_trial())
                    && (policy.gated || !code.needs_record())
            });
            if !matched && had_its_chance {
                let label = pair.label(&["allow", &index.to_string(), "code"], "matches nothing");
                self.findings.push(stale(&allow.code, code).at(label));
            }
        }
    }
}

fn stale(written: &str, code: Option<Code>) -> Finding {
    let help = match (code, Code::nearest(written)) {
        (None, Some(likely)) => format!("there is no such code; did you mean `{likely}`?"),
        (None, None) => "there is no such code; remove the entry".to_owned(),
        (Some(_), _) => "remove the entry, so that it cannot hide a later fault".to_owned(),
    };
    let message = format!("`[[allow]]` accepts `{written}`, and there is no such finding");
    Finding::new(Code::StaleAllow, message, help)
}
