//! Finds the objects that another one names: in its own file, or else in the nearest folders.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::{kustomize, object};
use crate::deploy::catalog::{Catalog, Extent};
use crate::deploy::container::Budget;
use crate::deploy::data::{Node, yaml};
use crate::deploy::form::Input;
use crate::deploy::open;
use crate::deploy::program::Servers;
use crate::deploy::text::Text;
use crate::deploy::walk;

/// Under this kind stand the objects that build on a runtime or a preset, by the name of that.
pub const USER: &str = "user";
/// A file with none of these defines nothing that is looked for.
const SIGNS: [&str; 6] = [
    "Secret",
    "ConfigMap",
    "llmkube.dev",
    "configMapGenerator",
    "serving.kserve.io",
    "ome.io",
];

pub type Data = BTreeMap<String, Text>;

pub struct Lookup<'a> {
    input: &'a Input<'a>,
    own: OnceCell<Catalog>,
    /// By namespace and name.
    config_maps: RefCell<HashMap<[String; 2], Option<Rc<Data>>>>,
    pub budget: Budget,
}

impl<'a> Lookup<'a> {
    pub fn new(input: &'a Input) -> Self {
        Self {
            input,
            own: OnceCell::new(),
            config_maps: RefCell::default(),
            budget: Budget::default(),
        }
    }

    pub fn servers(&self) -> &Servers {
        &self.input.search.servers
    }

    /// Those that are equally near. One with no namespace may be put in any.
    pub fn nearest(&self, kind: &str, name: &str, namespace: Option<&Text>) -> Vec<Node> {
        let key = (kind.to_owned(), name.to_owned());
        let here = self.input.path.canonicalize().ok();
        let here = here.as_deref().and_then(Path::parent);
        let among = |catalog: &Catalog| {
            let all = catalog.get(&key).map_or(&[][..], Vec::as_slice);
            let ranked = all.iter().filter_map(|(folder, node)| {
                let own = object::namespace(node);
                let shared = folder.iter().zip(here.unwrap_or(folder));
                let nearness = shared.take_while(|(one, other)| one == other).count();
                let is_elsewhere = own.zip(namespace).is_some_and(|(one, other)| one != other);
                (!is_elsewhere).then_some(((nearness, own == namespace), node))
            });
            let best = ranked.clone().map(|(rank, _)| rank).max()?;
            let nearest = ranked.filter(|(rank, _)| *rank == best);
            Some(Vec::from_iter(nearest.map(|(_, node)| node.clone())))
        };
        let in_extent = |extent: fn(PathBuf) -> Extent, root: &Path, depth| {
            let catalogs = &self.input.search.catalogs;
            among(&catalogs.of(&extent(root.to_owned()), || gather(root, depth, self.input)))
        };
        among(self.own.get_or_init(|| self.of_this_file()))
            .or_else(|| in_extent(Extent::Folder, here?, Some(1)))
            .or_else(|| {
                in_extent(
                    Extent::Tree,
                    &self.input.search.files.repository(here?),
                    None,
                )
            })
            .unwrap_or_default()
    }

    /// Nothing if it is not found, or if two that differ are equally near.
    pub fn one(&self, kinds: &[&str], name: &str, namespace: Option<&Text>) -> Option<Node> {
        let mut found = kinds.iter().map(|kind| self.nearest(kind, name, namespace));
        let all = found.find(|all| !all.is_empty())?;
        let agree = all
            .iter()
            .all(|other| other.get("spec") == all[0].get("spec"));
        agree.then(|| all[0].clone())
    }

    /// A key is open where two that are equally near differ in it.
    pub fn config_map(&self, name: &str, namespace: Option<&Text>) -> Option<Rc<Data>> {
        let key = [namespace.map_or("", Text::as_str), name].map(str::to_owned);
        let mut known = self.config_maps.borrow_mut();
        let found = known.entry(key).or_insert_with(|| {
            let all = self.nearest("ConfigMap", name, namespace);
            all.iter().map(data).reduce(agreed).map(Rc::new)
        });
        found.clone()
    }

    fn of_this_file(&self) -> Catalog {
        let mut catalog = Catalog::new();
        let documents = self.input.documents().unwrap_or_default();
        object::objects(documents).for_each(|one| add(&mut catalog, Path::new(""), one));
        catalog
    }
}

fn data(config_map: &Node) -> Data {
    let entries = config_map.get("data").map_or(&[][..], Node::entries).iter();
    entries
        .map(|(key, value)| (key.to_string(), value.text().cloned().unwrap_or_default()))
        .collect()
}

fn agreed(one: Data, other: Data) -> Data {
    let keys = BTreeSet::from_iter(one.keys().chain(other.keys()));
    let value = |key: &String| match one.get(key) {
        Some(value) if other.get(key) == Some(value) => value.clone(),
        _ => open::variable(key).into(),
    };
    keys.into_iter()
        .map(|key| (key.clone(), value(key)))
        .collect()
}

fn add(catalog: &mut Catalog, folder: &Path, node: &Node) {
    let presets = node
        .items_at("spec.baseRefs")
        .iter()
        .map(|one| one.text_at("name"));
    let runtimes =
        ["spec.predictor.model.runtime", "spec.runtime.name"].map(|path| node.text_at(path));
    let used = presets.chain(runtimes).flatten().map(|name| (USER, name));
    for (kind, name) in used.chain(object::name(node).map(|name| (object::kind(node), name))) {
        let key = (kind.to_owned(), name.to_string());
        catalog
            .entry(key)
            .or_default()
            .push((folder.to_owned(), node.clone()));
    }
}

fn gather(root: &Path, depth: Option<usize>, input: &Input) -> Catalog {
    let mut catalog = Catalog::new();
    let files = &input.search.files;
    for path in yaml_files(root, depth) {
        let folder = path.parent().unwrap_or(root);
        let text = files.read_from_here(&path).unwrap_or_default();
        let is_of_use = SIGNS.iter().any(|sign| text.contains(sign));
        let documents = is_of_use.then(|| yaml::documents(&text).ok()).flatten();
        for node in object::objects(&documents.unwrap_or_default()) {
            add(&mut catalog, folder, node);
            for generated in kustomize::config_maps(node, folder, files) {
                add(&mut catalog, folder, &generated);
            }
        }
    }
    catalog
}

/// None of a tree that is too large to list, since a part of it might hold the wrong one.
fn yaml_files(root: &Path, depth: Option<usize>) -> Vec<PathBuf> {
    let mut paths = walk::list(root, &[], depth).unwrap_or_default().files;
    paths.retain(|path| {
        path.extension()
            .is_some_and(|own| own == "yaml" || own == "yml" || own == "json")
    });
    paths.sort();
    paths
}
