//! The values that a key of one of its pydantic classes takes.

use serde_json::Value;

use super::coverage::unaudited;
use crate::engine::FlagCase;
use crate::engine::flags::truth;
use crate::engine::trtllm::flags;
use crate::finding::Code;

#[derive(Clone, Copy)]
pub enum Takes {
    Positive,
    Whole,
    /// Zero or more.
    Count,
    Number,
    /// From 0 to 1.
    Fraction,
    Switch,
    /// A switch that is audited only in this position.
    SwitchAt(bool),
    /// A word that is audited only if it is one of these.
    OneOf(&'static [&'static str]),
    Wholes,
    Text,
}

/// A key that is not among `audited` leaves the pair unproven.
pub fn check(case: &mut FlagCase, audited: &[(&str, Takes)], key: &str, value: &Value) {
    let Some((_, takes)) = audited.iter().find(|(own, _)| *own == key) else {
        return unaudited(case, format!("is given `{key}`"));
    };
    let is_whole = |value: &Value| flags::whole(value).is_some();
    let is_unaudited = match *takes {
        // Where null is taken, it counts as off.
        Takes::SwitchAt(usual) => truth(value) == Some(!usual) || value.is_null(),
        Takes::OneOf(words) => !words.iter().any(|word| value == word),
        _ => false,
    };
    if is_unaudited {
        return unaudited(case, format!("is given `{key}: {:.40}`", value.to_string()));
    }
    let (is_taken, wanted) = match takes {
        Takes::Count => (
            flags::whole(value) >= Some(0),
            "a whole number that is not negative",
        ),
        Takes::Positive => (flags::whole(value) > Some(0), "a whole number above 0"),
        Takes::Whole => (is_whole(value), "a whole number"),
        Takes::Number => (
            flags::number(value) >= Some(0.0),
            "a number that is not negative",
        ),
        Takes::Fraction => (
            flags::number(value).is_some_and(|number| (0.0..=1.0).contains(&number)),
            "a number from 0 to 1",
        ),
        Takes::Switch | Takes::SwitchAt(_) => (truth(value).is_some(), "true or false"),
        Takes::OneOf(_) => return,
        Takes::Wholes => {
            let is_a_list = value.as_array().is_some_and(|all| all.iter().all(is_whole));
            (is_a_list, "a list of whole numbers")
        }
        Takes::Text => (value.is_string(), "a repository or a folder"),
    };
    if !is_taken {
        let what = format!("refuses the value {:.40} for `{key}`", value.to_string());
        case.report(Code::EngineFlags, what, format!("give it {wanted}"));
    }
}
