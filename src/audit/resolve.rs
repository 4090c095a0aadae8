//! Opens the target and the draft, where one may lie inside the other or name it.

use super::checkpoint_cache::CheckpointCache;
use super::opened::Opened;
use crate::checkpoint::{Checkpoint, Claim};
use crate::engine::{self, GgufFiles, Release, is_alias};
use crate::error::{Error, Result};
use crate::finding::Side;
use crate::pair::{Method, Pair, Reference, RepoId, is_gguf};
use crate::support::threads;

/// Engines also look for a DSpark draft in this folder of the target's repository.
const DSPARK_FOLDER: &str = "dspark/config.json";

/// Gives the target and the draft. A launch line that serves a speculator changes which of them
/// `pair` names.
pub fn open(checkpoints: &CheckpointCache, pair: &mut Pair) -> Result<(Opened, Opened)> {
    name_the_drafts_file(checkpoints, pair)?;
    let folder = pair.folder.as_deref();
    let open_draft = |draft| checkpoints.open(Side::Draft, draft, folder);
    let (target, draft) = threads::both(
        || checkpoints.open(Side::Target, &pair.target, folder),
        || pair.draft.as_ref().map(open_draft),
    );
    let target = target?;
    let draft = draft.transpose()?;
    if !pair.speculates() {
        return Ok((target.clone(), target));
    }
    if let Some(mut draft) = draft {
        let declared = pair.intent.method;
        let may_be_mtp = declared.is_some_and(|method| is_mtp(pair, method));
        let is_asked_for = |has_mtp| declared == Some(Method::Nextn) || (has_mtp && may_be_mtp);
        if draft.has_mtp().is_some_and(is_asked_for) {
            draft.checkpoint = draft.checkpoint.into_mtp();
        } else if declared == Some(Method::Dspark) && draft.checkpoint.holds_dspark() {
            draft.checkpoint = draft.checkpoint.into_dspark();
        }
        return Ok((target, draft));
    }
    if may_serve_a_speculator(pair)
        && let Some(verifier) = target.checkpoint.verifier()
    {
        pair.draft = Some(std::mem::replace(&mut pair.target, repository(verifier)?));
        pair.deployment.served.reverse();
        state_what_it_implies(pair, &target.checkpoint);
        return open(checkpoints, pair);
    }
    let draft = draft_inside(&target, pair)?;
    Ok((target, draft))
}

/// A launch line may give only a repository, from which its engine takes a draft by the file's name.
fn name_the_drafts_file(checkpoints: &CheckpointCache, pair: &mut Pair) -> Result<()> {
    let release = Release::named_by(pair).filter(|_| pair.is_launch_line);
    let searching = release.and_then(|own| Some((own.rules().of_ggufs()?, own)));
    let searching = searching.filter(|(rules, release)| rules.may_find_a_draft(release));
    let (Some((rules, release)), Reference::Hub { repo, revision }) =
        (searching, pair.draft.clone().unwrap_or(pair.target.clone()))
    else {
        return Ok(());
    };
    let source = checkpoints
        .hub
        .open_repo(&repo.whole(), revision.as_deref())?;
    let files = GgufFiles {
        all: source.gguf_files().cloned().collect(),
        model: source.choose_gguf(repo.gguf.as_deref()).ok(),
        quantisation: repo.gguf.clone().filter(|own| !is_gguf(own)),
    };
    if let Some((file, method)) = rules.draft_among(&release, &files) {
        let gguf = Some(file);
        let repo = RepoId { gguf, ..repo };
        pair.draft = Some(Reference::Hub { repo, revision });
        pair.intent.method.get_or_insert(method);
    }
    Ok(())
}

/// The repository that an EAGLE3 draft in GGUF says it was converted from, if that can be read.
pub fn source_of(checkpoints: &CheckpointCache, draft: &Checkpoint) -> Option<Opened> {
    let is_converted = draft.gguf.is_some() && draft.card.relation.as_deref() == Some("quantized");
    draft.model.as_ref()?.eagle3().filter(|_| is_converted)?;
    let repo = draft.card.base_models.first()?.repo.clone()?;
    let source = Reference::Hub {
        repo,
        revision: None,
    };
    checkpoints.open(Side::Draft, &source, None).ok()
}

fn is_mtp(pair: &Pair, method: Method) -> bool {
    method == Method::Nextn || is_alias(pair, method, Method::Nextn)
}

fn may_serve_a_speculator(pair: &Pair) -> bool {
    pair.is_launch_line && engine::rules_for(pair).is_some_and(|rules| rules.serves_speculators())
}

/// So that the pair is the same once its target and its draft are named apart.
fn state_what_it_implies(pair: &mut Pair, speculator: &Checkpoint) {
    let release = Release::named_by(pair);
    if let (Some(release), Some(model), Some(engine)) =
        (release, &speculator.model, &mut pair.intent.engine)
    {
        let implied = release.rules().speculators_arguments(&release.flags, model);
        engine.args.extend(implied);
    }
}

fn repository(verifier: Claim) -> Result<Reference> {
    let Some(repo) = verifier.repo else {
        let name = verifier.name;
        let message = format!("the speculator's verifier, `{name}`, is no repository");
        let help = "serve the target itself, and name the draft in --speculative-config";
        return Err(Error::input(message).help(help));
    };
    Ok(Reference::Hub {
        repo,
        revision: None,
    })
}

/// For a pair that names no draft: the target's MTP layer or DSpark draft, or else the target a
/// second time, which is what an engine loads when it is given a method alone.
fn draft_inside(target: &Opened, pair: &mut Pair) -> Result<Opened> {
    let declared = pair.intent.method;
    let has_dspark =
        target.checkpoint.holds_dspark() || target.source.size(DSPARK_FOLDER).is_some();
    if declared == Some(Method::Dspark) && has_dspark {
        let mut draft = target.clone();
        draft.checkpoint.defects.clear();
        draft.checkpoint = draft.checkpoint.into_dspark();
        return Ok(draft);
    }
    let has_mtp = target.has_mtp();
    // A line that could have served a speculator, and gives no method, does not speculate.
    let wants_mtp = match declared {
        Some(method) => is_mtp(pair, method),
        None => !may_serve_a_speculator(pair) && has_mtp != Some(false),
    };
    let launched = declared.filter(|_| pair.is_launch_line);
    if !wants_mtp && launched.is_none() {
        let origin = &target.source.origin;
        let message = match declared {
            Some(method) => format!("{method} needs a draft, and none is named"),
            None if may_serve_a_speculator(pair) => {
                "the launch line names no speculative method or draft".to_owned()
            }
            None => format!("no draft is named, and {origin} has no MTP layer"),
        };
        let help = if pair.is_launch_line {
            "give the engine the flags for its method and its draft"
        } else {
            "name one with --draft, or under [draft]"
        };
        return Err(Error::input(message).help(help));
    }
    if let Some((method, has_mtp)) = launched.zip(has_mtp)
        && (!wants_mtp || (method == Method::Eagle && !has_mtp))
        && let Some(rules) = engine::rules_for(pair)
    {
        pair.launch_findings.push(rules.missing_draft(method));
    }
    let mut draft = target.clone();
    draft.checkpoint.defects.clear();
    if wants_mtp && has_mtp.is_some() {
        draft.checkpoint = draft.checkpoint.into_mtp();
    }
    draft.checkpoint.side = Side::Draft;
    Ok(draft)
}
