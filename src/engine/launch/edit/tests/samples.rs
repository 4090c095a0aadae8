//! Edits every sample repository at random, and undoes each edit.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;

use super::wanted::{Wanted, make, servers};
use crate::deploy::{Files, edit};
use crate::engine::launch::deployed::{Deployed, Given};
use crate::engine::launch::edit::change::{Change, Name};
use crate::engine::launch::scanner::Scanner;

/// Each way to save a file, from one with line feeds.
const SAVED: [fn(&str) -> String; 4] = [
    str::to_owned,
    |text| format!("\u{feff}{}", text.replace('\n', "\r\n")),
    |text| text.trim_end().to_owned(),
    |text| {
        let lines = text.lines().zip(["\r\n", "\n"].iter().cycle());
        lines.flat_map(|(line, end)| [line, end]).collect()
    },
];

/// The causes for which a sample may be left.
const REFUSALS: [&str; 6] = [
    "shared with",
    "given its variables",
    "no argument",
    "also give",
    "worked out",
    "digest",
];

fn contents(root: &Path) -> BTreeMap<PathBuf, String> {
    let walk = ignore::WalkBuilder::new(root)
        .standard_filters(false)
        .build();
    let paths = walk.flatten().map(ignore::DirEntry::into_path);
    let read = |path: PathBuf| fs::read_to_string(&path).ok().map(|text| (path, text));
    paths.filter_map(read).collect()
}

/// A change, the one that undoes it, and the letters and digits that it adds and takes away.
struct Trial {
    change: Change,
    inverse: Change,
    added: String,
    removed: String,
}

fn flag(name: &str) -> Name {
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

fn trials(server: &Deployed, rng: &mut Rng) -> Vec<Trial> {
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
fn gain(before: &str, after: &str) -> BTreeMap<char, isize> {
    let mut counts = BTreeMap::new();
    for (text, sign) in [(after, 1), (before, -1)] {
        for character in text.chars().filter(|c| c.is_alphanumeric()) {
            *counts.entry(character).or_default() += sign;
        }
    }
    counts.retain(|_, count| *count != 0);
    counts
}

fn assert_only_the_intended_bytes(trial: &Trial, before: &str, after: &str, copies: usize) {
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

#[derive(Default)]
struct Tally {
    made: usize,
    refused: BTreeSet<String>,
    faults: BTreeSet<String>,
}

/// Each `way` of saving has its share of the trials.
fn edit_and_undo(root: &Path, way: usize, rng: &mut Rng, tally: &mut Tally) {
    let files = Files::under(root);
    let found = Scanner::new(files.clone(), Given::default()).files_with_servers(root);
    let all = found.unwrap();
    let before = contents(root);
    let whole = |files: &BTreeMap<PathBuf, String>| String::from_iter(files.values().cloned());
    for file in &all {
        for (at, server) in servers(file, &files).iter().enumerate() {
            for trial in trials(server, rng)
                .into_iter()
                .skip(way)
                .step_by(SAVED.len())
            {
                let wanted = |change: &Change| Wanted {
                    file: file.clone(),
                    server: at,
                    change: change.clone(),
                };
                let name = format!(
                    "{} {at} {}",
                    file.strip_prefix(root.parent().unwrap()).unwrap().display(),
                    trial.change.name
                );
                match make(root, &all, &wanted(&trial.change)) {
                    Ok(()) => tally.made += 1,
                    Err(why) if REFUSALS.iter().any(|cause| why.contains(cause)) => {
                        tally.refused.insert(format!("{name}: {why}"));
                        assert_eq!(contents(root), before);
                        continue;
                    }
                    Err(why) => {
                        tally.faults.insert(format!("{name}: {why}"));
                        continue;
                    }
                }
                let copies = 1 + server.started.copies.len();
                assert_only_the_intended_bytes(
                    &trial,
                    &whole(&before),
                    &whole(&contents(root)),
                    copies,
                );
                if make(root, &all, &wanted(&trial.inverse)).is_err() || contents(root) != before {
                    tally.faults.insert(format!(
                        "{name} is not undone:\n{}",
                        fs::read_to_string(file).unwrap()
                    ));
                    before
                        .iter()
                        .for_each(|(path, text)| fs::write(path, text).unwrap());
                }
            }
        }
    }
}

#[test]
fn in_every_sample_only_the_intended_bytes_change_and_the_inverse_gives_them_back() {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/deployments");
    let mut tally = Tally::default();
    for (way, saved) in SAVED.iter().enumerate() {
        let mut rng = Rng::with_seed(13);
        let copy = tempfile::tempdir().unwrap();
        let mut roots = BTreeSet::new();
        for (path, text) in contents(&samples) {
            let relative = path.strip_prefix(&samples).unwrap();
            let path = copy.path().join(relative);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, saved(&text)).unwrap();
            roots.extend(relative.iter().next().map(|name| copy.path().join(name)));
        }
        for root in roots.iter().filter(|root| root.is_dir()) {
            fs::create_dir(root.join(".git")).unwrap();
            edit_and_undo(root, way, &mut rng, &mut tally);
        }
    }
    let lines = |all: &BTreeSet<String>| Vec::from_iter(all.iter().cloned()).join("\n");
    println!("{} made; refused:\n{}", tally.made, lines(&tally.refused));
    assert!(tally.faults.is_empty(), "{}", lines(&tally.faults));
    assert!(tally.refused.len() * 5 < tally.made);
}
