//! How many rows, one for each token, are taken at a time.

/// Rows of a long text that go through a sublayer together, which bounds the scratch memory.
pub const CHUNK_ROWS: usize = 512;
/// Rows that go through an output head together.
pub const SCORED_ROWS: usize = 64;

/// `rows` rows in chunks, each as its first row and its length.
pub fn chunks(rows: usize, most: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..rows)
        .step_by(most)
        .map(move |first| (first, most.min(rows - first)))
}
