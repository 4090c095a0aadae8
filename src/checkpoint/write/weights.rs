//! A model's weights on their way into safetensors files. Only a tensor that is edited is held in
//! memory.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::checkpoint::container::is_safetensors;
use crate::checkpoint::file_names::SAFETENSORS_INDEX;
use crate::checkpoint::{Dtype, Tensors};
use crate::error::{Error, Result};
use crate::source::Source;
use crate::support::{atomic, progress, text};

pub struct Weights {
    /// The files that they come from.
    files: Vec<PathBuf>,
    pub(super) tensors: BTreeMap<String, Tensor>,
    /// Whether those files will do as they are.
    pub(super) is_unchanged: bool,
}

pub(super) struct Tensor {
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    pub shard: usize,
    pub data: Data,
}

pub(super) enum Data {
    /// In the file of its shard.
    Stored(Range<u64>),
    Edited(Vec<u8>),
}

impl Tensor {
    fn size(&self) -> u64 {
        match &self.data {
            Data::Stored(range) => range.end - range.start,
            Data::Edited(bytes) => bytes.len() as u64,
        }
    }

    fn value_bytes(&self) -> u64 {
        self.size() / self.shape.iter().product::<usize>().max(1) as u64
    }
}

impl Weights {
    /// Downloads what is not yet on disk.
    pub fn open(source: &Source, tensors: &Tensors) -> Result<Self> {
        if let Some((name, _)) = tensors.by_name.iter().find(|(_, info)| info.is_scattered()) {
            let message = format!(
                "`{name}` was saved as a view that is not contiguous, so it cannot be copied"
            );
            return Err(Error::unproven(message)
                .help("convert the weights to safetensors, and fix that copy"));
        }
        let names = tensors.files();
        let stored = tensors.by_name.iter().map(|(name, info)| {
            let tensor = Tensor {
                dtype: info.dtype,
                shape: info.shape.clone(),
                shard: info.shard,
                data: Data::Stored(info.bytes.clone()),
            };
            (name.clone(), tensor)
        });
        Ok(Self {
            files: names
                .iter()
                .map(|name| source.fetch(name))
                .collect::<Result<_>>()?,
            tensors: stored.collect(),
            is_unchanged: names.iter().all(|name| is_safetensors(name)),
        })
    }

    /// Writes the shards, and an index if there are several. `copy` is for a file that stays as it is.
    pub fn write(
        &self,
        folder: &Path,
        copy: impl Fn(&Path, &Path) -> io::Result<()>,
    ) -> Result<()> {
        let shards = BTreeSet::from_iter(self.tensors.values().map(|tensor| tensor.shard));
        let bar = progress::items("writing the weights", shards.len());
        let mut weight_map = BTreeMap::new();
        for (number, shard) in (1..).zip(&shards) {
            let file = match shards.len() {
                1 => "model.safetensors".to_owned(),
                count => format!("model-{number:05}-of-{count:05}.safetensors"),
            };
            let own = Vec::from_iter(self.tensors.iter().filter(|(_, t)| t.shard == *shard));
            weight_map.extend(own.iter().map(|(name, _)| (*name, file.clone())));
            let path = folder.join(file);
            let written = if self.is_unchanged {
                copy(&self.files[*shard], &path)
            } else {
                atomic::output(&path, |file| self.write_shard(own, file))
            };
            written.map_err(|cause| Error::disk("write", &path, cause))?;
            bar.inc(1);
        }
        if shards.len() > 1 {
            let total_size: u64 = self.tensors.values().map(Tensor::size).sum();
            let index = json!({"metadata": {"total_size": total_size}, "weight_map": weight_map});
            let path = folder.join(SAFETENSORS_INDEX);
            atomic::create(&path, text::json(&index).as_bytes())
                .map_err(|cause| Error::disk("write", &path, cause))?;
        }
        Ok(())
    }

    /// The safetensors crate writes only what is in memory.
    fn write_shard(&self, mut tensors: Vec<(&String, &Tensor)>, file: &mut File) -> io::Result<()> {
        // With the widest values first, every tensor is aligned.
        tensors.sort_by_key(|(_, tensor)| std::cmp::Reverse(tensor.value_bytes()));
        let mut header = json!({"__metadata__": {"format": "pt"}});
        let mut end = 0;
        for (name, tensor) in &tensors {
            let offsets = [end, end + tensor.size()];
            let dtype = tensor.dtype.to_string();
            header[name] = json!({"dtype": dtype, "shape": tensor.shape, "data_offsets": offsets});
            end += tensor.size();
        }
        let mut header = header.to_string().into_bytes();
        header.resize(header.len().next_multiple_of(8), b' ');
        file.write_all(&(header.len() as u64).to_le_bytes())?;
        file.write_all(&header)?;
        tensors
            .iter()
            .try_for_each(|(_, tensor)| self.copy(tensor, file))
    }

    fn copy(&self, tensor: &Tensor, to: &mut impl Write) -> io::Result<()> {
        let range = match &tensor.data {
            Data::Edited(bytes) => return to.write_all(bytes),
            Data::Stored(range) => range,
        };
        let mut file = File::open(&self.files[tensor.shard])?;
        file.seek(SeekFrom::Start(range.start))?;
        if io::copy(&mut file.take(tensor.size()), to)? < tensor.size() {
            return Err(io::Error::other(
                "the original was cut short after it was audited",
            ));
        }
        Ok(())
    }

    pub(super) fn read(&self, tensor: &Tensor) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.copy(tensor, &mut bytes)
            .map_err(|cause| Error::disk("read", &self.files[tensor.shard], cause))?;
        Ok(bytes)
    }
}
