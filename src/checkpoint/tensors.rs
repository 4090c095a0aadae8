//! The tensors of a checkpoint: names, types, shapes and where their bytes lie.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::Range;
use std::sync::Arc;

use super::conversion::Conversion;
use super::dtype::Dtype;
use crate::finding::{Document, Label};

/// The tensors of one file.
pub type Listing = Vec<(String, TensorInfo)>;

#[derive(Clone, Debug)]
pub struct TensorInfo {
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    /// An index into `Tensors::shards`.
    pub shard: usize,
    /// From the start of the file.
    pub bytes: Range<u64>,
    pub conversion: Conversion,
}

#[derive(Clone, Debug)]
pub struct Tensors {
    /// An empty listing for each file, which knows what the file is called.
    pub shards: Vec<Document>,
    pub by_name: BTreeMap<String, TensorInfo>,
}

impl TensorInfo {
    pub fn size(&self) -> u64 {
        self.bytes.end - self.bytes.start
    }
}

impl Tensors {
    pub fn get(&self, name: &str) -> Option<&TensorInfo> {
        self.by_name.get(name)
    }

    pub fn with_prefix(&self, prefix: &str) -> impl Iterator<Item = (&String, &TensorInfo)> {
        let from = self.by_name.range(prefix.to_owned()..);
        from.take_while(move |(name, _)| name.starts_with(prefix))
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
