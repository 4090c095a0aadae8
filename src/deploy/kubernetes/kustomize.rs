//! The little that is read of a kustomization: the ConfigMaps that it makes, and which files are patches.

use std::path::Path;

use super::object::map;
use crate::deploy::data::{Node, yaml};
use crate::deploy::files::Files;
use crate::deploy::form::Input;
use crate::deploy::text::Text;

pub const NAMES: [&str; 2] = ["kustomization.yaml", "kustomization.yml"];

/// One whose files cannot all be opened is left out.
pub fn config_maps(kustomization: &Node, folder: &Path, files: &Files) -> Vec<Node> {
    let generators = kustomization.items_at("configMapGenerator").iter();
    let read = |file: &str| {
        let is_here = Path::new(file).is_relative();
        is_here.then(|| files.read_from_here(&folder.join(file)).ok())?
    };
    generators
        .filter_map(|one| config_map(one, &read))
        .collect()
}

fn config_map(generator: &Node, read: &impl Fn(&str) -> Option<Text>) -> Option<Node> {
    let listed = |key| generator.items_at(key).iter().filter_map(Node::text);
    let mut data = Vec::new();
    for file in listed("envs") {
        let text = read(file)?;
        let lines = text
            .lines()
            .map(str::trim_start)
            .filter(|line| !line.starts_with('#'));
        let assignments = lines.filter_map(|line| line.split_once('='));
        data.extend(assignments.map(|(key, value)| (text.part(key), text.part(value))));
    }
    for literal in listed("literals") {
        let (key, value) = literal.split_once('=')?;
        let unquoted = |quote| value.strip_prefix(quote)?.strip_suffix(quote);
        let value = unquoted('"').or(unquoted('\'')).unwrap_or(value);
        data.push((literal.part(key), literal.part(value)));
    }
    for file in listed("files") {
        let (key, path) = file
            .split_once('=')
            .unwrap_or((file.rsplit('/').next()?, file));
        data.push((file.part(key), read(path)?));
    }
    let data = data
        .into_iter()
        .map(|(key, value)| (key, Node::String(value)));
    Some(map([
        ("kind", Node::String("ConfigMap".into())),
        ("metadata", map([("name", generator.get("name")?.clone())])),
        ("data", Node::Map(data.collect())),
    ]))
}

/// Whether a kustomization in its folder, or in the one above, lays it over another file.
pub fn is_a_patch(input: &Input) -> bool {
    let place = input.place();
    let patches = |folder: &str| {
        let text = NAMES
            .iter()
            .find_map(|name| place.read(&format!("{folder}/{name}")))?;
        let documents = text
            .contains("patches")
            .then(|| yaml::documents(&text))?
            .ok()?;
        let root = documents.first()?;
        let all = root
            .items_at("patches")
            .iter()
            .chain(root.items_at("patchesStrategicMerge"));
        let mut files = all.filter_map(|patch| patch.get("path").unwrap_or(patch).text());
        files.find(|file| {
            file.ends_with(input.name())
                && place
                    .read(&format!("{folder}/{file}"))
                    .is_some_and(|text| input.holds(&text))
        })?;
        Some(())
    };
    [".", ".."].into_iter().find_map(patches).is_some()
}
