//! Finds the containers in a document of any kind.

use crate::deploy::data::Node;
use crate::deploy::open;
use crate::deploy::text::Text;
use crate::support::limits::CONTAINERS;

/// What stands under these is a container, even if something else is to give it its image.
const HOLDERS: [&str; 3] = ["containers", "mainContainer", "runner"];
/// A mapping with an image and one of these is a container wherever it stands.
const SIGNS: [&str; 6] = [
    "command",
    "args",
    "entrypoint",
    "entryPoint",
    "env",
    "envFrom",
];
/// Nothing under these starts a server.
const ASIDE: [&str; 4] = ["initContainers", "metadata", "status", "openAPIV3Schema"];
const ENVIRONMENTS: [&str; 4] = ["env", "envs", "environment", "environment_variables"];

/// A container and what it stands in.
#[derive(Clone)]
pub struct Site<'a> {
    pub node: &'a Node,
    /// From the outermost in.
    pub parents: Vec<&'a Node>,
    /// The keys that lead to it. An item of a list goes by its name or role, or else its number.
    pub path: Vec<String>,
}

impl<'a> Site<'a> {
    /// The items of the innermost list of this name around it.
    pub fn nearest(&self, key: &str) -> &'a [Node] {
        let list = self.parents.iter().rev().find_map(|parent| parent.get(key));
        list.map_or(&[], Node::items)
    }

    fn visit(
        &mut self,
        node: &'a Node,
        is_held: bool,
        found: &mut Vec<Self>,
    ) -> Result<(), String> {
        let has = |key: &&str| node.get(key).is_some();
        let has_an_image = node.text_at("image").is_some();
        let holds_others = HOLDERS.iter().any(has);
        if !holds_others
            && (is_held && !node.entries().is_empty() || has_an_image && SIGNS.iter().any(has))
        {
            found.push(Self {
                node,
                ..self.clone()
            });
            return CONTAINERS.check(found.len());
        }
        let is_a_collection = |child: &Node| matches!(child, Node::List(_) | Node::Map(_));
        let entries = node.entries().iter();
        let entries = entries
            .filter(|(key, value)| is_a_collection(value) && !ASIDE.contains(&key.as_str()))
            .map(|(key, value)| (key.to_string(), value, HOLDERS.contains(&key.as_str())));
        let items = node.items().iter().enumerate();
        let items = items
            .filter(|(_, item)| is_a_collection(item))
            .map(|(number, item)| {
                let name = ["name", "role", "groupName"]
                    .iter()
                    .find_map(|key| item.text_at(key));
                (
                    name.map_or(number.to_string(), Text::to_string),
                    item,
                    is_held,
                )
            });
        self.parents.push(node);
        for (step, child, is_held) in entries.chain(items) {
            self.path.push(step);
            self.visit(child, is_held, found)?;
            self.path.pop();
        }
        self.parents.pop();
        Ok(())
    }
}

pub fn sites(root: &Node) -> Result<Vec<Site<'_>>, String> {
    let mut found = Vec::new();
    let mut start = Site {
        node: root,
        parents: Vec::new(),
        path: Vec::new(),
    };
    start.visit(root, false, &mut found)?;
    Ok(found)
}

/// A mapping's variables, as a mapping, a list of `NAME=VALUE`, or a list of names with values.
pub fn variables(holder: &Node) -> Vec<(String, Text)> {
    let valued = |name: &str, value: Option<&Text>| {
        (
            name.to_owned(),
            value
                .cloned()
                .unwrap_or_else(|| open::variable(name).into()),
        )
    };
    let mut all = Vec::new();
    for node in ENVIRONMENTS.iter().filter_map(|key| holder.get(key)) {
        all.extend(
            node.entries()
                .iter()
                .map(|(name, value)| valued(name, value.text())),
        );
        all.extend(node.items().iter().filter_map(|item| match item.text() {
            Some(text) => Some(match text.split_once('=') {
                Some((name, value)) => valued(name, Some(&text.part(value))),
                None => valued(text, None),
            }),
            None => Some(valued(item.text_at("name")?, item.text_at("value"))),
        }));
    }
    all
}
