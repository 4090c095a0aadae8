//! A file that the user names for a report or an export. It may replace an earlier one of its kind,
//! which is known by how it begins, and nothing else.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use regex::bytes::Regex;

use super::atomic;

/// A statement names draftlock only after its list of files.
const TELLING_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy)]
pub enum Output {
    Report,
    LaunchLine,
    Bundle,
    /// A bill of materials or an in-toto statement.
    Statement,
}

impl Output {
    /// Why `path` is not to be replaced by this.
    pub fn may_replace(self, path: &Path) -> Result<(), String> {
        if atomic::is_a_stream(path) || !path.exists() {
            return Ok(());
        }
        let mut start = Vec::new();
        File::open(path)
            .and_then(|file| file.take(TELLING_BYTES).read_to_end(&mut start))
            .map_err(|cause| format!("{} cannot be read: {cause}", path.display()))?;
        let (what, _) = self.marks();
        if start.trim_ascii().is_empty() || self.is_in(&start) {
            Ok(())
        } else {
            Err(format!(
                "{} exists, and is not {what} that draftlock wrote",
                path.display()
            ))
        }
    }

    pub fn is_in(self, file: &[u8]) -> bool {
        self.marks().1.iter().any(|pattern| {
            let pattern = Regex::new(&format!(r"\A(?:{pattern})"));
            pattern.expect("the patterns are constants").is_match(file)
        })
    }

    fn marks(self) -> (&'static str, &'static [&'static str]) {
        match self {
            Self::Report => (
                "a report",
                &[
                    r#"\{\s*"schema_version": [0-9]+,\s*"tool": \{\s*"name": "draftlock",[^}]*\},\s*"command""#,
                    r#"\{\s*"\$schema": "[^"]*sarif[^{]*\{\s*"tool": \{\s*"driver": \{\s*"name": "draftlock""#,
                    r#"<\?xml[^>]*>\s*<testsuites name="draftlock "#,
                    r"::(error|warning|notice) [^\n]*title=|((pass|fail|unproven): [^\n]*\n)+\z",
                    r"## draftlock ([a-z]+: (pass|fail|unproven|stopped with exit code [0-9])|bench|sweep|log)\r?\n",
                    r#"(?s)<!doctype html>.*"default-src 'none'[^>]*>\s*<title>draftlock "#,
                ],
            ),
            // One line and no more: a script with anything else in it is somebody's work.
            Self::LaunchLine => (
                "a launch line",
                &[
                    r"([A-Za-z0-9_]+=[^\n]* )?(python -m sglang\.launch_server|vllm serve) [^\n]*\n\z",
                ],
            ),
            Self::Bundle => ("a bundle", &[r"bundle\.json\x00"]),
            Self::Statement => (
                "a bill of materials or statement",
                &[
                    r#"\{\s*"bomFormat": "CycloneDX",[^\]]*"name": "draftlock""#,
                    r#"(?s)\{\s*"_type": "https://in-toto.io/.*"tool": "draftlock "#,
                ],
            ),
        }
    }
}
