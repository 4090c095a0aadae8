//! What an operator adds to the containers in its objects. Most add nothing that matters here.

use super::lookup::{Lookup, USER};
use super::object::{self, map, merged};
use crate::deploy::container::Container;
use crate::deploy::data::Node;
use crate::deploy::open;
use crate::deploy::place::{Download, Location, Place};
use crate::deploy::program::Servers;
use crate::deploy::text::Text;

/// Where KServe puts a model, and here the others too.
const MODELS: &str = "/mnt/models";
const RUNTIMES: [&str; 2] = ["ServingRuntime", "ClusterServingRuntime"];
const MAIN: &str = "main";
const PRESET: &str = "LLMInferenceServiceConfig";

type Operator = fn(&mut Workload, &Lookup);

/// By API group and kind.
const OPERATORS: [(&str, &str, Operator); 5] = [
    ("serving.kserve.io/", "InferenceService", kserve),
    ("serving.kserve.io/", "LLMInferenceService", kserve_llm),
    ("serving.kserve.io/", PRESET, kserve_llm),
    ("ome.io/", "InferenceService", ome),
    ("inference.llmkube.dev/", "InferenceService", llmkube),
];

/// An object, with what its operator will make of it.
pub struct Workload<'a> {
    pub object: &'a Node,
    /// Where its containers are.
    pub tree: Node,
    /// The address of each model that the operator fetches, and where it is put.
    models: Vec<(Text, Text)>,
    variables: Vec<(&'static str, Text)>,
    /// The objects that it builds on, and that were not found.
    missing: Vec<String>,
    /// Whether the operator writes the command of the container that is called [`MAIN`].
    has_a_main: bool,
    /// Whether a container may leave its image to the operator.
    pub has_an_operator: bool,
}

fn operator(object: &Node) -> Option<Operator> {
    let version = object.text_at("apiVersion")?;
    let is_its = |(group, kind, _): &&(&str, &str, _)| {
        version.starts_with(group) && *kind == object::kind(object)
    };
    OPERATORS
        .iter()
        .find(is_its)
        .map(|(.., operator)| *operator)
}

/// Such an object may have its containers in another.
pub fn is_an_operators(object: &Node) -> bool {
    operator(object).is_some()
}

/// A runtime or a preset that a service builds on is read as a part of that service.
pub fn is_built_on(object: &Node, lookup: &Lookup) -> bool {
    let kind = object::kind(object);
    let is_used = |name: &Text| {
        !lookup
            .nearest(USER, name, object::namespace(object))
            .is_empty()
    };
    (RUNTIMES.contains(&kind) || kind == PRESET) && object::name(object).is_some_and(is_used)
}

impl<'a> Workload<'a> {
    pub fn of(object: &'a Node, lookup: &Lookup) -> Self {
        let mut workload = Self {
            object,
            tree: object.clone(),
            models: Vec::new(),
            variables: Vec::new(),
            missing: Vec::new(),
            has_a_main: false,
            has_an_operator: is_an_operators(object),
        };
        if let Some(operator) = operator(object) {
            operator(&mut workload, lookup);
        }
        workload
    }

    /// The `spec` of an object that this one names.
    fn spec_of(&mut self, kinds: &[&str], name: Option<&Text>, lookup: &Lookup) -> Option<Node> {
        let name = name?;
        let found = lookup.one(kinds, name, object::namespace(self.object));
        self.missing
            .extend(found.is_none().then(|| format!("{} {name}", kinds[0])));
        found?.get("spec").cloned()
    }

    fn fetch(&mut self, uri: Option<&Text>) {
        self.models
            .extend(uri.map(|uri| (uri.clone(), MODELS.into())));
    }

    /// A container, before it is given its own variables.
    pub fn place(&self, host: &Place) -> Place {
        let mut place = host.of_a_container();
        let variables = self
            .variables
            .iter()
            .map(|(name, value)| (name.to_string(), value.clone()));
        place.environment.extend(variables);
        place.unread.extend(self.missing.iter().cloned());
        place
    }

    /// The command that the operator writes for a container, and its variable of more flags.
    pub fn command_of(
        &self,
        node: &Node,
        servers: &Servers,
    ) -> Option<(&'static str, &'static str)> {
        let (command, variable) = usual(servers)?;
        let is_main = self.has_a_main && node.text_at("name").is_some_and(|name| name == MAIN);
        let is_asked_for = node.text_at("modelCommand").is_some_and(|asked| {
            asked == "imageDefault" || asked.eq_ignore_ascii_case(&command.replace(' ', ""))
        });
        ((is_main || is_asked_for) && node.get("command").is_none()).then_some((command, variable))
    }

    /// Gives the container its models, and its command if the operator writes that.
    pub fn complete(
        &self,
        node: &Node,
        container: &mut Container,
        place: &mut Place,
        servers: &Servers,
    ) {
        let by_variable = place
            .environment
            .get("STORAGE_URI")
            .filter(|_| self.has_an_operator);
        let by_variable = by_variable.map(|uri| (uri.clone(), MODELS.into()));
        // llm-d gives the engine a repository by its name.
        let artifact = self.object.text_at("modelArtifacts.uri");
        let repository = artifact.and_then(|uri| Some(uri.part(uri.strip_prefix("hf://")?)));
        let artifact = artifact.map(|uri| (uri.clone(), MODELS.into()));
        for (uri, path) in self.models.iter().chain(&by_variable).chain(&artifact) {
            place.attach(Location::volume(uri), path);
            if let Some(download) = Download::at_uri(uri) {
                place.download(path, download);
            }
        }
        if let Some((command, variable)) = self.command_of(node, servers) {
            let flags = place.environment.remove(variable).unwrap_or_default();
            let mut script = Text::from(format!(r#"model=$1; shift; {command} "$model" "#));
            script.push(&flags.part(flags.trim()));
            script.push_str(r#" "$@""#);
            let model = repository.unwrap_or(MODELS.into());
            container.entrypoint = Some(vec!["sh".into(), "-c".into(), script, "sh".into(), model]);
        }
    }
}

fn usual(servers: &Servers) -> Option<(&'static str, &'static str)> {
    let mut programs = servers.programs.iter();
    programs.find_map(|one| one.entrypoint.zip(one.operator_flags))
}

/// The service's arguments follow those of its runtime.
fn kserve(workload: &mut Workload, lookup: &Lookup) {
    let object = workload.object;
    for item in object.items_at("spec.predictor.storageUris") {
        let path = item.text_at("mountPath").cloned().unwrap_or(MODELS.into());
        workload
            .models
            .extend(item.text_at("uri").map(|uri| (uri.clone(), path)));
    }
    let Some((predictor, model)) = object
        .at("spec.predictor")
        .zip(object.at("spec.predictor.model"))
    else {
        return;
    };
    workload.fetch(model.text_at("storageUri"));
    let name = model.text_at("runtime");
    let runtime = workload.spec_of(&RUNTIMES, name, lookup).unwrap_or(map([]));
    let containers = runtime.items_at("containers");
    let is_main = |one: &&Node| {
        one.text_at("name")
            .is_some_and(|name| name == "kserve-container")
    };
    let container = match containers.iter().find(is_main).or(containers.first()) {
        Some(base) => merged(base, model, &["args"]),
        None => {
            // The runtime is the cluster's own, and is known only by the format that it serves.
            let program =
                usual(lookup.servers()).and_then(|(command, _)| command.split(' ').next());
            let format = model
                .text_at("modelFormat.name")
                .map(|name| name.to_lowercase());
            let is_usual = [Some("huggingface"), program].contains(&format.as_deref());
            workload.has_a_main = is_usual && !workload.models.is_empty();
            workload.missing.extend(
                name.is_none()
                    .then(|| "the cluster's ServingRuntime".to_owned()),
            );
            merged(model, &map([("name", Node::String(MAIN.into()))]), &[])
        }
    };
    let own = map([("containers", Node::List([container].into()))]);
    let pod = ["volumes", "initContainers"].map(|key| {
        (
            key,
            Node::List(
                [predictor.items_at(key), runtime.items_at(key)]
                    .concat()
                    .into(),
            ),
        )
    });
    workload.tree = merged(&map(pod), &own, &[]);
}

/// Each preset is laid over those before it, and the service over them all.
fn kserve_llm(workload: &mut Workload, lookup: &Lookup) {
    let object = workload.object;
    let names = object
        .items_at("spec.baseRefs")
        .iter()
        .map(|one| one.text_at("name"));
    let presets =
        Vec::from_iter(names.filter_map(|name| workload.spec_of(&[PRESET], name, lookup)));
    let specs = presets.iter().chain(object.get("spec"));
    let spec = specs.fold(map([]), |base, over| merged(&base, over, &[]));
    workload.fetch(spec.text_at("model.uri"));
    workload.has_a_main = true;
    // The router's scheduler has a container of the same name.
    let parts = spec.entries().iter().filter(|(key, _)| key != "router");
    workload.tree = Node::Map(parts.cloned().collect());
}

/// Where it puts the model is its own affair, so the model goes by its source.
fn llmkube(workload: &mut Workload, lookup: &Lookup) {
    let object = workload.object;
    let model = workload.spec_of(&["Model"], object.text_at("spec.modelRef"), lookup);
    let source = model.and_then(|model| model.text_at("source").cloned());
    let source = source.unwrap_or_else(|| open::variable("modelRef").into());
    let own = [Node::String("--model-url".into()), Node::String(source)];
    let arguments = [&own, object.items_at("spec.extraArgs")].concat();
    let given = ["image", "env"].map(|key| Some((key, object.get("spec")?.get(key)?.clone())));
    let container = given
        .into_iter()
        .flatten()
        .chain([("args", Node::List(arguments.into()))]);
    workload.tree = map([("containers", Node::List([map(container)].into()))]);
    workload
        .missing
        .push("the flags that LLMKube adds".to_owned());
}

fn ome(workload: &mut Workload, lookup: &Lookup) {
    let object = workload.object;
    let name = object.text_at("spec.runtime.name");
    let runtime = workload.spec_of(&RUNTIMES, name, lookup).unwrap_or(map([]));
    let parts =
        [("engine", "engineConfig"), ("decoder", "decoderConfig")].map(|(own, inherited)| {
            // Every service has an engine, and only those that ask for it have a decoder.
            let empty = map([]);
            let over = object
                .get("spec")?
                .get(own)
                .or((own == "engine").then_some(&empty))?;
            Some((
                own,
                merged(runtime.get(inherited).unwrap_or(&empty), over, &["args"]),
            ))
        });
    workload.tree = map(parts.into_iter().flatten());
    let name = object.text_at("spec.model.name");
    let model = name.and_then(|name| {
        lookup.one(
            &["BaseModel", "ClusterBaseModel"],
            name,
            object::namespace(object),
        )
    });
    let storage = model.as_ref().and_then(|model| model.at("spec.storage"));
    if let Some(uri) = storage.and_then(|storage| storage.text_at("storageUri")) {
        let path = storage.and_then(|storage| storage.text_at("path"));
        let path = path.cloned().unwrap_or(MODELS.into());
        workload.variables.push(("MODEL_PATH", path.clone()));
        workload.models.push((uri.clone(), path));
    }
}
