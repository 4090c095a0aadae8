//! The `[engine]` table of a pair file.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::support::secrets;

/// The serving engine that the pair is meant for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EngineTable {
    /// `sglang` or `vllm`; any other is recorded and not audited.
    pub name: String,
    /// The newest release that draftlock knows, when absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The container image that it runs in, with its tag or digest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// Further launch arguments.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    /// Environment variables that change what the engine does.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
}

impl EngineTable {
    /// As in `vllm@all`, which only `check --engine` takes.
    pub fn means_every_release(&self) -> bool {
        let version = self.version.as_deref();
        version.is_some_and(|version| version.trim().eq_ignore_ascii_case("all"))
    }

    /// With a placeholder for each secret.
    pub fn redacted(&self) -> Self {
        let variable =
            |(name, value): (&String, &String)| (name.clone(), secrets::redact_value(name, value));
        Self {
            image: self.image.as_deref().map(secrets::redact),
            args: secrets::redact_arguments(&self.args),
            env: self.env.iter().map(variable).collect(),
            ..self.clone()
        }
    }

    /// Without secrets, or the folders of absolute paths.
    pub fn publishable(&self) -> Self {
        let mut engine = self.redacted();
        let values = engine.args.iter_mut().chain(engine.env.values_mut());
        for value in values.chain(&mut engine.image) {
            *value = secrets::with_folders_hashed(value);
        }
        engine
    }

    /// Redacted, and without the flags and variables that are secrets and nothing else. Names those,
    /// and the ones that are left with a placeholder.
    pub fn without_secrets(&self) -> (Self, Vec<String>) {
        let (args, mut names) = secrets::without_secret_flags(&self.args);
        let mut engine = Self {
            args,
            ..self.redacted()
        };
        names.extend(engine.holders_of(|value| value.contains(secrets::REDACTED)));
        engine.env.retain(|_, value| value != secrets::REDACTED);
        (engine, names)
    }

    /// Replaces `old` where it is a whole path, and not the end or the start of a longer one.
    pub fn replace_path(&mut self, old: &str, new: &str) {
        let pattern = format!(r#"(^|[="@: ]){}($|[":])"#, regex::escape(old));
        let whole = regex::Regex::new(&pattern).expect("the path is escaped");
        let replace = |found: &regex::Captures| format!("{}{new}{}", &found[1], &found[2]);
        for word in self.args.iter_mut().chain(self.env.values_mut()) {
            *word = whole.replace_all(word, replace).into_owned();
        }
    }

    /// The flags and variables with a value for which `holds`.
    pub fn holders_of(&self, holds: impl Fn(&str) -> bool) -> Vec<String> {
        let groups = self.args.chunk_by(|_, next| !next.starts_with('-'));
        let flags = groups
            .filter(|group| group.iter().any(|word| holds(word)))
            .filter_map(|group| group[0].split(['=', ' ']).next());
        let variables = self.env.iter().filter(|(_, value)| holds(value));
        let names = flags.chain(variables.map(|(name, _)| name.as_str()));
        names.map(str::to_owned).collect()
    }
}

impl std::str::FromStr for EngineTable {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, version) = match text.split_once('@').or(text.split_once("==")) {
            Some((name, version)) => (name, Some(version.to_owned())),
            None => (text, None),
        };
        if name.is_empty() || version.as_deref() == Some("") {
            return Err("an engine is NAME or NAME@VERSION, such as sglang@0.5.13".to_owned());
        }
        Ok(Self {
            name: name.to_lowercase(),
            version,
            image: None,
            args: Vec::new(),
            env: BTreeMap::new(),
        })
    }
}

impl std::fmt::Display for EngineTable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.version {
            Some(version) => write!(f, "{} {version}", self.name),
            None => f.write_str(&self.name),
        }
    }
}
