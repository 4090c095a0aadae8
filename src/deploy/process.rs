//! What every form of deployment comes down to.

use super::place::Place;
use super::text::Text;

/// A server that a deployment starts. Its words may hold values that are [open](super::open).
#[derive(Clone, Debug, PartialEq)]
pub struct ProcessSpec {
    /// From the server's own program on, without what wraps it.
    pub argv: Vec<Text>,
    pub place: Place,
}
