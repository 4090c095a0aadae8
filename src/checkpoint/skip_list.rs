//! What a quantisation's settings say of which modules are quantised.

use serde_json::Value;

use super::json::Section;
use super::scheme::Scheme;
pub use super::skip_entry::{Entry, Experts, Matching, Patterns, Plain};

/// Names of modules under one key, and how they are matched.
#[derive(Clone, Debug)]
pub struct ModuleList {
    pub key: &'static str,
    pub entries: Vec<Entry>,
    pub matching: Matching,
}

impl ModuleList {
    /// The modules that stay in floating point.
    pub(super) fn skipped(scheme: &Scheme, settings: &Section) -> Self {
        let under = |key: &&'static str| Self {
            key,
            entries: match *key {
                "dynamic" => exceptions(settings),
                "extra_config" => overridden(settings, |bits| bits >= 16),
                _ => texts(settings.get(key)),
            },
            matching: scheme.matching,
        };
        let mut lists = scheme.skip_keys.iter().map(under);
        let first = lists.find(|list| !list.entries.is_empty());
        let mut keys = scheme.skip_keys.iter();
        let stated = keys.find(|key| settings.get(key).is_some());
        first.unwrap_or_else(|| under(stated.unwrap_or(&scheme.skip_keys[0])))
    }

    /// The only modules to quantise, where the settings name them.
    pub(super) fn selected(scheme: &Scheme, settings: &Section) -> Option<Self> {
        let (key, plain, experts) = scheme.targets?;
        let value = settings.get(key)?;
        let entries = match value {
            Value::Object(groups) if key == "config_groups" => {
                let targets = groups.values().map(|group| texts(group.get("targets")));
                targets.flatten().collect()
            }
            Value::Object(modules) => modules.keys().map(Entry::new).collect(),
            Value::String(joined) => joined.split(',').map(Entry::new).collect(),
            _ => texts(Some(value)),
        };
        let is_blanket = entries.is_empty() || entries.iter().any(|e| e.text() == "Linear");
        let more = overridden(settings, |bits| bits < 16);
        (!is_blanket).then(|| Self {
            key,
            entries: [entries, more].concat(),
            matching: Matching {
                plain,
                patterns: Patterns::Expressions,
                experts,
            },
        })
    }

    pub fn names(&self, module: &str) -> bool {
        let mut entries = self.entries.iter();
        entries.any(|entry| entry.matches(module, self.matching))
    }

    /// Whether it names the module however its plain entries are matched.
    pub fn surely_names(&self, module: &str) -> bool {
        let strict = Matching {
            plain: Plain::Whole,
            ..self.matching
        };
        self.entries.iter().any(|e| e.matches(module, strict))
    }

    pub(super) fn patterns(&self) -> usize {
        let entries = self.entries.iter();
        entries.filter(|e| e.kind() != Patterns::None).count()
    }

    /// How to spare more modules, so that this list takes it.
    pub fn advice(&self) -> String {
        let how = match (self.key, self.matching.patterns, self.matching.plain) {
            ("dynamic", ..) => ", with an expression after `-:` that covers the whole layer",
            ("extra_config", ..) => ", each with `bits` of 16",
            (_, Patterns::None, Plain::Whole) => {
                ", each by its whole name: no wildcard or part of a name is read there"
            }
            (_, Patterns::None, _) => ", or the name of their layer: no wildcard is read there",
            (_, Patterns::Globs | Patterns::GlobsOfAPart, _) => {
                ", best with a pattern that ends in `*` and covers the whole layer"
            }
            (_, Patterns::Expressions, _) => {
                ", best with a pattern that begins with `re:` and covers the whole layer"
            }
        };
        format!("add them to `{}`{how}", self.key)
    }
}

/// The strings of a list, or of a list of lists.
fn texts(value: Option<&Value>) -> Vec<Entry> {
    let items = value.and_then(Value::as_array).into_iter().flatten();
    let items = items.flat_map(|item| item.as_array().map_or(std::slice::from_ref(item), |v| v));
    items.filter_map(Value::as_str).map(Entry::new).collect()
}

/// GPTQ marks its exceptions with `-:` among the keys of `dynamic`.
fn exceptions(settings: &Section) -> Vec<Entry> {
    let dynamic = settings.section("dynamic");
    let keys = dynamic.iter().flat_map(Section::keys);
    keys.filter_map(|key| Some(Entry::new(format!("re:{}", key.strip_prefix("-:")?))))
        .collect()
}

/// AutoRound gives modules their own bits, each by its name or by an expression found in it.
fn overridden(settings: &Section, is_wanted: fn(u64) -> bool) -> Vec<Entry> {
    let modules = settings.get("extra_config").and_then(Value::as_object);
    let wanted = modules.into_iter().flatten();
    let wanted = wanted.filter(|(_, own)| own["bits"].as_u64().is_some_and(is_wanted));
    let entry = |name: &String| {
        if name.contains(|c: char| r"*+?^$()[]{}|\".contains(c)) {
            Entry::new(format!("re:.*(?:{name})"))
        } else {
            Entry::new(name)
        }
    };
    wanted.map(|(name, _)| entry(name)).collect()
}
