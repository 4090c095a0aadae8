//! The processes of one command that are one server: a leader and its workers, or replicas.

use std::collections::BTreeSet;

use super::form::{Input, Started};
use super::process::ProcessSpec;
use super::program::Servers;
use super::text::Text;
use super::word::is_flag;

/// What a process serves: its flags, the files behind them, and the variables that it obeys.
fn served(process: &ProcessSpec, servers: &Servers) -> impl PartialEq + use<> {
    let ProcessSpec { argv, place } = process;
    let words = Vec::from_iter(argv.iter().map(Text::to_string));
    let mut flags = Vec::from_iter(
        words
            .chunk_by(|_, next| !is_flag(next))
            .map(<[String]>::to_vec),
    );
    flags.retain(|flag| !(servers.are_harmless)(flag));
    let paths = argv
        .iter()
        .flat_map(|word| word.split(['=', '"']))
        .filter(|part| part.contains(['/', '.']));
    let behind = |path: &str| {
        let text = Some(path)
            .filter(|path| path.ends_with("ml"))
            .and_then(|path| place.read(path));
        (place.names_of(path), text)
    };
    let mut variables = place.environment.clone();
    variables.retain(|name, _| {
        servers.are_set_by(&format!("{name}="))
            && !name.ends_with("_PORT")
            && !name.ends_with("_IP")
    });
    let software = (place.image.clone(), place.software.clone());
    (
        flags,
        Vec::from_iter(paths.map(behind)),
        variables,
        software,
    )
}

impl Input<'_> {
    /// Each server once. Where there are several, each has a name by which it can be chosen.
    pub fn started(&self, processes: Vec<ProcessSpec>) -> Vec<Started> {
        let mut all: Vec<(_, Started)> = Vec::new();
        for process in processes {
            let key = served(&process, &self.search.servers);
            if let Some((_, first)) = all.iter_mut().find(|(other, _)| *other == key) {
                first
                    .process
                    .place
                    .unread
                    .extend(process.place.unread.iter().cloned());
                first.copies.push(process);
                continue;
            }
            let place = &process.place;
            let started = Started {
                at: self.label(process.argv.iter().chain(&place.started_by)),
                name: place.name.clone(),
                process,
                copies: Vec::new(),
            };
            all.push((key, started));
        }
        let names = BTreeSet::from_iter(all.iter().map(|(_, one)| one.name.clone()));
        let are_told_apart = names.len() > 1;
        let named = |(_, one): (_, Started)| Started {
            name: one.name.filter(|_| are_told_apart),
            ..one
        };
        all.into_iter().map(named).collect()
    }
}
