//! Which files hold a checkpoint's weights, and their tensors as one listing.

use std::collections::{BTreeMap, BTreeSet};

use super::json::Section;
use super::tensors::{TensorInfo, Tensors};
use super::{Fault, Reader, damaged};
use crate::finding::{Code, Document, Finding};
use crate::support::{text, threads};

pub const INDEX: &str = "model.safetensors.index.json";
const OTHER_WEIGHT_FORMATS: [&str; 7] = [".bin", ".pt", ".pth", ".gguf", ".onnx", ".h5", ".mxq"];

impl Reader<'_> {
    pub(super) fn tensors(&self) -> Result<Tensors, Fault> {
        let index = self.json(INDEX)?;
        let weight_map = index.as_ref().and_then(|index| index.section("weight_map"));
        let files = match index {
            Some(_) => self.indexed_files(weight_map.as_ref())?,
            None => self.loose_files()?,
        };
        let headers = threads::map(&files, |file| self.header(file));
        let mut by_name = BTreeMap::new();
        for (shard, header) in headers.into_iter().enumerate() {
            let (start, metadata) = header?;
            for (name, info) in metadata.tensors() {
                let (from, to) = info.data_offsets;
                let info = TensorInfo {
                    dtype: info.dtype,
                    shape: info.shape.clone(),
                    shard,
                    bytes: start + from as u64..start + to as u64,
                };
                if let Some(twin) = by_name.insert(name.clone(), info) {
                    let cause = format!("`{name}` is also in {}", files[twin.shard]);
                    return Err(damaged(self.side, &files[shard], &cause).into());
                }
            }
        }
        if let Some(map) = &weight_map
            && let Some(lost) = map.keys().find(|name| !by_name.contains_key(*name))
        {
            let cause = format!("it names `{lost}`, which no shard holds");
            let label = map.label(lost, "not in this file");
            return Err(damaged(self.side, INDEX, &cause).at(label).into());
        }
        let listing = |file: &String| Document {
            title: format!("{}, listed", self.source.title(file)),
            verbatim: false,
            ..self.document(file, String::new())
        };
        let shards = files.iter().map(listing).collect();
        Ok(Tensors { shards, by_name })
    }

    fn indexed_files(&self, weight_map: Option<&Section>) -> Result<Vec<String>, Fault> {
        let unusable = || damaged(self.side, INDEX, "it has no `weight_map` of file names");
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
        let all = names().filter(|name| name.ends_with(".safetensors"));
        // Mistral's own layout is a second copy of the same weights.
        let (copies, usual): (Vec<&str>, Vec<&str>) =
            all.partition(|name| name.starts_with("consolidated"));
        let files = if usual.is_empty() { copies } else { usual };
        if !files.is_empty() {
            return Ok(files.into_iter().map(str::to_owned).collect());
        }
        self.source.confirm_absent("model.safetensors")?;
        let side = self.side;
        let is_weights = |name: &&str| {
            *name != "training_args.bin" && OTHER_WEIGHT_FORMATS.iter().any(|e| name.ends_with(e))
        };
        Err(match names().find(is_weights) {
            Some(file) => Finding::new(
                Code::UnreadFormat,
                format!("the {side}'s weights are in {file}, and only safetensors files are read"),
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
