//! The container of a service, with its image, variables and files.

use super::project::Project;
use super::service::{EnvFile, Service};
use super::variables::{Interpolation, Values};
use crate::deploy::container::Container;
use crate::deploy::open;
use crate::deploy::place::Place;
use crate::deploy::process::ProcessSpec;
use crate::deploy::program::Servers;

pub fn processes(
    project: &Project,
    name: &str,
    servers: &Servers,
) -> Result<Vec<ProcessSpec>, String> {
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
    let mut processes = container.started(place, servers)?;
    if service.build.is_some() && service.image.is_some() {
        processes
            .iter_mut()
            .for_each(|one| one.place.image.clone_from(&service.image));
    }
    Ok(processes)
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
    let container = container(service);
    let mut place = host.of_a_container();
    for file in &service.env_files {
        match variables(project, file) {
            Some(values) => place.environment.extend(values),
            None => drop(place.unread.insert(open::spelled(&file.as_written))),
        }
    }
    place.environment.extend(service.environment.clone());
    place.defaults.extend(service.defaults.iter().cloned());
    place.enter(service.working_dir.as_ref());
    for (inside, source) in &service.volumes {
        place.attach(source.clone(), inside);
    }
    attach_configs(project, service, &mut place)?;
    Ok((container, place))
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
