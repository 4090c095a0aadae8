//! Finds the engine's own arguments and environment in a launch script.

use std::collections::{BTreeMap, BTreeSet};

use super::words::{Script, Variables, assignment};
use crate::engine::flags::is_flag;
use crate::engine::{Product, Version};
use crate::support::limits::{LAUNCH_LINE_BYTES, LAUNCH_NESTING};
use crate::support::text;

/// These may mention an engine without starting it.
const BYSTANDERS: [&str; 8] = [
    "echo", "printf", "pkill", "pgrep", "killall", "grep", "pip", "which",
];
const CONTAINERS: [&str; 3] = ["docker", "podman", "nerdctl"];

#[derive(Debug)]
pub struct Invocation {
    pub product: Product,
    pub arguments: Vec<String>,
    pub place: Place,
}

/// Where a command runs.
#[derive(Clone, Debug, Default)]
pub struct Place {
    pub environment: BTreeMap<String, String>,
    /// From the tag of an image.
    pub version: Option<Version>,
    /// Where `cd` led, outside a container.
    folder: Option<String>,
    /// Folders that a container is shown: outside, then inside.
    mounts: Vec<(String, String)>,
}

struct Shell {
    variables: Variables,
    exported: BTreeSet<String>,
    place: Place,
    depth: usize,
}

impl Invocation {
    pub fn parse(text: &str) -> Result<Option<Self>, String> {
        LAUNCH_LINE_BYTES.check(text.len())?;
        let decoded = text::decode(text.as_bytes())?;
        let text = without_fence(&decoded);
        let mut shell = Shell::new(Place::default(), 0);
        // A Dockerfile or a Compose file gives a command as a list.
        let list = text
            .trim()
            .trim_start_matches("CMD")
            .trim_start_matches("command:");
        let mut found = match serde_json::from_str::<Vec<String>>(list) {
            Ok(words) => shell.command(&words)?,
            Err(_) => shell.script(text)?,
        };
        match found.len() {
            0 | 1 => Ok(found.pop()),
            count => Err(format!("it starts {count} servers; give one at a time")),
        }
    }
}

impl Place {
    /// The path from here to one that the engine is given.
    pub fn outside(&self, path: &str) -> String {
        let mapped = self.mounts.iter().filter_map(|(outside, inside)| {
            let rest = path.strip_prefix(inside.trim_end_matches('/'))?;
            (rest.is_empty() || rest.starts_with('/'))
                .then(|| (rest.len(), format!("{outside}{rest}")))
        });
        let path = mapped
            .min()
            .map_or_else(|| path.to_owned(), |(_, path)| path);
        let path = match (path.strip_prefix("~/"), std::env::home_dir()) {
            (Some(rest), Some(home)) => home.join(rest).display().to_string(),
            _ => path,
        };
        let moved = self
            .folder
            .as_ref()
            .map(|folder| std::path::Path::new(folder).join(&path));
        moved
            .filter(|moved| moved.exists())
            .map_or(path, |moved| moved.display().to_string())
    }

    /// Takes note of one of a container's options.
    fn container_option(&mut self, option: &str, value: &str, host: &BTreeMap<String, String>) {
        let field = |names: &[&str]| {
            let mut fields = value.split(',').filter_map(|field| field.split_once('='));
            fields
                .find(|(name, _)| names.contains(name))
                .map(|(_, path)| path.to_owned())
        };
        match (option, value.split_once('=')) {
            ("-e" | "--env", Some((name, value))) => {
                self.environment.extend([(name.into(), value.into())])
            }
            ("-e" | "--env", None) => self
                .environment
                .extend(host.get(value).map(|v| (value.into(), v.clone()))),
            ("-v" | "--volume", _) => {
                let mut parts = value.split(':').map(str::to_owned);
                self.mounts.extend(parts.next().zip(parts.next()));
            }
            ("--mount", _) => self.mounts.extend(field(&["source", "src"]).zip(field(&[
                "target",
                "dst",
                "destination",
            ]))),
            _ => {}
        }
    }
}

impl Shell {
    fn new(place: Place, depth: usize) -> Self {
        let inherited = place.environment.iter();
        Self {
            variables: inherited
                .map(|(name, value)| (name.clone(), vec![value.clone()]))
                .collect(),
            exported: place.environment.keys().cloned().collect(),
            place,
            depth,
        }
    }

    fn script(&mut self, text: &str) -> Result<Vec<Invocation>, String> {
        let (mut script, mut found) = (Script::new(text), Vec::new());
        while let Some(words) = script.command(&mut self.variables)? {
            if !found.is_empty() && words.first().is_some_and(|word| is_flag(word)) {
                return Err(
                    "a line begins with a flag, so the one before it lacks its backslash".into(),
                );
            }
            found.extend(self.command(&words)?);
        }
        Ok(found)
    }

    fn assign(&mut self, word: &str) {
        if let Some((name, appends, value)) = assignment(word) {
            let old = self
                .variables
                .remove(name)
                .filter(|_| appends)
                .unwrap_or_default();
            self.variables
                .insert(name.to_owned(), vec![old.concat() + value]);
        }
    }

    fn command(&mut self, words: &[String]) -> Result<Vec<Invocation>, String> {
        let Some((first, rest)) = words.split_first() else {
            return Ok(Vec::new());
        };
        match &**first {
            "export" | "local" | "readonly" | "declare" => {
                rest.iter().for_each(|word| self.assign(word));
                let names = rest
                    .iter()
                    .map(|word| assignment(word).map_or(&**word, |(name, ..)| name));
                self.exported
                    .extend(names.filter(|_| first == "export").map(str::to_owned));
            }
            "unset" => self.variables.retain(|name, _| !rest.contains(name)),
            "cd" => self.place.folder = rest.first().map(|folder| self.place.outside(folder)),
            _ if words.iter().all(|word| assignment(word).is_some()) => {
                words.iter().for_each(|w| self.assign(w))
            }
            _ if BYSTANDERS.contains(&&**first) => {}
            _ => return self.program(words),
        }
        Ok(Vec::new())
    }

    /// Passes over whatever starts the engine, such as `sudo`, `uv run` or `docker run`.
    fn program(&self, words: &[String]) -> Result<Vec<Invocation>, String> {
        let mut place = self.place.clone();
        let exported = self
            .variables
            .iter()
            .filter(|(name, _)| self.exported.contains(*name));
        place.environment = exported
            .map(|(name, values)| (name.clone(), values.concat()))
            .collect();
        let started = |product, arguments: &[String], place| {
            Ok(vec![Invocation {
                product,
                arguments: arguments.to_vec(),
                place,
            }])
        };

        // The host's environment, once the words are a container's options.
        let (mut host, mut after_vllms_image) = (None, None);
        for (at, word) in words.iter().enumerate() {
            let (before, after) = (&*words[at.saturating_sub(1)], &words[at + 1..]);
            let program = word
                .rsplit('/')
                .next()
                .and_then(|name| name.split('@').next())
                .unwrap_or(word);
            match (program, after.first().map(String::as_str)) {
                ("sglang", Some("serve")) => return started(Product::Sglang, &after[1..], place),
                ("vllm", Some("serve")) => return started(Product::Vllm, &after[1..], place),
                ("sglang.launch_server" | "-msglang.launch_server", _) => {
                    return started(Product::Sglang, after, place);
                }
                ("vllm.entrypoints.openai.api_server", _) => {
                    return started(Product::Vllm, after, place);
                }
                _ if CONTAINERS.contains(&program) => {
                    host = Some(std::mem::take(&mut place.environment))
                }
                _ => {}
            }
            let starts_an_engine = [
                "sglang serve",
                "sglang.launch_server",
                "vllm serve",
                "vllm.entrypoints",
            ];
            if word.contains(' ') && starts_an_engine.iter().any(|start| word.contains(start)) {
                LAUNCH_NESTING.check(self.depth + 1)?;
                return Self::new(place, self.depth + 1).script(word);
            }
            if let Some(host) = &host {
                let (option, value) = word
                    .split_once('=')
                    .filter(|_| word.starts_with("--"))
                    .unwrap_or((before, word));
                place.container_option(option, value, host);
                if let Some((name, tag)) =
                    image_of(word).filter(|_| !["--name", "-v", "--volume"].contains(&before))
                {
                    place.version = Version::parse(tag);
                    after_vllms_image = name.contains("vllm").then_some(after);
                }
            }
            if let Some((name, _, value)) =
                assignment(word).filter(|_| host.is_none() || !is_flag(before))
            {
                place.environment.insert(name.to_owned(), value.to_owned());
            }
        }
        // vLLM's image starts the server itself.
        match after_vllms_image {
            Some([serve, arguments @ ..]) if serve == "serve" => {
                started(Product::Vllm, arguments, place)
            }
            Some(arguments @ [_, ..]) => started(Product::Vllm, arguments, place),
            _ => Ok(Vec::new()),
        }
    }
}

/// A line that is copied from a card's source comes between Markdown's backticks.
fn without_fence(text: &str) -> &str {
    let inside = || {
        let (_, rest) = text.trim().strip_prefix("```")?.split_once('\n')?;
        rest.strip_suffix("```")
    };
    inside().unwrap_or(text)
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
