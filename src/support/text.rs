//! Reading text as people save it, and writing it for people to read.

use std::borrow::Cow;
use std::fmt::Display;
use std::sync::LazyLock;

use encoding_rs::UTF_8;
use regex::Regex;

pub const BYTE_ORDER_MARK: &str = "\u{feff}";

/// As `decode_verbatim`, with the line ends that stored digests assume.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    decode_verbatim(bytes).map(|text| normalised(&text))
}

/// Decodes UTF-8, or UTF-16 with a byte-order mark, as Windows tools write it.
pub fn decode_verbatim(bytes: &[u8]) -> Result<Cow<'_, str>, String> {
    let (text, encoding, is_malformed) = UTF_8.decode(bytes);
    if is_malformed {
        let before = text.split(char::REPLACEMENT_CHARACTER).next();
        let line = normalised(before.unwrap_or_default()).split('\n').count();
        return Err(format!("line {line} is not {} text", encoding.name()));
    }
    if text.contains('\0') {
        return Err("it is not text: it holds NUL bytes".to_owned());
    }
    Ok(text)
}

/// For prose, in which a stray byte is no damage.
pub fn decode_lossy(bytes: &[u8]) -> String {
    normalised(&UTF_8.decode(bytes).0).replace('\0', "")
}

/// With line feeds alone, and no byte-order mark.
pub fn normalised(text: &str) -> String {
    static LINE_END: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("\r\n?").expect("the pattern is a constant"));
    // A tool that adds a mark to every file it saves may add a second.
    LINE_END
        .replace_all(text.trim_start_matches(BYTE_ORDER_MARK), "\n")
        .into()
}

/// Blanks what a repository could aim at a terminal or at a CI system's log. Byte offsets stay.
pub fn printable(text: &str) -> String {
    let mut clean = String::with_capacity(text.len());
    for character in text.chars() {
        if is_control(character) {
            clean.extend(std::iter::repeat_n('?', character.len_utf8()));
        } else {
            clean.push(character);
        }
    }
    without_commands(&clean)
}

/// With those that end a line or turn its direction round.
fn is_control(character: char) -> bool {
    (character.is_control() && !matches!(character, '\n' | '\t'))
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// GitHub Actions obeys a line that begins with `::`, and `##[` anywhere, as Azure does `##vso[`.
pub fn without_commands(text: &str) -> String {
    let defused = text.split_inclusive('\n').map(|line| {
        if line.trim_start().starts_with("::") {
            Cow::Owned(line.replacen("::", "?:", 1))
        } else {
            Cow::Borrowed(line)
        }
    });
    let text: String = defused.collect();
    text.replace("##[", "#?[").replace("##vso[", "#?vso[")
}

/// A JSON document as we print and store them, with a final newline.
pub fn json(document: &impl serde::Serialize) -> String {
    printable_json(&serde_json::to_string_pretty(document).expect("it has only string keys")) + "\n"
}

/// Why a text that holds git's conflict markers cannot be read.
pub fn merge_conflict(text: &str) -> Option<String> {
    let is_marker = |line: &str| ["<<<<<<<", ">>>>>>>"].iter().any(|m| line.starts_with(m));
    let line = 1 + text.lines().position(is_marker)?;
    Some(format!(
        "line {line} has the conflict marker of an unfinished merge"
    ))
}

/// The same JSON, with escapes for what `printable` would blank. It can only be inside a string.
fn printable_json(json: &str) -> String {
    let mut clean = String::with_capacity(json.len());
    for character in json.chars() {
        if is_control(character) {
            clean += &format!("\\u{:04x}", u32::from(character))
        } else {
            clean.push(character)
        }
    }
    clean
        .replace("##[", "#\\u0023[")
        .replace("##vso[", "#\\u0023vso[")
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
    let ending = match number {
        1 => "",
        _ if noun.ends_with("ch") => "es",
        _ => "s",
    };
    format!("{number} {noun}{ending}")
}

/// The candidate that `typed` is most likely a typo for.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(&typed, candidate), candidate))
        .filter(|(similarity, _)| *similarity > 0.8)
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
        assert_eq!(decode("\u{feff}\u{feff}a".as_bytes()).unwrap(), "a");
        assert_eq!(decode(b"\xFF\xFE\xFF\xFEa\0").unwrap(), "a");
        assert_eq!(decode(b"\xFF\xFEa\0\r\0\n\0").unwrap(), "a\n");
        assert_eq!(
            decode(b"a\ncaf\xE9").unwrap_err(),
            "line 2 is not UTF-8 text"
        );
    }

    #[test]
    fn only_prose_may_be_malformed() {
        let odd_length = b"\xFF\xFEa\0\n\0b";
        assert_eq!(
            decode(odd_length).unwrap_err(),
            "line 2 is not UTF-16LE text"
        );
        assert_eq!(decode_lossy(odd_length), "a\n\u{fffd}");
    }

    #[test]
    fn control_characters_are_blanked_in_place() {
        assert_eq!(printable("a\u{1b}[2J\u{9b}é\n"), "a?[2J??é\n");
        assert_eq!(
            printable("a::b\n  ::error::x ###[y]\u{202e}"),
            "a::b\n  ?:error::x ##?[y]???"
        );
    }

    #[test]
    fn escaped_json_holds_the_same_text() {
        let text = "\u{9b}\u{7f}\\##[a] ##vso[b]\u{202e}é";
        let json = printable_json(&serde_json::to_string(text).unwrap());
        assert_eq!(printable(&json), json);
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
    }
}
