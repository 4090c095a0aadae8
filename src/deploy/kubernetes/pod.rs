//! What a pod gives a container: its variables, its volumes and what its init containers leave there.

use super::lookup::{Data, Lookup};
use crate::deploy::container::{Container, Site, expanded};
use crate::deploy::data::Node;
use crate::deploy::open;
use crate::deploy::place::{Download, Location, Place};
use crate::deploy::text::Text;

/// The key that says what a volume is, and the scheme under which `--mount` knows it.
const SOURCES: [(&str, &str); 4] = [
    ("persistentVolumeClaim.claimName", "pvc://"),
    ("csi.volumeAttributes.bucketName", "gs://"),
    ("nfs.path", "nfs://"),
    ("image.reference", "oci://"),
];

pub struct Pod<'a> {
    pub lookup: &'a Lookup<'a>,
    pub namespace: Option<&'a Text>,
    pub site: &'a Site<'a>,
}

impl Pod<'_> {
    /// The host, once the init containers have run.
    pub fn initialised(&self, mut host: Place) -> Place {
        for node in self.site.nearest("initContainers") {
            let read =
                Container::of(node, true, self.lookup.servers()).and_then(|mut container| {
                    let place = self.enter(node, &mut container, host.of_a_container())?;
                    Ok((container, place))
                });
            let Ok((container, mut place)) = read else {
                continue;
            };
            // A storage initializer is given each address, and then the folder for it.
            for pair in container
                .arguments
                .windows(2)
                .filter(|pair| pair[1].starts_with('/'))
            {
                if let Some(download) = Download::at_uri(&pair[0]) {
                    place.download(&pair[1], download);
                }
            }
            host.keep_changes_of(&place);
            container.prepare(place, &mut host, self.lookup.servers());
        }
        host
    }

    /// Gives `place` the container's variables and files, and puts the variables in its command.
    pub fn enter(
        &self,
        node: &Node,
        container: &mut Container,
        mut place: Place,
    ) -> Result<Place, String> {
        // An operator may have variables for all its containers.
        let holders = || self.site.parents.iter().copied().chain([node]);
        for source in holders().flat_map(|holder| holder.items_at("envFrom")) {
            self.take_all(source, &mut place)?;
        }
        for holder in holders() {
            for variable in holder.items_at("envs").iter().chain(holder.items_at("env")) {
                self.take(variable, &mut place)?;
            }
        }
        let mut mounts = Vec::from_iter(node.items_at("volumeMounts"));
        mounts.sort_by_key(|mount| mount.text_at("mountPath").map(|path| path.len()));
        for mount in mounts {
            self.mount(mount, &mut place)?;
        }
        place.enter(node.text_at("workingDir"));
        container.expand(&place, &self.lookup.budget)?;
        Ok(place)
    }

    /// A Secret's values are never read, so each of its keys is an open variable.
    fn take_all(&self, source: &Node, place: &mut Place) -> Result<(), String> {
        let prefix = source.text_at("prefix").map_or("", Text::as_str);
        if let Some(name) = source.text_at("secretRef.name") {
            let secrets = self.lookup.nearest("Secret", name, self.namespace);
            let data = secrets
                .iter()
                .flat_map(|one| [one.get("data"), one.get("stringData")]);
            for (key, _) in data.flatten().flat_map(Node::entries) {
                self.set(&format!("{prefix}{key}"), None, place)?;
            }
        }
        let Some(name) = source.text_at("configMapRef.name") else {
            return Ok(());
        };
        let Some(data) = self.lookup.config_map(name, self.namespace) else {
            place.unread.insert(format!("ConfigMap {name}"));
            return Ok(());
        };
        for (key, value) in data.iter() {
            self.set(&format!("{prefix}{key}"), Some(value.clone()), place)?;
        }
        Ok(())
    }

    fn take(&self, variable: &Node, place: &mut Place) -> Result<(), String> {
        let Some(name) = variable.text_at("name") else {
            return Ok(());
        };
        let value = match (variable.get("valueFrom"), variable.text_at("value")) {
            (_, Some(value)) => Some(expanded(value, place, &self.lookup.budget)?),
            (Some(source), None) => source.get("configMapKeyRef").and_then(|reference| {
                let data = self
                    .lookup
                    .config_map(reference.text_at("name")?, self.namespace)?;
                data.get(reference.text_at("key")?.as_str()).cloned()
            }),
            (None, None) => Some(Text::default()),
        };
        self.set(name, value, place)
    }

    fn set(&self, name: &str, value: Option<Text>, place: &mut Place) -> Result<(), String> {
        let is_known = |value: &Text| open::first(value) != Some(value);
        let value = value.filter(is_known).or_else(|| place.supplied(name));
        let value = value.unwrap_or_else(|| open::variable(name).into());
        self.lookup.budget.spend(value.len())?;
        place.environment.insert(name.to_owned(), value);
        Ok(())
    }

    fn mount(&self, mount: &Node, place: &mut Place) -> Result<(), String> {
        let Some((name, inside)) = mount.text_at("name").zip(mount.text_at("mountPath")) else {
            return Ok(());
        };
        let part = match mount.text_at("subPathExpr") {
            Some(expression) => expanded(expression, place, &self.lookup.budget)?,
            None => mount.text_at("subPath").cloned().unwrap_or_default(),
        };
        let volumes = self.site.nearest("volumes");
        self.lookup.budget.spend(64 * volumes.len())?;
        let volume = volumes.iter().find(|one| one.text_at("name") == Some(name));
        let volume = volume.unwrap_or(mount);
        if let Some(path) = volume.text_at("hostPath.path") {
            place.bind(&format!("{path}/{part}"), inside);
            return Ok(());
        }
        let named =
            |(key, scheme): &(&str, &str)| Some(format!("{scheme}{}", volume.text_at(key)?));
        let source = Location::volume(&SOURCES.iter().find_map(named).unwrap_or(name.to_string()));
        place.attach(source.join(&part), inside);
        let sources = volume.items_at("projected.sources").iter().chain([volume]);
        for reference in sources.filter_map(|source| source.get("configMap")) {
            let data = reference
                .text_at("name")
                .and_then(|name| self.lookup.config_map(name, self.namespace));
            for (path, text) in data.iter().flat_map(|data| files(reference, data)) {
                self.lookup.budget.spend(text.len())?;
                place.put(source.join(path), text);
            }
        }
        Ok(())
    }
}

/// Each key is a file, unless `items` chooses some and gives them other paths.
fn files<'a>(reference: &'a Node, data: &'a Data) -> Vec<(&'a str, &'a Text)> {
    let chosen = |item: &'a Node| {
        Some((
            item.text_at("path")?.as_str(),
            data.get(item.text_at("key")?.as_str())?,
        ))
    };
    match reference.items_at("items") {
        [] => data
            .iter()
            .map(|(key, text)| (key.as_str(), text))
            .collect(),
        items => items.iter().filter_map(chosen).collect(),
    }
}
