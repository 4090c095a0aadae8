//! Rust source as words and marks, without its comments, literals and test-only items.

const TEST_ONLY: [&str; 7] = ["#", "[", "cfg", "(", "test", ")", "]"];

pub fn is_word(token: &str) -> bool {
    token.starts_with(is_in_a_word)
}

fn is_in_a_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

pub fn tokens(mut source: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    while let Some(first) = source.chars().next() {
        let prose = prose_length(source);
        let length = prose.unwrap_or_else(|| match source.find(|c| !is_in_a_word(c)) {
            Some(0) if source.starts_with("::") => 2,
            Some(0) => first.len_utf8(),
            end => end.unwrap_or(source.len()),
        });
        if prose.is_none() && !first.is_whitespace() {
            tokens.push(&source[..length]);
        }
        source = &source[length..];
    }
    while let Some(start) = tokens.windows(7).position(|mark| mark == TEST_ONLY) {
        let end = start + item_length(&tokens[start..]);
        tokens.drain(start..end);
    }
    // An inline module counts as part of its file.
    for start in 0..tokens.len() {
        if let ["mod", _, "{", ..] = tokens[start..] {
            for at in start..start + item_length(&tokens[start..]) {
                if tokens[at] == "super" && tokens[at - 1] != "::" {
                    tokens[at] = "self";
                }
            }
        }
    }
    tokens
}

/// The length of the comment, string or character that `source` begins with.
fn prose_length(source: &str) -> Option<usize> {
    let through = |from: usize, end: &str| Some(from + source[from..].find(end)? + end.len());
    let raw = source.strip_prefix('b').unwrap_or(source).strip_prefix('r');
    if let Some(raw) = raw
        && let Some(text) = raw.trim_start_matches('#').strip_prefix('"')
    {
        let hashes = &raw[..raw.len() - text.len() - 1];
        return through(source.len() - text.len(), &format!("\"{hashes}"));
    }
    match source.as_bytes() {
        [b'/', b'/', ..] => through(2, "\n"),
        [b'/', b'*', ..] => through(2, "*/"),
        [b'\'', b'\\', ..] => through(3, "'"),
        [b'\'', ..] if source.chars().nth(2) == Some('\'') => through(1, "'"),
        [b'"', text @ ..] => {
            let mut at = 0;
            while text[at] != b'"' {
                at += if text[at] == b'\\' { 2 } else { 1 };
            }
            Some(at + 2)
        }
        _ => None,
    }
}

/// An item ends with its semicolon or its body, and a last field with what holds it.
fn item_length(tokens: &[&str]) -> usize {
    let mut depth = 0;
    for (at, token) in tokens.iter().enumerate() {
        match (*token, depth) {
            (";", 0) | ("}", 1) => return at + 1,
            ("}" | ")", 0) => return at,
            ("{" | "(" | "[", _) => depth += 1,
            ("}" | ")" | "]", _) => depth -= 1,
            _ => {}
        }
    }
    tokens.len()
}
