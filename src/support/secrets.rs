//! Keeps tokens and keys out of everything that is printed or stored, and paths out of records.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::digest::{Digest, is_hex};

/// A flag, variable or query parameter whose value is a secret. `--draft-tokens` is not one.
const SECRET_NAME: &str = r"(?i:(?:api|access|secret|auth)[-_]?(?:key|token)(?:s|[-_]id)?|hf[-_]token|password|passwd|pwd|secret|credentials?|signature|[?&](?:sig|jwt)|[-_?&](?:key|token))";

/// The group that took part in a match is the secret.
static SECRETS: LazyLock<Regex> = LazyLock::new(|| {
    let patterns = [
        // Two items of a list: "--api-key", "VALUE".
        format!(r#"--[\w-]*{SECRET_NAME}["']\s*,?\s*(?:#.*\s*)*["']([^"'\n]+)"#),
        format!(r#"--[\w-]*{SECRET_NAME} +([^-\s"'][^\s"']*)"#),
        format!(r#"{SECRET_NAME}(?:=| *= *["'])([^\s"'&]+)"#),
        r#"(?m)^\s*(?:key|token) *= *["']([^"'\n]+)"#.to_owned(),
        // JSON, YAML and headers.
        format!(r#"{SECRET_NAME}\\?["']?: *\\?["']?([^\s"'\\,}}]+)"#),
        r#"(?i:\btoken|"key|"auth\w*)\\?"?: *\\?"([^"\\]+)"#.to_owned(),
        r#"\b(?:Bearer|Basic) +([\w.~+/=-]{4,})"#.to_owned(),
        r"://([^/\s@]+)@".to_owned(),
        r#"\btoken=([^\s"'&]+)"#.to_owned(),
        r"\b((?:hf_|gh[pousr]_|github_pat_|glpat-|AKIA)\w{16,})".to_owned(),
    ];
    Regex::new(&patterns.join("|")).expect("the patterns are constants")
});

static SECRET_FLAG: LazyLock<Regex> = LazyLock::new(|| {
    // argparse takes the beginning of a flag for the whole.
    Regex::new(&format!(
        r"^-[\w.-]*{SECRET_NAME}$|^--(admin[-_]?)?(a|ap|api[-_]?(ke?)?)$"
    ))
    .expect("the pattern is a constant")
});

static SECRET_VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)(key|token|secret|password|passwd|credentials?|(^|_)(pass|pwd|pat|auth|headers|dsn|cookie))(_|\d|$)")
        .expect("the pattern is a constant")
});

/// The folders of an absolute path that starts a word or follows `=`, a quote or a bracket.
static ABSOLUTE_FOLDERS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"(^|[\s="'`(,\[]|[a-z]{3}:)(?:file://)?(?:~|[A-Za-z]:)?[/\\](?:[^\s"'`,/\\]+[/\\]+)*([^\s/\\])"#,
    )
    .expect("the pattern is a constant")
});

const REDACTED: &str = "REDACTED";

/// Stars out secrets, keeping byte offsets so that spans still point at the right place.
pub fn mask(text: &str) -> String {
    replace(text, |secret| "*".repeat(secret.len()))
}

/// Replaces secrets with a fixed word, which does not give away their length.
pub fn redact(text: &str) -> String {
    replace(text, |_| REDACTED.to_owned())
}

/// Keeps only the last name of each absolute path: the rest describes somebody's machine.
fn without_folders(text: &str) -> String {
    // A whole argument that is a path may have spaces in it.
    if text.starts_with('/')
        && let Some(name) = std::path::Path::new(text).file_name()
    {
        return format!(".../{}", name.display());
    }
    ABSOLUTE_FOLDERS.replace_all(text, "$1.../$2").into_owned()
}

/// Text that is fit for a record.
pub fn publishable(text: &str) -> String {
    without_folders(&redact(text))
}

/// As `publishable`, with a few digits of the whole text's digest in place of the first folders, so
/// that a setting which moves to another folder is seen to change.
pub fn publishable_setting(text: &str) -> String {
    let whole = redact(text);
    // A list of paths, as in PYTHONPATH.
    let parts: Vec<String> =
        match whole.contains(":/") && !whole.contains("://") && !whole.contains('"') {
            true => whole.split(':').map(without_folders).collect(),
            false => vec![without_folders(&whole)],
        };
    match parts.join(":") {
        same if same == whole => same,
        cut => cut.replacen(
            ".../",
            &format!("...{:.8}/", Digest::sha256(whole.as_bytes()).hex()),
            1,
        ),
    }
}

/// The value of an environment variable, fit for a record.
pub fn publishable_variable(name: &str, value: &str) -> String {
    let is_a_setting = value.len() <= 5
        && (value.parse::<f64>().is_ok() || value.to_lowercase().parse::<bool>().is_ok());
    match SECRET_VARIABLE.is_match(name) && !is_a_setting {
        true => REDACTED.to_owned(),
        false => publishable_setting(value),
    }
}

pub fn is_redacted(text: &str) -> bool {
    text.contains(REDACTED)
}

/// Whether `publishable_setting` has cut a path in this text short.
pub fn lacks_folders(text: &str) -> bool {
    let is_cut = |rest: &str| {
        rest.split_once('/')
            .is_some_and(|(digits, _)| is_hex(digits, 8))
    };
    text.split("...").skip(1).any(is_cut)
}

/// Leaves out each flag that takes a secret, with its values, and redacts the rest.
pub fn without_secret_flags(arguments: &[String]) -> Vec<String> {
    let mut is_secret = false;
    let kept = arguments.iter().filter(|argument| {
        // A key may begin with a dash, but a short flag has at most three letters.
        let name = argument.split(['=', '.']).next().unwrap_or_default();
        if name.starts_with("--") || (name.starts_with('-') && name.len() <= 4) {
            is_secret = SECRET_FLAG.is_match(argument.split('=').next().unwrap_or(argument));
        }
        !is_secret
    });
    kept.map(|argument| redact(argument)).collect()
}

/// Redacts a list of command-line arguments, where a secret follows its flag.
pub fn redact_arguments(arguments: &[String]) -> Vec<String> {
    let mut after_secret_flag = false;
    let redact_one = |argument: &String| {
        if after_secret_flag && !argument.starts_with("--") {
            return REDACTED.to_owned();
        }
        after_secret_flag = SECRET_FLAG.is_match(argument);
        redact(argument)
    };
    arguments.iter().map(redact_one).collect()
}

fn replace(text: &str, with: impl Fn(&str) -> String) -> String {
    let replace_one = |captures: &Captures| {
        let whole = captures.get_match();
        let secret = captures.iter().skip(1).flatten().next().unwrap_or(whole);
        let before = &text[whole.start()..secret.start()];
        let after = &text[secret.end()..whole.end()];
        format!("{before}{}{after}", with(secret.as_str()))
    };
    SECRETS.replace_all(text, replace_one).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_starred_in_place() {
        for text in [
            r#"args = ["--api-key", "s3cret"]"#,
            "args = [\n  '--admin-api-key', # ours\n  's3cret',\n]",
            r#"args = ["--api-key=s3cret"]"#,
            r#"args = ["--hf-token s3cret"]"#,
            r#"token = "s3cret""#,
            "HF_TOKEN=s3cret",
            "see token=s3cret",
            r#"{"aws_access_key_id":"s3cret","pwd":"s3cret"}"#,
            r#"{"hf_token":"s3cret", "password": "s3cret", "token": "s3cret"}"#,
            r#"args = ["{\"api_key\": \"s3cret\"}"]"#,
            "Authorization: Bearer s3cret",
            "https://example.com/x?sig=s3cret&jwt=s3cret",
            "https://me:s3cret@example.com/x",
            "https://example.com/x?a=1&token=s3cret",
            "hf_s3cretABCDEFGHIJKLMNOP",
        ] {
            let masked = mask(text);
            assert!(!masked.contains("s3cret"), "{masked}");
            assert_eq!(masked.len(), text.len());
        }
    }

    #[test]
    fn ordinary_settings_stay() {
        for text in [
            r#"args = ["--speculative-num-draft-tokens", "4", "--speculative-token-map=x.pt"]"#,
            "draft_tokens = 4",
            r#"{"num_speculative_tokens": 3}"#,
            "max_new_tokens=48",
            "https://example.com/a@b",
        ] {
            assert_eq!(mask(text), text);
        }
    }

    #[test]
    fn absolute_paths_lose_their_folders() {
        for (text, expected) in [
            ("/srv/My Files/chat.jinja", ".../chat.jinja"),
            ("see:/srv/me/a [/srv/me/b]", "see:.../a [.../b]"),
            (
                "--download-dir=/srv/me/models/",
                "--download-dir=.../models/",
            ),
            (r#"{"model": "~/a/b"}"#, r#"{"model": ".../b"}"#),
            (r"see C:\me\notes.txt", "see .../notes.txt"),
            (
                "a / b, ../c/d, https://example.com/e",
                "a / b, ../c/d, https://example.com/e",
            ),
        ] {
            assert_eq!(without_folders(text), expected);
        }
    }

    #[test]
    fn a_variable_is_a_secret_by_any_word_of_its_name() {
        for name in [
            "SECRET_KEY_BASE",
            "HF_TOKEN_2",
            "GITHUB_PAT",
            "REDIS_PASS",
            "MYSQL_PWD",
            "AWS_ACCESS_KEY_ID",
            "OTLP_HEADERS",
        ] {
            assert_eq!(publishable_variable(name, "s3cret"), REDACTED, "{name}");
        }
        for (name, value) in [
            ("MAX_PER_TOKEN", "1"),
            ("TOKENIZERS_PARALLELISM", "false"),
            ("VLLM_PATCH", "x"),
        ] {
            assert_eq!(publishable_variable(name, value), value);
        }
    }

    #[test]
    fn a_setting_hides_its_folders_and_still_changes_with_them() {
        for text in [
            "/srv/me/chat.jinja",
            "$X:/srv/me/lib:/opt/lib",
            r#"{"a":"/srv/me/x"}"#,
        ] {
            let cut = publishable_setting(text);
            assert!(!cut.contains("srv") && lacks_folders(&cut), "{cut}");
            assert_eq!(publishable_setting(&cut), cut);
            assert_ne!(publishable_setting(&text.replace("me", "you")), cut);
        }
    }

    #[test]
    fn every_value_of_a_secret_flag_is_redacted() {
        let arguments = ["--api-key", "one", "two", "--dtype", "auto"].map(String::from);
        let expected = ["--api-key", REDACTED, REDACTED, "--dtype", "auto"];
        assert_eq!(redact_arguments(&arguments), expected);
    }
}
