//! The kustomizations that build on a file and change what its server is. They are not applied.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::kustomize::NAMES;
use super::object::{self, map};
use crate::deploy::catalog::{Catalog, Extent};
use crate::deploy::container::Site;
use crate::deploy::data::{Node, yaml};
use crate::deploy::files::Files;
use crate::deploy::form::Input;
use crate::deploy::software::Image;
use crate::deploy::text::Text;
use crate::deploy::walk;

/// The keys whose values say what is served.
const DECISIVE: &str = "image command args env envs envFrom configMap storageUri uri";
/// These have commands and names of their own, which serve nothing.
const ASIDE: &str = "metadata lifecycle livenessProbe readinessProbe startupProbe";
const RESOURCE: &str = "resource";

/// A command for each kustomization that would print another server than this container's.
pub fn changing(input: &Input, object: &Node, site: &Site) -> Vec<String> {
    let Ok(file) = input.path.canonicalize() else {
        return Vec::new();
    };
    let files = &input.search.files;
    let root = files.repository(file.parent().unwrap_or(&file));
    let extent = Extent::Kustomizations(root.clone());
    let catalog = input.search.catalogs.of(&extent, || gather(&root, files));
    let server = Server { object, site };
    let mut commands = Vec::new();
    let mut seen = HashSet::new();
    let mut resources = vec![&file];
    while let Some(resource) = resources.pop() {
        for (folder, changes) in catalog.get(&key(resource)).into_iter().flatten() {
            if !seen.insert(folder) {
                continue;
            }
            resources.push(folder);
            if changes.items().iter().any(|one| server.is_changed_by(one)) {
                let path = folder.strip_prefix(&root).unwrap_or(folder);
                commands.push(format!("kustomize build ./{}", path.display()));
            }
        }
    }
    commands
}

fn key(resource: &Path) -> (String, String) {
    (RESOURCE.to_owned(), resource.display().to_string())
}

/// By each real path that a kustomization lists: its folder, and the changes of it and its components.
fn gather(root: &Path, files: &Files) -> Catalog {
    let mut catalog = Catalog::new();
    let paths = walk::list(root, &[], None).unwrap_or_default().files;
    for path in paths
        .iter()
        .filter(|path| NAMES.iter().any(|name| path.ends_with(name)))
    {
        let folder = path.parent().unwrap_or(root);
        let Some(own) = kustomization(folder, files) else {
            continue;
        };
        let components = listed(&own, "components", folder);
        let components = components
            .filter_map(|folder| Some(changes(&kustomization(&folder, files)?, &folder, files)));
        let all = Node::List(components.chain([changes(&own, folder, files)]).collect());
        for resource in ["resources", "bases", "components"]
            .iter()
            .flat_map(|key| listed(&own, key, folder))
        {
            catalog
                .entry(key(&resource))
                .or_default()
                .push((folder.to_owned(), all.clone()));
        }
    }
    catalog
}

fn listed<'a>(
    node: &'a Node,
    key: &str,
    folder: &'a Path,
) -> impl Iterator<Item = PathBuf> + use<'a> {
    let names = node.items_at(key).iter().filter_map(Node::text);
    names.filter_map(|name| folder.join(name.as_str()).canonicalize().ok())
}

fn documents(path: &Path, files: &Files) -> Option<Vec<Node>> {
    yaml::documents(&files.read_from_here(path).ok()?).ok()
}

fn kustomization(folder: &Path, files: &Files) -> Option<Node> {
    NAMES
        .iter()
        .find_map(|name| documents(&folder.join(name), files))?
        .pop()
}

/// The kustomization, with each patch's documents and what they are for.
fn changes(own: &Node, folder: &Path, files: &Files) -> Node {
    let mut patches = Vec::new();
    let keys = ["patches", "patchesStrategicMerge", "patchesJson6902"];
    for patch in keys.iter().flat_map(|key| own.items_at(key)) {
        let bodies = match patch
            .text_at("patch")
            .or(patch.text_at("path"))
            .or(patch.text())
        {
            Some(text) if text.contains(':') => yaml::documents(text).ok(),
            Some(file) if !file.starts_with('/') => documents(&folder.join(file.as_str()), files),
            _ => None,
        };
        for body in bodies.unwrap_or_default() {
            let identity = [("kind", "kind"), ("name", "metadata.name")];
            let identity = identity
                .into_iter()
                .filter_map(|(key, path)| Some((key, body.at(path)?.clone())));
            let target = patch
                .get("target")
                .cloned()
                .unwrap_or_else(|| map(identity));
            patches.push(map([("target", target), ("body", body)]));
        }
    }
    map([
        ("own", own.clone()),
        ("patches", Node::List(patches.into())),
    ])
}

struct Server<'a> {
    object: &'a Node,
    site: &'a Site<'a>,
}

impl Server<'_> {
    fn is_changed_by(&self, changes: &Node) -> bool {
        let merges =
            |generator: &Node| generator.get("behavior").is_some() && self.reads(generator);
        let patches = |patch: &Node| match patch.get("target").zip(patch.get("body")) {
            Some((target, _)) if object::kind(target) == "ConfigMap" => self.reads(target),
            Some((target, body)) => self.is(target) && self.is_touched_by(body),
            None => false,
        };
        let replaces = |target: &Node| {
            let mut paths = target.items_at("fieldPaths").iter().filter_map(Node::text);
            target.get("select").is_some_and(|select| self.is(select))
                && paths.any(|path| is_decisive(path))
        };
        let replacements = changes.items_at("own.replacements").iter();
        changes
            .items_at("own.images")
            .iter()
            .any(|image| self.is_retagged_by(image))
            || changes
                .items_at("own.configMapGenerator")
                .iter()
                .any(merges)
            || changes.items_at("patches").iter().any(patches)
            || replacements
                .flat_map(|one| one.items_at("targets"))
                .any(replaces)
    }

    /// A name may be a regular expression, and is then taken to match.
    fn is(&self, target: &Node) -> bool {
        let is_named = |name: &Text| {
            Some(name) == object::name(self.object) || name.contains(['*', '|', '[', '^', '+'])
        };
        ["", object::kind(self.object)].contains(&object::kind(target))
            && target.text_at("name").is_none_or(is_named)
    }

    /// Whether it names this ConfigMap, for variables or for a volume.
    fn reads(&self, config_map: &Node) -> bool {
        let own = ["env", "envFrom"]
            .into_iter()
            .filter_map(|key| self.site.node.get(key));
        let mut names = own
            .chain(self.site.nearest("volumes"))
            .flat_map(Node::values);
        config_map
            .text_at("name")
            .is_none_or(|name| names.any(|own| own == *name))
    }

    fn is_retagged_by(&self, rule: &Node) -> bool {
        let Some((own, name)) = self.site.node.text_at("image").zip(rule.text_at("name")) else {
            return false;
        };
        let (own, named) = (Image::of(own), Image::of(name));
        let differs = rule.text_at("newTag").is_some_and(|tag| *tag != own.tag)
            || rule.text_at("newName").is_some_and(|new| new != name)
            || rule
                .text_at("digest")
                .is_some_and(|digest| !own.reference.ends_with(digest.as_str()));
        differs && (own.owner, own.name) == (named.owner, named.name)
    }

    /// `body` is a part of a strategic merge, or the operations of a JSON patch.
    fn is_touched_by(&self, body: &Node) -> bool {
        if let Some(path) = body.get("op").and(body.text_at("path")) {
            let is_another =
                path.ends_with("ontainers/-") || path.split('/').any(|step| has(ASIDE, step));
            let value = body.get("value");
            return !is_another
                && (is_decisive(path) || value.is_some_and(|value| self.is_touched_by(value)));
        }
        let is_in_the_pod = |container: &&Node| {
            let mut own = self
                .site
                .nearest("initContainers")
                .iter()
                .chain([self.site.node]);
            own.any(|own| {
                own.get("name").is_none() || own.text_at("name") == container.text_at("name")
            })
        };
        let touches = |(key, value): &(Text, Node)| match key.as_str() {
            "containers" | "initContainers" => value
                .items()
                .iter()
                .filter(is_in_the_pod)
                .any(|one| self.is_touched_by(one)),
            _ => has(DECISIVE, key) || !has(ASIDE, key) && self.is_touched_by(value),
        };
        body.entries().iter().any(touches)
            || body.items().iter().any(|item| self.is_touched_by(item))
    }
}

fn has(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

fn is_decisive(path: &str) -> bool {
    path.split(['/', '.']).any(|step| has(DECISIVE, step))
}
