//! The image that a Dockerfile builds: what it holds, and what it runs by itself.

mod instructions;

use std::collections::{BTreeMap, BTreeSet};

use self::instructions::{Instruction, instructions};
use super::place::Place;
use super::program::Servers;
use super::shell::{self, Command};
use super::text::Text;
use super::word::{assignment, program_of};
use crate::support::limits::{DOCKERFILE_INSTRUCTIONS, SCRIPT_BYTES};

type Variables = BTreeMap<String, Text>;

#[derive(Clone)]
pub struct Built {
    /// Inside the image.
    pub place: Place,
    /// Nothing if it is that of the base image.
    pub entrypoint: Option<Vec<Text>>,
    pub command: Vec<Text>,
}

#[derive(Clone)]
struct Stage {
    name: String,
    /// The earlier stage that it starts from.
    base: Option<String>,
    image: Built,
    /// Those of `ARG`, which a container does not have.
    arguments: Variables,
    has_its_own_command: bool,
}

struct Build<'a> {
    host: Place,
    given: &'a Variables,
    /// The `ARG`s before the first stage.
    global: Variables,
    servers: &'a Servers,
}

/// The working folder of `host` is the build's context. With no `target`, the last stage is built.
pub fn built(
    text: &Text,
    host: Place,
    arguments: &Variables,
    target: Option<&str>,
    servers: &Servers,
) -> Result<Built, String> {
    let is_wanted = |stage: &Stage| target.is_none_or(|name| stage.name.eq_ignore_ascii_case(name));
    let stage = stages(text, host, arguments, servers)?
        .into_iter()
        .rfind(is_wanted);
    Ok(stage.ok_or("the Dockerfile has no such stage")?.image)
}

/// The images of the stages that no later one starts from, the last first.
pub fn targets(text: &Text, host: Place, servers: &Servers) -> Result<Vec<Built>, String> {
    let stages = stages(text, host, &Variables::new(), servers)?;
    let bases = BTreeSet::from_iter(stages.iter().filter_map(|stage| stage.base.clone()));
    let last = stages
        .len()
        .checked_sub(1)
        .ok_or("the Dockerfile has no stage")?;
    let is_a_target = |(at, stage): &(usize, Stage)| {
        let runs_something = stage.image.entrypoint.is_some() || !stage.image.command.is_empty();
        *at == last || runs_something && !bases.contains(&stage.name)
    };
    let named = |(_, mut stage): (usize, Stage)| {
        stage.image.place.name = Some(stage.name).filter(|name| !name.is_empty());
        stage.image
    };
    Ok(stages
        .into_iter()
        .enumerate()
        .rev()
        .filter(is_a_target)
        .map(named)
        .collect())
}

fn stages(
    text: &Text,
    host: Place,
    arguments: &Variables,
    servers: &Servers,
) -> Result<Vec<Stage>, String> {
    SCRIPT_BYTES.check(text.len())?;
    let instructions = instructions(text);
    DOCKERFILE_INSTRUCTIONS.check(instructions.len())?;
    let mut build = Build {
        host,
        given: arguments,
        global: Variables::new(),
        servers,
    };
    let mut stages: Vec<Stage> = Vec::new();
    for instruction in &instructions {
        match (&*instruction.name, stages.last_mut()) {
            ("FROM", _) => stages.push(build.stage(instruction, &stages)?),
            ("ARG", None) => {
                let words = build.words(&instruction.rest, &build.host, &build.global)?;
                build.global.extend(build.declared(&words));
            }
            (_, Some(stage)) => build.apply(instruction, stage)?,
            (_, None) => {}
        }
    }
    Ok(stages)
}

/// With the `ARG`s, of which an `ENV` hides one of its name.
fn while_building(place: &Place, arguments: &Variables) -> Place {
    let mut place = place.clone();
    let own = std::mem::replace(&mut place.environment, arguments.clone());
    place.environment.extend(own);
    place
}

impl Build<'_> {
    fn words(
        &self,
        text: &Text,
        place: &Place,
        arguments: &Variables,
    ) -> Result<Vec<Text>, String> {
        shell::expanded(text, while_building(place, arguments), self.servers)
    }

    fn declared(&self, words: &[Text]) -> Variables {
        let variable = |word: &Text| {
            let (name, default) = word.split_once('=').unzip();
            let name = name.unwrap_or(word);
            let given = self
                .given
                .get(name)
                .cloned()
                .or_else(|| self.host.supplied(name));
            let own = || {
                default
                    .map(|value| word.part(value))
                    .or(self.global.get(name).cloned())
            };
            Some((name.to_owned(), given.or_else(own)?))
        };
        words.iter().filter_map(variable).collect()
    }

    fn stage(&self, from: &Instruction, earlier: &[Stage]) -> Result<Stage, String> {
        let words = self.words(&from.rest, &self.host, &self.global)?;
        let base = words.first().ok_or("a `FROM` names no image")?;
        let parent = earlier
            .iter()
            .rfind(|stage| stage.name.eq_ignore_ascii_case(base));
        let fresh = || {
            let mut place = self.host.clone();
            place.enter_container();
            place.use_image(base, self.servers);
            Built {
                place,
                entrypoint: None,
                command: Vec::new(),
            }
        };
        Ok(Stage {
            name: words.get(2).map(Text::to_string).unwrap_or_default(),
            base: parent.map(|stage| stage.name.clone()),
            image: parent.map_or_else(fresh, |stage| stage.image.clone()),
            arguments: parent
                .map(|stage| stage.arguments.clone())
                .unwrap_or_default(),
            has_its_own_command: false,
        })
    }

    fn apply(&self, instruction: &Instruction, stage: &mut Stage) -> Result<(), String> {
        let Stage {
            image, arguments, ..
        } = stage;
        let words = || self.words(&instruction.rest, &image.place, arguments);
        let command = || {
            instruction
                .list()
                .unwrap_or_else(|| vec!["sh".into(), "-c".into(), instruction.script()])
        };
        match &*instruction.name {
            "ARG" => arguments.extend(self.declared(&words()?)),
            "ENV" => {
                let variables = variables_of(&words()?);
                image.place.environment.extend(variables);
            }
            "WORKDIR" => image.place.enter(Some(&Text::joined(&words()?, " "))),
            "COPY" | "ADD"
                if !instruction
                    .options
                    .iter()
                    .any(|option| option.starts_with("--from")) =>
            {
                let paths = instruction.list().map_or_else(words, Ok)?;
                self.copy(instruction, &paths, stage)?;
            }
            "RUN" => {
                let (words, place) = (command(), while_building(&image.place, arguments));
                let after = shell::prepared(Command::Words(&words), place, self.servers)?;
                image.place.keep_changes_of(&after);
            }
            "ENTRYPOINT" => {
                image.entrypoint = Some(command());
                if !stage.has_its_own_command {
                    image.command.clear();
                }
            }
            "CMD" => (image.command, stage.has_its_own_command) = (command(), true),
            _ => {}
        }
        Ok(())
    }

    fn copy(
        &self,
        instruction: &Instruction,
        paths: &[Text],
        stage: &mut Stage,
    ) -> Result<(), String> {
        let Some((to, sources)) = paths.split_last() else {
            return Ok(());
        };
        let place = &mut stage.image.place;
        let is_a_folder = to.ends_with(['/', '.']);
        for document in &instruction.documents {
            let body = if document.is_quoted {
                document.body.clone()
            } else {
                shell::interpolated(
                    &document.body,
                    while_building(place, &stage.arguments),
                    self.servers,
                )?
            };
            let name = if is_a_folder {
                &*document.delimiter
            } else {
                ""
            };
            place.write(&format!("{to}/{name}"), Some(&body));
        }
        for source in sources
            .iter()
            .filter(|source| !source.starts_with("<<") && !source.contains("://"))
        {
            let source = source.trim_start_matches('/');
            let name = program_of(source);
            if name.contains(['*', '?']) {
                place.copy(
                    &self.host.nearby(&source[..source.rfind('/').unwrap_or(0)]),
                    to,
                );
                continue;
            }
            let source = self.host.nearby(source);
            let is_a_file = self.host.read(&source).is_some();
            if !is_a_file || !is_a_folder {
                place.copy(&source, to);
            }
            // A path with no slash at its end may still be a folder of the base image.
            if is_a_file {
                place.copy(&source, &format!("{to}/{name}"));
            }
        }
        Ok(())
    }
}

/// `ENV A=1 B=2`, or in the older form `ENV A 1`.
fn variables_of(words: &[Text]) -> Variables {
    let variable =
        |word: &Text| assignment(word).map(|(name, _, value)| (name.to_owned(), word.part(value)));
    match words {
        [name, rest @ ..] if !name.contains('=') => {
            [(name.to_string(), Text::joined(rest, " "))].into()
        }
        _ => words.iter().filter_map(variable).collect(),
    }
}
