//! The drafts that fill a whole block in one pass: DFlash, and those that add to its layers.

mod attention;
mod draft;
mod features;
mod keys;
mod wiring;

pub use attention::Mask;
pub use draft::{Anchor, Dflash, Variant};
pub use features::{FEATURES, Feature};
pub use keys::{BlockKeys, Place, Stated};
pub use wiring::BlockWiring;
