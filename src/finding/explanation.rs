//! What each code means. The reference in the manual is the one source, and is built into the program.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Code, Severity};

const REFERENCE: &str = include_str!("../../docs/codes.md");

/// What a finding's code means.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Explanation {
    pub code: &'static str,
    pub severity: Severity,
    pub harm: String,
    pub example: String,
    #[serde(rename = "mend")]
    pub fix: String,
}

impl Code {
    fn section(self) -> &'static str {
        let after = REFERENCE.split_once(&format!("### `{}`", self.id()));
        let section = after.and_then(|(_, after)| after.split("\n#").next());
        section.unwrap_or_default()
    }

    pub fn explanation(self) -> Explanation {
        let part = |name: &str| {
            let item = self
                .section()
                .split("\n- ")
                .find_map(|item| item.strip_prefix(&format!("**{name}.**")));
            item.unwrap_or_default()
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" ")
        };
        Explanation {
            code: self.id(),
            severity: self.severity(),
            harm: part("Harm"),
            example: part("Example"),
            fix: part("Fix"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::finding::Waiver;

    #[test]
    fn the_reference_has_every_code_whole_and_no_other() {
        for code in Code::ALL {
            let Explanation {
                harm,
                example,
                fix,
                severity,
                ..
            } = code.explanation();
            assert!(
                [harm, example, fix].iter().all(|part| part.ends_with('.')),
                "{}",
                code.id()
            );
            let waiver = match code.waiver() {
                Waiver::Yes => "can be allowed",
                Waiver::OnceMeasured => "can be allowed once measured",
                Waiver::No => "cannot be allowed",
            };
            let status = format!("Severity `{severity}`; {waiver}.");
            assert!(
                code.section().trim_start().starts_with(&status),
                "{}: {status}",
                code.id()
            );
        }
        assert_eq!(REFERENCE.matches("\n### ").count(), Code::ALL.len());
    }
}
