//! Where words, lines and comments begin and end, by the look of the text alone.

use std::ops::Range;

/// A regular expression that is compiled once.
macro_rules! pattern {
    ($text:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            regex::Regex::new($text).expect("the pattern is a constant")
        });
        &*PATTERN
    }};
}
pub(super) use pattern;

pub fn line_start(text: &str, at: usize) -> usize {
    text[..at].rfind('\n').map_or(0, |end| end + 1)
}

/// What stands before `at` on its line.
pub fn before(text: &str, at: usize) -> &str {
    &text[line_start(text, at)..at]
}

/// The indentation before `at`, with a list's dash, if nothing else stands there.
pub fn lead(text: &str, at: usize) -> Option<&str> {
    Some(before(text, at)).filter(|lead| pattern!(r"^[ \t]*(?:- +)?$").is_match(lead))
}

pub fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// The quote that ends at `at`, with the backslashes that escape it.
pub fn quote_before(text: &str, at: usize) -> &str {
    let found = pattern!(r#"\\*["']$"#).find(before(text, at));
    found.map_or("", |quote| quote.as_str())
}

/// The last character before `at` that is not white space, a continuation or in a comment.
pub fn sign_before(text: &str, at: usize) -> Option<char> {
    let lines = text[..at].rsplit('\n');
    let mut contents = lines.map(|line| without_comment(line).trim_end_matches([' ', '\t', '\\']));
    contents.find_map(|line| line.chars().next_back())
}

pub fn without_comment(line: &str) -> &str {
    let mut signs = pattern!(r#""(?:[^"\\]|\\.)*"|'[^']*'|(?:^|[ \t]+)#"#).find_iter(line);
    let comment = signs.find(|sign| sign.as_str().ends_with('#'));
    line[..comment.map_or(line.len(), |sign| sign.start())].trim_end()
}

/// The end of the word at `start`, which is at one of `stops` outside quotes and brackets, or at the
/// end of the string or list that the word is in.
pub fn end_of_word(text: &str, start: usize, stops: &str) -> usize {
    let mut depth = 0_usize;
    let mut quote = None;
    let mut end = start;
    for token in pattern!(r#"(?s)\\*["']|\\.|[ \t]+#|."#).find_iter(&text[start..]) {
        let (token, after) = (token.as_str(), start + token.end());
        let is_outside = depth == 0 && quote.is_none();
        let ends_here = || pattern!(r"^(?:$|[\s,;)\]}&|])").is_match(&text[after..]);
        match token {
            _ if is_outside && token.ends_with(|c| stops.contains(c)) => break,
            _ if is_outside && token.len() > 1 && token.ends_with('#') => break,
            ")" | "]" | "}" if is_outside => break,
            ")" | "]" | "}" => depth = depth.saturating_sub(1),
            "(" | "[" | "{" => depth += 1,
            _ if quote == Some(token) => quote = None,
            _ if quote.is_some() || !token.ends_with(['"', '\'']) => {}
            _ if is_outside && end > start && ends_here() => break,
            _ => quote = Some(token),
        }
        if !token.trim().is_empty() {
            end = after;
        }
    }
    end
}

/// The end of what begins at `start`, with the lines below it that are indented past `column`.
pub fn end_of_block(text: &str, start: usize, column: usize) -> usize {
    let is_a_key = column == before(text, start).len();
    let mut end = start;
    let mut at = start;
    for line in text[start..].split_inclusive('\n') {
        let content = without_comment(line);
        let depth = indentation(content).len();
        // A key's list may stand right under it.
        let is_its_list = is_a_key && depth == column && content[depth..].starts_with("- ");
        if at == start || depth > column || (is_its_list && text[..end].ends_with(':')) {
            end = at + content.len();
        } else if !content.is_empty() {
            break;
        }
        at += line.len();
    }
    end
}

/// What separates the word that ends at `end` from the next.
pub fn gap_after(text: &str, end: usize) -> Range<usize> {
    let gap = pattern!(r"^[ \t]*,?(?:[ \t]*(?:\\+|#.*)?\n)*[ \t]*(?:- +)?").find(&text[end..]);
    end..end + gap.map_or(0, |gap| gap.end())
}

/// What separates the word at `start` from the one before, as far back as one line break.
pub fn gap_before(text: &str, start: usize) -> Range<usize> {
    let from = line_start(text, line_start(text, start).saturating_sub(1));
    let gap = pattern!(r",?(?:(?:[ \t]*\\+)?\n[ \t]*(?:- +)?|[ \t]*)$").find(&text[from..start]);
    gap.map_or(start, |gap| from + gap.start())..start
}
