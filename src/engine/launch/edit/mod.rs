//! Changes the settings of deployed servers by editing their files. An edit is kept only if the
//! files then read back as it intended.

mod change;
mod plan;
mod propose;
#[cfg(test)]
mod tests;
mod view;
mod watch;

pub use change::{Change, Name};
pub use plan::{Left, Outcome, Plan};
pub use watch::Goal;
