//! The types of speculation that a server is asked for.

use super::flags::TYPE;
use crate::deploy::Text;
use crate::engine::Flags;
use crate::pair::Method;

pub const NONE: &str = "none";
/// A switch that adds a type which drafts by n-grams.
pub const DEFAULT_SWITCH: &str = "--spec-default";

pub fn spelling(method: Method) -> &'static str {
    match method {
        Method::Standalone => "draft-simple",
        Method::Eagle => "draft-eagle",
        Method::Eagle3 => "draft-eagle3",
        Method::Nextn => "draft-mtp",
        Method::Dflash => "draft-dflash",
        Method::Dspark => "draft-dspark",
    }
}

/// The variable's list, and then each flag's. No list takes the place of another.
pub fn lists(flags: &Flags) -> impl Iterator<Item = &Text> {
    let given = flags.given.iter().filter(|flag| flag.name == TYPE.flags[0]);
    let variable = flags.env.get(TYPE.variables[0]).into_iter();
    variable.chain(given.filter_map(|flag| flag.values.first()))
}

/// A list with `none` in it adds nothing.
pub fn asked(flags: &Flags) -> Vec<Text> {
    let lists = lists(flags).filter(|list| list.split(',').all(|name| name != NONE));
    let names = lists.flat_map(|list| list.split(',').map(|name| list.part(name)));
    names.collect()
}

/// Only then does a build choose one by the draft.
pub fn are_left_open(flags: &Flags) -> bool {
    lists(flags).next().is_none() && !flags.has(DEFAULT_SWITCH)
}

pub fn is_draftless(name: &str) -> bool {
    name.starts_with("ngram")
}
