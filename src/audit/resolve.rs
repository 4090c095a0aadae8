//! Opens the target and the draft, where one may lie inside the other or name it.

use std::sync::Arc;

use super::CheckpointCache;
use crate::checkpoint::{Checkpoint, mtp};
use crate::engine::{EngineId, sglang, vllm};
use crate::error::{Error, Result};
use crate::finding::{Code, Finding, Side};
use crate::pair::{Method, Pair, Reference};
use crate::rules::is_alias;
use crate::source::Source;
use crate::support::threads;

/// One side of a pair: where its files are, and what they say.
#[derive(Clone)]
pub struct Opened {
    pub source: Arc<Source>,
    pub checkpoint: Checkpoint,
}

impl Opened {
    /// Absent unless it is a whole language model.
    fn has_mtp(&self) -> Option<bool> {
        let model = self
            .checkpoint
            .model
            .as_ref()
            .filter(|model| !model.is_head())?;
        let mut names = self.checkpoint.tensors.as_ref()?.by_name.keys();
        let is_promised = mtp::promised(model).1 > 0 || self.checkpoint.unindexed_mtp.is_some();
        Some(is_promised || names.any(|name| mtp::owns(model, name)))
    }
}

/// Gives the target and the draft. vLLM's shorthand changes which of them `pair` names.
pub fn open(checkpoints: &CheckpointCache, pair: &mut Pair) -> Result<(Opened, Opened)> {
    let folder = pair.folder.as_deref();
    let (target, draft) = threads::both(
        || checkpoints.open(Side::Target, &pair.target, folder),
        || (pair.draft.as_ref()).map(|draft| checkpoints.open(Side::Draft, draft, folder)),
    );
    let (target, draft) = (target?, draft.transpose()?);
    if !pair.speculates() {
        return Ok((target.clone(), target));
    }
    let declared = pair.intent.method;
    let is_mtp = |method| method == Method::Nextn || is_alias(pair, method, Method::Nextn);
    let Some(mut draft) = draft else {
        let is_vllm = (pair.intent.engine.as_ref())
            .is_some_and(|e| EngineId::named(&e.name) == Some(EngineId::Vllm));
        let is_served_by_vllm = is_vllm && pair.is_launch_line;
        if is_served_by_vllm && let Some(verifier) = target.checkpoint.verifier() {
            let repo = verifier.repo.ok_or_else(|| {
                Error::input(format!(
                    "the speculator's verifier, `{}`, is no repository",
                    verifier.name
                ))
                .help("serve the target itself, and name the draft in --speculative-config")
            })?;
            let verifier = Reference::Hub {
                repo,
                revision: None,
            };
            pair.draft = Some(std::mem::replace(&mut pair.target, verifier));
            return open(checkpoints, pair);
        }
        let wants_mtp = declared.map_or(
            !is_served_by_vllm && target.has_mtp() != Some(false),
            is_mtp,
        );
        // An engine that is given a method and no draft loads the target a second time.
        let loads_the_target = pair.is_launch_line && declared.is_some();
        if !wants_mtp && !loads_the_target {
            let message = match declared {
                Some(method) => format!("{method} needs a draft, and none is named"),
                None if is_served_by_vllm => {
                    "the launch line names no speculative method or draft".to_owned()
                }
                None => format!(
                    "no draft is named, and {} has no MTP layer",
                    target.source.origin
                ),
            };
            return Err(Error::input(message).help("name one with --draft, or under [draft]"));
        }
        let has_no_mtp = target.has_mtp() == Some(false);
        if let Some(method) = declared.filter(|_| pair.is_launch_line)
            && target.has_mtp().is_some()
            && (!wants_mtp || (method == Method::Eagle && has_no_mtp))
        {
            pair.launch_findings.push(missing_flag(method, is_vllm));
        }
        let mut draft = target.clone();
        draft.checkpoint.defects.clear();
        if wants_mtp && target.has_mtp().is_some() {
            draft.checkpoint = draft.checkpoint.into_mtp();
        }
        draft.checkpoint.side = Side::Draft;
        return Ok((target, draft));
    };
    let is_asked_for =
        |has_mtp| declared == Some(Method::Nextn) || (has_mtp && declared.is_some_and(is_mtp));
    if draft.has_mtp().is_some_and(is_asked_for) {
        draft.checkpoint = draft.checkpoint.into_mtp();
    }
    Ok((target, draft))
}

/// For a launch line that names a method with a draft of its own, and no draft.
fn missing_flag(method: Method, is_vllm: bool) -> Finding {
    let (given, missing) = match is_vllm {
        true => (
            format!("the method `{}`", vllm::spelling(method)),
            format!("the `model` key of {}", vllm::flags::CONFIG),
        ),
        false => (
            format!("`{} {method}`", sglang::flags::ALGORITHM),
            format!("`{}`", sglang::flags::DRAFT),
        ),
    };
    let outcome = match is_vllm || method == Method::Dflash {
        true => "the server does not start",
        false => "SGLang takes the target for its own draft",
    };
    let code = match method {
        Method::Standalone => Code::EngineFlags,
        Method::Eagle if !is_vllm => Code::NoMtp,
        _ => Code::PlainModel,
    };
    Finding::new(
        code,
        format!("{given} needs a draft, and {missing} is missing, so {outcome}"),
        format!("add {missing}, with the draft's repository or folder"),
    )
}
