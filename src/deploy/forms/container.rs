//! A container in a file of no known kind, such as a task definition or a playbook.

use crate::deploy::container::{self, Budget, Container, Site};
use crate::deploy::data::Node;
use crate::deploy::form::{Form, Input, Started};
use crate::deploy::open;
use crate::deploy::text::Text;

pub const FORM: Form = Form { claims, read };

fn claims(input: &Input) -> bool {
    input.is_data() && input.text.contains("image") && read(input).is_ok_and(|all| !all.is_empty())
}

fn read(input: &Input) -> Result<Vec<Started>, String> {
    let mut sites = Vec::new();
    for document in input.documents()? {
        sites.extend(container::sites(document)?);
    }
    sites.retain(|site| {
        site.node.text_at("image").is_some() && !container::is_a_template(site.node)
    });
    let budget = Budget::default();
    container::any_of(sites.iter().map(|site| started(input, site, &budget)))
}

fn started(input: &Input, site: &Site, budget: &Budget) -> Result<Vec<Started>, String> {
    let servers = &input.search.servers;
    let node = filled(site.node, input, budget)?;
    let mut container = Container::of(&node, false, servers)?;
    // A launcher that is given no command writes its own.
    if container.words().next().is_none() {
        return Ok(Vec::new());
    }
    let mut place = input.place().of_a_container();
    place.environment.extend(container::variables(&node));
    // It may be on its way into a Kubernetes object.
    container.expand(&place, budget)?;
    if input.name().starts_with("values") {
        place.unread.insert("the chart's templates".to_owned());
    }
    let name = site.node.text_at("name").map(Text::as_str);
    let name = name.or(site.path.last().map(String::as_str));
    let named = |one: Started| Started {
        name: container::name_of([name, one.name.as_deref()]),
        ..one
    };
    Ok(container
        .started(place, input)?
        .into_iter()
        .map(named)
        .collect())
}

/// Before a command is split, since a field such as `{{ model }}` has spaces in it.
fn filled(node: &Node, input: &Input, budget: &Budget) -> Result<Node, String> {
    let value = |name: &str| {
        let given = input.search.variables.get(name).cloned();
        Text::from(given.unwrap_or_else(|| open::variable(name)))
    };
    let inner = |node: &Node| filled(node, input, budget);
    Ok(match node {
        Node::Plain(text) => Node::Plain(container::templated(text, &value, budget)?),
        Node::String(text) => Node::String(container::templated(text, &value, budget)?),
        Node::List(items) => Node::List(items.iter().map(inner).collect::<Result<_, _>>()?),
        Node::Map(entries) => {
            let entries = entries
                .iter()
                .map(|(key, value)| Ok((key.clone(), inner(value)?)));
            Node::Map(entries.collect::<Result<_, String>>()?)
        }
    })
}
