//! The format of `pair.toml`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DeploymentTable, EngineTable, Method, ModeTable, Mounts, TreeShape};
use crate::finding::{Fix, Side};

pub const SCHEMA_VERSION: u32 = 1;

/// A draft/target pair as its owner intends it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PairFile {
    /// The version of this format; 1 when absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema_version: Option<u32>,
    /// Read from the draft's tensors when absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<Method>,
    pub target: ModelTable,
    /// Absent for the MTP layer inside the target.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draft: Option<ModelTable>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub engine: Option<EngineTable>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub tree: TreeTable,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Evidence>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub test: TestTable,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allow: Vec<Allow>,
    /// The ways in which production decodes. `verify` wants each of them in the record.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mode: Vec<ModeTable>,
    /// Present while the target is served with no speculation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disabled: Option<Disabled>,
    /// The servers that start the pair. A record leaves them out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deployment: Vec<DeploymentTable>,
    /// What the paths that those servers are given hold. A record leaves them out.
    #[serde(default, skip_serializing_if = "Mounts::is_empty")]
    pub mounts: Mounts,
}

/// Where a model is: either `repo`, with a `revision`, or `path`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelTable {
    /// A hub repository, as `owner/name`. `owner/name:Q4_K_M` or `owner/name:FILE.gguf` is one of its GGUF models.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repo: Option<String>,
    /// A commit, as 40 hex digits. A branch or tag works, with a warning.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// A folder or a GGUF file, relative to the pair file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// Whether its small files are copied into `artifacts/` and bundles. When absent they are, unless
    /// the model is gated or private.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub copies: Option<bool>,
}

/// The draft tree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TreeTable {
    /// Draft passes in a round; 3 when absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<usize>,
    /// Children tried for each node; 1 when absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topk: Option<usize>,
    /// Nodes verified, the root included; steps + 1 when absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draft_tokens: Option<usize>,
}

/// The publisher's statement that the draft was trained for the target, where no card makes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Evidence {
    #[schemars(pattern("^https?://"))]
    pub url: String,
}

/// Settings for `test` and `lock`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TestTable {
    /// The lowest acceptance length that passes; when absent it follows from the tree.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1.0))]
    pub floor: Option<f64>,
    /// A prompt file, relative to the pair file, in place of the built-in set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompts: Option<String>,
    /// Tokens to generate for each prompt; 48 when absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = super::MOST_NEW_TOKENS))]
    pub max_new_tokens: Option<usize>,
}

/// A finding that the owner accepts. It is still shown.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Allow {
    pub code: String,
    pub reason: String,
    /// With `record::mode-not-run`, the mode that is accepted, as the finding names it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<String>,
}

/// The decision to turn speculation off.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Disabled {
    pub reason: String,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl ModelTable {
    pub fn hub(repo: String, revision: Option<String>) -> Self {
        Self {
            repo: Some(repo),
            revision,
            ..Self::default()
        }
    }

    pub fn folder(path: String) -> Self {
        Self {
            path: Some(path),
            ..Self::default()
        }
    }
}

impl PairFile {
    /// With the deployments and mounts of `other`. They say how things stand today, and have no history.
    pub fn deployed_as(self, other: Self) -> Self {
        Self {
            deployment: other.deployment,
            mounts: other.mounts,
            ..self
        }
    }

    pub fn copies(&self, side: Side) -> Option<bool> {
        let own = self.draft.as_ref().filter(|_| side == Side::Draft);
        own.unwrap_or(&self.target).copies
    }
}

impl std::str::FromStr for Evidence {
    type Err = &'static str;

    fn from_str(url: &str) -> Result<Self, Self::Err> {
        match reqwest::Url::parse(url) {
            Ok(parsed) if matches!(parsed.scheme(), "http" | "https") => {
                Ok(Self { url: url.into() })
            }
            _ => Err("evidence is the http(s) address of the publisher's statement"),
        }
    }
}

impl From<TreeTable> for Fix {
    fn from(tree: TreeTable) -> Self {
        Self::SetTree {
            steps: tree.steps,
            topk: tree.topk,
            draft_tokens: tree.draft_tokens,
        }
    }
}

impl From<TreeShape> for Fix {
    fn from(shape: TreeShape) -> Self {
        TreeTable::default().or(shape).into()
    }
}

impl TreeTable {
    /// DFlash's, which has only a length.
    pub fn block(draft_tokens: usize) -> Self {
        Self {
            draft_tokens: Some(draft_tokens),
            ..Self::default()
        }
    }

    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    pub fn or(self, shape: TreeShape) -> Self {
        Self {
            steps: self.steps.or(Some(shape.steps)),
            topk: self.topk.or(Some(shape.topk)),
            draft_tokens: self.draft_tokens.or(Some(shape.draft_tokens)),
        }
    }

    pub fn shape(self) -> TreeShape {
        let steps = self.steps.unwrap_or(3);
        TreeShape {
            steps,
            topk: self.topk.unwrap_or(1),
            draft_tokens: self.draft_tokens.unwrap_or(steps.saturating_add(1)),
        }
    }
}
