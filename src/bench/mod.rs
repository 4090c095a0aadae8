//! Whether speculation is worth it: timed runs of the pair beside the plain target.
