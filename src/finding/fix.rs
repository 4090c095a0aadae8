//! Mechanical fixes, as data.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::Side;

/// One edit to a launch or to a model's files. A finding's fixes are made together, in order.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "action", rename_all = "kebab-case")]
pub enum Fix {
    /// A switch has no value.
    SetFlag {
        flag: String,
        value: Option<String>,
    },
    /// A key after a dot, as in `--speculative-config.quantization`, is removed from the flag's JSON.
    RemoveFlag {
        flag: String,
    },
    SetEnv {
        name: String,
        value: String,
    },
    RemoveEnv {
        name: String,
    },
    /// The first release of the engine that does not have the fault.
    SetRelease {
        release: String,
    },
    /// As a pair file spells it.
    SetMethod {
        method: String,
    },
    /// The whole tree: a size that is null is to be left out.
    SetTree {
        steps: Option<usize>,
        topk: Option<usize>,
        draft_tokens: Option<usize>,
    },
    SetRevision {
        side: Side,
        commit: String,
    },
    /// Serve the draft from a folder, and not from the hub.
    DownloadDraft,
    /// `key` has dots between its parts.
    SetConfigKey {
        side: Side,
        key: String,
        value: Value,
    },
    RemoveConfigKey {
        side: Side,
        key: String,
    },
    /// With no byte-order mark.
    SaveAsUtf8 {
        side: Side,
        file: String,
    },
    /// One of the draft's.
    RemoveFile {
        file: String,
    },
    /// Write the shard index again, from the weight files that are there.
    RebuildIndex {
        side: Side,
    },
    /// Write the draft's config and name its tensors as this producer does.
    Repackage {
        layout: Layout,
    },
    /// Of the draft's weights.
    #[serde(untagged)]
    Tensors(TensorFix),
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "action", rename_all = "kebab-case")]
pub enum TensorFix {
    /// In every name that begins with `from`, `to` takes its place.
    RenameTensors {
        from: String,
        to: String,
    },
    RemoveTensor {
        name: String,
    },
    /// A vector with one value throughout.
    AddTensor {
        name: String,
        length: usize,
        value: f32,
    },
    /// Add `value` to each of its values.
    OffsetTensor {
        name: String,
        value: f32,
    },
    SwapTensors {
        names: [String; 2],
    },
    /// Cut its columns into `blocks` equal blocks, and exchange two of them, counted from 0.
    SwapColumns {
        name: String,
        blocks: usize,
        places: [usize; 2],
    },
    /// In each attention head, put the even rows first and then the odd ones.
    DeinterleaveRows {
        name: String,
        head_size: usize,
    },
    /// In the last `rotated` rows of each attention head, take a row from either half in turn.
    InterleaveRows {
        name: String,
        head_size: usize,
        rotated: usize,
    },
    /// Write `d2t` and `t2d` again, for these target ids.
    RewriteTokenMap {
        ids: TargetIds,
    },
}

/// Where the target id of each draft token comes from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum TargetIds {
    /// `d2t` is right as it is.
    Offsets,
    /// `d2t` holds the ids themselves.
    Absolute,
    /// Those that `t2d` marks, in ascending order.
    Marked,
    /// Those of `d2t`, in ascending order.
    Sorted,
    /// Each is its row's own number.
    Rows,
    /// Those of `d2t`, with `by` added from entry `start` up to `end`.
    Shifted { by: i64, start: usize, end: usize },
}

/// A producer's way to package a head.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Layout {
    /// The EAGLE authors'
    Eagle,
    /// SpecForge's, which SGLang and vLLM both load
    Specforge,
    /// That of the speculators library, for vLLM
    Speculators,
}

impl Fix {
    pub fn set_flag(flag: &str, value: impl ToString) -> Self {
        Self::SetFlag {
            flag: flag.to_owned(),
            value: Some(value.to_string()),
        }
    }

    pub fn switch_on(flag: &str) -> Self {
        Self::SetFlag {
            flag: flag.to_owned(),
            value: None,
        }
    }

    pub fn remove_flag(flag: impl Into<String>) -> Self {
        Self::RemoveFlag { flag: flag.into() }
    }

    pub fn set_env(name: &str, value: &str) -> Self {
        Self::SetEnv {
            name: name.to_owned(),
            value: value.to_owned(),
        }
    }

    pub fn remove_env(name: &str) -> Self {
        let name = name.to_owned();
        Self::RemoveEnv { name }
    }

    pub fn set_method(method: impl ToString) -> Self {
        let method = method.to_string();
        Self::SetMethod { method }
    }

    pub fn rename_tensors(from: impl Into<String>, to: impl Into<String>) -> Self {
        Self::Tensors(TensorFix::RenameTensors {
            from: from.into(),
            to: to.into(),
        })
    }

    pub fn remove_tensor(name: impl Into<String>) -> Self {
        Self::Tensors(TensorFix::RemoveTensor { name: name.into() })
    }

    pub fn add_tensor(name: String, length: usize, value: f32) -> Self {
        Self::Tensors(TensorFix::AddTensor {
            name,
            length,
            value,
        })
    }

    pub fn rewrite_token_map(ids: TargetIds) -> Self {
        Self::Tensors(TensorFix::RewriteTokenMap { ids })
    }

    /// The model whose files it edits, if it edits any.
    pub fn edited_side(&self) -> Option<Side> {
        match self {
            Self::SetConfigKey { side, .. }
            | Self::RemoveConfigKey { side, .. }
            | Self::SaveAsUtf8 { side, .. }
            | Self::RebuildIndex { side } => Some(*side),
            Self::DownloadDraft
            | Self::RemoveFile { .. }
            | Self::Repackage { .. }
            | Self::Tensors(_) => Some(Side::Draft),
            _ => None,
        }
    }
}

impl fmt::Display for Fix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SetFlag { flag, value: None } => write!(f, "pass {flag}"),
            Self::SetFlag {
                flag,
                value: Some(value),
            } => write!(f, "pass {flag} {value}"),
            Self::RemoveFlag { flag } => write!(f, "remove {flag}"),
            Self::SetEnv { name, value } => write!(f, "set {name}={value}"),
            Self::RemoveEnv { name } => write!(f, "unset {name}"),
            Self::SetRelease { release } => write!(f, "use release {release}"),
            Self::SetMethod { method } => write!(f, "set the method to {method}"),
            Self::SetTree {
                steps,
                topk,
                draft_tokens,
            } => {
                let sizes = [steps, topk, draft_tokens]
                    .map(|size| size.map_or("-".to_owned(), |size| size.to_string()));
                write!(f, "set the tree to {}", sizes.join("/"))
            }
            Self::SetRevision { side, commit } => write!(f, "pin the {side} to {commit}"),
            Self::DownloadDraft => f.write_str("serve the draft from a folder"),
            Self::SetConfigKey { key, value, .. } => {
                write!(f, "set {key} to {value} in config.json")
            }
            Self::RemoveConfigKey { key, .. } => write!(f, "remove {key} from config.json"),
            Self::SaveAsUtf8 { file, .. } => write!(f, "save {file} as plain UTF-8"),
            Self::RemoveFile { file } => write!(f, "remove {file}"),
            Self::RebuildIndex { .. } => f.write_str("rebuild the shard index"),
            Self::Repackage { layout } => write!(f, "repackage in the `{layout}` layout"),
            Self::Tensors(fix) => fix.fmt(f),
        }
    }
}

impl fmt::Display for TensorFix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::RenameTensors { from, to } => write!(f, "rename the tensors {from}* to {to}*"),
            Self::RemoveTensor { name } => write!(f, "remove the tensor {name}"),
            Self::AddTensor { name, value, .. } => write!(f, "add {name}, filled with {value}"),
            Self::OffsetTensor { name, value } => write!(f, "add {value} to {name}"),
            Self::SwapTensors {
                names: [one, other],
            } => write!(f, "exchange {one} and {other}"),
            Self::SwapColumns {
                name,
                blocks,
                places: [one, other],
            } => write!(
                f,
                "exchange blocks {one} and {other} of the {blocks} blocks of columns in {name}"
            ),
            Self::DeinterleaveRows { name, .. } => write!(f, "deinterleave the rows of {name}"),
            Self::InterleaveRows { name, .. } => write!(f, "interleave the rotated rows of {name}"),
            Self::RewriteTokenMap { ids } => match ids {
                TargetIds::Offsets => f.write_str("rebuild t2d from d2t"),
                TargetIds::Absolute => f.write_str("turn the absolute ids in d2t into offsets"),
                TargetIds::Marked => f.write_str("rebuild d2t from t2d"),
                TargetIds::Sorted => f.write_str("put the tokens of d2t in ascending order"),
                TargetIds::Rows => f.write_str("set every entry of d2t to 0"),
                TargetIds::Shifted { by, start, end } => {
                    write!(f, "add {by} to d2t from entry {start} up to {end}")
                }
            },
        }
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
