//! KV compaction: keeps the rows of the accepted path and drops the rest of the tree.

/// Moves the row of path node `j` to slot `cached + j`. A node at depth `j` was already rotated
/// for that position. The path ascends, so no row is overwritten before it is moved.
pub fn compact(rows: &mut [f32], columns: usize, cached: usize, path: &[usize]) {
    for (depth, node) in path.iter().enumerate() {
        let from = (cached + node) * columns;
        rows.copy_within(from..from + columns, (cached + depth) * columns);
    }
}
