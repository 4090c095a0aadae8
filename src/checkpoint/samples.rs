//! A few rows of a head's weights, and of the target's embedding beside them, by ranged reads.

use std::iter::repeat_n;

use super::format::Storage;
use super::{Checkpoint, Names, TensorInfo};
use crate::error::{Error, Result};
use crate::source::Source;
use crate::support::threads;

/// Where in the embedding the rows are taken, as shares of it. The common tokens come first, and
/// the end is reserved or padding.
const EMBEDDING_PLACES: [f64; 4] = [0.004, 0.02, 0.1, 0.4];
const MOST_SAMPLED_COLUMNS: usize = 16 << 10;
/// A copy in another precision is off by under 0.4%.
const MOST_ROUNDING: f64 = 0.01;
/// A copy in FP8 is off by about 3%.
const MOST_QUANTISATION: f64 = 0.06;

#[derive(Clone, Debug, Default)]
pub struct Samples {
    /// Each of the draft's sampled tensors, by name.
    pub values: Vec<(String, Vec<f64>)>,
    /// Absent unless both sides have an embedding, and of one hidden size.
    pub embedding: Option<Similarity>,
    /// Why nothing could be read.
    pub fault: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub struct Similarity {
    /// The length of the difference, as a share of the longer side's.
    pub distance: f64,
    pub cosine: f64,
    /// Whether either side is stored as codes.
    is_packed: bool,
}

struct Row<'a> {
    side: (&'a Source, &'a Checkpoint),
    tensor: Storage<'a>,
    index: usize,
}

impl Similarity {
    fn of(ours: &[f64], theirs: &[f64], is_packed: bool) -> Self {
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        let a = dot(ours, ours);
        let b = dot(theirs, theirs);
        let both = dot(ours, theirs);
        let tiny = f64::MIN_POSITIVE;
        Self {
            distance: ((a + b - 2.0 * both).max(0.0) / a.max(b).max(tiny)).sqrt(),
            cosine: both / (a * b).sqrt().max(tiny),
            is_packed,
        }
    }

    pub fn is_copy(self) -> bool {
        self.distance
            < if self.is_packed {
                MOST_QUANTISATION
            } else {
                MOST_ROUNDING
            }
    }
}

/// A matrix whose rows can be read one by one.
fn matrix<'a>(checkpoint: &'a Checkpoint, name: &str) -> Option<Storage<'a>> {
    let storage = checkpoint.formats()?.storage(name).ok()?;
    let is_scattered = storage
        .scales
        .is_some_and(|scales| scales.info.is_scattered());
    let info = storage.values;
    (info.shape.len() == 2 && !info.bytes.is_empty() && !is_scattered).then_some(storage)
}

impl Samples {
    pub fn read(target: (&Source, &Checkpoint), draft: (&Source, &Checkpoint)) -> Self {
        let Some(head) = draft.1.model.as_ref().filter(|model| model.is_head()) else {
            return Self::default();
        };
        let mut groups: Vec<(String, Vec<Row>)> = Vec::new();
        for name in [head.input_projection(), Names::HEAD.to_owned()] {
            if let Some(tensor) = matrix(draft.1, &name) {
                let index = tensor.values.shape[0] / 10;
                groups.push((
                    name,
                    vec![Row {
                        side: draft,
                        tensor,
                        index,
                    }],
                ));
            }
        }
        let name = head.names.embedding();
        let theirs = target
            .1
            .model
            .as_ref()
            .and_then(|m| matrix(target.1, &m.names.embedding()));
        let mut is_compared = false;
        if let Some(ours) = matrix(draft.1, &name) {
            // An assistant's embedding is its output head, and no copy of the target's.
            let theirs = theirs.filter(|theirs| {
                theirs.values.shape[1] == ours.values.shape[1] && head.assistant().is_none()
            });
            let rows = ours.values.shape[0].min(theirs.map_or(usize::MAX, |t| t.values.shape[0]));
            for (side, tensor) in [(draft, ours)]
                .into_iter()
                .chain(theirs.map(|t| (target, t)))
            {
                let row = |place: f64| Row {
                    side,
                    tensor,
                    index: (place * rows as f64) as usize,
                };
                groups.push((name.clone(), EMBEDDING_PLACES.map(row).into()));
            }
            is_compared = theirs.is_some();
        }
        Self::fetch(&groups, is_compared).unwrap_or_else(|error| Self {
            fault: Some(error.message),
            ..Self::default()
        })
    }

    /// If `is_compared`, the last group is the target's, and the one before it the draft's twin.
    fn fetch(groups: &[(String, Vec<Row>)], is_compared: bool) -> Result<Self> {
        let rows: Vec<&Row> = groups.iter().flat_map(|(_, rows)| rows).collect();
        let mut read = threads::map_requests(&rows, |row| row.read()).into_iter();
        let mut values = Vec::new();
        for (name, rows) in groups {
            let own: Result<Vec<Vec<f64>>> = read.by_ref().take(rows.len()).collect();
            values.push((name.clone(), own?.concat()));
        }
        let theirs = values.pop_if(|_| is_compared);
        let mut compared = groups.iter().rev().take(2);
        let is_packed = compared.any(|(_, rows)| rows[0].tensor.scales.is_some());
        let both = values.last().zip(theirs);
        Ok(Self {
            embedding: both
                .map(|((_, ours), (_, theirs))| Similarity::of(ours, &theirs, is_packed)),
            values,
            fault: None,
        })
    }
}

impl Row<'_> {
    fn read(&self) -> Result<Vec<f64>> {
        let Storage {
            values,
            precision,
            scales,
        } = self.tensor;
        // The same columns from either side, whatever its precision.
        let columns = values.shape[1].min(MOST_SAMPLED_COLUMNS);
        let size = precision.bytes();
        let bytes = self.bytes(values, self.index * values.shape[1] * size, columns * size)?;
        let row = bytes
            .chunks_exact(size)
            .map(|value| f64::from(precision.widen(value)));
        let Some(scales) = scales else {
            return Ok(row.collect());
        };
        let group = scales.grid.block_columns;
        let start = scales.grid.start(self.index) * scales.stride();
        let bytes = self.bytes(
            scales.info,
            start,
            columns.div_ceil(group) * scales.stride(),
        )?;
        let by_column = scales
            .decode(&bytes)
            .into_iter()
            .flat_map(|scale| repeat_n(f64::from(scale), group));
        Ok(row
            .zip(by_column)
            .map(|(code, scale)| code * scale)
            .collect())
    }

    fn bytes(&self, tensor: &TensorInfo, offset: usize, length: usize) -> Result<Vec<u8>> {
        let (source, checkpoint) = self.side;
        let shards = checkpoint.tensors.as_ref().map_or(&[][..], |t| &t.shards);
        let start = tensor.bytes.start + offset as u64;
        let bytes =
            source.try_read_range(&shards[tensor.shard].file, start..start + length as u64)?;
        bytes.ok_or_else(|| Error::unavailable("the server ignores Range requests"))
    }
}
