//! Each argument is written as llama-server's own parser takes it (common/arg.cpp).

use crate::engine::FlagCase;
use crate::engine::llama_cpp::flags::{
    DRAFT, LEAST_LENGTH, LEAST_PROBABILITY, LENGTH, MODEL, SIMULATED,
};
use crate::finding::{Code, Fix};

pub fn check(case: &mut FlagCase) {
    let (flags, release) = (case.flags, case.release);
    for flag in flags.given.iter().filter(|own| release.takes(&own.name)) {
        let name = &flag.name;
        let (what, help) = match (release.can("switch", name), flag.values.len()) {
            _ if flag.has_an_equals_sign => (
                format!("takes no `=` after `{name}`"),
                "give the value as a word of its own",
            ),
            (true, 1..) => (format!("takes no value after `{name}`"), "remove the value"),
            (false, 0) => (format!("needs a value after `{name}`"), "give it one"),
            _ => continue,
        };
        case.report(
            Code::EngineFlags,
            format!("does not start: it {what}"),
            help,
        );
    }
    for setting in [LENGTH, LEAST_LENGTH, LEAST_PROBABILITY] {
        let name = setting.name_in(flags);
        if let Some(name) = name.filter(|_| setting.number::<f64>(flags).is_none()) {
            case.report(
                Code::EngineFlags,
                format!("needs a number for `{name}`"),
                "give it one",
            );
        }
    }
    for setting in [MODEL, DRAFT] {
        let is_an_address = setting.value(flags).is_some_and(|own| own.contains("://"));
        if let Some(name) = setting.name_in(flags).filter(|_| is_an_address) {
            let what = format!("does not start: it takes only a path for `{name}`");
            case.report(
                Code::EngineFlags,
                what,
                "download the file, and give its path",
            );
        }
    }
    if let Some(name) = SIMULATED.name_in(flags) {
        let what =
            format!("accepts drafts at random with `{name}`, so its output is not the target's");
        let fix = if flags.has(name) {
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
