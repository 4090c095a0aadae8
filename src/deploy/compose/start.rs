//! The container of a service, with its image, variables and files.

use super::project::Project;
use super::service::{Build, EnvFile, Service};
use super::variables::{Interpolation, Values};
use crate::deploy::container::Container;
use crate::deploy::dockerfile::{self, Built};
use crate::deploy::form::{Input, Started};
use crate::deploy::open;
use crate::deploy::place::Place;
use crate::deploy::program::Servers;

pub fn servers(project: &Project, name: &str, input: &Input) -> Result<Vec<Started>, String> {
    let servers = &input.search.servers;
    let service = project.service(name)?;
    if service.build.is_none() && !container(&service).may_start_a_server(servers) {
        return Ok(Vec::new());
    }
    // A service that it waits for may fill a volume that they share.
    let mut host = project.host.clone();
    let shares = |other: &Service| {
        let is_own = |source| service.volumes.iter().any(|(_, own)| own == source);
        other.volumes.iter().any(|(_, source)| is_own(source))
    };
    let others = service
        .depends_on
        .iter()
        .filter_map(|name| project.service(name).ok());
    for other in others.filter(shares) {
        if let Ok((container, place)) = entered(project, &host, &other, servers) {
            container.prepare(place, &mut host, servers);
        }
    }
    let (container, place) = entered(project, &host, &service, servers)?;
    let mut all = container.started(place, input)?;
    // With `build`, `image` only names what is built.
    if service.build.is_some() && service.image.is_some() {
        for one in &mut all {
            one.process.place.image.clone_from(&service.image);
        }
    }
    Ok(all)
}

fn container(service: &Service) -> Container {
    Container {
        image: service.image.clone(),
        entrypoint: service.entrypoint.clone(),
        arguments: service.command.clone().unwrap_or_default(),
    }
}

fn entered(
    project: &Project,
    host: &Place,
    service: &Service,
    servers: &Servers,
) -> Result<(Container, Place), String> {
    let mut container = container(service);
    let mut place = host.of_a_container();
    if let Some(built) = service
        .build
        .as_ref()
        .and_then(|build| built(project, host, build, servers))
    {
        let inherited = std::mem::replace(&mut place, built.place).environment;
        for (name, value) in inherited {
            place.environment.entry(name).or_insert(value);
        }
        container.image = None;
        // An entry point of the service's own also drops the image's command.
        if service.entrypoint.is_none() {
            container.entrypoint = built.entrypoint;
            container.arguments = service.command.clone().unwrap_or(built.command);
        }
    }
    for file in &service.env_files {
        match variables(project, file) {
            Some(values) => place.environment.extend(values),
            None => drop(place.unread.insert(open::spelled(&file.as_written))),
        }
    }
    place.environment.extend(service.environment.clone());
    place.defaults.extend(service.defaults.iter().cloned());
    place.replaced.clone_from(&service.replaced);
    place.enter(service.working_dir.as_ref());
    for (inside, source) in &service.volumes {
        place.attach(source.clone(), inside);
    }
    attach_configs(project, service, &mut place)?;
    Ok((container, place))
}

/// Nothing if its Dockerfile cannot be read: the service may still give the whole command.
fn built(project: &Project, host: &Place, build: &Build, servers: &Servers) -> Option<Built> {
    let mut context = host.clone();
    context.enter(Some(&build.context));
    let file = build.dockerfile.as_deref().unwrap_or("Dockerfile");
    let text = build.inline.clone().or_else(|| context.read(file))?;
    project.loader.budget.spend(text.len()).ok()?;
    dockerfile::built(
        &text,
        context,
        &build.args,
        build.target.as_deref(),
        servers,
    )
    .ok()
}

fn variables(project: &Project, file: &EnvFile) -> Option<Values> {
    let text = project.host.read(&file.path)?;
    let budget = &project.loader.budget;
    if !file.is_raw {
        return Interpolation::new(&project.values, budget).file(&text).ok();
    }
    budget.spend(text.len()).ok()?;
    let lines = text
        .lines()
        .map(str::trim_start)
        .filter(|line| !line.starts_with('#'));
    let assignments = lines.filter_map(|line| line.split_once('='));
    Some(
        assignments
            .map(|(name, value)| (name.to_owned(), text.part(value)))
            .collect(),
    )
}

fn attach_configs(project: &Project, service: &Service, place: &mut Place) -> Result<(), String> {
    let mut reader = project.reader(&project.host);
    for (name, inside) in &service.configs {
        let mut documents = project.documents.iter().rev();
        let Some(config) = documents.find_map(|one| one.get("configs")?.get(name)) else {
            continue;
        };
        if let Some(file) = reader.field(config, "file")? {
            place.attach(project.host.locate(&file), inside);
        } else if let Some(content) = reader.field(config, "content")? {
            place.write(inside, Some(&content));
        }
    }
    place.defaults.append(&mut reader.variables.defaults);
    Ok(())
}
