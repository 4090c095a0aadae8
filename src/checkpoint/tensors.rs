//! The tensors of a checkpoint, from safetensors headers alone.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::ops::Range;
use std::sync::Arc;

use safetensors::Dtype;
use safetensors::tensor::Metadata;

use super::json::Section;
use super::{Fault, Reader, damaged, impostor};
use crate::finding::{Code, Document, Finding, Label};
use crate::support::{text, threads};

pub const INDEX: &str = "model.safetensors.index.json";
/// The limit of the safetensors crate.
const MOST_HEADER_BYTES: u64 = 100_000_000;
const OTHER_WEIGHT_FORMATS: [&str; 7] = [".bin", ".pt", ".pth", ".gguf", ".onnx", ".h5", ".mxq"];

#[derive(Clone, Debug)]
pub struct TensorInfo {
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    /// An index into `Tensors::shards`.
    pub shard: usize,
    /// From the start of the file.
    pub bytes: Range<u64>,
}

#[derive(Clone, Debug)]
pub struct Tensors {
    /// An empty listing for each file, which knows what the file is called.
    pub shards: Vec<Document>,
    pub by_name: BTreeMap<String, TensorInfo>,
}

impl Tensors {
    pub fn get(&self, name: &str) -> Option<&TensorInfo> {
        self.by_name.get(name)
    }

    pub fn files(&self) -> Vec<String> {
        self.shards.iter().map(|shard| shard.file.clone()).collect()
    }

    /// Points at a tensor, or at the gap where it should be, in a listing of its neighbours.
    pub fn label(&self, name: &str, text: impl Into<String>) -> Label {
        use std::ops::Bound::{Excluded, Unbounded};
        let neighbour = |side: (_, _)| self.by_name.range::<str, _>(side);
        let before = neighbour((Unbounded, Excluded(name))).next_back();
        let after = neighbour((Excluded(name), Unbounded)).next();
        let nearest = self.get(name).or(before.or(after).map(|(_, info)| info));
        let shard = nearest.map_or(0, |info| info.shard);

        let line =
            |name: &str, info: &TensorInfo| format!("{name}  {} {:?}", info.dtype, info.shape);
        let context = |entry: Option<(&String, &TensorInfo)>| {
            let entry = entry.filter(|(_, info)| info.shard == shard);
            entry.map(|(name, info)| line(name, info))
        };
        let own = match self.get(name) {
            Some(info) => line(name, info),
            None => format!("({name})"),
        };
        self.listing(shard, [context(before), Some(own), context(after)], text)
    }

    /// Labels the middle one of three lines that describe a part of a shard.
    pub fn listing(
        &self,
        shard: usize,
        lines: [Option<String>; 3],
        text: impl Into<String>,
    ) -> Label {
        let mut document = self.shards[shard].clone();
        let mut span = 0..0;
        for (index, line) in lines.iter().enumerate() {
            let Some(line) = line else { continue };
            if index == 1 {
                span = document.text.len()..document.text.len() + line.len();
            }
            let _ = writeln!(document.text, "{line}");
        }
        Label::new(&Arc::new(document), span, text)
    }
}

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

    /// Where the data starts, and the header. Two reads, so that no byte of a weight is fetched.
    fn header(&self, file: &str) -> Result<(u64, Metadata), Fault> {
        let source = self.source;
        let broken = |cause: &str| Fault::from(damaged(self.side, file, cause));
        let size = source.size(file).unwrap_or(0);
        let Ok(prefix) = <[u8; 8]>::try_from(source.read_range(file, 0..size.min(8))?) else {
            return Err(broken(&format!("it has only {size} bytes")));
        };
        let length = u64::from_le_bytes(prefix);
        if length > MOST_HEADER_BYTES {
            let cause = impostor(&prefix).unwrap_or("it is not a safetensors file");
            return Err(broken(cause));
        }
        let start = 8 + length;
        if start > size {
            return Err(broken("it is cut short, inside its header"));
        }
        let metadata: Metadata = serde_json::from_slice(&source.read_range(file, 8..start)?)
            .map_err(|cause| broken(&format!("its header is invalid: {cause}")))?;
        let expected = start.saturating_add(metadata.data_len() as u64);
        if expected != size {
            let fault = if size < expected {
                "cut short"
            } else {
                "too long"
            };
            return Err(broken(&format!(
                "it is {fault}: it has {size} bytes, and its header describes {expected}"
            )));
        }
        Ok((start, metadata))
    }
}
