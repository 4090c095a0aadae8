//! Kubernetes: the servers in the containers of any object, an operator's kinds among them.

mod group;
mod kustomize;
mod lookup;
mod object;
mod operators;
mod overlays;
mod pod;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use self::group::Member;
use self::lookup::Lookup;
use self::operators::Workload;
use self::pod::Pod;
use super::container::{self, Container, Site, any_of};
use super::data::Node;
use super::form::{Input, Started};
use super::place::Place;
use super::text::Text;

const RENDER: &str = "scan what `helm template` or `kustomize build` makes of it";

/// llm-d's values are read as the object that its chart makes of them.
fn is_an_object(node: &Node) -> bool {
    node.get("apiVersion")
        .and(node.get("kind"))
        .or(node.get("modelArtifacts"))
        .is_some()
}

pub fn has_containers(documents: &[Node]) -> bool {
    let has_some = |node| container::sites(node).map_or(true, |sites| !sites.is_empty());
    let mut objects = object::objects(documents).filter(|node| is_an_object(node));
    objects.any(|node| operators::is_an_operators(node) || has_some(node))
}

pub fn started(input: &Input) -> Result<Vec<Started>, String> {
    let lookup = Lookup::new(input);
    let objects = object::objects(input.documents()?).filter(|node| is_an_object(node));
    let mut all = any_of(objects.map(|node| {
        let servers = of_object(input, &lookup, node)?.into_iter();
        Ok(Vec::from_iter(servers.map(|started| (node, started))))
    }))?;
    if !all.is_empty() && kustomize::is_a_patch(input) {
        return Err(format!("it is a patch of another object; {RENDER}"));
    }
    let mut counts: HashMap<Option<String>, usize> = HashMap::new();
    for (_, started) in &all {
        *counts.entry(started.name.clone()).or_default() += 1;
    }
    for (node, started) in all.iter_mut().filter(|(_, one)| counts[&one.name] > 1) {
        let scope = object::namespace(node).map_or(object::kind(node), Text::as_str);
        started.name = started.name.take().map(|name| format!("{scope}/{name}"));
    }
    Ok(all.into_iter().map(|(_, started)| started).collect())
}

fn of_object(input: &Input, lookup: &Lookup, node: &Node) -> Result<Vec<Started>, String> {
    if operators::is_built_on(node, lookup) {
        return Ok(Vec::new());
    }
    let workload = Workload::of(node, lookup);
    let sites = container::sites(&workload.tree)?;
    let is_one_pod = |one: &Site, next: &Site| {
        one.path.split_last().map(|(_, pod)| pod) == next.path.split_last().map(|(_, pod)| pod)
    };
    let mut members = Vec::new();
    for sites in sites.chunk_by(is_one_pod) {
        let mut host = None;
        members.extend(
            sites
                .iter()
                .map(|site| of_container(input, lookup, &workload, site, &mut host)),
        );
    }
    Ok(group::servers(
        object::name(node).map(Text::as_str),
        any_of(members)?,
    ))
}

/// `host` is shared by the containers of a pod, and is worked out for the first that needs it.
fn of_container(
    input: &Input,
    lookup: &Lookup,
    workload: &Workload,
    site: &Site,
    host: &mut Option<Place>,
) -> Result<Vec<Member>, String> {
    let servers = &input.search.servers;
    if container::is_a_template(site.node) {
        return Err(format!("it is a template; {RENDER}"));
    }
    let mut container = Container::of(site.node, true, servers)?;
    if !container.may_start_a_server(servers) && workload.command_of(site.node, servers).is_none() {
        return Ok(Vec::new());
    }
    if container.image.is_none() && !workload.has_an_operator {
        return Err(format!(
            "a container has no image, as in a patch of another object; {RENDER}"
        ));
    }
    let pod = Pod {
        lookup,
        namespace: object::namespace(workload.object),
        site,
    };
    let host = host.get_or_insert_with(|| pod.initialised(input.place()));
    let mut place = pod.enter(site.node, &mut container, workload.place(host))?;
    workload.complete(site.node, &mut container, &mut place, servers);
    let member = |mut started: Started| {
        let overlays = overlays::changing(input, workload.object, site);
        started.process.place.unread.extend(overlays);
        let words = started.process.argv.iter().chain(container.words());
        started.at = input.label(words.chain(object::name(workload.object)));
        let path = site.path.clone();
        Member { path, started }
    };
    Ok(container
        .started(place, input)?
        .into_iter()
        .map(member)
        .collect())
}
