//! One service, put together from each mapping that has a part of it.

use std::collections::BTreeSet;

use super::variables::{Interpolation, Values};
use crate::deploy::container::split;
use crate::deploy::data::Node;
use crate::deploy::place::{Location, Place, is_a_volume};
use crate::deploy::text::Text;

/// Its paths are absolute, since each file's are relative to its own folder.
#[derive(Default)]
pub struct Service {
    pub image: Option<Text>,
    pub build: Option<Build>,
    pub entrypoint: Option<Vec<Text>>,
    pub command: Option<Vec<Text>>,
    pub working_dir: Option<Text>,
    pub environment: Values,
    pub env_files: Vec<EnvFile>,
    /// Each with its path in the container.
    pub volumes: Vec<(Text, Location)>,
    /// Each name with its path in the container.
    pub configs: Vec<(Text, Text)>,
    /// The words and variables that a later mapping took the place of.
    pub replaced: Vec<Text>,
    pub depends_on: Vec<Text>,
    /// The variables whose defaults were taken.
    pub defaults: BTreeSet<String>,
}

pub struct EnvFile {
    pub as_written: Text,
    pub path: Text,
    pub is_raw: bool,
}

#[derive(Default)]
pub struct Build {
    pub context: Text,
    pub dockerfile: Option<Text>,
    pub inline: Option<Text>,
    pub target: Option<Text>,
    pub args: Values,
}

/// Reads the mappings of one file.
pub struct Reader<'a> {
    pub variables: Interpolation<'a>,
    /// In the folder that its paths are relative to.
    pub host: &'a Place,
}

impl Reader<'_> {
    /// Lists and mappings add to what the service has, and other values replace it.
    pub fn apply(&mut self, node: &Node, service: &mut Service) -> Result<(), String> {
        let nothing = Node::Plain(Text::default());
        for (key, value) in node.entries() {
            let tag = tag_after(key);
            let value = if tag == "!reset" { &nothing } else { value };
            if ["!reset", "!override"].contains(&tag) {
                service.clear(key);
            }
            match key.as_str() {
                "image" => service.image = self.single(value)?,
                "working_dir" => service.working_dir = self.single(value)?,
                "entrypoint" | "command" => {
                    let own = if key == "command" {
                        &mut service.command
                    } else {
                        &mut service.entrypoint
                    };
                    let before = std::mem::replace(own, self.words(value)?);
                    service.replaced.extend(before.unwrap_or_default());
                }
                "environment" => {
                    for (name, value) in self.values(value)? {
                        service
                            .replaced
                            .extend(service.environment.insert(name, value));
                    }
                }
                "build" if !value.is_null() => {
                    self.build(value, service.build.get_or_insert_default())?
                }
                "env_file" => service.env_files.extend(self.each(value, Self::env_file)?),
                "volumes" => service.volumes.extend(self.each(value, Self::volume)?),
                "configs" => service.configs.extend(self.each(value, Self::config)?),
                "depends_on" => {
                    let names = value.entries().iter().map(|(name, _)| name);
                    let names = names.chain(value.items().iter().filter_map(Node::text));
                    service.depends_on.extend(names.cloned());
                }
                _ => {}
            }
        }
        service.defaults.append(&mut self.variables.defaults);
        Ok(())
    }

    pub fn single(&mut self, node: &Node) -> Result<Option<Text>, String> {
        node.text()
            .map(|text| self.variables.text(text))
            .transpose()
    }

    pub fn field(&mut self, node: &Node, key: &str) -> Result<Option<Text>, String> {
        node.get(key).map_or(Ok(None), |value| self.single(value))
    }

    /// The short form of an item, or this field of its long form.
    pub fn main_field(&mut self, node: &Node, key: &str) -> Result<Option<Text>, String> {
        self.single(node.get(key).unwrap_or(node))
    }

    /// A list, or one item that stands for it.
    pub fn each<T>(
        &mut self,
        node: &Node,
        read: fn(&mut Self, &Node) -> Result<Option<T>, String>,
    ) -> Result<Vec<T>, String> {
        let items = node.items().iter().chain(node.text().map(|_| node));
        items
            .filter_map(|item| read(self, item).transpose())
            .collect()
    }

    fn words(&mut self, node: &Node) -> Result<Option<Vec<Text>>, String> {
        match node {
            Node::List(items) if items.iter().all(|item| item.text().is_some()) => {
                self.each(node, Self::single).map(Some)
            }
            Node::List(_) | Node::Map(_) => Err("a word of its command is not a string".to_owned()),
            _ => self.single(node)?.as_ref().map(split).transpose(),
        }
    }

    fn values(&mut self, node: &Node) -> Result<Values, String> {
        let mut given = Vec::new();
        for (name, value) in node.entries() {
            given.push((name.to_string(), self.single(value)?));
        }
        for item in self.each(node, Self::single)? {
            let (name, value) = item.split_once('=').unzip();
            given.push((
                name.unwrap_or(&item).to_owned(),
                value.map(|value| item.part(value)),
            ));
        }
        let valued = |(name, value): (String, Option<Text>)| {
            let value = value.map_or_else(|| self.variables.passed_on(&name), Ok)?;
            Ok((name, value))
        };
        given.into_iter().map(valued).collect()
    }

    fn build(&mut self, node: &Node, build: &mut Build) -> Result<(), String> {
        let context = self.main_field(node, "context")?;
        if context.is_some() || build.context.is_empty() {
            build.context = self.host.absolute(&context.unwrap_or_default());
        }
        build.dockerfile = self.field(node, "dockerfile")?.or(build.dockerfile.take());
        build.inline = self
            .field(node, "dockerfile_inline")?
            .or(build.inline.take());
        build.target = self.field(node, "target")?.or(build.target.take());
        if let Some(args) = node.get("args") {
            build.args.extend(self.values(args)?);
        }
        Ok(())
    }

    fn env_file(&mut self, node: &Node) -> Result<Option<EnvFile>, String> {
        Ok(self.main_field(node, "path")?.map(|as_written| EnvFile {
            path: self.host.absolute(&as_written),
            as_written,
            is_raw: node.text_at("format").is_some_and(|format| format == "raw"),
        }))
    }

    fn volume(&mut self, node: &Node) -> Result<Option<(Text, Location)>, String> {
        let (source, target) = match self.single(node)? {
            Some(short) => {
                let mut parts = short.split(':').map(|part| short.part(part));
                (parts.next(), parts.next())
            }
            None => (self.field(node, "source")?, self.field(node, "target")?),
        };
        let is_bound = node.text_at("type").is_some_and(|kind| kind == "bind");
        let subpath = node.text_at("volume.subpath").map_or("", Text::as_str);
        let source = source.map(|source| {
            if is_a_volume(&source) && !is_bound {
                Location::volume(&source).join(subpath)
            } else {
                self.host.locate(&source)
            }
        });
        Ok(target.zip(source))
    }

    fn config(&mut self, node: &Node) -> Result<Option<(Text, Text)>, String> {
        let target = self.field(node, "target")?;
        Ok(self.main_field(node, "source")?.map(|name| {
            let target = target.unwrap_or_else(|| format!("/{name}").into());
            (name, target)
        }))
    }
}

impl Service {
    fn clear(&mut self, key: &str) {
        match key {
            "environment" => self.environment.clear(),
            "env_file" => self.env_files.clear(),
            "volumes" => self.volumes.clear(),
            "configs" => self.configs.clear(),
            "build" => self.build = None,
            _ => {}
        }
    }
}

/// The word after a key in its file, since a node keeps no tag.
fn tag_after(key: &Text) -> &str {
    let after = || {
        let piece = key.pieces().last()?;
        let rest = piece.document.text[piece.span().end..].strip_prefix(':')?;
        let rest = rest.trim_start_matches(' ');
        rest.starts_with('!')
            .then(|| rest.split_whitespace().next())?
    };
    after().unwrap_or_default()
}
