//! Finds the fix: searches on some texts for a better way to read the draft, and believes it only if
//! it is better on others too. However many ways are tried, only the last one or two are put to the test.

mod assistant;
mod block;
mod causes;
mod change;
mod confirmation;
mod edits;
mod examination;
mod hidden_state;
mod mtp;
mod search;
mod taps;
mod template;
mod texts;
mod token_map;

pub use examination::{Examination, layers_to_keep};
pub use template::templated;
pub use texts::{STREAMED_STATES, Texts};
