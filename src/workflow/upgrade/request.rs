//! What an upgrade asks for, applied to the pair file's settings.

use std::path::Path;

use crate::audit::CheckpointCache;
use crate::engine::launch;
use crate::error::Result;
use crate::pair::{
    self, Allow, Disabled, Evidence, ModelTable, Overrides, Pair, PairFile, Reference,
};
use crate::source::Origin;

#[derive(Default)]
pub struct Request {
    pub target: Option<Reference>,
    pub draft: Option<Reference>,
    pub overrides: Overrides,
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
