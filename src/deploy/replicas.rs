//! The processes of one command that are one server: a leader and its workers, or replicas.

use std::sync::Arc;

use super::form::{Input, Started};
use super::process::ProcessSpec;
use super::program::Servers;
use super::text::Text;
use super::word::{is_flag, is_yaml};

/// What a process serves: its flags, the files behind them, and the variables that it obeys.
fn served(process: &ProcessSpec, servers: &Servers) -> impl PartialEq + use<> {
    let ProcessSpec { argv, place } = process;
    let arguments = servers.arguments(argv).unwrap_or(argv);
    let words = Vec::from_iter(arguments.iter().map(Text::to_string));
    let mut flags = Vec::from_iter(
        words
            .chunk_by(|_, next| !is_flag(next))
            .map(<[String]>::to_vec),
    );
    flags.retain(|flag| !(servers.are_harmless)(flag));
    let parts = flags
        .iter()
        .flatten()
        .flat_map(|word| word.split(['=', '"']));
    let behind = |path: &str| {
        (
            place.names_of(path),
            is_yaml(path).then(|| place.read(&place.nearby(path))),
        )
    };
    let files = Vec::from_iter(
        parts
            .filter(|part| part.contains('/') || is_yaml(part))
            .map(behind),
    );
    let mut variables = place.environment.clone();
    variables.retain(|name, _| {
        servers.are_set_by(&format!("{name}="))
            && !name.ends_with("_PORT")
            && !name.ends_with("_IP")
    });
    let engine = servers
        .programs
        .iter()
        .position(|own| own.arguments(argv).is_some());
    (
        engine,
        flags,
        files,
        variables,
        place.image.clone(),
        place.software.clone(),
    )
}

/// Where each word is written, but for those that a variable brought from an earlier line.
fn own_words(process: &ProcessSpec) -> impl Iterator<Item = &Text> {
    let command = &process.place.started_by;
    let is_later = move |word: &&Text| {
        let pieces = word
            .pieces()
            .first()
            .zip(command.as_ref().and_then(|start| start.pieces().first()));
        pieces.is_some_and(|(own, start)| {
            Arc::ptr_eq(&own.document, &start.document) && own.span().start >= start.span().start
        })
    };
    process
        .argv
        .iter()
        .filter(is_later)
        .chain(command)
        .chain(&process.argv)
}

impl Input<'_> {
    /// Each server once. Where several may speculate, each has a name by which it can be chosen.
    pub fn started(&self, processes: Vec<ProcessSpec>) -> Vec<Started> {
        let servers = &self.search.servers;
        let mut keys = Vec::new();
        let mut all: Vec<Started> = Vec::new();
        for process in processes {
            let key = served(&process, servers);
            if let Some(at) = keys.iter().position(|other| *other == key) {
                all[at]
                    .process
                    .place
                    .unread
                    .extend(process.place.unread.iter().cloned());
                all[at].copies.push(process);
                continue;
            }
            keys.push(key);
            all.push(Started {
                at: self.label(own_words(&process)),
                name: None,
                process,
                copies: Vec::new(),
            });
        }
        let may_speculate = |word: &Text| is_yaml(word) || servers.mention_speculation(word);
        let rivals = all
            .iter_mut()
            .filter(|one| one.process.argv.iter().any(may_speculate));
        name(&mut Vec::from_iter(rivals));
        all
    }
}

/// By its branch or its container, and by its number where that does not tell it from the others. The
/// total is in that name, so that a server which is added cannot take another's place unseen.
fn name(servers: &mut [&mut Started]) {
    let names = Vec::from_iter(servers.iter().map(|one| one.process.place.name.clone()));
    for (at, own) in names.iter().enumerate().filter(|_| names.len() > 1) {
        let number = names[..=at].iter().filter(|other| *other == own).count();
        let total = names.iter().filter(|other| *other == own).count();
        servers[at].name = Some(match own {
            Some(name) if total == 1 => name.clone(),
            Some(name) => format!("{name}-{number}-of-{total}"),
            None if total == 1 => "default".to_owned(),
            None => format!("{number}-of-{total}"),
        });
    }
}
