//! What keeps a deployed server's pair from being known, and what the user can type to settle it.

use super::config::Content;
use super::deployed::Deployed;
use super::models::{Unknown, mounted, open_names};
use super::server::refuse_typos;
use crate::deploy::{Model, Text, open};
use crate::finding::{Code, Finding, Side};
use crate::support::secrets;

/// A variable, a path or a flag that the pair depends on.
pub struct Obstacle {
    pub name: String,
    pub finding: Finding,
}

impl Deployed {
    /// The variables and paths that are open, and that the pair depends on.
    pub fn unresolved(&self) -> Vec<String> {
        let names = self.obstacles().into_iter().map(|obstacle| obstacle.name);
        names.map(|name| secrets::redact(&name)).collect()
    }

    pub fn obstacles(&self) -> Vec<Obstacle> {
        let reading = &self.reading;
        let stated = &reading.stated;
        let mut found = Vec::new();
        if let Some((flag, cause)) = &stated.refusal {
            let at = reading.flags.word(flag).or(reading.flags.typed(flag));
            found.push(self.refused(flag, cause, at.unwrap_or(&Text::default())));
        }
        let refused = reading.refusal().map(|(word, finding)| Obstacle {
            name: "the arguments".to_owned(),
            finding: finding.at(self.label(&word, "here")),
        });
        found.extend(refused.or_else(|| self.of_a_stray_word()));
        found.extend(self.of_the_config());
        let models = [Side::Target, Side::Draft].map(|side| self.of_a_model(side));
        found.extend(models.into_iter().flatten());
        let without = |text: Text, path: &&Text| match text.split_once(path.as_str()) {
            Some((before, after)) => Text::joined(&[text.part(before), text.part(after)], ""),
            None => text,
        };
        let explained = self.explained();
        for text in stated.texts() {
            let rest = explained.iter().fold(text.clone(), without);
            found.extend(self.of_open_values(&rest));
        }
        let switches = reading.open_switches().filter(|_| stated.switch.is_none());
        let loose = reading.loose.iter().filter(|_| stated.target.is_none());
        for text in switches.chain(loose) {
            found.extend(self.of_open_values(text));
        }
        if found.is_empty() && stated.target.is_none() {
            let help = "name the model in the command that starts the server";
            let finding = Finding::new(Code::Unresolved, "no file names the target", help);
            found.push(Obstacle {
                name: "the target".to_owned(),
                finding: finding.at(self.started.at.clone()),
            });
        }
        let mut names = std::collections::HashSet::new();
        found.retain(|obstacle| names.insert(obstacle.name.clone()));
        found
    }

    /// A word that belongs nowhere shows that the command is wrong, or was not read as it is meant.
    fn of_a_stray_word(&self) -> Option<Obstacle> {
        let error = refuse_typos(&self.reading).err()?;
        let label = error.labels.first().unwrap_or(&self.started.at).clone();
        let finding = Finding::new(Code::Unresolved, error.message, error.help?);
        Some(Obstacle {
            name: "the arguments".to_owned(),
            finding: finding.at(label),
        })
    }

    /// The models' paths that are known to hold a model, even if they begin with `$HOME` or the like.
    pub(super) fn explained(&self) -> Vec<&Text> {
        let stated = &self.reading.stated;
        let is_explained = |model: &&Text| {
            mounted(self.place(), &self.given.mounts, model).is_some()
                || self.place().model(model) != Model::Unknown
        };
        let models = stated.target.iter().chain(&stated.draft);
        models.filter(is_explained).collect()
    }

    fn refused(&self, name: &str, cause: &str, at: &Text) -> Obstacle {
        let message = format!("{} will not start: {cause}", self.reading.engine);
        let finding = Finding::new(
            Code::EngineFlags,
            message,
            "correct it, and mind its quotes",
        );
        Obstacle {
            name: name.to_owned(),
            finding: finding.at(self.label(at, "here")),
        }
    }

    fn of_the_config(&self) -> Vec<Obstacle> {
        let Some(config) = self.reading.unread_config() else {
            return Vec::new();
        };
        let name = open::spelled(&config.path);
        let variables = self.of_open_values(&config.path);
        match &config.content {
            Content::Refused(cause) => vec![self.refused(&name, cause, &config.path)],
            _ if !variables.is_empty() => variables,
            _ => {
                let message = format!(
                    "the {} file `{name}` cannot be read here, and may say how the server speculates",
                    config.flag
                );
                let help = format!(
                    "pass `{}`, where FILE is its copy here",
                    mount(&name, "FILE")
                );
                vec![self.open(name, message, help, &config.path)]
            }
        }
    }

    fn of_a_model(&self, side: Side) -> Vec<Obstacle> {
        let (Some((model, _)), Some(Err(unknown))) = (self.named(side), self.model(side)) else {
            return Vec::new();
        };
        let name = open::spelled(model);
        // Many containers call their models the same, and the host or the bucket tells them apart.
        let mut names = self.place().names_of(model).into_iter();
        let outer = names.rfind(|outer| outer.starts_with('/') || outer.contains("://"));
        let outer = outer.filter(|outer| !outer.ends_with(&name));
        let message = match (unknown, &outer) {
            (Unknown::Open(text), _) => return self.of_open_values(&text),
            // Only an audit opens a model.
            _ if self.reading.launchable().is_none() || self.reading.stated.is_draftless => {
                return Vec::new();
            }
            (Unknown::Fault(cause), _) => format!("the {side} cannot be read: {cause}"),
            (Unknown::Path, None) => format!("no file says which model the {side} `{name}` is"),
            (Unknown::Path, Some(outer)) => {
                format!("the {side} `{name}` is `{outer}`, and no file says which model that is")
            }
        };
        let help = format!(
            "pass `{}`, where REF is a folder or owner/name@commit",
            mount(outer.as_ref().unwrap_or(&name), "REF")
        );
        vec![self.open(name, message, help, model)]
    }

    fn of_open_values(&self, text: &Text) -> Vec<Obstacle> {
        let obstacle = |name: String| {
            let message = format!("the pair depends on `{name}`, which the files leave open");
            let bare = variable(&name).unwrap_or(&name).to_owned();
            self.open(bare, message, settle([&name]), text)
        };
        open_names(text).map(obstacle).collect()
    }

    fn open(&self, name: String, message: String, help: String, at: &Text) -> Obstacle {
        let finding = Finding::new(Code::Unresolved, message, help);
        Obstacle {
            name,
            finding: finding.at(self.label(at, "here")),
        }
    }
}

fn mount(from: &str, to: &str) -> String {
    let argument = format!("{from}={to}");
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "/:=@._-".contains(c);
    match shlex::try_quote(&argument) {
        Ok(quoted) if !argument.chars().all(is_plain) => format!("--mount {quoted}"),
        _ => format!("--mount {argument}"),
    }
}

/// The variable of a name such as `$MODEL`, unless that is a command's output or a file.
fn variable(name: &str) -> Option<&str> {
    name.strip_prefix('$').filter(|name| !name.starts_with('('))
}

/// What would settle these open things.
pub fn settle<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    let names = Vec::from_iter(names);
    if let Some(build) = names.iter().find(|name| name.starts_with("kustomize ")) {
        return format!("pipe `{build}` to `draftlock scan -`, or to `draftlock verify --scan -`");
    }
    let variables = names.into_iter().filter_map(|name| variable(name));
    let flags = Vec::from_iter(variables.map(|name| format!("--env {name}=VALUE")));
    if flags.is_empty() {
        "write the value in; if it comes from a file, pass `--mount PATH=FILE`".to_owned()
    } else {
        format!("pass `{}`", flags.join(" "))
    }
}
