//! What the families' descriptions are made of: the config's values, and the usual sublayers.

mod attention;
mod compressed;
mod config;
mod config_class;
mod feed_forward;
mod hyper_connection;
mod keys;
mod latent;
mod layer;
mod listed;
mod recurrence;
mod rope;
mod window;

pub use attention::Attention;
pub use config::{Config, usable};
pub use config_class::ConfigClass;
pub use feed_forward::EXPERT_KEYS;
pub use keys::{OF_ROPE, foreign_activation, foreign_keys, is_usual, unknown_keys};
pub use layer::{Layer, Role};
pub use listed::listed;
pub use recurrence::HeadKeys;
pub use window::{DEFAULT_FULL_LAYERS, DEFAULT_WINDOW, Sliding};
