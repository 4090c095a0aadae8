//! Edits every sample repository at random, and undoes each edit.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;

use super::trials::{assert_only_the_intended_bytes, flag, gain, trials};
use super::wanted::{Wanted, make, servers};
use crate::deploy::Files;
use crate::engine::launch::deployed::{Deployed, Given};
use crate::engine::launch::edit::change::Change;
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
const REFUSALS: [&str; 7] = [
    "shared with",
    "given its variables",
    "no argument",
    "no longer be read",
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

#[derive(Default)]
struct Tally {
    made: usize,
    refused: BTreeSet<String>,
    faults: BTreeSet<String>,
}

/// A copy of one sample repository.
struct Sample<'a> {
    root: &'a Path,
    files: Vec<PathBuf>,
    before: BTreeMap<PathBuf, String>,
    tally: &'a mut Tally,
}

fn whole(files: &BTreeMap<PathBuf, String>) -> String {
    files.values().cloned().collect()
}

impl Sample<'_> {
    /// All of its text after the change, unless that was refused.
    fn after(&mut self, wanted: &Wanted) -> Option<String> {
        let file = wanted
            .file
            .strip_prefix(self.root.parent()?)
            .ok()?
            .display();
        let Err(why) = make(self.root, &self.files, wanted) else {
            self.tally.made += 1;
            return Some(whole(&contents(self.root)));
        };
        assert_eq!(contents(self.root), self.before);
        let is_named = REFUSALS.iter().any(|cause| why.contains(cause));
        let list = if is_named {
            &mut self.tally.refused
        } else {
            &mut self.tally.faults
        };
        list.insert(format!(
            "{file} {} {}: {why}",
            wanted.server, wanted.change.name
        ));
        None
    }

    fn put_back(&self) {
        let write = |(path, text)| fs::write(path, text).unwrap();
        self.before.iter().for_each(write);
    }

    /// Each `way` of saving has its share of the trials, and removes one of the server's own flags.
    fn edit(&mut self, file: &Path, (at, server): (usize, &Deployed), way: usize, rng: &mut Rng) {
        let before = whole(&self.before);
        let wanted = |change: &Change| Wanted {
            file: file.to_owned(),
            server: at,
            change: change.clone(),
        };
        for trial in trials(server, rng).iter().skip(way).step_by(SAVED.len()) {
            let Some(after) = self.after(&wanted(&trial.change)) else {
                continue;
            };
            assert_only_the_intended_bytes(trial, &before, &after, 1 + server.started.copies.len());
            let undone = make(self.root, &self.files, &wanted(&trial.inverse));
            if undone.is_err() || contents(self.root) != self.before {
                self.tally
                    .faults
                    .insert(format!("{:?} is not undone in:\n{after}", trial.change));
                self.put_back();
            }
        }
        // A server that is known by its speculation alone would no longer be found without that.
        let mut own = server.reading.flags.given.clone();
        own.retain(|own| {
            !own.typed.pieces().is_empty() && !own.name.contains('.') && !own.name.contains("model")
        });
        own.retain(|own| {
            server.place().image.is_some()
                || server.reading.stated.switch.as_ref() != Some(&own.typed)
        });
        let removal = own.iter().cycle().nth(rng.usize(..99) + way);
        let removal = removal.map(|own| wanted(&Change::new(flag(&own.name), None)));
        if let Some(after) = removal.and_then(|removal| self.after(&removal)) {
            assert!(
                gain(&before, &after).values().all(|count| *count < 0),
                "{after}"
            );
            assert_eq!(
                before.matches('#').count(),
                after.matches('#').count(),
                "{after}"
            );
            self.put_back();
        }
    }
}

fn edit_and_undo(root: &Path, way: usize, rng: &mut Rng, tally: &mut Tally) {
    let files = Files::under(root);
    let scanner = Scanner::new(files.clone(), Given::default());
    let mut sample = Sample {
        root,
        files: scanner.files_with_servers(root).unwrap(),
        before: contents(root),
        tally,
    };
    let all = sample
        .files
        .iter()
        .map(|file| (file.clone(), servers(file, &files)));
    for (file, servers) in Vec::from_iter(all) {
        for server in servers.iter().enumerate() {
            sample.edit(&file, server, way, rng);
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
