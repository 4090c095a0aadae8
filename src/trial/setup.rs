//! From an audited pair and prompts to loaded models and token ids.

use super::chat::Encoder;
use super::prompts::{Prompt, PromptSet};
use crate::audit::{Audit, Opened};
use crate::error::{Error, Result};
use crate::finding::{Code, Finding};
use crate::pair::TreeShape;
use crate::runtime::memory::{self, Workload};
use crate::runtime::{Decoder, Draft, Runnable, Stop};

/// All that a run needs but the weights.
pub struct Setup<'a> {
    pub target: Runnable<'a>,
    pub draft: Option<(Runnable<'a>, TreeShape)>,
    pub encoder: Encoder<'a>,
    pub prompts: Vec<(&'a Prompt, Vec<u32>)>,
    pub stop: Stop,
}

impl<'a> Setup<'a> {
    /// The finding says what the runtime cannot do.
    pub fn for_target(
        target: &'a Opened,
        prompts: &'a PromptSet,
        max_new_tokens: usize,
    ) -> std::result::Result<Self, Finding> {
        let runnable = Runnable::new(&target.checkpoint, &target.source).map_err(cannot_run)?;
        let encoder = Encoder::new(&target.checkpoint).map_err(cannot_run)?;
        let encode = |prompt: &'a Prompt| match encoder.encode(&prompt.content) {
            Ok(ids) => Ok((prompt, ids)),
            Err(cause) => Err(cannot_run(format!("on prompt {}, {cause}", prompt.id))),
        };
        let encoded: std::result::Result<_, _> = prompts.prompts.iter().map(encode).collect();
        let mut ids = target.checkpoint.stop_ids.clone();
        ids.extend(encoder.end_token());
        Ok(Self {
            target: runnable,
            draft: None,
            prompts: encoded?,
            encoder,
            stop: Stop {
                max_new_tokens,
                ids,
            },
        })
    }

    pub fn for_pair(
        audit: &'a Audit,
        prompts: &'a PromptSet,
        max_new_tokens: usize,
    ) -> std::result::Result<Self, Finding> {
        let setup = Self::for_target(&audit.target, prompts, max_new_tokens)?;
        let draft = Runnable::new(&audit.draft.checkpoint, &audit.draft.source);
        let taps = audit.taps().into_iter().map(|tap| tap as usize);
        Ok(Self {
            target: setup.target.tapped(taps.collect()),
            draft: Some((draft.map_err(cannot_run)?, audit.effective_tree())),
            ..setup
        })
    }

    /// Checks the prompts and the memory, and only then downloads and maps the weights.
    pub fn load(&self, set: &PromptSet, batch: usize) -> Result<(Decoder, Option<Draft>)> {
        self.check_prompts(set)?;
        let longest = self.prompts.iter().map(|(_, ids)| ids.len()).max();
        let tree = self.draft.as_ref().map(|(_, tree)| tree);
        let nodes = tree.map_or(0, |tree| tree.draft_tokens.max(tree.topk * tree.steps));
        let workload = Workload {
            batch,
            positions: longest.unwrap_or(0) + self.stop.max_new_tokens + nodes,
            scored_rows: nodes.max(batch),
        };
        let draft = self.draft.as_ref().map(|(draft, _)| draft);
        let models: Vec<Runnable> = [&self.target].into_iter().chain(draft).cloned().collect();
        memory::require(&models, workload)?;

        let target = self.target.load_target()?;
        let draft = draft.map(|draft| draft.load_draft(&target)).transpose()?;
        Ok((target, draft))
    }

    fn check_prompts(&self, set: &PromptSet) -> Result<()> {
        let (model, new_tokens) = (self.target.model, self.stop.max_new_tokens);
        for (prompt, ids) in &self.prompts {
            let error =
                |cause| Error::input(format!("{}, prompt {}: {cause}", set.name, prompt.id));
            if let Some(id) = ids.iter().find(|id| **id as usize >= model.vocab) {
                let vocab = model.vocab;
                return Err(error(format!("token {id} is outside the target's {vocab}")));
            }
            if let Some(limit) = model.max_positions.filter(|n| ids.len() + new_tokens > *n) {
                let cause = format!(
                    "its {} tokens and {new_tokens} new ones exceed the target's {limit} positions",
                    ids.len()
                );
                return Err(error(cause).help("shorten it, or lower --max-new-tokens"));
            }
        }
        Ok(())
    }
}

fn cannot_run(reason: String) -> Finding {
    Finding::new(
        Code::CannotRun,
        format!("the embedded runtime cannot run this: {reason}"),
        "it runs unquantised Llama models with plain RoPE; measure the pair on its engine, and \
         record the audit alone with `lock --static`",
    )
}
