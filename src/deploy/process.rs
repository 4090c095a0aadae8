//! What every form of deployment comes down to.

use super::place::Place;

/// A server that a deployment starts. Its words may hold values that are [open](super::open).
#[derive(Clone, Debug, PartialEq)]
pub struct ProcessSpec {
    /// From the server's own program on, without what wraps it.
    pub argv: Vec<String>,
    pub place: Place,
}
