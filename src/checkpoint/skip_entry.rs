//! One entry of a list of unquantised modules, and the ways to match it.

use std::sync::{Arc, OnceLock};

const MOST_PATTERN_BYTES: usize = 1 << 15;
const MOST_BACKTRACKING: usize = 10_000;

/// How the entries of a list are matched with a module's name.
#[derive(Clone, Copy, Debug)]
pub struct Matching {
    pub plain: Plain,
    pub patterns: Patterns,
    pub experts: Experts,
}

/// What an entry that is no pattern must be of a module's name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Plain {
    Whole,
    Start,
    PartOrFirstParts,
    /// Any run of parts.
    Parts,
    LastParts,
    Substring,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Patterns {
    None,
    Globs,
    /// A glob may also match one part between dots.
    GlobsOfAPart,
    /// Python's, after `re:`.
    Expressions,
}

/// All the routed experts of a layer are one module to an engine. This is what names it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Experts {
    /// The name that ends in `experts`.
    Together,
    First,
    /// That name, or an entry for any expert.
    Any,
}

#[derive(Clone, Debug)]
pub struct Entry {
    text: String,
    /// Compiled when it is first used, which for most targets is never. Copies share it.
    pattern: Arc<OnceLock<Option<Pattern>>>,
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
            pattern: Arc::default(),
        }
    }

    pub fn text(&self) -> &str {
        &self.text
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

    fn matches_as_a_pattern(&self, module: &str) -> bool {
        match self.pattern.get_or_init(|| self.compile()) {
            Some(Pattern::Regular(pattern)) => pattern.is_match(module.as_bytes()),
            Some(Pattern::Backtracking(pattern)) => pattern.is_match(module).unwrap_or(false),
            None => false,
        }
    }

    pub(super) fn matches(&self, module: &str, matching: Matching) -> bool {
        let text = &*self.text;
        let module = match (experts_of(module), matching.experts) {
            (Some(all), Experts::Any) if text.contains(all) && !text.starts_with("re:") => {
                return true;
            }
            (Some(all), Experts::Any | Experts::Together) => all,
            _ => module,
        };
        let mut parts = module.split('.');
        match (self.kind(), matching.patterns) {
            (Patterns::Globs, Patterns::Globs) | (Patterns::Expressions, Patterns::Expressions) => {
                return self.matches_as_a_pattern(module);
            }
            (Patterns::Globs, Patterns::GlobsOfAPart) => {
                return parts
                    .chain([module])
                    .any(|name| self.matches_as_a_pattern(name));
            }
            _ => {}
        }
        match matching.plain {
            Plain::Whole => module == text,
            Plain::Start => module.starts_with(text),
            Plain::PartOrFirstParts => {
                format!("{module}.").starts_with(&format!("{text}."))
                    || parts.any(|part| part == text)
            }
            Plain::Parts => {
                let run = text.strip_prefix("model.").unwrap_or(text);
                format!(".{module}.").contains(&format!(".{}.", run.trim_end_matches('.')))
            }
            Plain::LastParts => format!(".{module}").ends_with(&format!(".{text}")),
            Plain::Substring => module.contains(text),
        }
    }
}

/// For a routed expert, the name of all the experts of its layer.
pub(super) fn experts_of(module: &str) -> Option<&str> {
    Some(&module[..module.find(".experts.")? + ".experts".len()])
}
