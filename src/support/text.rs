//! Reading text as people save it, and writing it for people to read.

use std::fmt::Display;

/// Decodes UTF-8, or UTF-16 with a byte-order mark, as Windows tools write it.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = rest.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16(&units).map_err(|_| "it is not valid UTF-16".to_owned())
    };
    match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => match str::from_utf8(rest) {
            Ok(text) if text.contains('\0') => Err("it is not text: it holds NUL bytes".to_owned()),
            Ok(text) => Ok(text.to_owned()),
            Err(error) => {
                let before = &rest[..error.valid_up_to()];
                let line = 1 + before.iter().filter(|&&byte| byte == b'\n').count();
                Err(format!("line {line} is not UTF-8 text"))
            }
        },
    }
    .map(|text| match text.contains('\r') {
        true => text.replace("\r\n", "\n").replace('\r', "\n"),
        false => text,
    })
}

/// Blanks the control characters that a repository could aim at a terminal. Byte offsets stay.
pub fn printable(text: &str) -> String {
    let mut clean = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() && !matches!(character, '\n' | '\t') {
            clean.extend(std::iter::repeat_n('?', character.len_utf8()));
        } else {
            clean.push(character);
        }
    }
    clean
}

pub fn join(items: impl IntoIterator<Item = impl Display>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    items.join(", ")
}

/// The first few items, and a count of the rest.
pub fn some_of(items: &[impl Display]) -> String {
    const SHOWN: usize = 4;
    match items.len().saturating_sub(SHOWN) {
        0 => join(items),
        rest => format!("{} and {rest} more", join(&items[..SHOWN])),
    }
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The candidate that `typed` is most likely a slip for.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(&typed, candidate), candidate))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// A share from 0 to 1, in whole percent.
pub fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_and_line_endings_do_not_change_the_text() {
        assert_eq!(decode(b"\xEF\xBB\xBFa\r\nb\r").unwrap(), "a\nb\n");
        assert_eq!(decode(b"\xFF\xFEa\0\r\0\n\0").unwrap(), "a\n");
        assert_eq!(
            decode(b"a\ncaf\xE9").unwrap_err(),
            "line 2 is not UTF-8 text"
        );
    }

    #[test]
    fn control_characters_are_blanked_in_place() {
        assert_eq!(printable("a\u{1b}[2J\u{9b}é\n"), "a?[2J??é\n");
    }
}
