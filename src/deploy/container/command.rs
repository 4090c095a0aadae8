//! What a container runs.

use super::budget::Budget;
use super::placeholder;
use super::split::split;
use crate::deploy::data::Node;
use crate::deploy::form::{Input, Started};
use crate::deploy::place::Place;
use crate::deploy::process::ProcessSpec;
use crate::deploy::program::Servers;
use crate::deploy::shell::{self, Command};
use crate::deploy::text::Text;

#[derive(Clone, Default)]
pub struct Container {
    pub image: Option<Text>,
    /// Nothing leaves the image its own.
    pub entrypoint: Option<Vec<Text>>,
    pub arguments: Vec<Text>,
}

impl Container {
    /// To Kubernetes `command` is the entry point, and to Docker it is what follows that.
    pub fn of(node: &Node, is_kubernetes: bool, servers: &Servers) -> Result<Self, String> {
        let (entrypoint, arguments) = if is_kubernetes || node.get("args").is_some() {
            (node.get("command"), node.get("args"))
        } else {
            let entrypoint = node.get("entrypoint").or(node.get("entryPoint"));
            (entrypoint, node.get("command"))
        };
        let entrypoint = entrypoint.map(|node| words(node, servers)).transpose()?;
        let entrypoint = entrypoint.filter(|words| !words.is_empty());
        let arguments = match arguments {
            Some(Node::String(script) | Node::Plain(script)) if takes_a_script(&entrypoint) => {
                vec![script.clone()]
            }
            Some(node) => words(node, servers)?,
            None => Vec::new(),
        };
        Ok(Self {
            image: node.text_at("image").cloned(),
            entrypoint,
            arguments,
        })
    }

    pub fn words(&self) -> impl Iterator<Item = &Text> {
        self.entrypoint.iter().flatten().chain(&self.arguments)
    }

    /// Puts the variables of `place` in for each `$(NAME)`.
    pub fn expand(&mut self, place: &Place, budget: &Budget) -> Result<(), String> {
        for word in self
            .entrypoint
            .iter_mut()
            .flatten()
            .chain(&mut self.arguments)
        {
            *word = placeholder::expanded(word, place, budget)?;
        }
        Ok(())
    }

    /// Most are databases, proxies and the like, whose variables and files need not be looked for.
    pub fn may_start_a_server(&self, servers: &Servers) -> bool {
        let holds_one = |image| Place::default().use_image(image, servers).is_some();
        self.words().next().is_some() || self.image.as_ref().is_some_and(holds_one)
    }

    /// `place` is inside the container. A server has a name only if the command starts several.
    pub fn started(&self, mut place: Place, input: &Input) -> Result<Vec<Started>, String> {
        let servers = &input.search.servers;
        if let Some(image) = &self.image {
            place.use_image(&placeholder::filled(image, &place), servers);
        }
        let words = Vec::from_iter(self.words().cloned());
        let command = match self.entrypoint {
            Some(_) => Command::Words(&words),
            None => Command::Image(&words),
        };
        let mut processes = shell::started(command, place, servers)?;
        for ProcessSpec { argv, place } in &mut processes {
            for word in argv {
                *word = placeholder::filled(word, place);
            }
        }
        Ok(input.started(processes))
    }

    /// Gives `host` what the container writes and downloads before it ends.
    pub fn prepare(&self, place: Place, host: &mut Place, servers: &Servers) {
        let words = Vec::from_iter(self.words().cloned());
        // A model whose download cannot be read is reported as unknown.
        if let Ok(after) = shell::prepared(Command::Words(&words), place, servers) {
            host.keep_changes_of(&after);
        }
    }
}

fn takes_a_script(entrypoint: &Option<Vec<Text>>) -> bool {
    let last = entrypoint.iter().flatten().last();
    last.is_some_and(|word| word.starts_with('-') && word.ends_with('c'))
}

fn words(node: &Node, servers: &Servers) -> Result<Vec<Text>, String> {
    let word = |item: &Node| match item {
        Node::Plain(text) | Node::String(text) => Ok(text.clone()),
        _ => Err("an argument is a list or a mapping, as in a template".to_owned()),
    };
    match node.text() {
        Some(line) if servers.are_quoted_in(line) => {
            Ok(vec!["sh".into(), "-c".into(), line.clone()])
        }
        Some(line) => split(line),
        None => node.items().iter().map(word).collect(),
    }
}

/// The names that there are, with slashes between them.
pub fn name_of<'a>(parts: impl IntoIterator<Item = Option<&'a str>>) -> Option<String> {
    let name = Vec::from_iter(parts.into_iter().flatten()).join("/");
    Some(name).filter(|name| !name.is_empty())
}

/// A container that cannot be read hides no other. If none can, the first says why.
pub fn any_of<T>(read: impl IntoIterator<Item = Result<Vec<T>, String>>) -> Result<Vec<T>, String> {
    let mut all = Vec::new();
    let mut cause = None;
    for one in read {
        match one {
            Ok(found) => all.extend(found),
            Err(own) => cause = cause.or(Some(own)),
        }
    }
    cause.filter(|_| all.is_empty()).map_or(Ok(all), Err)
}
