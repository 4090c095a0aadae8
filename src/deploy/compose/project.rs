//! The files that Compose reads together, with their variables.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::service::{Reader, Service};
use super::variables::{Interpolation, Values};
use crate::deploy::container::Budget;
use crate::deploy::data::{Node, yaml};
use crate::deploy::open;
use crate::deploy::place::Place;
use crate::deploy::text::Text;
use crate::support::limits::{COMPOSE_FILES, CONTAINERS, EXTENDS_NESTING};

/// What the projects of one deployment file share.
#[derive(Default)]
pub struct Loader {
    pub budget: Budget,
    /// By absolute path.
    parsed: RefCell<BTreeMap<Text, Vec<Node>>>,
}

impl Loader {
    pub fn documents(&self, host: &Place, file: &str) -> Result<Vec<Node>, String> {
        let path = host.absolute(file);
        let mut parsed = self.parsed.borrow_mut();
        if !parsed.contains_key(&path) {
            COMPOSE_FILES.check(parsed.len() + 1)?;
            let name = open::spelled(file);
            let text = host.read(file).ok_or(format!("{name} cannot be opened"))?;
            let documents = yaml::documents(&text).map_err(|cause| format!("{name}: {cause}"))?;
            parsed.insert(path.clone(), documents);
        }
        Ok(parsed[&path].clone())
    }
}

pub struct Project<'a> {
    pub loader: &'a Loader,
    /// In the project's folder.
    pub host: Place,
    pub values: Values,
    /// Each overrides those before it.
    pub documents: Vec<Node>,
}

/// An item of `include`.
pub struct Include {
    /// Absolute, as the other paths are. The first is overridden by the rest.
    pub files: Vec<Text>,
    folder: Text,
    env_files: Vec<Text>,
}

pub fn services(document: &Node) -> &[(Text, Node)] {
    document.get("services").map_or(&[], Node::entries)
}

fn service<'a>(document: &'a Node, name: &str) -> Option<&'a Node> {
    document.get("services")?.get(name)
}

impl<'a> Project<'a> {
    /// `given` wins over the files of variables, of which `.env` is the default.
    pub fn new(
        loader: &'a Loader,
        host: Place,
        documents: Vec<Node>,
        given: &Values,
        env_files: &[Text],
    ) -> Result<Self, String> {
        for document in &documents {
            CONTAINERS.check(services(document).len())?;
        }
        let default = [Text::from(".env")];
        let mut values = Values::new();
        for file in if env_files.is_empty() {
            &default
        } else {
            env_files
        } {
            let text = host.read(file).unwrap_or_default();
            let own = Interpolation::new(given, &loader.budget).file(&text);
            values.extend(own.map_err(|cause| format!("{}: {cause}", open::spelled(file)))?);
        }
        loader
            .budget
            .spend(given.values().map(|value| value.len() + 64).sum())?;
        values.extend(given.clone());
        Ok(Self {
            loader,
            host,
            values,
            documents,
        })
    }

    pub fn reader<'b>(&'b self, host: &'b Place) -> Reader<'b> {
        let variables = Interpolation::new(&self.values, &self.loader.budget);
        Reader { variables, host }
    }

    pub fn service(&self, name: &str) -> Result<Service, String> {
        let mut whole = Service::default();
        for document in &self.documents {
            if let Some(node) = service(document, name) {
                self.apply(document, node, &self.host, 0, &mut whole)?;
            }
        }
        Ok(whole)
    }

    /// What it extends comes first.
    fn apply(
        &self,
        document: &Node,
        node: &Node,
        host: &Place,
        depth: usize,
        whole: &mut Service,
    ) -> Result<(), String> {
        EXTENDS_NESTING.check(depth)?;
        let mut reader = self.reader(host);
        if let Some(extends) = node.get("extends") {
            let name = reader.main_field(extends, "service")?.unwrap_or_default();
            let (documents, host) = match reader.field(extends, "file")? {
                Some(file) => (self.loader.documents(host, &file)?, beside(host, &file)),
                None => (vec![document.clone()], host.clone()),
            };
            let base = documents
                .iter()
                .find_map(|one| Some((one, service(one, &name)?)));
            let lack = || format!("it extends `{}`, which is not there", open::spelled(&name));
            let (document, base) = base.ok_or_else(lack)?;
            self.apply(document, base, &host, depth + 1, whole)?;
        }
        reader.apply(node, whole)
    }

    pub fn includes(&self) -> Result<Vec<Include>, String> {
        let mut reader = self.reader(&self.host);
        let mut paths = |node: Option<&Node>| {
            let paths = node.map_or(Ok(Vec::new()), |node| reader.each(node, Reader::single))?;
            Ok::<_, String>(Vec::from_iter(
                paths.iter().map(|path| self.host.absolute(path)),
            ))
        };
        let mut includes = Vec::new();
        for item in self
            .documents
            .iter()
            .flat_map(|one| one.items_at("include"))
        {
            let files = paths(item.get("path").or(Some(item)))?;
            let own_folder = files.first().map(|first| beside(&self.host, first).pwd());
            if let Some(folder) = paths(item.get("project_directory"))?.pop().or(own_folder) {
                let env_files = paths(item.get("env_file"))?;
                includes.push(Include {
                    files,
                    folder,
                    env_files,
                });
            }
        }
        Ok(includes)
    }

    pub fn included(&self, include: &Include) -> Result<Self, String> {
        let mut documents = Vec::new();
        for file in &include.files {
            documents.extend(self.loader.documents(&self.host, file)?);
        }
        let mut host = self.host.clone();
        host.enter(Some(&include.folder));
        Self::new(
            self.loader,
            host,
            documents,
            &self.values,
            &include.env_files,
        )
    }
}

fn beside(host: &Place, file: &str) -> Place {
    let mut host = host.clone();
    host.enter(Some(&format!("{file}/..").into()));
    host
}
