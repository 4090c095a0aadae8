//! One entry of a list of unquantised modules, and the ways to match it.

use std::sync::OnceLock;

const MOST_PATTERN_BYTES: usize = 1 << 15;
const MOST_BACKTRACKING: usize = 10_000;

/// How one release of an engine reads one scheme's list.
#[derive(Clone, Debug)]
pub struct Reading {
    /// The first that has entries is the one read.
    pub keys: &'static [&'static str],
    pub plain: Plain,
    pub patterns: Patterns,
    /// Entries that come from the engine's environment.
    pub more: Vec<Entry>,
}

/// What an entry that is no pattern must be of a module's name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Plain {
    Whole,
    /// The whole, or one part between dots.
    WholeOrPart,
    /// Any run of parts.
    Parts,
    LastParts,
    Substring,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Patterns {
    None,
    Globs,
    /// Python's, after `re:`.
    Expressions,
}

#[derive(Clone, Debug)]
pub struct Entry {
    text: String,
    /// Compiled when it is first used, which for most targets is never.
    pattern: OnceLock<Option<Pattern>>,
}

#[derive(Clone, Debug)]
enum Pattern {
    Regular(regex::bytes::Regex),
    /// With look-around or a back-reference.
    Backtracking(fancy_regex::Regex),
}

impl Entry {
    pub fn new(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            pattern: OnceLock::new(),
        }
    }

    pub(super) fn kind(&self) -> Patterns {
        match &self.text {
            text if text.starts_with("re:") => Patterns::Expressions,
            text if text.contains(['*', '?', '[']) => Patterns::Globs,
            _ => Patterns::None,
        }
    }

    fn compile(&self) -> Option<Pattern> {
        let wildcards = [
            (r"\*", ".*"),
            (r"\?", "."),
            (r"\[!", "[^"),
            (r"\[", "["),
            (r"\]", "]"),
            (r"\-", "-"),
        ];
        let source = match self.text.strip_prefix("re:") {
            Some(expression) => format!("^(?:{expression})"),
            None => wildcards.iter().fold(
                format!("^{}$", regex::escape(&self.text)),
                |source, (escaped, meant)| source.replace(escaped, meant),
            ),
        };
        let mut regular = regex::bytes::RegexBuilder::new(&source);
        match regular
            .unicode(false)
            .size_limit(MOST_PATTERN_BYTES)
            .build()
        {
            Err(regex::Error::Syntax(_)) => {
                let mut builder = fancy_regex::RegexBuilder::new(&source);
                let built = builder.backtrack_limit(MOST_BACKTRACKING).build();
                built.ok().map(Pattern::Backtracking)
            }
            built => built.ok().map(Pattern::Regular),
        }
    }

    pub(super) fn matches_as_a_pattern(&self, module: &str) -> bool {
        match self.pattern.get_or_init(|| self.compile()) {
            Some(Pattern::Regular(pattern)) => pattern.is_match(module.as_bytes()),
            Some(Pattern::Backtracking(pattern)) => pattern.is_match(module).unwrap_or(false),
            None => false,
        }
    }

    pub(super) fn matches(&self, module: &str, reading: &Reading) -> bool {
        let text = &*self.text;
        let mut parts = module.split('.');
        if reading.patterns != Patterns::None && reading.patterns == self.kind() {
            let matches = |name| self.matches_as_a_pattern(name);
            return matches(module) || (reading.plain == Plain::WholeOrPart && parts.any(matches));
        }
        // All the experts of a layer are one module, which an entry for any of them spares.
        let experts = module
            .find(".experts.")
            .map(|at| &module[..at + ".experts".len()]);
        experts.is_some_and(|experts| text.contains(experts))
            || match reading.plain {
                Plain::Whole => module == text,
                Plain::WholeOrPart => module == text || parts.any(|part| part == text),
                Plain::Parts => {
                    let run = text
                        .strip_prefix("model.")
                        .unwrap_or(text)
                        .trim_end_matches('.');
                    format!(".{module}.").contains(&format!(".{run}."))
                }
                Plain::LastParts => format!(".{module}").ends_with(&format!(".{text}")),
                Plain::Substring => module.contains(text),
            }
    }
}
