//! The `[[deployment]]` entries of a pair file.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A server that is to start this pair. `verify` compares it with the record, and `sync` edits it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeploymentTable {
    /// The file that starts it, relative to the pair file.
    pub file: String,
    /// Which of the file's servers it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Values for the variables that the files leave open, as `--env` gives them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
}
