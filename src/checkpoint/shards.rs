//! Which files hold a checkpoint's weights, and their tensors as one listing.

use std::collections::{BTreeMap, BTreeSet};

use super::json::Section;
use super::tensors::{TensorInfo, Tensors};
use super::{Fault, Reader, damaged};
use crate::finding::{Code, Document, Finding};
use crate::source::Source;
use crate::support::{text, threads};

const SAFETENSORS_INDEX: &str = "model.safetensors.index.json";
const TORCH_INDEX: &str = "pytorch_model.bin.index.json";
const TORCH_FILE: &str = "pytorch_model.bin";
const OTHER_WEIGHT_FORMATS: [&str; 7] = [".bin", ".pt", ".pth", ".gguf", ".onnx", ".h5", ".mxq"];
/// What trainers save beside the weights, and in the same format.
const TRAINING_STATE: [&str; 7] = [
    "training_",
    "trainer_",
    "optim",
    "scheduler",
    "scaler",
    "rng_state",
    "random_states",
];

/// The shard index that counts, if the source has it. As in transformers, safetensors comes first,
/// and then a whole torch file.
pub fn index(source: &Source) -> &'static str {
    let outranks =
        |name: &str| is_safetensors(name) || [SAFETENSORS_INDEX, TORCH_FILE].contains(&name);
    match source.top_level_names().any(outranks) {
        true => SAFETENSORS_INDEX,
        false => TORCH_INDEX,
    }
}

pub fn is_index(name: &str) -> bool {
    [SAFETENSORS_INDEX, TORCH_INDEX].contains(&name)
}

fn is_safetensors(name: &str) -> bool {
    name.ends_with(".safetensors")
}

impl Reader<'_> {
    pub(super) fn tensors(&self) -> Result<Tensors, Fault> {
        let index_name = index(self.source);
        let index = self.json(index_name)?;
        let weight_map = index.as_ref().and_then(|index| index.section("weight_map"));
        let files = match index {
            Some(_) => self.indexed_files(index_name, weight_map.as_ref())?,
            None => self.loose_files()?,
        };
        if !files.iter().any(|file| is_safetensors(file)) {
            // Part of a repository cannot show that nothing outranks these files.
            self.source.confirm_absent("model.safetensors")?;
        }
        let numbered: Vec<(usize, &String)> = files.iter().enumerate().collect();
        let listings = threads::map(&numbered, |(shard, file)| match is_safetensors(file) {
            true => self.safetensors_tensors(file, *shard),
            false => self.torch_tensors(file, *shard),
        });
        let mut by_name = BTreeMap::new();
        for (shard, listing) in listings.into_iter().enumerate() {
            for (name, info) in listing?.into_iter().collect::<BTreeMap<_, _>>() {
                if let Some(twin) = by_name.insert(name.clone(), info) {
                    let (side, first, second) = (self.side, &files[twin.shard], &files[shard]);
                    let message = format!("the {side} has `{name}` in both {first} and {second}");
                    let help =
                        "remove the spare file: an engine loads both, and the later one wins";
                    return Err(Finding::new(Code::Damaged, message, help).into());
                }
            }
        }
        if let Some(map) = &weight_map
            && let Some(lost) = map.keys().find(|name| !by_name.contains_key(*name))
        {
            let cause = format!("it names `{lost}`, which no shard holds");
            let label = map.label(lost, "not in this file");
            return Err(damaged(self.side, index_name, &cause).at(label).into());
        }
        let listing = |file: &String| Document {
            title: format!("{}, listed", self.source.title(file)),
            verbatim: false,
            ..self.document(file, String::new())
        };
        let shards = files.iter().map(listing).collect();
        Ok(Tensors { shards, by_name })
    }

    fn safetensors_tensors(
        &self,
        file: &str,
        shard: usize,
    ) -> Result<Vec<(String, TensorInfo)>, Fault> {
        let (start, metadata) = self.header(file)?;
        let tensors = metadata.tensors().into_iter().map(|(name, info)| {
            let (from, to) = info.data_offsets;
            let info = TensorInfo {
                dtype: info.dtype,
                shape: info.shape.clone(),
                shard,
                bytes: start + from as u64..start + to as u64,
            };
            (name, info)
        });
        Ok(tensors.collect())
    }

    fn indexed_files(
        &self,
        index: &str,
        weight_map: Option<&Section>,
    ) -> Result<Vec<String>, Fault> {
        let unusable = || damaged(self.side, index, "it has no `weight_map` of file names");
        let map = weight_map.ok_or_else(unusable)?;
        let files: Option<BTreeSet<&str>> = map.keys().map(|tensor| map.text(tensor)).collect();
        let files = files
            .filter(|files| !files.is_empty())
            .ok_or_else(unusable)?;
        let (present, absent): (Vec<&str>, Vec<&str>) =
            (files.iter()).partition(|file| self.source.size(file).is_some());
        if let Some(first) = absent.first() {
            self.source.confirm_absent(first)?;
            let message = format!(
                "the {}'s index names {} that it does not have: {}",
                self.side,
                text::count(absent.len(), "shard"),
                text::some_of(&absent)
            );
            let tensor = map.keys().find(|tensor| map.text(tensor) == Some(first));
            let label = tensor.and_then(|tensor| map.label(tensor, "no such file"));
            let help = "finish the download or the upload; an engine may skip the shard and start";
            return Err(Finding::new(Code::MissingFile, message, help)
                .at(label)
                .into());
        }
        Ok(present.into_iter().map(str::to_owned).collect())
    }

    fn loose_files(&self) -> Result<Vec<String>, Fault> {
        let names = || self.source.top_level_names();
        let best_first: [fn(&str) -> bool; 5] = [
            // Mistral's own layout is a second copy of the same weights.
            |name| is_safetensors(name) && !name.starts_with("consolidated"),
            is_safetensors,
            |name| name == TORCH_FILE,
            |name| name.starts_with("pytorch_model-") && name.ends_with(".bin"),
            |name| name == "model.pt",
        ];
        for is_wanted in best_first {
            let files: Vec<&str> = names().filter(|name| is_wanted(name)).collect();
            if !files.is_empty() {
                return Ok(files.into_iter().map(str::to_owned).collect());
            }
        }
        self.source.confirm_absent("model.safetensors")?;
        let side = self.side;
        let is_weights = |name: &&str| {
            !TRAINING_STATE.iter().any(|start| name.starts_with(start))
                && OTHER_WEIGHT_FORMATS.iter().any(|e| name.ends_with(e))
        };
        Err(match names().find(is_weights) {
            Some(file) => Finding::new(
                Code::UnreadFormat,
                format!(
                    "the {side}'s weights are in {file}, and only safetensors files, \
                     {TORCH_FILE} and model.pt are read"
                ),
                "convert them to safetensors, and check that copy",
            ),
            None => Finding::new(
                Code::MissingFile,
                format!("the {side}, {}, has no weights", self.source.origin),
                "name the repository or folder that holds model.safetensors",
            ),
        }
        .into())
    }
}
