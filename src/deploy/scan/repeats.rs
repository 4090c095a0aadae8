//! One server is listed once, under the file that starts it.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use crate::deploy::form::Started;
use crate::deploy::open;
use crate::deploy::word::is_a_script;
use crate::finding::Document;
use crate::pair::folder_of;

/// `docker compose up` starts what these say, whatever other file builds on them.
const ROOTS: [&str; 4] = [
    "compose.yaml",
    "compose.yml",
    "docker-compose.yaml",
    "docker-compose.yml",
];

/// The servers to list, and those of a script, a Dockerfile or a service that another file builds on.
pub fn apart(mut all: Vec<Started>) -> (Vec<Started>, Vec<Started>) {
    let mut seen = HashSet::new();
    all.retain(|one| {
        let argv = Vec::from_iter(one.process.argv.iter().map(ToString::to_string));
        seen.insert((file_of(one), one.at.span.start, one.name.clone(), argv))
    });
    without_spare_settings(&mut all);
    let mut users: HashMap<_, Vec<&Started>> = HashMap::new();
    for one in &all {
        let place = first_place(one).filter(|(document, _)| *document != file_of(one));
        if let Some(place) = place {
            users.entry(place).or_default().push(one);
        }
    }
    let is_repeated = |inner: &Started| {
        let own = first_place(inner).and_then(|place| users.get(&place));
        let mut outers = own.into_iter().flatten();
        outers.any(|outer| is_built_on(outer, inner))
    };
    let mut repeated = Vec::from_iter(all.iter().map(is_repeated)).into_iter();
    all.into_iter()
        .partition(|_| repeated.next() == Some(false))
}

/// An engine's YAML stands for a server only in a folder from which no written command takes one.
/// Any other there is kept for later, and comes out as unread.
fn without_spare_settings(all: &mut Vec<Started>) {
    let folder = |document: &Document| folder_of(Path::new(&document.title)).canonicalize().ok();
    let written = all.iter().filter(|one| first_place(one).is_some());
    let settings = written.flat_map(|one| one.process.settings());
    let folders = settings.filter_map(|text| folder(&text.pieces().first()?.document));
    let folders: HashSet<_> = folders.collect();
    all.retain(|one| {
        first_place(one).is_some()
            || folder(&one.at.document).is_none_or(|own| !folders.contains(&own))
    });
}

fn file_of(started: &Started) -> *const Document {
    Arc::as_ptr(&started.at.document)
}

/// Where its command begins.
fn first_place(started: &Started) -> Option<(*const Document, usize)> {
    let mut pieces = started.process.argv.iter().flat_map(|word| word.pieces());
    let first = pieces.next()?;
    Some((Arc::as_ptr(&first.document), first.span().start))
}

/// Both have the same command, which is not written in the file of `outer`.
fn is_built_on(outer: &Started, inner: &Started) -> bool {
    let name = inner.at.document.file.rsplit('/').next();
    if first_place(inner).is_none_or(|(document, _)| document != file_of(inner)) {
        return false;
    }
    if name.is_some_and(|name| ROOTS.contains(&name)) {
        return false;
    }
    let is_script = |one: &Started| is_a_script(&one.at.document.file, &one.at.document.text);
    let has_an_image = |one: &Started| one.process.place.image.is_some();
    let is_given =
        |name: &&str| name.starts_with(char::is_numeric) || outer.at.document.text.contains(name);
    // A script that another runs with other values may still be deployed as it stands, unless it needs them.
    outer.process.argv == inner.process.argv
        || !is_script(outer)
        || has_an_image(outer) && !has_an_image(inner)
        || open_in(inner).difference(&open_in(outer)).any(is_given)
}

fn open_in(started: &Started) -> HashSet<&str> {
    let marks = started
        .process
        .argv
        .iter()
        .flat_map(|word| open::marks(word));
    marks.map(|mark| mark.name).collect()
}
