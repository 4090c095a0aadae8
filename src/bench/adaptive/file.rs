//! A predictor on disk: safetensors, with a label in the metadata that ties it to its pair.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use candle_core::{DType, Device};
use safetensors::SafeTensors;
use serde::{Deserialize, Serialize};

use crate::audit::{Audit, ModelEntry};
use crate::checkpoint::Role;
use crate::error::{Error, Result};
use crate::runtime::predictor::Predictor;
use crate::support::atomic;
use crate::support::digest::Digest;

const FORMAT: u32 = 1;
const KEY: &str = "draftlock";
const MOST_BYTES: u64 = 64 << 20;

#[derive(Serialize, Deserialize)]
pub struct Label {
    format: u32,
    /// The weights and configs of each side, by name.
    target: BTreeMap<String, Digest>,
    draft: BTreeMap<String, Digest>,
    longest: usize,
    max_new_tokens: usize,
    pub training_set: String,
    /// Of each training prompt's token ids.
    pub prompts: BTreeSet<Digest>,
    pub positions: usize,
}

impl Label {
    /// With nothing yet said of the prompts.
    pub fn of(
        audit: &Audit,
        longest: usize,
        training_set: &str,
        max_new_tokens: usize,
    ) -> Result<Self> {
        let deployment = audit.deployment_with_files()?;
        let digests = |model: &ModelEntry| {
            let files = model.files.iter();
            let decisive =
                files.filter(|(name, _)| matches!(Role::of(name), Role::Weights | Role::Config));
            decisive
                .map(|(name, file)| (name.clone(), file.digest.clone()))
                .collect()
        };
        Ok(Self {
            format: FORMAT,
            target: digests(&deployment.target),
            draft: deployment.draft.as_ref().map(digests).unwrap_or_default(),
            longest,
            max_new_tokens,
            training_set: training_set.to_owned(),
            prompts: BTreeSet::new(),
            positions: 0,
        })
    }

    /// Named by all that training depends on.
    pub fn place_in_the_cache(&self) -> Option<PathBuf> {
        let stated = std::env::var_os("XDG_CACHE_HOME").filter(|folder| !folder.is_empty());
        let cache = stated
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(".cache")))?;
        let name = Digest::sha256(self.text().as_bytes());
        Some(cache.join(format!(
            "draftlock/predictors/{:.16}.safetensors",
            name.hex()
        )))
    }

    fn text(&self) -> String {
        serde_json::to_string(self).expect("a label has only string keys")
    }

    fn objection(&self, wanted: &Self, measured: &BTreeSet<Digest>) -> Option<String> {
        let seen = self.prompts.intersection(measured).count();
        Some(if self.format != FORMAT {
            format!(
                "it has format {}, and this draftlock reads {FORMAT}",
                self.format
            )
        } else if self.target != wanted.target {
            "it was trained for a target with other weights or another config".to_owned()
        } else if self.draft != wanted.draft {
            "it was trained for a draft with other weights or another config".to_owned()
        } else if self.longest != wanted.longest {
            format!("it was trained with --max-length {}", self.longest)
        } else if seen > 0 {
            format!("it was trained on {seen} of the prompts that are to be measured")
        } else {
            return None;
        })
    }
}

/// Gives the digest of the file, which with no path is not written.
pub fn write(path: Option<&Path>, predictor: &Predictor, label: &Label) -> Result<Digest> {
    let metadata = HashMap::from([(KEY.to_owned(), label.text())]);
    let bytes =
        safetensors::serialize(&predictor.tensors, Some(metadata)).map_err(Error::environment)?;
    if let Some(path) = path {
        atomic::replace(path, &bytes).map_err(|cause| Error::disk("write", path, cause))?;
    }
    Ok(Digest::sha256(&bytes))
}

/// Refuses one that is for another pair, or that has seen a `measured` prompt.
pub fn read(
    path: &Path,
    wanted: &Label,
    hidden: usize,
    measured: &BTreeSet<Digest>,
) -> Result<(Predictor, Label, Digest)> {
    let refuse = |cause: &dyn std::fmt::Display| {
        Error::input(format!(
            "cannot use {} as the predictor: {cause}",
            path.display()
        ))
        .help("name a file that does not exist, and a new predictor is trained into it")
    };
    if fs::metadata(path).is_ok_and(|file| !file.is_file() || file.len() > MOST_BYTES) {
        return Err(refuse(&format!(
            "it is not a file of up to {} MiB",
            MOST_BYTES >> 20
        )));
    }
    let bytes = fs::read(path).map_err(|cause| refuse(&cause))?;
    let (_, header) = SafeTensors::read_metadata(&bytes)
        .map_err(|cause| refuse(&format!("it is not a whole safetensors file ({cause})")))?;
    let text = header
        .metadata()
        .as_ref()
        .and_then(|entries| entries.get(KEY));
    let label: Label =
        serde_json::from_str(text.ok_or_else(|| refuse(&"draftlock did not write it"))?)
            .map_err(|cause| refuse(&format!("its label cannot be read ({cause})")))?;
    if let Some(objection) = label.objection(wanted, measured) {
        return Err(refuse(&objection));
    }
    let tensors = candle_core::safetensors::load_buffer(&bytes, &Device::Cpu)
        .map_err(|cause| refuse(&cause))?;
    for (name, shape) in Predictor::layout(hidden) {
        if !(tensors.get(&name)).is_some_and(|t| t.dims() == shape && t.dtype() == DType::F32) {
            return Err(refuse(&format!(
                "it has no F32 tensor `{name}` of shape {shape:?}"
            )));
        }
    }
    let longest = label.longest;
    Ok((
        Predictor { tensors, longest },
        label,
        Digest::sha256(&bytes),
    ))
}
