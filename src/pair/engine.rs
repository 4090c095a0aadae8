//! The `[engine]` table of a pair file.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::support::secrets;

/// The serving engine that the pair is meant for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Engine {
    /// `sglang` or `vllm`; any other is recorded and not audited.
    pub name: String,
    /// The newest release that draftlock knows, when absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// Further launch arguments.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    /// Environment variables that change what the engine does.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
}

impl Engine {
    /// Without secrets, or the folders of absolute paths.
    pub fn publishable(&self) -> Self {
        let arguments = secrets::redact_arguments(&self.args).into_iter();
        let variable = |(name, value): (&String, &String)| {
            (name.clone(), secrets::publishable_variable(name, value))
        };
        Self {
            args: arguments
                .map(|a| secrets::publishable_setting(&a))
                .collect(),
            env: self.env.iter().map(variable).collect(),
            ..self.clone()
        }
    }
}

impl std::str::FromStr for Engine {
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
            args: Vec::new(),
            env: BTreeMap::new(),
        })
    }
}

impl std::fmt::Display for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.version {
            Some(version) => write!(f, "{} {version}", self.name),
            None => f.write_str(&self.name),
        }
    }
}
