//! How the first release redacted a record, which took some settings for secrets. Its records are
//! never edited, so a pair file is compared with them in this spelling too.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::pair::EngineTable;
use crate::support::secrets::{REDACTED, with_folders_hashed};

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

pub fn redact(text: &str) -> String {
    let replace_one = |captures: &Captures| {
        let whole = captures.get_match();
        let secret = captures.iter().skip(1).flatten().next().unwrap_or(whole);
        let before = &text[whole.start()..secret.start()];
        format!("{before}{REDACTED}{}", &text[secret.end()..whole.end()])
    };
    SECRETS.replace_all(text, replace_one).into_owned()
}

/// As such a record is read today: without the secrets that it did keep.
pub fn engine(engine: &EngineTable) -> EngineTable {
    let mut after_secret_flag = false;
    let argument = |word: &String| {
        if after_secret_flag && !word.starts_with("--") {
            return REDACTED.to_owned();
        }
        after_secret_flag = SECRET_FLAG.is_match(word);
        with_folders_hashed(&redact(&redact(word)))
    };
    let variable = |(name, value): (&String, &String)| {
        let is_a_setting = value.len() <= 5
            && (value.parse::<f64>().is_ok() || value.to_lowercase().parse::<bool>().is_ok());
        let value = if SECRET_VARIABLE.is_match(name) && !is_a_setting {
            REDACTED.to_owned()
        } else {
            with_folders_hashed(&redact(value))
        };
        (name.clone(), value)
    };
    let written = EngineTable {
        args: engine.args.iter().map(argument).collect(),
        env: engine.env.iter().map(variable).collect(),
        ..engine.clone()
    };
    written.redacted()
}
