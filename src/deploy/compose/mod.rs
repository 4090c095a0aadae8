//! Docker Compose: the servers of a file, read with the files that Compose would read with it.

mod project;
mod service;
mod start;
#[cfg(test)]
mod tests;
mod variables;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use self::project::{Loader, Project, services};
use self::variables::Values;
use super::container::any_of;
use super::data::Node;
use super::form::{Input, Started};
use super::open;
use super::program::Servers;
use super::text::Text;
use crate::finding::Label;
use crate::support::limits::COMPOSE_FILES;

/// The files that Compose looks for by itself, in its order, and those that it lays over them.
const DEFAULTS: [&str; 4] = [
    "compose.yaml",
    "compose.yml",
    "docker-compose.yml",
    "docker-compose.yaml",
];
const OVERRIDES: [&str; 4] = [
    "compose.override.yml",
    "compose.override.yaml",
    "docker-compose.override.yml",
    "docker-compose.override.yaml",
];
/// Where a file that includes this one is looked for.
const ABOVE: [&str; 4] = [".", "..", "../..", "../../.."];
/// What a file must set for a service that it only overrides to be another server.
const SETTINGS: [&str; 6] = [
    "command",
    "entrypoint",
    "environment",
    "env_file",
    "image",
    "volumes",
];

pub fn started(input: &Input) -> Result<Vec<Started>, String> {
    let loader = Loader::default();
    let own = input.documents()?;
    let host = input.place();
    let project = match including(input, &loader) {
        Some(project) => project,
        None => {
            let given = host.environment.clone();
            Project::new(&loader, host, layers(input, &loader)?, &given, &[])?
        }
    };
    let is_merged_by_default = DEFAULTS
        .iter()
        .chain(&OVERRIDES)
        .any(|name| *name == input.name());
    let mut names = owners(if is_merged_by_default {
        &project.documents
    } else {
        own
    });
    names.retain(|name| input.holds(name));
    if !is_merged_by_default {
        let sets = |node: &Node| {
            SETTINGS
                .iter()
                .chain(&["build", "extends"])
                .any(|key| node.get(key).is_some())
        };
        let set = own.iter().flat_map(services).filter(|(_, node)| sets(node));
        let set: HashSet<&str> = set.map(|(name, _)| name.as_str()).collect();
        names.retain(|name| set.contains(name.as_str()));
    }
    of_project(&project, &names, &input.search.servers, &mut 0)
}

fn of_project(
    project: &Project,
    names: &[&Text],
    servers: &Servers,
    included: &mut usize,
) -> Result<Vec<Started>, String> {
    let mut all = Vec::from_iter(names.iter().map(|name| of_service(project, name, servers)));
    for include in project.includes()? {
        *included += 1;
        COMPOSE_FILES.check(*included)?;
        all.push(
            project
                .included(&include)
                .and_then(|inner| of_project(&inner, &owners(&inner.documents), servers, included)),
        );
    }
    any_of(all)
}

fn of_service(project: &Project, name: &Text, servers: &Servers) -> Result<Vec<Started>, String> {
    let processes = start::processes(project, name, servers);
    let processes =
        processes.map_err(|cause| format!("the service `{}`: {cause}", open::spelled(name)))?;
    let started = processes.into_iter().filter_map(|process| {
        let words = process.argv.iter().chain([name]);
        let document = &name.pieces().first()?.document;
        let first = words
            .flat_map(Text::pieces)
            .find(|piece| Arc::ptr_eq(&piece.document, document))?;
        let at = Label::new(document, first.span(), "started here");
        Some(Started {
            at,
            name: Some(name.to_string()),
            process,
            copies: Vec::new(),
        })
    });
    Ok(started.collect())
}

/// The name of each service, as it stands in the last file that gives its command, or else the first.
fn owners(documents: &[Node]) -> Vec<&Text> {
    let mut names = Vec::new();
    let mut places = HashMap::new();
    for (name, node) in documents.iter().flat_map(services) {
        let at = *places.entry(name.as_str()).or_insert(names.len());
        if at == names.len() {
            names.push(name);
        } else if node.get("command").or(node.get("entrypoint")).is_some() {
            names[at] = name;
        }
    }
    names
}

/// The documents of this file, with those that it overrides or that override it.
fn layers(input: &Input, loader: &Loader) -> Result<Vec<Node>, String> {
    let host = input.place();
    let own = input.documents()?.to_vec();
    let first_of =
        |names: [&'static str; 4]| names.into_iter().find(|name| host.has(name) == Some(true));
    let is_a_part = |(_, node): &(Text, Node)| {
        ["image", "build", "extends"]
            .iter()
            .all(|key| node.get(key).is_none())
    };
    let name = input.name();
    Ok(match (first_of(DEFAULTS), first_of(OVERRIDES)) {
        (Some(base), Some(over)) if base == name => [own, loader.documents(&host, over)?].concat(),
        (Some(base), _)
            if !DEFAULTS.contains(&name)
                && (OVERRIDES.contains(&name) || own.iter().flat_map(services).any(is_a_part)) =>
        {
            [loader.documents(&host, base)?, own].concat()
        }
        _ => own,
    })
}

/// This file as a project near it includes it, whose variables then win over its own.
fn including<'a>(input: &Input, loader: &'a Loader) -> Option<Project<'a>> {
    let given: Values = input.place().environment;
    ABOVE.iter().find_map(|folder| {
        let mut host = input.place();
        host.enter(Some(&Text::from(*folder)));
        let (file, text) = DEFAULTS
            .iter()
            .find_map(|file| Some((file, host.read(file)?)))?;
        if !text.contains("include") || !text.contains(input.name()) {
            return None;
        }
        let documents = loader.documents(&host, file).ok()?;
        let outer = Project::new(loader, host, documents, &given, &[]).ok()?;
        let is_this = |file: &Text| {
            file.ends_with(input.name())
                && outer.host.read(file).is_some_and(|text| input.holds(&text))
        };
        let includes = outer.includes().ok()?;
        let include = includes.iter().find(|one| one.files.iter().any(is_this))?;
        outer.included(include).ok()
    })
}
