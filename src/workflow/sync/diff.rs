//! An edited file as a unified diff that is safe to print.

use std::sync::LazyLock;

use regex::Regex;
use similar::TextDiff;

use crate::deploy::edit::Revision;
use crate::support::{secrets, text};

/// It has no lines of context, since any of them could hold a secret that nothing marks as one.
pub fn unified(name: &str, revision: &Revision) -> String {
    let [before, after] = [&revision.before, &revision.after].map(|own| text::normalised(own));
    let diff = TextDiff::from_lines(&before, &after);
    let mut unified = diff.unified_diff();
    let mut text = format!("--- {name}\n+++ {name}\n");
    for hunk in unified.context_radius(0).iter_hunks() {
        text += &without_secrets(&hunk.to_string());
    }
    text
}

/// Also finds a secret that follows its name as the next item of a list, or as its `value`.
fn without_secrets(hunk: &str) -> String {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?m)^[+-]|([^\s,"'\[\]{}\\]+)"#).expect("the pattern is a constant")
    });
    let words = WORDS.captures_iter(hunk).filter_map(|found| found.get(1));
    let is_a_word = |word: &str| !["-", ":", "value", "value:"].contains(&word);
    let words = Vec::from_iter(words.filter(|word| is_a_word(word.as_str())));
    let mut masked = secrets::mask_excerpt(hunk);
    let mut flag = None;
    for two in words.windows(2) {
        let [before, word] = [two[0], two[1]].map(|word| word.as_str());
        let line_ends = hunk[two[0].end()..two[1].start()].contains('\n');
        flag = Some(before)
            .filter(|name| name.starts_with("--"))
            .or(flag.filter(|_| !line_ends));
        let is_a_variable = !before.contains(|c: char| c.is_lowercase() || c == '=');
        let name = Some(before)
            .filter(|_| is_a_variable)
            .into_iter()
            .chain(flag.filter(|f| !f.contains('=')));
        let hides = |name: &str| secrets::redact_value(name, word) == secrets::REDACTED;
        if !word.starts_with(['-', '$']) && { name }.any(hides) {
            masked.replace_range(two[1].range(), &"*".repeat(word.len()));
        }
    }
    masked
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_on_a_changed_line_is_starred_and_its_neighbours_are_not_shown() {
        for line in [
            "HF_TOKEN=opensesame serve --api-key opensesame --tp 2",
            r#"args: [--api-key, "opensesame", opensesame, --tp, "2"]"#,
            r#"{"env":[{"name":"HF_TOKEN","value":"opensesame"}],"args":["--tp","2"]}"#,
        ] {
            let before = format!("A=opensesame\n{line}\nB=opensesame\n");
            let after = before.replace('2', "4");
            let diff = unified("file", &Revision { before, after });
            let shown = line.replace("opensesame", "**********");
            let changed = shown.replace('2', "4");
            assert_eq!(
                diff,
                format!("--- file\n+++ file\n@@ -2 +2 @@\n-{shown}\n+{changed}\n")
            );
        }
    }
}
