//! Each flag and variable has a value that the build takes (common/arg.cpp).

use crate::engine::FlagCase;
use crate::engine::llama_cpp::flags::{
    CACHE_TYPES, FLASH_ATTENTION, LEAST_PROBABILITY, LENGTH, OFF, SIMULATED,
};
use crate::finding::{Code, Fix};
use crate::support::text::join;

const ON_OR_AUTO: [&str; 6] = ["on", "enabled", "true", "1", "auto", "-1"];

pub fn check(case: &mut FlagCase) {
    counts(case);
    numbers(case);
    caches(case);
    if let Some(name) = SIMULATED.name_in(case.flags) {
        let what =
            format!("accepts drafts at random with `{name}`, so its output is not the target's");
        let fix = if case.flags.has(name) {
            Fix::remove_flag(name)
        } else {
            Fix::remove_env(name)
        };
        case.report(
            Code::EngineSimulated,
            what,
            "remove it; it is only for benchmarks",
        )
        .fixed_by([fix]);
    }
}

fn refuse(case: &mut FlagCase, cause: String, help: impl Into<String>) {
    case.report(Code::EngineFlags, format!("does not start: {cause}"), help);
}

fn counts(case: &mut FlagCase) {
    let (flags, release) = (case.flags, case.release);
    for flag in flags.given.iter().filter(|own| release.takes(&own.name)) {
        let name = &flag.name;
        match (release.can("switch", name), flag.values.len()) {
            (true, 1..) => refuse(
                case,
                format!("it takes no value after `{name}`"),
                "remove the value",
            ),
            (false, 0) => refuse(
                case,
                format!("it needs a value after `{name}`"),
                "give it one",
            ),
            _ => {}
        }
    }
}

/// It reads a number as far as its digits go. An empty variable has none.
fn numbers(case: &mut FlagCase) {
    let (flags, release) = (case.flags, case.release);
    let given = flags
        .given
        .iter()
        .filter_map(|own| Some((&own.name, own.values.first()?)));
    for (name, value) in given.chain(&flags.env) {
        let digits = value.trim_start().trim_start_matches(['-', '+']);
        let is_a_number = digits.starts_with(|c: char| c.is_ascii_digit()) || value.contains('$');
        if release.can("integer", name) && !is_a_number {
            refuse(
                case,
                format!("it needs a number for `{name}`"),
                "give one, or remove the setting",
            );
        }
    }
    let is_negative = LENGTH.number::<i64>(flags).is_some_and(|own| own < 0);
    let is_no_share = LEAST_PROBABILITY.number::<f64>(flags).is_none();
    for (setting, is_wrong) in [(LENGTH, is_negative), (LEAST_PROBABILITY, is_no_share)] {
        if let Some(name) = setting.name_in(flags).filter(|_| is_wrong) {
            let what = format!("needs a number from 0 up for `{name}`");
            case.report(Code::EngineFlags, what, "give one");
        }
    }
}

fn caches(case: &mut FlagCase) {
    let (flags, release) = (case.flags, case.release);
    let attention = FLASH_ATTENTION
        .value(flags)
        .filter(|own| !own.contains('$'));
    let attention = attention.map(|own| own.as_str());
    let is_off = attention.is_some_and(|own| OFF.contains(&own));
    let is_unknown = !is_off && attention.is_some_and(|own| !ON_OR_AUTO.contains(&own));
    if is_unknown && !release.can("switch", FLASH_ATTENTION.flags[0]) {
        refuse(
            case,
            "it does not know that value of `--flash-attn`".to_owned(),
            "give on, off or auto",
        );
    }
    let known = release.names("cache-type");
    for (setting, is_of_values) in CACHE_TYPES {
        let given = setting.value(flags).filter(|own| !own.contains('$'));
        let Some((name, kind)) = setting.name_in(flags).zip(given) else {
            continue;
        };
        if !known.is_empty() && !known.contains(&kind.as_str()) {
            let help = format!("give one of {}", join(&known));
            refuse(case, format!("it has no such type for `{name}`"), help);
        } else if is_of_values && is_off && kind.contains('q') {
            let cause = format!("the quantised cache of `{name}` needs flash attention");
            refuse(case, cause, "pass `--flash-attn on`");
        }
    }
}
