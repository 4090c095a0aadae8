//! Which files hold a checkpoint's weights, and their tensors as one listing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::safetensors::Headers;
use super::torch;
use crate::checkpoint::fault::{Fault, damaged, too_large};
use crate::checkpoint::file_names::{SAFETENSORS_INDEX, TORCH_INDEX, promised_shards};
use crate::checkpoint::json::Section;
use crate::checkpoint::reader::Reader;
use crate::checkpoint::tensors::{Listing, Tensors};
use crate::finding::{Code, Finding, Fix};
use crate::source::{Source, is_inside};
use crate::support::limits::{SHARDS, TENSOR_VALUES, TENSORS};
use crate::support::{text, threads};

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
    if source.top_level_names().any(outranks) {
        SAFETENSORS_INDEX
    } else {
        TORCH_INDEX
    }
}

pub fn is_safetensors(name: &str) -> bool {
    name.ends_with(".safetensors")
}

/// An empty axis makes any shape fit its file, and a product of the other axes could then overflow.
fn has_a_possible_size(shape: &[usize]) -> bool {
    let mut axes = shape.iter().filter(|axis| **axis > 0);
    let values = axes.try_fold(1_usize, |values, axis| values.checked_mul(*axis));
    values.is_some_and(|values| TENSOR_VALUES.allows(values))
}

pub struct Shards<'a> {
    pub reader: &'a Reader<'a>,
    pub headers: Headers<'a>,
}

impl Shards<'_> {
    pub fn tensors(&self) -> Result<Tensors, Fault> {
        let index = self.reader.json(index(self.reader.source));
        let found = index
            .clone()
            .map_err(Fault::from)
            .and_then(|index| self.tensors_by(index));
        match found {
            Err(Fault::Checkpoint(finding))
                if !matches!(index, Ok(None)) && self.outdate(index.ok().flatten()) =>
            {
                let side = self.reader.side;
                Err(finding.fixed_by([Fix::RebuildIndex { side }]).into())
            }
            found => found,
        }
    }

    /// Whether the weight files are sound, and have no less than a faulty index or their own names promise.
    fn outdate(&self, index: Option<Section>) -> bool {
        let named = index
            .and_then(|index| index.section("weight_map"))
            .map_or(0, |map| map.keys().count());
        self.tensors_by(None).is_ok_and(|tensors| {
            let files = tensors.files();
            tensors.by_name.len() >= named && promised_shards(&files[0]) <= Some(files.len())
        })
    }

    /// With no index, those of the files that an engine would take.
    pub fn tensors_by(&self, index: Option<Section>) -> Result<Tensors, Fault> {
        let index_name = self::index(self.reader.source);
        let weight_map = index.as_ref().and_then(|index| index.section("weight_map"));
        let files = match index {
            Some(_) => self.indexed_files(index_name, weight_map.as_ref())?,
            None => self.loose_files()?,
        };
        if !files.iter().any(|file| is_safetensors(file)) {
            // Part of a repository cannot show that nothing outranks these files.
            self.reader.source.confirm_absent("model.safetensors")?;
        }
        if !SHARDS.allows(files.len()) {
            return Err(too_large(self.reader.side, SHARDS).into());
        }
        self.reader.require_finished(&files)?;
        let mut by_name = BTreeMap::new();
        for listing in self.listings(&files)? {
            for (name, info) in listing.into_iter().collect::<BTreeMap<_, _>>() {
                if !has_a_possible_size(&info.shape) {
                    return Err(too_large(self.reader.side, TENSOR_VALUES).into());
                }
                let shard = info.shard;
                if let Some(twin) = by_name.insert(name.clone(), info) {
                    let side = self.reader.side;
                    let first = &files[twin.shard];
                    let second = &files[shard];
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
            return Err(damaged(self.reader.side, index_name, &cause)
                .at(label)
                .into());
        }
        let shards = files
            .iter()
            .map(|file| self.reader.listing_of(file))
            .collect();
        Ok(Tensors { shards, by_name })
    }

    /// In the order of `files`.
    fn listings(&self, files: &[String]) -> Result<Vec<Listing>, Fault> {
        let (plain, pickled): (Vec<_>, Vec<_>) = files
            .iter()
            .enumerate()
            .partition(|(_, file)| is_safetensors(file));
        let mut listings = self.headers.listings(&plain)?;
        // Only reading a pickle shows how many it has.
        let count = AtomicUsize::new(listings.iter().map(Vec::len).sum());
        let require_room = |count: usize| {
            if TENSORS.allows(count) {
                Ok(())
            } else {
                Err(too_large(self.reader.side, TENSORS))
            }
        };
        let list = |(shard, file): &(usize, &String)| {
            require_room(count.load(Ordering::Relaxed))?;
            let listing = torch::listing(self.reader.side, self.reader.source, file, *shard)?;
            require_room(count.fetch_add(listing.len(), Ordering::Relaxed) + listing.len())?;
            Ok::<_, Fault>(listing)
        };
        for listing in threads::map(&pickled, list) {
            listings.push(listing?);
        }
        listings.sort_by_key(|listing| listing.first().map(|(_, info)| info.shard));
        Ok(listings)
    }

    fn indexed_files(
        &self,
        index: &str,
        weight_map: Option<&Section>,
    ) -> Result<Vec<String>, Fault> {
        let unusable = || {
            damaged(
                self.reader.side,
                index,
                "it has no `weight_map` of file names",
            )
        };
        let map = weight_map.ok_or_else(unusable)?;
        let files: Option<BTreeSet<&str>> = map.keys().map(|tensor| map.text(tensor)).collect();
        let files = files
            .filter(|files| !files.is_empty())
            .ok_or_else(unusable)?;
        if let Some(outside) = files.iter().find(|file| !is_inside(file)) {
            let cause = format!("it names `{outside:.200}`, which is outside the model's folder");
            return Err(damaged(self.reader.side, index, &cause).into());
        }
        let (present, absent): (Vec<&str>, Vec<&str>) = files
            .iter()
            .partition(|file| self.reader.source.size(file).is_some());
        if let Some(first) = absent.first() {
            self.reader.source.confirm_absent(first)?;
            let message = format!(
                "the {}'s index names {} that it does not have: {}",
                self.reader.side,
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
        // macOS leaves a `._NAME` beside each file that it copies, which engines pass over too.
        let names = || {
            self.reader
                .source
                .top_level_names()
                .filter(|name| !name.starts_with("._"))
        };
        let best_first: [fn(&str) -> bool; 5] = [
            // Mistral's own layout is a second copy of the same weights.
            |name| is_safetensors(name) && !name.starts_with("consolidated"),
            is_safetensors,
            |name| name == TORCH_FILE,
            |name| name.starts_with("pytorch_model-") && name.ends_with(".bin"),
            |name| name == "model.pt",
        ];
        for is_wanted in best_first {
            let files = names().filter(|name| is_wanted(name));
            let files: Vec<String> = files.map(str::to_owned).collect();
            if let Some(finding) = self.reader.too_few(&files) {
                self.reader
                    .source
                    .confirm_absent(index(self.reader.source))?;
                return Err(finding.into());
            }
            if !files.is_empty() {
                return Ok(files);
            }
        }
        self.reader.source.confirm_absent("model.safetensors")?;
        if let Some(finding) = self
            .reader
            .unfinished(|name| best_first.iter().any(|test| test(name)))
        {
            return Err(finding.into());
        }
        let side = self.reader.side;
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
                format!("the {side}, {}, has no weights", self.reader.source.origin),
                "name the repository or folder that holds model.safetensors",
            ),
        }
        .into())
    }
}
