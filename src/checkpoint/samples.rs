//! A few rows of a head's weights, and of the target's embedding beside them, by ranged reads.

use super::format::{Piece, Storage};
use super::{Checkpoint, Names, TensorInfo};
use crate::error::{Error, Result};
use crate::source::Source;
use crate::support::threads;

/// Where in the embedding the rows are taken, as shares of it. The common tokens come first, and
/// the end is reserved or padding.
const EMBEDDING_PLACES: [f64; 4] = [0.004, 0.02, 0.1, 0.4];
/// No real row is near this.
const MOST_SAMPLED_COLUMNS: usize = 1 << 18;
/// How far off a copy may be, by the bits of its values. One in another precision is off by under
/// 0.4%, one in FP8 by about 3%, and one in four bits by about 12%.
const MOST_ROUNDING: [(usize, f64); 3] = [(4, 0.2), (8, 0.06), (usize::MAX, 0.01)];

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
    /// Of a value, on the side that has fewer.
    bits: usize,
}

struct Row<'a> {
    side: (&'a Source, &'a Checkpoint),
    tensor: Storage,
    index: usize,
}

impl Similarity {
    fn of(ours: &[f64], theirs: &[f64], bits: usize) -> Self {
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        let a = dot(ours, ours);
        let b = dot(theirs, theirs);
        let both = dot(ours, theirs);
        let tiny = f64::MIN_POSITIVE;
        Self {
            distance: ((a + b - 2.0 * both).max(0.0) / a.max(b).max(tiny)).sqrt(),
            cosine: both / (a * b).sqrt().max(tiny),
            bits,
        }
    }

    pub fn is_copy(self) -> bool {
        let is_within = |(bits, most): &(usize, f64)| self.bits <= *bits && self.distance < *most;
        MOST_ROUNDING.iter().any(is_within)
    }
}

/// A matrix whose rows can be read one by one.
fn matrix(checkpoint: &Checkpoint, name: &str) -> Option<Storage> {
    let storage = checkpoint.formats()?.storage(name).ok()?;
    let is_scattered = |(_, info): (_, &TensorInfo)| info.is_scattered();
    let mut parts = checkpoint
        .tensors
        .as_ref()?
        .with_prefix(name.strip_suffix("weight")?);
    let is_matrix = checkpoint.formats()?.shape(name, &[])?.len() == 2;
    let is_small = storage.values.columns <= MOST_SAMPLED_COLUMNS;
    (is_matrix && is_small && !storage.is_repacked() && !parts.any(is_scattered)).then_some(storage)
}

impl Samples {
    pub fn read(target: (&Source, &Checkpoint), draft: (&Source, &Checkpoint)) -> Self {
        let Some(head) = draft.1.model.as_ref().filter(|model| model.is_head()) else {
            return Self::default();
        };
        let mut groups: Vec<(String, Vec<Row>)> = Vec::new();
        for name in [head.input_projection(), Names::HEAD.to_owned()] {
            if let Some(tensor) = matrix(draft.1, &name) {
                let index = tensor.values.rows / 10;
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
                theirs.values.columns == ours.values.columns && head.assistant().is_none()
            });
            let rows = ours
                .values
                .rows
                .min(theirs.map_or(usize::MAX, |t| t.values.rows));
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
        let compared = groups.iter().rev().take(2);
        let bits = compared
            .map(|(_, rows)| rows[0].tensor.precision.bits())
            .min();
        let both = values.last().zip(theirs);
        Ok(Self {
            embedding: both
                .map(|((_, ours), (_, theirs))| Similarity::of(ours, &theirs, bits.unwrap_or(0))),
            values,
            fault: None,
        })
    }
}

impl Row<'_> {
    fn read(&self) -> Result<Vec<f64>> {
        let (source, checkpoint) = self.side;
        let shards = checkpoint.tensors.as_ref().map_or(&[][..], |t| &t.shards);
        let fetch = |piece: &Piece| {
            let bytes = source.try_read_range(&shards[piece.shard].file, piece.bytes.clone())?;
            bytes.ok_or_else(|| Error::unavailable("the server ignores Range requests"))
        };
        let row = self.tensor.read(self.index..self.index + 1, &fetch)?;
        let weight = |column| f64::from(row.weight(0, column));
        Ok((0..row.columns).map(weight).collect())
    }
}
