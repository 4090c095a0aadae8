//! Whether a server loads the recorded models, by name, through a download or from a mount.

use std::path::Path;

use super::difference::{Difference, Drift, Setting};
use super::expected::Expected;
use crate::deploy::{Model, Text};
use crate::engine::launch::Deployed;
use crate::finding::{Code, Finding, Side};
use crate::pair::{Reference, folder_of, relative_path};
use crate::source::Restored;

struct Models<'a> {
    expected: &'a Expected<'a>,
    server: &'a Deployed,
    side: Side,
    drift: &'a mut Drift,
}

pub fn compare(expected: &Expected, server: &Deployed, drift: &mut Drift) {
    for side in [Side::Target, Side::Draft] {
        let mut models = Models {
            expected,
            server,
            side,
            drift,
        };
        models.compare();
    }
}

fn revision_of(reference: &Reference) -> Option<&String> {
    match reference {
        Reference::Hub { revision, .. } => revision.as_ref(),
        Reference::Folder { .. } => None,
    }
}

fn name_of(reference: &Reference) -> String {
    match reference {
        Reference::Hub { repo, .. } => repo.to_string(),
        Reference::Folder { name, .. } => name.clone(),
    }
}

impl Models<'_> {
    fn compare(&mut self) {
        let given = self.server.named(self.side).map(|(name, _)| name);
        let Some(recorded) = self.expected.reference(self.side) else {
            // With speculation off, an engine does not open a draft that is still named.
            if self.server.reading.stated.switch.is_some() {
                self.name(None, given);
                self.revision(None);
            }
            return;
        };
        let found = match self.server.model(self.side) {
            // The server's obstacles say what would settle it.
            Some(Err(_)) => return,
            found => found.and_then(Result::ok),
        };
        let is_another = found
            .as_ref()
            .is_none_or(|own| !own.is_same_model(&recorded));
        if is_another && self.needs_no_name(&recorded) {
            self.name(None, given);
            let reopens = self.reopens_the_target() && self.server.downloads(Side::Target);
            return self.revision(revision_of(&recorded).filter(|_| reopens));
        }
        match given.zip(found) {
            Some((given, found)) => self.of_a_named(given, &found, &recorded),
            None => self.replace(None, &recorded),
        }
    }

    /// Whether it is the MTP layer inside the target, which the engine finds without a name.
    fn needs_no_name(&self, recorded: &Reference) -> bool {
        let target = self.expected.reference(Side::Target);
        let is_named = self.expected.record.pair_file.draft.is_some();
        self.side == Side::Draft
            && target.is_some_and(|target| target.is_same_model(recorded))
            && (!is_named || self.reopens_the_target())
    }

    /// Whether an MTP layer that has no name takes a revision of its own.
    fn reopens_the_target(&self) -> bool {
        let mut launch = self.expected.launch();
        launch
            .speculation
            .iter_mut()
            .for_each(|own| own.draft = None);
        let engine = self.server.reading.launchable();
        let engine = engine.filter(|own| !own.launcher.pair_flags.draft_revision.is_empty());
        let written = engine.and_then(|engine| engine.written(&launch, &engine.table()));
        written.is_some_and(|written| written.draft.is_none())
    }

    /// Whether the engine has a flag for any revision.
    fn can_pin(&self) -> bool {
        let engine = self.server.reading.launchable();
        engine.is_none_or(|own| !own.launcher.pair_flags.revision.is_empty())
    }

    fn of_a_named(&mut self, given: &Text, found: &Reference, recorded: &Reference) {
        let is_mounted = self.server.is_mounted(given);
        let commit = revision_of(recorded);
        match self.server.place().model(given) {
            Model::Named if !is_mounted && !self.can_pin() && revision_of(found) != commit => {
                self.replace(Some(given), recorded);
            }
            Model::Named if !is_mounted && found.is_same_model(recorded) => self.revision(commit),
            _ if self.is_recorded(found, recorded) => {}
            Model::Download(download)
                if !is_mounted
                    && commit.is_some()
                    && (self.can_pin() || found.is_same_model(recorded)) =>
            {
                if !found.is_same_model(recorded) {
                    let setting = Setting::Download(self.side);
                    self.push(setting, Some(name_of(recorded)), Some(&download.repository));
                }
                if revision_of(found) != commit {
                    let setting = Setting::DownloadRevision(self.side);
                    self.push(setting, commit.cloned(), download.revision.as_ref());
                }
            }
            _ => self.replace(Some(given), recorded),
        }
    }

    /// The copy that a bundle restored stands for its repository.
    fn is_recorded(&self, found: &Reference, recorded: &Reference) -> bool {
        let folder = self.expected.pair.folder.as_deref();
        let copy = folder.and_then(|folder| Restored::of(folder).holding(recorded));
        let name = String::new();
        (found.is_same_model(recorded) && revision_of(found) == revision_of(recorded))
            || copy.is_some_and(|path| found.is_same_model(&Reference::Folder { path, name }))
    }

    /// For a server that is given another model, or none.
    fn replace(&mut self, given: Option<&Text>, recorded: &Reference) {
        let is_mounted = given.is_some_and(|given| self.server.is_mounted(given));
        let is_a_path = given.is_some() && !self.server.downloads(self.side);
        let commit = revision_of(recorded);
        let path = (is_a_path || commit.is_none()).then(|| self.path_to(given, recorded));
        if let Some(path) = path.flatten() {
            self.name(Some(path), given);
            return self.revision(None);
        }
        // A server that reads from a mount may reach no hub.
        if commit.is_some() && !is_mounted && self.can_pin() {
            self.name(Some(name_of(recorded)), given);
            return self.revision(commit);
        }
        let wanted = self
            .expected
            .origin(self.side)
            .map(|origin| origin.in_full());
        let model = wanted.clone().unwrap_or_default();
        let remedy = match given.filter(|_| is_mounted) {
            Some(path) => format!(
                "put {model} at `{path}` or at a new path, say so under [mounts] in the pair \
                 file, and run `{}`",
                self.expected.command("sync")
            ),
            None if commit.is_some() => format!(
                "{} takes no revision, so download {model} before it starts, as the line of `{}` \
                 does, and give it that path",
                self.server.reading.engine,
                self.expected.command("export")
            ),
            None => format!(
                "show the server the folder {model}, with a volume or under [mounts] in the pair \
                 file, and give it that path"
            ),
        };
        let difference = Difference::new(Setting::Model(self.side), wanted, given);
        self.drift.differences.push(difference.by_hand(remedy));
    }

    /// A path at which the server would find the recorded model: beside the one that it has, in a
    /// volume or a mount, or from its own file.
    fn path_to(&self, present: Option<&Text>, recorded: &Reference) -> Option<String> {
        let way_from = |folder: &Path| match recorded {
            Reference::Folder { path, .. } => relative_path(path, folder).ok(),
            Reference::Hub { .. } => None,
        };
        let mut paths = Vec::new();
        let volumes = self.server.place().mount_points();
        for start in present.map(Text::as_str).into_iter().chain(volumes) {
            if let Some(Reference::Folder { path, .. }) = self.server.model_at(start) {
                paths.extend(way_from(&path).map(|way| followed(start, &way)));
            }
        }
        for (from, to) in self.server.mounts().iter() {
            let inside = [".".to_owned(), name_of(recorded)].into_iter();
            let inside = inside.chain(way_from(to.as_ref()));
            paths.extend(inside.map(|way| followed(from, &way)));
        }
        let file = Path::new(&self.server.started.at.document.title);
        paths.extend(way_from(&folder_of(file)).map(|way| followed(".", &way)));
        paths.into_iter().find(|path| {
            let held = self.server.model_at(path);
            held.is_some_and(|held| self.is_recorded(&held, recorded))
        })
    }

    fn name(&mut self, recorded: Option<String>, given: Option<&Text>) {
        if recorded.is_some() || given.is_some() {
            self.push(Setting::Model(self.side), recorded, given);
        }
    }

    /// The engine's own setting for this side's revision.
    fn revision(&mut self, commit: Option<&String>) {
        let stated = &self.server.reading.stated;
        let found = match self.side {
            Side::Draft => stated.draft_revision.as_ref(),
            _ => stated.revision.as_ref(),
        };
        if found.map(|text| text.to_lowercase()).as_ref() == commit {
            return;
        }
        let effective = self.expected.record.deployment.effective.as_ref();
        let taken = effective.and_then(|own| own.revision.draft.as_ref());
        if self.side == Side::Draft && commit.zip(taken).is_some_and(|(a, b)| a != b) {
            let engine = self.server.reading.launchable();
            // Its record was made on the understanding that a download pins the draft.
            if engine.is_some_and(|own| own.launcher.pair_flags.draft_revision.is_empty()) {
                let remedy = "the engine takes no revision for the draft, so download that commit \
                              with `hf download --revision`, and name its folder";
                let difference =
                    Difference::new(Setting::Revision(self.side), commit.cloned(), None);
                return self.drift.differences.push(difference.by_hand(remedy));
            }
            let message = "this release takes no revision for the draft, so a new commit of it \
                           would pass the gate";
            let help = "download the draft and name its folder, or use a later release";
            let finding = Finding::new(Code::NotCovered, message, help);
            return self
                .drift
                .doubts
                .push(finding.at(self.server.started.at.clone()));
        }
        self.push(Setting::Revision(self.side), commit.cloned(), found);
    }

    fn push(&mut self, setting: Setting, recorded: Option<String>, found: Option<&Text>) {
        let difference = Difference::new(setting, recorded, found);
        self.drift.differences.push(difference);
    }
}

/// `way` from `start`, which may be a bucket's address, with no `..` that can be taken out.
fn followed(start: &str, way: &str) -> String {
    let mut parts = Vec::from_iter(start.trim_end_matches('/').split('/'));
    for part in way.split('/').filter(|part| *part != ".") {
        match parts.last() {
            Some(last) if part == ".." && !["", ".", ".."].contains(last) => drop(parts.pop()),
            Some(&".") if part == ".." => parts = vec![part],
            _ => parts.push(part),
        }
    }
    parts.join("/")
}
