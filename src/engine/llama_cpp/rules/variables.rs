//! The build reads each variable that sets the pair. It passes over one that it does not know.

use crate::engine::FlagCase;
use crate::engine::llama_cpp::flags::{LEAST_LENGTH, LEAST_PROBABILITY, OF_THE_PAIR};
use crate::finding::{Code, Fix};

pub fn check(case: &mut FlagCase) {
    let (flags, release) = (case.flags, case.release);
    let is_read = |name: &&&str| release.can("variable", name);
    for setting in OF_THE_PAIR
        .into_iter()
        .chain([LEAST_LENGTH, LEAST_PROBABILITY])
    {
        let mut names = setting.variables.iter();
        let is_set_otherwise = flags.word_of(setting.flags).is_some()
            || names.any(|own| is_read(&own) && flags.env.contains_key(*own));
        for name in setting.variables.iter().filter(|own| !is_read(own)) {
            let Some(value) = flags.env.get(*name) else {
                continue;
            };
            let (code, what) = match release.can("refused-variable", name) {
                true => (
                    Code::EngineFlags,
                    format!("does not start while `{name}` is set"),
                ),
                false if is_set_otherwise => continue,
                false => (
                    Code::EngineIgnores,
                    format!("does not read `{name}`, and serves as if it were not set"),
                ),
            };
            let successor = setting.variables.iter().find(is_read);
            let successor = successor.filter(|_| !is_set_otherwise);
            let help = match successor {
                Some(successor) => format!("set `{successor}` in its place"),
                None => "remove it, and give the setting as a flag".to_owned(),
            };
            let fixes = successor.map(|own| [Fix::remove_env(name), Fix::set_env(own, value)]);
            case.report(code, what, help)
                .fixed_by(fixes.into_iter().flatten());
        }
    }
}
