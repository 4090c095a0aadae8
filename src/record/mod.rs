//! Records: what was established about a pair, kept beside its pair file.

pub mod artifacts;
pub mod availability;
pub mod bundle;
pub mod changes;
mod format;
mod head;
mod history;
mod ledger;
mod log;
mod new;
mod seal;
pub mod settings;
mod stored;

pub use format::{Record, Restores, Tool};
pub use history::History;
pub use ledger::{Ledger, Locked, is_unfinished};
pub use log::LogEntry;
pub use stored::{Fault, Stored};
