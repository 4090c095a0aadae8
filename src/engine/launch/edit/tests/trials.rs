//! Random changes for a server, and the bytes that each may touch.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::deploy::edit;
use crate::engine::launch::deployed::Deployed;
use crate::engine::launch::edit::change::{Change, Name};

/// A change, the one that undoes it, and the letters and digits that it adds and takes away.
pub struct Trial {
    pub change: Change,
    pub inverse: Change,
    added: String,
    removed: String,
}

pub fn flag(name: &str) -> Name {
    Name::Flag(name.to_owned())
}

fn new(name: Name, values: &[&str]) -> Trial {
    let written = name.to_string();
    let (_, written) = written.rsplit_once('.').unwrap_or(("", &written));
    Trial {
        added: format!("{written}{}", values.concat()),
        removed: String::new(),
        inverse: Change::new(name.clone(), None),
        change: Change {
            values: Some(values.iter().map(|value| (*value).to_owned()).collect()),
            ..Change::new(name, None)
        },
    }
}

fn replaced(name: Name, old: &str, new: String) -> Trial {
    Trial {
        inverse: Change::new(name.clone(), Some(old)),
        change: Change::new(name, Some(&new)),
        added: new,
        removed: old.to_owned(),
    }
}

pub fn trials(server: &Deployed, rng: &mut Rng) -> Vec<Trial> {
    let hex = String::from_iter((0..40).map(|_| rng.digit(16)));
    let number = rng.u32(100..999).to_string();
    let mut trials = vec![
        new(flag("--extra-commit"), &[&hex]),
        new(flag("--extra-count"), &[&number]),
        new(flag("--extra-switch"), &[]),
        new(flag("--extra-list"), &["a", "7"]),
        new(flag("--extra-json"), &[r#"{"a":"b","c":[1,2]}"#]),
        new(Name::Variable("EXTRA_COUNT".to_owned()), &[&number]),
    ];
    let flags = &server.reading.flags;
    // An engine's YAML that stands alone is known by having only the engine's flags.
    if server
        .started
        .process
        .argv
        .iter()
        .all(|word| word.pieces().is_empty())
    {
        trials.clear();
    }
    trials.extend((!flags.has("--revision")).then(|| new(flag("--revision"), &[&hex])));
    let mut names = Vec::from_iter(flags.given.iter().map(|flag| flag.name.clone()));
    rng.shuffle(&mut names);
    for trial in &mut trials {
        trial.change.order = [&names[..], &[trial.change.name.to_string()]].concat();
        rng.shuffle(&mut trial.change.order);
    }
    trials.extend(replacements(server, &number, &hex));
    rng.shuffle(&mut trials);
    trials
}

/// Of each plain value, of each key of a JSON flag, and of the image.
fn replacements(server: &Deployed, number: &str, hex: &str) -> Vec<Trial> {
    let flags = &server.reading.flags;
    let mut trials = Vec::new();
    let other = |old: &str| match old.parse::<f64>() {
        Ok(_) => number.to_owned(),
        Err(_) => format!("{old}-{}", &hex[..5]),
    };
    let config = server
        .reading
        .config
        .as_ref()
        .map(|config| config.path.as_str());
    let is_plain = |old: &str| edit::is_plain(old) && Some(old) != config;
    let names = flags.given.iter().map(|flag| &flag.name);
    for name in names.filter(|name| !name.contains('.')) {
        let keys = flags.object(name);
        if let Some(old) = flags.text(name).filter(|old| is_plain(old)) {
            let is_single = flags
                .given
                .iter()
                .all(|own| own.name != *name || own.values.len() == 1);
            trials.extend(is_single.then(|| replaced(flag(name), old, other(old))));
        } else if !keys.is_empty() && name.ends_with("config") {
            trials.push(new(
                flag(&format!("{name}.extra")),
                &[&format!("\"{hex}\"")],
            ));
            for (key, old) in keys {
                let new = match old.as_str() {
                    Some(old) if is_plain(old) => format!("\"{}\"", other(old)),
                    _ if old.is_u64() => number.to_owned(),
                    _ => continue,
                };
                trials.push(replaced(
                    flag(&format!("{name}.{key}")),
                    &old.to_string(),
                    new,
                ));
            }
        }
    }
    let image = server
        .place()
        .image
        .as_ref()
        .filter(|image| is_plain(image));
    trials.extend(image.map(|old| replaced(Name::Image, old, old.replacen(":v0.", ":v0.1", 1))));
    trials
}

/// How many more of each letter and digit `after` has than `before`.
pub fn gain(before: &str, after: &str) -> BTreeMap<char, isize> {
    let mut counts = BTreeMap::new();
    for (text, sign) in [(after, 1), (before, -1)] {
        for character in text.chars().filter(|c| c.is_alphanumeric()) {
            *counts.entry(character).or_default() += sign;
        }
    }
    counts.retain(|_, count| *count != 0);
    counts
}

pub fn assert_only_the_intended_bytes(trial: &Trial, before: &str, after: &str, copies: usize) {
    // What a form needs around a new variable or a key of YAML.
    let around = [
        "",
        "true",
        "e",
        "env",
        "ENV",
        "export",
        "namevalue",
        "envnamevalue",
    ];
    let mut around = around.into_iter().chain(["environment", "Environment"]);
    let is_it = |more: &str| {
        let added = format!("{}{more}", trial.added);
        (1..=copies)
            .any(|n| gain(before, after) == gain(&trial.removed.repeat(n), &added.repeat(n)))
    };
    assert!(around.any(is_it), "{:?}\n{after}", trial.change);
    if trial.removed.is_empty() {
        let mut rest = after.chars();
        assert!(before.chars().all(|c| rest.any(|own| own == c)), "{after}");
    }
    let bare_line_feeds = |text: &str| text.replace("\r\n", "").contains('\n');
    assert_eq!(bare_line_feeds(before), bare_line_feeds(after), "{after}");
}
