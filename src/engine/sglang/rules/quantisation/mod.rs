//! How SGLang's classes build the modules of a quantised model.

mod borrowed;
mod head_defects;
mod heads;
mod mtp;
mod schemes;
mod skip_list;

pub use head_defects::DEFECTS;

use crate::engine::forms::Forms;

pub static FORMS: Forms = Forms {
    rows: &[schemes::SCHEMES, mtp::MTP, heads::HEADS, borrowed::BORROWED],
    takes_the_targets_scheme: |_| false,
    reads: skip_list::read,
};
