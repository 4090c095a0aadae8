//! Whether a command succeeds, where the script itself says.

use crate::deploy::open;
use crate::deploy::text::Text;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Status {
    Known(bool),
    /// It is decided when the script runs. This is the likelier outcome.
    Open(bool),
    /// A step that prepares for the server, and fails only by accident.
    #[default]
    Expected,
}

impl Status {
    /// The likelier comes first.
    pub fn outcomes(self) -> Vec<bool> {
        match self {
            Self::Known(held) => vec![held],
            Self::Open(likely) => vec![likely, !likely],
            Self::Expected => vec![true, false],
        }
    }

    pub fn negated(self) -> Self {
        match self {
            Self::Known(held) => Self::Known(!held),
            other => Self::Open(!other.outcomes()[0]),
        }
    }

    fn of(held: Option<bool>, is_certain: bool) -> Self {
        match held {
            Some(held) if is_certain => Self::Known(held),
            likely => Self::Open(likely.unwrap_or(false)),
        }
    }
}

/// The arguments of `test`, or what is between its brackets.
pub fn test(words: &[Text], is_a_default: bool) -> Status {
    let is_certain = !is_a_default && !words.iter().any(|word| open::is_open(word));
    // A variable that the script does not set is most likely not set.
    let likely: Vec<&str> = words
        .iter()
        .map(|word| {
            if open::is_open(word) {
                ""
            } else {
                word.as_str()
            }
        })
        .collect();
    let order = |a: &str, b: &str| Some(a.parse::<i64>().ok()?.cmp(&b.parse().ok()?));
    let negations = likely.iter().take_while(|word| **word == "!").count();
    let held = match likely[negations..] {
        [text] if !text.starts_with('-') => Some(!text.is_empty()),
        ["-n", text] => Some(!text.is_empty()),
        ["-z", text] => Some(text.is_empty()),
        [a, "=" | "==", b] => is_matched(a, b),
        [a, "!=", b] => is_matched(a, b).map(|same| !same),
        [a, "-eq", b] => order(a, b).map(|order| order.is_eq()),
        [a, "-ne", b] => order(a, b).map(|order| order.is_ne()),
        [a, "-gt", b] => order(a, b).map(|order| order.is_gt()),
        [a, "-ge", b] => order(a, b).map(|order| order.is_ge()),
        [a, "-lt", b] => order(a, b).map(|order| order.is_lt()),
        [a, "-le", b] => order(a, b).map(|order| order.is_le()),
        _ => None,
    };
    Status::of(held.map(|held| held == (negations % 2 == 0)), is_certain)
}

/// Whether an arm of a `case` is taken, if none before it is.
pub fn matches(subject: &str, patterns: &[Text], is_a_default: bool) -> Status {
    if patterns.iter().any(|pattern| pattern == "*") {
        return Status::Known(true);
    }
    let each: Vec<Option<bool>> = patterns.iter().map(|p| is_matched(subject, p)).collect();
    let held = if each.contains(&Some(true)) {
        Some(true)
    } else {
        (!each.contains(&None)).then_some(false)
    };
    Status::of(held, !is_a_default && !open::is_open(subject))
}

fn is_matched(text: &str, pattern: &str) -> Option<bool> {
    (!pattern.contains(['*', '?', '[']) && !open::is_open(pattern)).then(|| text == pattern)
}
