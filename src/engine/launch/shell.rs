//! Finds the engine's own arguments in a line of shell. Nothing is run, and no variable is read
//! but those that the line itself sets.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::engine::flags::is_flag;
use crate::engine::{Product, Version};

const MOST_NESTING: usize = 3;

static CONTINUATION: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\[ \t]*(\r?\n|$)"));
static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\$(?:\{(\w+)(?::?-([^}]*))?\}|(\w+))"));
static ASSIGNMENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?s)^(?:-e|--env=)?([A-Z_][A-Za-z0-9_]*)=(.*?);?$"));
static END_OF_COMMAND: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(\d?>|<|&|\||;)"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the patterns are constants")
}

#[derive(Debug, Default)]
pub struct Invocation {
    pub product: Option<Product>,
    /// From the tag of an image.
    pub version: Option<Version>,
    pub arguments: Vec<String>,
    pub variables: BTreeMap<String, String>,
    /// Folders that docker shows inside the container: outside, then inside.
    mounts: Vec<(String, String)>,
}

impl Invocation {
    pub fn parse(line: &str) -> Result<Self, String> {
        let mut invocation = Self::default();
        invocation.read(line, MOST_NESTING)?;
        Ok(invocation)
    }

    /// The path outside the container of one that the engine is given.
    pub fn outside(&self, path: &str) -> String {
        let mapped = self.mounts.iter().filter_map(|(outside, inside)| {
            let rest = path.strip_prefix(inside.trim_end_matches('/'))?;
            (rest.is_empty() || rest.starts_with('/'))
                .then(|| (rest.len(), format!("{outside}{rest}")))
        });
        mapped
            .min()
            .map_or_else(|| path.to_owned(), |(_, path)| path)
    }

    fn read(&mut self, line: &str, depth: usize) -> Result<(), String> {
        let words =
            shlex::split(&CONTINUATION.replace_all(line, " ")).ok_or("a quote is not closed")?;
        // A line that was folded into one keeps its backslashes, each now before a space.
        let words: Vec<&str> = words
            .iter()
            .map(|word| word.trim())
            .filter(|w| !w.is_empty())
            .collect();
        let mut image = None;
        for (at, word) in words.iter().enumerate() {
            let (before, after) = (words[at.saturating_sub(1)], &words[at + 1..]);
            let program = word.rsplit('/').next().unwrap_or(word);
            let entry = match (program, after.first().copied()) {
                ("sglang", Some("serve")) => Some((Product::Sglang, &after[1..])),
                ("vllm", Some("serve")) => Some((Product::Vllm, &after[1..])),
                ("sglang.launch_server" | "-msglang.launch_server", _) => {
                    Some((Product::Sglang, after))
                }
                ("vllm.entrypoints.openai.api_server", _) => Some((Product::Vllm, after)),
                _ => None,
            };
            if let Some((product, arguments)) = entry {
                self.take(product, arguments);
                return Ok(());
            }
            let word = self.expand(word);
            if let Some(mount) = word
                .strip_prefix("--volume=")
                .or(["-v", "--volume"].contains(&before).then_some(&word))
            {
                let mut parts = mount.split(':').map(str::to_owned);
                self.mounts.extend(parts.next().zip(parts.next()));
            } else if word.contains(' ') && ["-c", "-lc", "-ec"].contains(&before) && depth > 0 {
                return self.read(words[at], depth - 1);
            } else if let Some(found) = ASSIGNMENT.captures(&word) {
                self.variables
                    .insert(found[1].to_owned(), found[2].to_owned());
            } else if let Some((name, tag)) = image_of(&word).filter(|_| before != "--name") {
                self.version = Version::parse(tag);
                image = name.contains("vllm").then_some(after);
            }
        }
        // vLLM's image starts the server itself.
        if let Some(arguments) = image {
            self.take(
                Product::Vllm,
                arguments.strip_prefix(&["serve"]).unwrap_or(arguments),
            );
        }
        Ok(())
    }

    fn take(&mut self, product: Product, words: &[&str]) {
        self.product = Some(product);
        for word in words
            .iter()
            .take_while(|word| !END_OF_COMMAND.is_match(word))
        {
            let expanded = self.expand(word.trim_end_matches(';'));
            // An unquoted variable may hold several flags.
            match shlex::split(&expanded).filter(|_| word.starts_with('$') && is_flag(&expanded)) {
                Some(words) => self.arguments.extend(words),
                None => self.arguments.push(expanded),
            }
            if word.ends_with(';') {
                break;
            }
        }
    }

    fn expand(&self, word: &str) -> String {
        let value = |found: &Captures| {
            let name = found
                .get(1)
                .or(found.get(3))
                .map_or("", |name| name.as_str());
            let set = self.variables.get(name).map(String::as_str);
            let here = (name == "PWD").then_some(".");
            set.or(found.get(2).map(|default| default.as_str()))
                .or(here)
                .unwrap_or(&found[0])
                .to_owned()
        };
        VARIABLE
            .replace_all(&word.replace("$(pwd)", "."), value)
            .into_owned()
    }
}

/// The name and tag of an engine's container image.
fn image_of(word: &str) -> Option<(&str, &str)> {
    let (owner, last) = word.rsplit_once('/')?;
    let (name, tag) = last.split_once(':').unwrap_or((last, ""));
    // Other publishers number their images in their own ways.
    let is_official = owner.ends_with("lmsysorg") || owner.ends_with("vllm");
    let is_engine = name == "sglang" || name == "vllm" || name.starts_with("vllm-openai");
    is_engine.then_some((name, if is_official { tag } else { "" }))
}
