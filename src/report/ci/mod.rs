//! The report in the forms that CI systems show. Each is made from the JSON report alone.

mod findings;
mod github;
mod junit;
mod markdown;
mod place;
mod sarif;

pub use findings::findings_of;
pub use github::github;
pub use junit::junit;
pub use markdown::markdown;
pub use sarif::sarif;
