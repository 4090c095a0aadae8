//! Where the bytes of a checkpoint's tensors come from: its files, or the hub.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::mapping::Mapped;
use crate::checkpoint::Tensors;
use crate::error::{Error, Result};
use crate::source::{Source, Span, Stream};
use crate::support::progress::Meter;

/// How far a stream is read ahead, beside the next layer's weights that are not experts'.
pub const READ_AHEAD_BYTES: u64 = 512 << 20;

/// Each span is mapped or received by itself, and so leaves memory when its layer is dropped.
#[derive(Clone, Default)]
pub struct Shards {
    files: BTreeMap<usize, PathBuf>,
    /// Whole files, where they are mapped: a model with experts has more tensors than a process
    /// may have maps.
    maps: BTreeMap<usize, Mapped>,
    /// For the files that are not on disk.
    stream: Option<Arc<Stream>>,
    /// What has been streamed, and is used many times.
    copies: Arc<BTreeMap<Span, Copied>>,
}

enum Copied {
    InMemory(Mapped),
    /// From this byte on.
    InFile(Arc<File>, u64),
}

impl Shards {
    /// What is not yet on disk is downloaded, unless it is to be streamed.
    pub fn open(source: &Source, tensors: &Tensors, streams: bool) -> Result<Self> {
        let names = tensors.files();
        let mut shards = Self::default();
        for shard in BTreeSet::from_iter(tensors.by_name.values().map(|info| info.shard)) {
            if !streams || source.is_at_hand(&names[shard]) {
                shards.files.insert(shard, source.fetch(&names[shard])?);
            } else if shards.stream.is_none() {
                shards.stream = source.stream(&names)?.map(Arc::new);
            }
        }
        shards.expect(&[], 0);
        Ok(shards)
    }

    /// The same, for a model that stays in memory.
    pub fn resident(&self) -> Result<Self> {
        let whole =
            |(shard, path): (&usize, &PathBuf)| Ok((*shard, Mapped::new(path, 0..u64::MAX)?));
        Ok(Self {
            maps: self.files.iter().map(whole).collect::<Result<_>>()?,
            ..self.clone()
        })
    }

    /// The same, with `in_memory` and `in_file` streamed once and for all. The file is in `folder`
    /// and has no name, so it goes with the process however that ends.
    pub fn with_copies(&self, in_memory: &[Span], in_file: &[Span], folder: &Path) -> Result<Self> {
        let [in_memory, in_file] = [in_memory, in_file].map(|spans| self.remote(spans));
        let all = [&in_memory[..], &in_file].concat();
        self.expect(&all, 0);
        let step = "reading the draft";
        let mut meter = Meter::new(step, Span::total(&all), !in_file.is_empty());
        let mut copies = BTreeMap::new();
        for span in in_memory {
            copies.insert(span, Copied::InMemory(self.bytes(span)?));
            meter.advance(span.size(), step);
        }
        if !in_file.is_empty() {
            let unwritable = |cause| Error::disk("write a temporary file in", folder, cause);
            let file = Arc::new(tempfile::tempfile_in(folder).map_err(unwritable)?);
            let mut start = 0;
            for span in in_file {
                (&*file)
                    .write_all(self.bytes(span)?.bytes())
                    .map_err(unwritable)?;
                copies.insert(span, Copied::InFile(Arc::clone(&file), start));
                start += span.size();
                meter.advance(span.size(), step);
            }
        }
        Ok(Self {
            copies: copies.into(),
            ..self.clone()
        })
    }

    pub fn is_streamed(&self) -> bool {
        self.stream.is_some()
    }

    /// Those that only the hub has.
    pub fn remote(&self, spans: &[Span]) -> Vec<Span> {
        let is_remote =
            |span: &Span| !self.files.contains_key(&span.file) && !self.copies.contains_key(span);
        spans.iter().copied().filter(is_remote).collect()
    }

    /// These will be read next. The read-ahead is `further` bytes more than usual.
    pub fn expect(&self, spans: &[Span], further: u64) {
        if let Some(stream) = &self.stream {
            stream.expect(&self.remote(spans), READ_AHEAD_BYTES + further);
        }
    }

    /// Of `candidates`, only `chosen` will be read, and before anything else.
    pub fn choose(&self, candidates: &[Span], chosen: &[Span]) {
        if let Some(stream) = &self.stream {
            stream.choose(&self.remote(candidates), &self.remote(chosen));
        }
    }

    /// As much of it as its file has.
    pub fn bytes(&self, span: Span) -> Result<Mapped> {
        let range = span.start..span.end;
        match (self.maps.get(&span.file), self.copies.get(&span)) {
            (Some(whole), _) => Ok(whole.part(range)),
            (_, Some(Copied::InMemory(bytes))) => Ok(bytes.clone()),
            (_, Some(Copied::InFile(file, start))) => {
                Mapped::of_file(file, *start..start + span.size()).map_err(|cause| {
                    Error::environment(format!("cannot map a temporary file: {cause}"))
                })
            }
            _ => match self
                .stream
                .as_ref()
                .filter(|_| !self.files.contains_key(&span.file))
            {
                Some(stream) => stream.take(span).map(Mapped::holding),
                None => Mapped::new(&self.files[&span.file], range),
            },
        }
    }
}
