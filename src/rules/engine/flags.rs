//! The release has every flag that it is given.

use crate::engine::{FlagCase, use_a_release_in};
use crate::finding::{Code, Fix};
use crate::support::text::{nearest, some_of};

const DTYPES: [&str; 6] = ["auto", "half", "float16", "bfloat16", "float", "float32"];

pub fn check(case: &mut FlagCase) {
    let mut names: Vec<&str> = case.flags.given.iter().map(|flag| &*flag.name).collect();
    names.sort_unstable();
    names.dedup();
    for name in names {
        flag(case, name);
    }
    let is_unknown = |dtype: &&str| !DTYPES.contains(dtype) && !dtype.contains('$');
    if let Some(dtype) = case.flags.text("--dtype").filter(is_unknown) {
        let help = "pass `--dtype` with bfloat16, float16, float32 or auto";
        case.report(Code::EngineFlags, format!("has no dtype `{dtype}`"), help);
    }
}

fn flag(case: &mut FlagCase, name: &str) {
    let syntax = case.release.id().engine().flags();
    let meant = syntax.meant_by(name);
    let present = meant.iter().filter(|(_, span)| case.has(*span));
    let present: Vec<&str> = present.map(|(flag, _)| *flag).collect();
    let first = meant.iter().take_while(|(flag, _)| *flag == meant[0].0);
    let nearest_span = case.release.nearest(first.map(|(_, span)| *span));
    let (code, what, help) = match (&present[..], nearest_span) {
        ([_, _, ..], _)
            if present
                .iter()
                .all(|flag| flag.starts_with(name) && *flag != name) =>
        {
            (
                Code::UnknownFlag,
                format!("cannot tell `{name}` from {}", some_of(&present)),
                "write it out in full".to_owned(),
            )
        }
        ([_, ..], _) => return,
        (_, Some(span)) => {
            let successor = syntax.successors.iter().find(|(old, _)| *old == name);
            let instead =
                successor.map_or("remove it".to_owned(), |(_, new)| format!("pass {new}"));
            let help = format!("{instead}, or {}", use_a_release_in(span));
            let fixes = successor.map_or_else(
                || Vec::from_iter(case.release.upgrade_to(span)),
                |(_, new)| replacement(name, new, case.flags.text(name)),
            );
            case.report(Code::EngineFlags, format!("has no `{name}`"), help)
                .fixed_by(fixes);
            return;
        }
        (_, None) => {
            let known = syntax.known().iter().filter(|(_, span)| case.has(*span));
            let help = match nearest(name, known.map(|(flag, _)| *flag)) {
                Some(likely) => format!(
                    "did you mean `{likely}`? If a plugin or a fork adds it, allow this code"
                ),
                None => "remove it; or, if a plugin or a fork adds it, allow this code".to_owned(),
            };
            // A typo in one of these leaves the audit with another tree or draft than was meant.
            let is_the_drafts = syntax
                .draft_prefix
                .is_some_and(|start| name.starts_with(start));
            // Nor has a program with a parser of its own any plugins.
            let code = if is_the_drafts || (syntax.is_exact && case.is_stated) {
                Code::EngineFlags
            } else {
                Code::UnknownFlag
            };
            (
                code,
                format!("has no `{name}` that draftlock knows of"),
                help,
            )
        }
    };
    case.report(code, what, help);
}

/// Nothing where the successor needs a value of the user's, which a comma then explains.
fn replacement(old: &str, successor: &str, old_value: Option<&str>) -> Vec<Fix> {
    if successor.contains(',') {
        return Vec::new();
    }
    let words = Vec::from_iter(successor.split(' '));
    let flags = words
        .chunk_by(|_, next| !next.starts_with("--"))
        .map(|flag| match flag {
            [name, value] => Fix::set_flag(name, value),
            _ => old_value.map_or(Fix::switch_on(flag[0]), |value| {
                Fix::set_flag(flag[0], value)
            }),
        });
    [Fix::remove_flag(old)].into_iter().chain(flags).collect()
}
