//! Finds secrets in text that has no structure of its own: a sentence, a URL, a header or a
//! connection string.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::purpose::{KeyPath, Purpose, is_a_login, is_generated, is_no_word};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Written for people, where a word after "token:" is seldom a token.
    Prose,
    /// Written for a program.
    Value,
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is a constant")
}

/// Keys that their issuers mark.
static SHAPES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?-u:\b)(?:(?:hf|gh[pousr]|gsk|[sr]k_live|api_org)_[A-Za-z0-9]{20,}",
        r"|(?:github_pat_|glpat-|nvapi-|xox[abprs]-|AIza|ya29\.|dckr_pat_)[A-Za-z0-9_-]{20,}",
        r"|sk-(?:[A-Za-z0-9_]+-)*[A-Za-z0-9_]{20,}[A-Za-z0-9_-]*|A[KS]IA[A-Z0-9]{16,}",
        r"|eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*)",
        r#"|-----BEGIN [A-Z ]*PRIVATE KEY-----[^"'-]*(?:-----END [A-Z ]*-----)?"#,
    ))
});

static SCHEMES: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?-u:\b)(?i-u:bearer|basic) +([A-Za-z0-9_.~+/=-]+)"));

/// The path of a webhook or a bot, which is its key.
static HOOKS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?:[/.](?:web)?hooks?[A-Za-z0-9.-]*/|/bot[0-9]+:)([A-Za-z0-9_/@=-]+)")
});

/// `user:password@host`, with no scheme before it.
static BARE_LOGINS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?:^|[ \t\n"'=,])([A-Za-z0-9_.%-]*:[^ \t\n"'/:][^ \t\n",]*)@([A-Za-z0-9_.:(-]+)"#)
});

/// A host with a domain or a port, which no revision, release or image digest looks like.
static HOST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:[A-Za-z0-9.-]+(?:\.[a-z]{2,}|:[0-9]{2,5})(?:$|[^A-Za-z0-9])|(?:[0-9]+\.){3}[0-9]|(?:tcp|unix)\()",
    )
});

/// As curl takes a login.
static USER_FLAGS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:^|[ "'])(?:-[uU] *|--(?:proxy-)?user[ =]+)["']?([^ \t\n"']+)"#));

/// A name that might be a secret's, and what stands between it and its value.
static NAMES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"([A-Za-z0-9_.-]*",
        r"(?i-u:key|token|secret|pass|pw|auth|cred|sig|jwt|cookie|dsn|pat|sas|psk|webhook)",
        r#"[A-Za-z0-9_.-]*)\\?["']?( *= *| *:[ \t]*(?:\r?\n *- +)?| +(?:is +)?)"#,
    ))
});

/// Where a value with no quotes ends in a connection string, a query or a command.
static NEXT_SETTING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"[;&"'\n]|[, ] *[A-Za-z_][A-Za-z0-9_.-]*=[^=]| -"#));

pub fn find(text: &str, kind: Kind) -> Vec<Range<usize>> {
    let mut found = by_shape(text);
    for captures in BARE_LOGINS.captures_iter(text) {
        let login = &captures[1];
        let host = &captures[2];
        let is_a_name = host.chars().all(|c| c.is_ascii_lowercase() || c == '-');
        let is_one =
            HOST.is_match(host) || (kind == Kind::Value && is_a_name && !login.contains('/'));
        if is_one && !login.starts_with("mailto:") && !login.contains("://") {
            found.extend(captures.get(1).map(|login| login.range()));
        }
    }
    let mut from = 0;
    while let Some(captures) = NAMES.captures_at(text, from) {
        from = captures.get_match().end();
        if let Some(value) = named_value(text, from, &captures[1], &captures[2], kind) {
            from = value.end;
            found.push(value);
        }
    }
    found
}

/// Those that need no name to be known.
pub fn by_shape(text: &str) -> Vec<Range<usize>> {
    let after_a_scheme = SCHEMES
        .captures_iter(text)
        .filter_map(|captures| captures.get(1))
        .filter(|word| is_generated(word.as_str()) || is_base64(word.as_str()));
    let hooks = HOOKS
        .captures_iter(text)
        .filter_map(|captures| captures.get(1))
        .filter(|path| is_generated(path.as_str()));
    let users = USER_FLAGS
        .captures_iter(text)
        .filter_map(|captures| captures.get(1))
        .filter(|user| is_a_login(user.as_str()));
    let keys = SHAPES
        .find_iter(text)
        .chain(after_a_scheme)
        .chain(hooks)
        .chain(users);
    let logins = text
        .match_indices("://")
        .filter_map(|(at, _)| login(text, at));
    keys.map(|key| key.range()).chain(logins).collect()
}

/// A short `user:password` in base64 need have no digit, but it has capitals in its midst.
fn is_base64(word: &str) -> bool {
    let capitals = word.matches(|c: char| c.is_ascii_uppercase()).count();
    let is_mixed = capitals >= 3 && word.contains(|c: char| c.is_ascii_lowercase());
    word.len() >= 12 && word.len().is_multiple_of(4) && is_mixed && !word.contains(['-', '.'])
}

/// The user and password of the URL whose `://` is at `at`. A password may hold `/` and `@`.
fn login(text: &str, at: usize) -> Option<Range<usize>> {
    let rest = text[at + 3..].split("://").next()?;
    let word = rest.split([' ', '\t', '\n']).next()?;
    // A quote in the midst of a word is part of a password.
    let mut quotes = word.match_indices(['"', '\'']).map(|(at, _)| at);
    let closing = quotes.find(|at| {
        word[at + 1..]
            .chars()
            .next()
            .is_none_or(|c| ",:;)]}>\"'\r".contains(c))
    });
    let url = &word[..closing.unwrap_or(word.len())];
    let has_a_later_host = url
        .rsplit_once('@')
        .is_some_and(|(_, host)| HOST.is_match(host));
    let authority = url.split(['/', '?', '#']).next()?;
    let is_a_port = |digits: &str| digits.parse::<u16>().is_ok();
    let has_a_password = authority.split_once(':').is_some_and(|(user, after)| {
        !user.contains(['@', '['])
            && (user.is_empty() || !is_a_port(after) || (has_a_later_host && !user.contains('.')))
    });
    // Before these hosts stands a container's name, or git's own user.
    let names_no_login = ["abfs", "abfss", "wasb", "wasbs", "ssh"]
        .iter()
        .any(|scheme| text[..at].ends_with(scheme));
    let end = if has_a_password {
        url.rfind('@')?
    } else {
        authority.rfind('@').filter(|_| !names_no_login)?
    };
    Some(at + 3..at + 3 + end)
}

/// The value at `start`, if it is a secret.
fn named_value(
    text: &str,
    start: usize,
    name: &str,
    between: &str,
    kind: Kind,
) -> Option<Range<usize>> {
    let path = KeyPath::of(name);
    if path.purpose == Purpose::Setting {
        return None;
    }
    let sign = between.trim().chars().next().filter(|c| "=:".contains(*c));
    let (mut span, is_quoted) = extent(text, start, sign, kind);
    if name.eq_ignore_ascii_case("cookie") && sign == Some(':') && !is_quoted {
        let line = text[start..]
            .split(['"', '\'', '\n'])
            .next()
            .unwrap_or_default();
        if line.contains('=') {
            span.end = span.end.max(start + line.len());
        }
    }
    let value = &text[span.clone()];
    let is_given = sign.is_some() || name.starts_with("--");
    let is_certain = path.purpose == Purpose::Secret;
    // As in `vault-auth:8200`.
    let is_a_port = between == ":" && value.starts_with(|c: char| c.is_ascii_digit());
    let is_yaml = || text[span.end..].starts_with(['\n', '\r']) && name.contains(['-', '_']);
    let looks_so = match kind {
        // A commit after the word "key" is no key.
        _ if !is_given => is_generated(value) && value.contains(|c: char| c.is_ascii_uppercase()),
        _ if is_a_port && !is_generated(value) => false,
        Kind::Value => !value.starts_with("--"),
        Kind::Prose if is_certain && sign.is_some() && (is_quoted || between == "=") => true,
        Kind::Prose if is_certain => is_no_word(value) || (sign.is_some() && is_yaml()),
        Kind::Prose if is_quoted || sign != Some(':') => is_no_word(value),
        Kind::Prose => is_generated(value),
    };
    (looks_so && path.hides(value)).then_some(span)
}

/// How far the value at `start` reaches, and whether it is in quotes.
fn extent(text: &str, start: usize, sign: Option<char>, kind: Kind) -> (Range<usize>, bool) {
    let rest = &text[start..];
    if let Some(quote) = ["\\\"", "\"", "'"].iter().find(|q| rest.starts_with(**q)) {
        let start = start + quote.len();
        let inside = &rest[quote.len()..];
        let mut ends = inside.match_indices(quote).map(|(at, _)| at);
        let end = ends.find(|at| !inside[..*at].ends_with('\\'));
        let inside = &inside[..end.unwrap_or(inside.len())];
        return (
            start..start + inside.find('\n').unwrap_or(inside.len()),
            true,
        );
    }
    let scheme = ["bearer ", "basic ", "token ", "apikey "].iter().find(|s| {
        rest.get(..s.len())
            .is_some_and(|first| first.eq_ignore_ascii_case(s))
    });
    let start = start + scheme.map_or(0, |scheme| scheme.len());
    let rest = &text[start..];
    let length = match (kind, sign) {
        // ODBC puts a value in braces, and doubles a closing brace in it.
        (Kind::Value, Some('=')) if rest.starts_with('{') => {
            rest.replace("}}", "  ").find('}').map(|at| at + 1)
        }
        (Kind::Value, Some('=')) => NEXT_SETTING.find(rest).map(|next| next.start()),
        (Kind::Value, Some(_)) => rest.find(['"', '\'', '\n', ',', '}']),
        _ => rest.find(|c: char| c.is_whitespace() || "\"'`&;,})\\".contains(c)),
    };
    (start..start + length.unwrap_or(rest.len()), false)
}
