//! Keeps tokens and keys out of everything that is printed or stored, and paths out of records.

mod files;
mod folders;
mod purpose;
mod replace;
mod structure;
#[cfg(test)]
mod tests;
mod text;

pub use files::{SettingsFile, holds_a_secret};
pub use folders::{lacks_folders, with_folders_hashed, without_folders};
pub use replace::REDACTED;

use self::purpose::KeyPath;
use self::replace::{redacted, starred};
use self::structure::Arguments;
use self::text::Kind;

/// Stars out the secrets of a pair file, keeping byte offsets so that spans still point at the
/// right place.
pub fn mask(text: &str) -> String {
    starred(text, structure::in_document(KeyPath::default(), text, 0))
}

/// The same for a few lines of any other file.
pub fn mask_excerpt(text: &str) -> String {
    starred(text, text::find(text, Kind::Prose))
}

/// A message, a reason or a whole file without its secrets.
pub fn redact(text: &str) -> String {
    redacted(text, text::find(text, Kind::Prose))
}

/// The value of the variable or key `name` without its secrets.
pub fn redact_value(name: &str, value: &str) -> String {
    redacted(
        value,
        structure::in_value(KeyPath::of_variable_or_key(name), value, 0),
    )
}

/// Redacts a list of command-line arguments, where a secret follows its flag.
pub fn redact_arguments(arguments: &[String]) -> Vec<String> {
    let mut list = Arguments::default();
    let redact_one = |word: &String| redacted(word, list.next(word));
    arguments.iter().map(redact_one).collect()
}

/// A message or a reason that is fit for a record.
pub fn publishable(text: &str) -> String {
    folders::prose_without_folders(&redact(text))
}

/// Redacts the arguments, and leaves out each flag whose values are secrets and nothing else.
/// Gives those flags too.
pub fn without_secret_flags(arguments: &[String]) -> (Vec<String>, Vec<String>) {
    let mut kept = Vec::new();
    let mut left_out = Vec::new();
    let redacted = redact_arguments(arguments);
    for group in redacted.chunk_by(|_, next| !next.starts_with('-')) {
        let (flag, joined) = group[0].split_once(['=', ' ']).unwrap_or((&group[0], ""));
        let is_secret = match (joined, &group[1..]) {
            (REDACTED, rest) => Some(rest),
            ("", rest @ [_, ..]) if rest.iter().all(|word| word == REDACTED) => Some(&[][..]),
            _ => None,
        };
        match is_secret.filter(|_| flag.starts_with('-')) {
            Some(rest) => {
                left_out.push(flag.to_owned());
                kept.extend(rest.iter().filter(|word| *word != REDACTED).cloned());
            }
            None => kept.extend_from_slice(group),
        }
    }
    (kept, left_out)
}
