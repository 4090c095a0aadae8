//! A router's INI file, of which each section is a server that it starts (common/preset.cpp).

use super::flags::{
    DRAFT, MODEL, MODELS_FOLDER, OF_THE_PAIR, OFF, PRESETS, REPOSITORY, SYNTAX, URL,
};
use super::releases::TABLES;
use crate::deploy::Text;
use crate::engine::Flags;
use crate::engine::presets::{Preset, Presets};

/// What holds for every other section.
const COMMON: &str = "*";
/// The router keeps these to itself.
const OF_THE_ROUTER: &str = "version load-on-startup stop-timeout dedup-cache-models --models-preset \
    --models-dir --models-max --models-autoload --no-models-autoload";

pub static ROUTER: Presets = Presets { file, servers };

struct Section {
    name: Text,
    keys: Vec<(Text, Text)>,
}

/// A server that is given a model is no router.
fn file(flags: &Flags) -> Option<(&'static str, &Text)> {
    let has_a_model = [MODEL, REPOSITORY]
        .iter()
        .any(|own| own.value(flags).is_some());
    let path = PRESETS.value(flags).filter(|_| !has_a_model)?;
    Some((PRESETS.flags[0], path))
}

fn servers(router: &Flags, content: &Text) -> Result<Vec<Preset>, String> {
    let sections = sections(content)?;
    let all = sections.iter().flat_map(|own| &own.keys);
    let is_misspelled = |key: &str| key.contains('_') && is_a_key(&key.replace('_', "-"));
    if let Some((key, _)) = all.clone().find(|(key, _)| is_misspelled(key)) {
        return Err(format!(
            "`{key}` in its presets needs hyphens for its underscores"
        ));
    }
    // One such key, in any section, keeps the router from starting.
    let unknown = Vec::from_iter(all.filter(|(key, _)| !is_a_key(key)).take(1).cloned());
    let common = sections.iter().find(|own| own.name == *COMMON);
    let common = common.map(|own| own.keys.clone()).unwrap_or_default();
    let server = |section: &Section| {
        let keys = [&common[..], &section.keys, &unknown].concat();
        let mut flags = Vec::new();
        let mut variables = Vec::new();
        for (key, value) in keys.iter().filter(|(key, _)| !is_the_routers(key)) {
            match flag_of(key, value) {
                Some(words) => override_with(&mut flags, words),
                None => variables.push((key.to_string(), value.clone())),
            }
        }
        for flag in router.given.iter().filter(|own| !is_the_routers(&own.name)) {
            override_with(
                &mut flags,
                [&[flag.typed.clone()][..], &flag.values].concat(),
            );
        }
        let mut arguments = flags.concat();
        let given = Flags::of(&SYNTAX, &arguments, Default::default());
        if [MODEL, REPOSITORY, URL]
            .iter()
            .all(|own| own.value(&given).is_none())
        {
            arguments.extend(model_called(&section.name, router));
        }
        Preset {
            name: section.name.to_string(),
            arguments,
            variables,
        }
    };
    Ok(sections
        .iter()
        .filter(|own| own.name != *COMMON)
        .map(server)
        .collect())
}

fn is_the_routers(name: &str) -> bool {
    OF_THE_ROUTER.split_whitespace().any(|own| own == name)
}

fn is_a_flag(name: &str) -> bool {
    !SYNTAX.meant_by(name).is_empty()
}

/// Of any build.
fn is_a_key(key: &str) -> bool {
    is_the_routers(key)
        || ["-", "--"]
            .iter()
            .any(|dashes| is_a_flag(&format!("{dashes}{key}")))
        || TABLES.lists("variable", key)
}

/// The error says why it cannot be parsed.
fn sections(content: &Text) -> Result<Vec<Section>, String> {
    let mut sections: Vec<Section> = Vec::new();
    let is_in_a_key = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    for (line, number) in content.lines().zip(1..) {
        let line = line.split([';', '#']).next().unwrap_or_default().trim_end();
        let header = line.strip_prefix('[').and_then(|own| own.strip_suffix(']'));
        let entry = line
            .split_once('=')
            .map(|(key, value)| (key.trim_end(), value.trim()));
        let entry = entry.filter(|(key, _)| key.chars().all(is_in_a_key) && !key.starts_with('-'));
        if let Some(name) = header {
            let name = content.part(name.trim());
            let keys = Vec::new();
            // It takes the place of an earlier one of that name.
            sections.retain(|own| own.name != name);
            sections.push(Section { name, keys });
        } else if let Some((key, value)) = entry {
            let last = sections.last_mut().into_iter();
            last.for_each(|own| own.keys.push((content.part(key), content.part(value))));
        } else if !line.is_empty() {
            return Err(format!(
                "line {number} of its presets is neither `[NAME]` nor `KEY = VALUE`, with no space or dash before it"
            ));
        }
    }
    Ok(sections)
}

/// A key is a flag with no dashes, or a variable. Nothing for a variable that names no part of the pair.
fn flag_of(key: &Text, value: &Text) -> Option<Vec<Text>> {
    if key.starts_with("LLAMA_") && is_a_key(key) {
        let setting = OF_THE_PAIR.iter().find(|own| own.variables[0] == &**key)?;
        return Some(vec![setting.flags[0].into(), value.clone()]);
    }
    let dashes = if is_a_flag(&format!("-{key}")) {
        "-"
    } else {
        "--"
    };
    let flag = Text::joined([&dashes.into(), key], "");
    let mut switches = TABLES.rows("switch");
    let is_a_switch = switches.any(|(name, spans)| {
        name == &*flag && spans.last().is_some_and(|span| span.until.is_none())
    });
    let opposite = key
        .strip_prefix("no-")
        .map_or(format!("--no-{key}"), |on| format!("--{on}"));
    Some(match (is_a_switch, OFF.contains(&&**value)) {
        (false, _) => vec![flag, value.clone()],
        (true, false) => vec![flag],
        (true, true) if is_a_flag(&opposite) => vec![opposite.into()],
        (true, true) => Vec::new(),
    })
}

/// A later value takes the place of an earlier one, even of `--spec-type`.
fn override_with(flags: &mut Vec<Vec<Text>>, words: Vec<Text>) {
    if let Some(name) = words.first() {
        let is_the_same = |other: &str| {
            let both = |names: &[&str]| names.contains(&other) && names.contains(&&**name);
            other == &**name || both(MODEL.flags) || both(DRAFT.flags)
        };
        flags.retain(|own| !is_the_same(&own[0]));
        flags.push(words);
    }
}

/// A section that names no model is for one in the router's folder, or else in its cache.
fn model_called(name: &Text, router: &Flags) -> [Text; 2] {
    match MODELS_FOLDER.value(router).filter(|_| !name.contains('/')) {
        Some(folder) => {
            let file = [folder, &"/".into(), name, &".gguf".into()];
            [MODEL.flags[0].into(), Text::joined(file, "")]
        }
        None => [REPOSITORY.flags[0].into(), name.clone()],
    }
}
