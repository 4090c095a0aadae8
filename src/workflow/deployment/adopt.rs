//! A deployed server, as the beginning of a pair file.

use std::path::Path;

use super::names::{self, Listed};
use crate::deploy::{Files, open};
use crate::engine::Version;
use crate::engine::launch::{self, Deployed, Given, Line};
use crate::error::{Error, Result};
use crate::finding::{Code, Finding, Side};
use crate::pair::{DeploymentTable, EngineTable, Mounts, Overrides, PairFile, Reference};
use crate::support::secrets;
use crate::support::text::join;

pub struct Adopted<'a> {
    file: &'a Path,
    name: Option<String>,
    pub server: Deployed,
    given: Given,
}

impl<'a> Adopted<'a> {
    /// The server of `file` that has this name, or else its only speculative one.
    pub fn choose(file: &'a Path, name: Option<&str>, given: Given) -> Result<Self> {
        if !file.is_file() {
            let help = "give the file that starts the server, which `draftlock scan --list` shows";
            return Err(Error::unreadable(file, "there is no such file").help(help));
        }
        let files = Files::under(Path::new("."));
        let all = names::servers_in(file, &files, given.clone())?;
        let (mut chosen, others): (Vec<_>, Vec<_>) = all.into_iter().partition(|own| match name {
            Some(name) => own.is_called(name),
            None => own.server.speculates() && !own.server.reading.stated.is_draftless,
        });
        let shown = file.display();
        if chosen.len() > 1 {
            let message = format!("{shown} starts several servers: {}", names::list(&chosen));
            return Err(Error::input(message).help("choose one with --name"));
        }
        let Some(Listed { name, server }) = chosen.pop() else {
            let error = Error::input(match name {
                Some(name) => format!("{shown} starts no server called `{name}`"),
                None => format!("{shown} starts no server that has a draft"),
            });
            return Err(error.help(match &others[..] {
                [] => "`draftlock scan --list` shows the files that start one".to_owned(),
                others => format!("it starts {}", names::list(others)),
            }));
        };
        Ok(Self {
            file,
            name,
            server,
            given,
        })
    }

    /// Its pair, with the image. A value that is open is the user's to give.
    pub fn line(&self, flags: &Overrides) -> Result<Line> {
        let unwritten = |error: Error| Error {
            labels: error.labels,
            help: error.help,
            ..Error::input(format!("no pair file was written: {}", error.message))
        };
        let mut line = self.server.line().map_err(unwritten)?;
        self.refuse_another_engine(flags)?;
        line.pair = line.pair.with(flags);
        let pair = &mut line.pair;
        pair.launch_findings.extend(
            pair.intent
                .engine
                .as_ref()
                .and_then(launch::assumed_release),
        );
        pair.launch_findings
            .iter_mut()
            .for_each(|finding| self.server.locate(finding));
        let image = self.server.place().image.as_ref();
        if let Some((image, mark)) = image.and_then(|own| Some((own, open::first(own)?))) {
            let name = open::spelled(mark);
            let help = format!(
                "give it with `--env {}=VALUE`",
                name.trim_start_matches('$')
            );
            let error = Error::input(format!("the image depends on `{name}`")).help(help);
            return Err(unwritten(error.at(self.server.label(image, "here"))));
        }
        if let Some(engine) = &mut line.pair.intent.engine {
            engine.image = image.map(|image| secrets::redact(image));
        }
        let secret = self.given.variables.iter().filter(is_secret);
        let secret = join(secret.map(|(name, _)| name));
        if !secret.is_empty() {
            let message = format!("the pair file leaves out the secrets in --env {secret}");
            let help = "if the server's flags depend on one, give it to `verify` and `sync` too";
            line.left_out
                .push(Finding::new(Code::LeftOutOfThePair, message, help));
        }
        Ok(line)
    }

    /// `--engine` is for the release that the files do not name.
    fn refuse_another_engine(&self, flags: &Overrides) -> Result<()> {
        let name = self.server.reading.engine.key();
        let release = self.server.release().map(|(release, _)| release);
        let is_another = |named: &&EngineTable| {
            let typed = named.version.as_deref().map(Version::parse);
            let both = typed.zip(release);
            let covered = |own| [Some(own), Some(self.server.reading.engine.release_of(own))];
            named.name != name || both.is_some_and(|(typed, own)| !covered(own).contains(&typed))
        };
        flags
            .engine
            .as_ref()
            .filter(is_another)
            .map_or(Ok(()), |named| {
                let release = release.map(|own| format!(" {own}")).unwrap_or_default();
                let file = self.file.display();
                let message = format!("{file} starts {name}{release}, and --engine names {named}");
                Err(Error::input(message)
                    .help("leave it out; after `lock`, `upgrade --engine` moves the pair"))
            })
    }

    /// `settings`, which are for `folder` and pin both models, with this deployment and its mounts.
    pub fn added_to(&self, settings: PairFile, folder: &Path) -> Result<PairFile> {
        let mut env = self.given.variables.clone();
        env.retain(|name, value| !is_secret(&(name, value)));
        let deployment = DeploymentTable {
            file: names::way_to(self.file, folder)?,
            name: self.name.clone(),
            env,
        };
        Ok(PairFile {
            deployment: vec![deployment],
            mounts: self.mounts(&settings).written_in(folder)?,
            ..settings
        })
    }

    /// Those that lead to one of the server's words, and the folders, from which a script or a
    /// YAML file may have been read. A repository is given its commit, which was audited.
    fn mounts(&self, settings: &PairFile) -> Mounts {
        let place = self.server.place();
        let all = &self.given.mounts;
        let folders = all.folders().map(|(from, _)| from);
        let mut kept = all.used_by(&Vec::from_iter(folders));
        let tables = [Some(&settings.target), settings.draft.as_ref()];
        for (side, table) in [Side::Target, Side::Draft].into_iter().zip(tables) {
            let Some((given, _)) = self.server.named(side) else {
                continue;
            };
            let mut names = place.names_of(given).into_iter();
            let Some(path) = names.find(|name| all.resolve(name).is_some()) else {
                continue;
            };
            let pinned = table.and_then(|own| own.repo.as_ref().zip(own.revision.as_ref()));
            kept = kept.and(&match (self.server.model(side), pinned) {
                (Some(Ok(Reference::Hub { .. })), Some((repo, commit))) => {
                    Mounts::from_iter([(path, format!("{repo}@{commit}"))])
                }
                _ => all.used_by(&[path]),
            });
        }
        kept
    }
}

fn is_secret((name, value): &(&String, &String)) -> bool {
    secrets::redact_value(name, value) != **value
}
