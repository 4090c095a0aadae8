//! How engines read each scheme's list of unquantised modules, unless their rules say otherwise.

use crate::checkpoint::quantisation::Quantisation;
use crate::checkpoint::skip_list::{Patterns, Plain, Reading, SkipList};

pub fn usual(quantisation: &Quantisation) -> SkipList<'_> {
    let (keys, plain, patterns): (&[&str], _, _) = match &*quantisation.scheme {
        "fp8" => (
            &["ignored_layers", "modules_to_not_convert"],
            Plain::Whole,
            Patterns::None,
        ),
        "compressed-tensors" => (&["ignore"], Plain::Whole, Patterns::Expressions),
        "modelopt" => (
            &["exclude_modules", "ignore"],
            Plain::Substring,
            Patterns::Globs,
        ),
        _ => (
            &["modules_to_not_convert"],
            Plain::Substring,
            Patterns::None,
        ),
    };
    SkipList {
        quantisation,
        reading: Reading {
            keys,
            plain,
            patterns,
            more: Vec::new(),
        },
    }
}
