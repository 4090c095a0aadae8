//! A systemd service with its drop-ins, or a Podman quadlet.

mod syntax;

use std::fs;
use std::path::{Path, PathBuf};

use self::syntax::Setting;
use crate::deploy::form::{Form, Input, Started};
use crate::deploy::open;
use crate::deploy::place::Place;
use crate::deploy::shell::{self, Command};
use crate::deploy::text::Text;
use crate::support::limits::{LAUNCH_VARIABLE_BYTES, SCRIPT_BYTES, UNIT_SETTINGS};

pub const FORM: Form = Form { claims, read };

const KINDS: [&str; 2] = ["service", "container"];
/// The keys of a quadlet, with the options of `podman run` that they stand for.
const PODMAN_OPTIONS: [(&str, &str); 5] = [
    ("EnvironmentFile", "--env-file"),
    ("Volume", "--volume"),
    ("Mount", "--mount"),
    ("WorkingDir", "--workdir"),
    ("Entrypoint", "--entrypoint"),
];

fn claims(input: &Input) -> bool {
    input.has_extension(&KINDS) || unit_of_a_drop_in(input.path).is_some()
}

fn unit_of_a_drop_in(path: &Path) -> Option<PathBuf> {
    let folder = std::path::absolute(path)
        .ok()
        .filter(|_| path.extension().is_some_and(|end| end == "conf"))?;
    let unit = Path::new(folder.parent()?.to_str()?.strip_suffix(".d")?);
    KINDS
        .contains(&unit.extension()?.to_str()?)
        .then(|| unit.to_owned())
}

fn read(input: &Input) -> Result<Vec<Started>, String> {
    let own = unit_of_a_drop_in(input.path);
    // A drop-in is read with its unit, where the repository has that.
    if own.as_ref().is_some_and(|unit| unit.is_file()) {
        return Ok(Vec::new());
    }
    let name = own
        .as_deref()
        .unwrap_or(input.path)
        .file_name()
        .unwrap_or_default();
    let mut unit = Unit {
        name: name.to_string_lossy().into_owned(),
        settings: settings_of(input)?,
        place: input.place(),
    };
    unit.take_variables()?;
    let servers = &input.search.servers;
    let mut commands = Vec::from_iter(unit.quadlet()?);
    if commands.is_empty() {
        let folder = unit
            .values("Service", "WorkingDirectory")
            .pop()
            .unwrap_or("/".into());
        unit.place
            .enter(Some(&folder.part(folder.trim_start_matches('-'))));
        commands = unit.commands("ExecStart")?;
    }
    for words in unit.commands("ExecStartPre")? {
        unit.place = shell::prepared(Command::Words(&words), unit.place, servers)?;
    }
    let mut processes = Vec::new();
    for words in commands {
        let mut place = unit.place.clone();
        place.started_by = words.iter().find(|word| !word.pieces().is_empty()).cloned();
        processes.extend(shell::started(Command::Words(&words), place, servers)?);
    }
    Ok(input.started(processes))
}

/// The file's own, and then those of its drop-ins in the order of their names.
fn settings_of(input: &Input) -> Result<Vec<Setting>, String> {
    let entries = fs::read_dir(input.path.with_added_extension("d"))
        .into_iter()
        .flatten();
    let mut drop_ins = Vec::from_iter(entries.flatten().map(|entry| entry.path()));
    drop_ins.retain(|path| path.extension().is_some_and(|end| end == "conf"));
    drop_ins.sort();
    let mut settings = Vec::new();
    let drop_ins = drop_ins.iter().map(|path| input.search.files.read(path));
    for text in [Ok(input.text.clone())].into_iter().chain(drop_ins) {
        let text = text.map_err(|cause| format!("one of its drop-ins: {cause}"))?;
        SCRIPT_BYTES.check(text.len())?;
        settings.extend(syntax::settings(&text));
        UNIT_SETTINGS.check(settings.len())?;
    }
    Ok(settings)
}

struct Unit {
    name: String,
    settings: Vec<Setting>,
    place: Place,
}

impl Unit {
    /// An empty value takes back those before it.
    fn values(&self, section: &str, key: &str) -> Vec<Text> {
        let own = self
            .settings
            .iter()
            .filter(|one| one.section == section && one.key == key);
        let values = Vec::from_iter(own.map(|setting| &setting.value));
        let kept = values
            .rsplit(|value| value.is_empty())
            .next()
            .unwrap_or_default();
        let outside = |name: &str| {
            self.place
                .supplied(name)
                .unwrap_or_else(|| open::variable(name).into())
        };
        kept.iter()
            .map(|value| syntax::specified(value, &self.name, outside))
            .collect()
    }

    fn take_variables(&mut self) -> Result<(), String> {
        for line in self.values("Service", "Environment") {
            self.place.environment.extend(syntax::assignments(&line)?);
        }
        for file in self.values("Service", "EnvironmentFile") {
            let path = file.trim_start_matches('-');
            match self.place.read(path) {
                Some(text) => self.place.environment.extend(syntax::variables(&text)),
                None => drop(self.place.unread.insert(open::spelled(path))),
            }
        }
        Ok(())
    }

    fn expanded(&self, words: &[Text]) -> Result<Vec<Text>, String> {
        let bytes = std::cell::Cell::new(0);
        let variable = |name: &str| match self.place.environment.get(name) {
            _ if !LAUNCH_VARIABLE_BYTES.allows(bytes.get()) => Text::default(),
            Some(value) => {
                bytes.set(bytes.get() + value.len());
                value.clone()
            }
            None => open::variable(name).into(),
        };
        let each: Result<Vec<_>, _> = words
            .iter()
            .map(|word| syntax::expanded(word, variable))
            .collect();
        LAUNCH_VARIABLE_BYTES.check(bytes.get())?;
        Ok(each?.concat())
    }

    fn commands(&self, key: &str) -> Result<Vec<Vec<Text>>, String> {
        let mut all = Vec::new();
        for line in self.values("Service", key) {
            let rest = line.trim_start_matches(['@', '-', ':', '+', '!', '|']);
            let prefixes = &line[..line.len() - rest.len()];
            for words in syntax::words(&line.part(rest))?.split(|word| word == ";") {
                let mut words = words.to_vec();
                // The second word is then the name that the program is given.
                if prefixes.contains('@') && words.len() > 1 {
                    words.remove(1);
                }
                all.push(if prefixes.contains(':') {
                    words
                } else {
                    self.expanded(&words)?
                });
            }
        }
        Ok(all)
    }

    /// The command that Podman writes for a `[Container]` section.
    fn quadlet(&self) -> Result<Option<Vec<Text>>, String> {
        let values = |key| self.values("Container", key);
        let split = |key| {
            values(key)
                .iter()
                .map(syntax::words)
                .collect::<Result<Vec<_>, _>>()
        };
        let Some(image) = values("Image").pop() else {
            return Ok(None);
        };
        let mut words = vec!["podman".into(), "run".into()];
        for (key, option) in PODMAN_OPTIONS {
            words.extend(
                values(key)
                    .into_iter()
                    .flat_map(|value| [option.into(), value]),
            );
        }
        let variables = split("Environment")?.concat().into_iter();
        words.extend(variables.flat_map(|variable| ["--env".into(), variable]));
        words.extend(split("PodmanArgs")?.concat());
        words.push(image);
        words.extend(split("Exec")?.pop().unwrap_or_default());
        self.expanded(&words).map(Some)
    }
}
