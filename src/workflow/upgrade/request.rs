//! What an upgrade asks for, applied to the pair file's settings.

use std::path::Path;

use crate::audit::CheckpointCache;
use crate::engine::launch::{self, image};
use crate::error::{Error, Result};
use crate::pair::{
    self, Allow, Disabled, Evidence, ModelTable, Overrides, Pair, PairFile, Reference,
};
use crate::source::Origin;

#[derive(Default)]
pub struct Request {
    pub target: Option<Reference>,
    pub draft: Option<Reference>,
    pub overrides: Overrides,
    pub image: Option<String>,
    pub evidence: Option<Evidence>,
    pub allow: Vec<String>,
    /// Whether speculation is to be on, if that is to change.
    pub speculate: Option<bool>,
    pub reason: Option<String>,
}

impl Request {
    /// A model that is given by a branch is pinned to the commit that the branch is at.
    pub fn applied_to(
        &self,
        mut settings: PairFile,
        checkpoints: &CheckpointCache,
        folder: &Path,
    ) -> Result<PairFile> {
        let table = |reference: &Reference, old: Option<&ModelTable>| {
            let origin = &checkpoints.source(reference, Some(folder))?.origin;
            // Leave to copy one repository's files is none to copy another's.
            let is_the_same = |old: &&ModelTable| matches!(origin, Origin::Hub { repo, .. } if old.repo.as_ref() == Some(repo));
            let copies =
                old.and_then(|old| old.copies.filter(|copies| !copies || is_the_same(&old)));
            pinned(reference, origin, folder).map(|table| ModelTable { copies, ..table })
        };
        if let Some(target) = &self.target {
            settings.target = table(target, Some(&settings.target))?;
        }
        if let Some(draft) = &self.draft {
            settings.draft = Some(table(draft, settings.draft.as_ref())?);
        }
        let mut settings = self.with_flags(settings);
        settings.evidence = self.evidence.clone().or(settings.evidence);

        let reason = self.reason.clone().unwrap_or_default();
        for code in &self.allow {
            if settings.allow.iter().all(|allow| allow.code != *code) {
                settings.allow.push(Allow {
                    code: code.clone(),
                    reason: reason.clone(),
                    mode: None,
                });
            }
            let entries = settings
                .allow
                .iter_mut()
                .filter(|allow| allow.code == *code);
            entries.for_each(|allow| allow.reason.clone_from(&reason));
        }
        if let Some(speculate) = self.speculate {
            settings.disabled = (!speculate).then_some(Disabled { reason });
        }
        Ok(settings)
    }

    /// An image holds a release, so when one of the two changes the other follows. Otherwise the gate
    /// would pass a server that still runs the old one.
    pub fn keep_the_image_in_step(
        &self,
        settings: &mut PairFile,
        recorded: &PairFile,
    ) -> Result<()> {
        let Some(engine) = &mut settings.engine else {
            let error = Error::input("--image is the image of an engine, and the pair names none");
            let refusal = |_| Err(error.help("name it with --engine"));
            return self.image.as_ref().map_or(Ok(()), refusal);
        };
        engine.image = self.image.clone().or(engine.image.take());
        let old = recorded.engine.as_ref();
        let old = old.filter(|old| old.name.eq_ignore_ascii_case(&engine.name));
        let is_given = self
            .overrides
            .engine
            .iter()
            .any(|new| new.version.is_some());
        let is_new_release = old.is_some_and(|old| old.version != engine.version);
        let is_new_image =
            self.image.is_some() || old.is_none_or(|old| old.image != engine.publishable().image);
        if is_new_image && !is_new_release && !is_given {
            let tagged = image::release_in(engine).map(|release| release.to_string());
            engine.version = tagged.or(engine.version.take());
        } else if let Some(old) = old.filter(|old| old.image.is_some())
            && let Some(release) = engine
                .version
                .as_ref()
                .filter(|_| is_new_release && !is_new_image)
        {
            match image::at_release(old, release) {
                None if old.version.is_none() => {}
                None => {
                    let image = old.image.clone().unwrap_or_default();
                    let message = format!("{image} holds {old}, and its tag does not say so");
                    let help = format!("name the image that holds {engine} with --image");
                    return Err(Error::input(message).help(help));
                }
                image => engine.image = image,
            }
        }
        Ok(())
    }

    fn with_flags(&self, mut settings: PairFile) -> PairFile {
        let Overrides {
            method,
            engine,
            tree,
        } = &self.overrides;
        let changes_the_product = engine
            .as_ref()
            .zip(settings.engine.as_ref())
            .is_some_and(|(new, old)| !new.name.eq_ignore_ascii_case(&old.name));
        // Where the engine's arguments give the method or tree, those move to keys of their own.
        if (method.is_some() || !tree.is_empty() || changes_the_product)
            && let Some(old) = settings.engine.clone()
            && let Ok(Some(named)) = launch::named(&old)
            && (named.method.is_some() || !named.tree.is_empty())
        {
            named.fills(&mut settings);
            settings.engine = Some(launch::without_the_pair(&old));
        }
        settings.take(&self.overrides);
        let own = &mut settings.tree;
        // A chain's length follows from its steps.
        if own.topk.unwrap_or(1) == 1 && tree.draft_tokens.is_none() && !tree.is_empty() {
            own.draft_tokens = own
                .draft_tokens
                .and(own.steps.map(|steps| steps.saturating_add(1)));
        }
        if let Some((engine, tokens)) = settings.engine.as_mut().zip(tree.draft_tokens) {
            launch::restate_the_length(engine, tokens);
        }
        settings
    }
}

/// How the pair file in `folder` names a model that was opened from `origin`.
pub fn pinned(reference: &Reference, origin: &Origin, folder: &Path) -> Result<ModelTable> {
    Ok(match (reference, origin.clone()) {
        (_, Origin::Hub { repo, commit }) => ModelTable::hub(repo, Some(commit)),
        (Reference::Folder { path, .. }, _) => {
            ModelTable::folder(pair::relative_path(path, folder)?)
        }
        (Reference::Hub { .. }, Origin::Folder { .. }) => unreachable!("a repository has a commit"),
    })
}

/// The request that pins whichever of the pair's models still follow a branch.
pub fn pinning(pair: &Pair) -> Request {
    let floating = |reference: &Reference| reference.follows_a_branch().then(|| reference.clone());
    Request {
        target: floating(&pair.target),
        draft: pair.draft.as_ref().and_then(floating),
        ..Request::default()
    }
}
