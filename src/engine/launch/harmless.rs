//! The flags and variables that are known not to change what a server serves.

use serde_json::Value;

use super::launchable::Launchable;
use crate::deploy::is_flag;
use crate::engine::launcher::Harmless;
use crate::pair::EngineTable;
use crate::support::secrets;

/// Those of the engines' libraries. Each engine lists its own.
const VARIABLES: &str = "MASTER_ADDR MASTER_PORT NCCL_DEBUG TRANSFORMERS_VERBOSITY \
    PYTHONUNBUFFERED NO_COLOR DO_NOT_TRACK HF_HUB_DISABLE_TELEMETRY HF_HUB_DISABLE_PROGRESS_BARS";

/// A script's words are read before its engine is known, so what is harmless to one counts for all.
fn of_the_engines() -> impl Iterator<Item = &'static Harmless> {
    Launchable::all().map(|engine| &engine.launcher.harmless)
}

/// Whether `list`, of flags with spaces between them, has the one that `word` begins with.
fn lists(list: &str, word: &str) -> bool {
    let flag = word.split(['=', ' ']).next().unwrap_or(word);
    list.split(' ')
        .any(|listed| listed == flag.replace('_', "-"))
}

fn takes_a_harmless_value(flag: &str) -> bool {
    of_the_engines().any(|own| lists(own.flags, flag))
}

fn is_a_harmless_switch(flag: &str) -> bool {
    of_the_engines().any(|own| lists(own.switches, flag))
}

pub fn is_read_by_no_rule(flag: &str) -> bool {
    of_the_engines().any(|own| lists(own.unread_flags, flag))
}

/// Whether no verdict depends on its value.
pub fn is_indifferent(flag: &str) -> bool {
    takes_a_harmless_value(flag) || is_read_by_no_rule(flag)
}

/// Whether they are only secrets, addresses and log settings.
pub fn are_harmless(arguments: &[String]) -> bool {
    without_harmless_flags(&secrets::without_secret_flags(arguments).0).is_empty()
}

pub fn is_a_harmless_variable(name: &str) -> bool {
    let mut all = of_the_engines().map(|own| own.variables).chain([VARIABLES]);
    all.any(|list| list.split(' ').any(|listed| listed == name))
}

/// Only what bears on what is served: no secret, address or log setting, and in one spelling.
pub fn as_served(engine: &EngineTable) -> EngineTable {
    let (mut served, _) = engine.without_secrets();
    served.env.retain(|name, _| !is_a_harmless_variable(name));
    served.args = without_harmless_flags(&served.args);
    if let Some(engine) = Launchable::named(&served.name) {
        served.args = in_one_spelling(engine, &served.args);
    }
    served
}

/// With the flags sorted, each apart from its value, and JSON without white space.
fn in_one_spelling(engine: Launchable, arguments: &[String]) -> Vec<String> {
    let compact = |value: &str| match serde_json::from_str(value) {
        Ok(json @ (Value::Object(_) | Value::Array(_))) => json.to_string(),
        _ => value.to_owned(),
    };
    let groups = arguments.chunk_by(|_, next| !is_flag(next));
    let mut groups: Vec<_> = groups
        .map(|group| (setting_of(engine, group), group))
        .collect();
    // Flags of one setting keep their order, since the last wins. A short flag that is not known
    // may be of any setting, as may the rest of a string that has several.
    let is_plain = |(setting, group): &(String, &[String])| {
        !is_flag(&group[0]) || (setting.starts_with("--") && !group[0].contains(" -"))
    };
    if groups.iter().all(is_plain) {
        groups.sort_by(|a, b| a.0.cmp(&b.0));
    }
    let words = groups.iter().flat_map(|(_, group)| *group);
    let apart = words.flat_map(|word| word.splitn(1 + usize::from(is_flag(word)), ['=', ' ']));
    apart.map(compact).collect()
}

/// The same for a flag, its other names, its opposite and its dotted keys. Empty for the model.
fn setting_of(engine: Launchable, group: &[String]) -> String {
    let flags = engine.flags(&group[..1]);
    let name = flags.given.first().map_or("", |flag| &flag.name);
    let name = name
        .split('.')
        .next()
        .unwrap_or(name)
        .replace("--no-", "--");
    let mut aliases = engine.launcher.harmless.aliases.iter();
    let names = aliases.find(|names| lists(names, &name));
    names.map_or(name, |names| (*names).to_owned())
}

fn without_harmless_flags(arguments: &[String]) -> Vec<String> {
    let kept = |group: &[String]| {
        let flag = &group[0];
        let is_joined = group[0].contains(['=', ' ']);
        let dropped = if !takes_a_harmless_value(flag) {
            usize::from(is_a_harmless_switch(flag) && !is_joined)
        } else if flag.contains(" -") {
            // More flags in the same string are not harmless for being there.
            0
        } else {
            2 - usize::from(is_joined)
        };
        group[dropped.min(group.len())..].to_vec()
    };
    let groups = arguments.chunk_by(|_, next| !is_flag(next));
    groups.flat_map(kept).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::engine::ENGINES;

    fn known_flags() -> BTreeSet<&'static str> {
        let tables = ENGINES.map(|engine| engine.flags().known());
        tables.into_iter().flatten().map(|row| row.0).collect()
    }

    #[test]
    fn every_harmless_flag_is_one_that_its_engine_has() {
        for engine in Launchable::all() {
            let known = engine.id().engine().flags().known();
            let own = &engine.launcher.harmless;
            for flag in [own.flags, own.switches, own.unread_flags]
                .join(" ")
                .split(' ')
            {
                let flag = flag.replace("--no-", "--");
                assert!(known.iter().any(|row| row.0 == flag), "{flag}");
            }
        }
    }

    #[test]
    fn of_all_the_engines_flags_only_those_for_credentials_are_secrets() {
        let is_secret = |flag: &&str| {
            let arguments = [(*flag).to_owned(), "2048".to_owned()];
            secrets::redact_arguments(&arguments) != arguments
        };
        let secret: Vec<&str> = known_flags().into_iter().filter(is_secret).collect();
        assert_eq!(
            secret,
            [
                "--admin-api-key",
                "--api-key",
                "--hf-token",
                "--ssl-keyfile-password",
                "-hft"
            ]
        );
    }
}
