//! A few rows of a head's weights, and of the target's embedding beside them, by ranged reads.

use super::{Checkpoint, Names, TensorInfo};
use crate::error::{Error, Result};
use crate::source::Source;
use crate::support::threads;

/// Where in the embedding the rows are taken, as shares of it. The common tokens come first, and
/// the end is reserved or padding.
const EMBEDDING_PLACES: [f64; 4] = [0.004, 0.02, 0.1, 0.4];
const MOST_SAMPLE_BYTES: u64 = 64 << 10;
/// A copy in another precision is off by under 0.4%.
const MOST_ROUNDING: f64 = 0.01;

#[derive(Clone, Debug, Default)]
pub struct Samples {
    /// Each of the draft's sampled tensors, by name.
    pub values: Vec<(String, Vec<f64>)>,
    /// Absent unless both sides have an embedding, and of one width.
    pub embedding: Option<Likeness>,
    /// Why nothing could be read.
    pub fault: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub struct Likeness {
    /// The length of the difference, as a share of the longer side's.
    pub distance: f64,
    pub cosine: f64,
}

struct Row<'a> {
    side: (&'a Source, &'a Checkpoint),
    tensor: &'a TensorInfo,
    index: usize,
}

impl Likeness {
    fn of(ours: &[f64], theirs: &[f64]) -> Self {
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        let (a, b, both) = (dot(ours, ours), dot(theirs, theirs), dot(ours, theirs));
        let tiny = f64::MIN_POSITIVE;
        Self {
            distance: ((a + b - 2.0 * both).max(0.0) / a.max(b).max(tiny)).sqrt(),
            cosine: both / (a * b).sqrt().max(tiny),
        }
    }

    pub fn is_copy(self) -> bool {
        self.distance < MOST_ROUNDING
    }
}

/// A weight that is stored as plain rows of floats.
fn table<'a>(checkpoint: &'a Checkpoint, name: &str) -> Option<&'a TensorInfo> {
    let info = checkpoint.tensors.as_ref()?.get(name)?;
    let is_plain = info.dtype.precision().is_some();
    (is_plain && info.shape.len() == 2 && !info.bytes.is_empty() && !info.is_scattered())
        .then_some(info)
}

impl Samples {
    pub fn read(target: (&Source, &Checkpoint), draft: (&Source, &Checkpoint)) -> Self {
        let Some(head) = draft.1.model.as_ref().filter(|model| model.is_head()) else {
            return Self::default();
        };
        let mut groups: Vec<(String, Vec<Row>)> = Vec::new();
        for name in [head.input_projection(), Names::HEAD.to_owned()] {
            if let Some(tensor) = table(draft.1, &name) {
                let index = tensor.shape[0] / 10;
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
            .and_then(|m| table(target.1, &m.names.embedding()));
        let mut is_compared = false;
        if let Some(ours) = table(draft.1, &name) {
            let theirs = theirs.filter(|theirs| theirs.shape[1] == ours.shape[1]);
            let rows = ours.shape[0].min(theirs.map_or(usize::MAX, |t| t.shape[0]));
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
        let both = values.last().zip(theirs);
        Ok(Self {
            embedding: both.map(|((_, ours), (_, theirs))| Likeness::of(ours, &theirs)),
            values,
            fault: None,
        })
    }
}

impl Row<'_> {
    fn read(&self) -> Result<Vec<f64>> {
        let ((source, checkpoint), info) = (self.side, self.tensor);
        let precision = info.dtype.precision().expect("only plain rows are sampled");
        let size = precision.bytes() as u64;
        let start = info.bytes.start + (self.index * info.shape[1]) as u64 * size;
        // The same columns from either side, whatever its precision.
        let columns = (info.shape[1] as u64).min(MOST_SAMPLE_BYTES / 4);
        let shards = checkpoint.tensors.as_ref().map_or(&[][..], |t| &t.shards);
        let bytes =
            source.try_read_range(&shards[info.shard].file, start..start + columns * size)?;
        let bytes = bytes.ok_or_else(|| Error::unavailable("the server ignores Range requests"))?;
        Ok(bytes
            .chunks_exact(size as usize)
            .map(|value| precision.widen(value).into())
            .collect())
    }
}
