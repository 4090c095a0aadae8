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
use super::container::{any_of, name_of};
use super::data::Node;
use super::form::{Input, Started};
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
const SETTINGS: &str = "image build extends command entrypoint environment env_file volumes";

pub fn started(input: &Input) -> Result<Vec<Started>, String> {
    let loader = Loader::default();
    let host = input.place();
    let project = match including(input, &loader) {
        Some(project) => project,
        None => {
            let given = host.environment.clone();
            Project::new(&loader, host, layers(input, &loader)?, &given, &[])?
        }
    };
    let mut names = if DEFAULTS.contains(&input.name()) || OVERRIDES.contains(&input.name()) {
        owners(&project.documents)
    } else {
        changed(input.documents()?)
    };
    names.retain(|name| input.holds(name));
    of_project(&project, &names, input, &mut 0)
}

/// `included` counts the files so far, which ends a circle of them.
fn of_project(
    project: &Project,
    names: &[&Text],
    input: &Input,
    included: &mut usize,
) -> Result<Vec<Started>, String> {
    let mut all = Vec::from_iter(names.iter().map(|name| of_service(project, name, input)));
    for include in project.includes()? {
        *included += 1;
        COMPOSE_FILES.check(*included)?;
        let inner = project.included(&include);
        all.push(
            inner.and_then(|inner| of_project(&inner, &owners(&inner.documents), input, included)),
        );
    }
    any_of(all)
}

/// `name` stands in the file that the server is listed under.
fn of_service(project: &Project, name: &Text, input: &Input) -> Result<Vec<Started>, String> {
    let all = start::servers(project, name, input)
        .map_err(|cause| format!("the service `{name}`: {cause}"))?;
    let placed = |one: Started| {
        let document = &name.pieces().first()?.document;
        let words = one.process.argv.iter().chain([name]);
        let first = words
            .flat_map(Text::pieces)
            .find(|piece| Arc::ptr_eq(&piece.document, document))?;
        Some(Started {
            at: Label::new(document, first.span(), one.at.text.clone()),
            name: name_of([Some(name.as_str()), one.name.as_deref()]),
            ..one
        })
    };
    Ok(all.into_iter().filter_map(placed).collect())
}

/// The services that a file defines, or makes other servers of.
fn changed(documents: &[Node]) -> Vec<&Text> {
    let mut seen = HashSet::new();
    let all = documents.iter().flat_map(services);
    let changed = all.filter(|(name, node)| has_a_setting(node) && seen.insert(name.as_str()));
    changed.map(|(name, _)| name).collect()
}

/// Whether a service has anything that bears on what it starts.
pub fn has_a_setting(service: &Node) -> bool {
    SETTINGS.split(' ').any(|key| service.get(key).is_some())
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
    let name = input.name();
    // One that only gives another image cannot start the engine by itself either.
    let is_a_part = |(_, node): &(Text, Node)| {
        let lacks = |keys: &str| keys.split(' ').all(|key| node.get(key).is_none());
        lacks("build extends")
            && (lacks("image") || is_an_overlay(name) && lacks("command entrypoint"))
    };
    let overrides = OVERRIDES.contains(&name) || own.iter().flat_map(services).any(is_a_part);
    Ok(match (first_of(DEFAULTS), first_of(OVERRIDES)) {
        (Some(base), Some(over)) if base == name => [own, loader.documents(&host, over)?].concat(),
        (Some(base), _) if overrides && !DEFAULTS.contains(&name) => {
            [loader.documents(&host, base)?, own].concat()
        }
        _ => own,
    })
}

/// Whether a file is named as those are that are laid over another, such as `compose.prod.yaml`.
pub fn is_an_overlay(name: &str) -> bool {
    name.split_once("compose.")
        .is_some_and(|(_, rest)| rest.contains('.'))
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
