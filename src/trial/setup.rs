//! From an audited pair and prompts to token ids, and to what a run of them needs.

use std::collections::HashSet;

use super::chat::{Encoder, Style, without_a_tokenizer};
use super::halt::Halt;
use super::plan::Plan;
use super::prompts::{Answer, Prompt, PromptSet};
use super::{filler, looping};
use crate::audit::{Audit, Opened};
use crate::engine::Release;
use crate::error::Error;
use crate::finding::Finding;
use crate::pair::{ModeTable, Pair, TreeShape};
use crate::rules;
use crate::runtime::memory::{Need, Workload};
use crate::runtime::{Runnable, Sampler, Stop, Text};

/// Each costs a long prefill, and this many are enough for a verdict.
const MOST_LONG_PROMPTS: usize = 8;

/// All that a run needs but the weights.
pub struct Setup<'a> {
    pub plan: &'a Plan,
    pub target: Runnable<'a>,
    pub draft: Option<(Runnable<'a>, TreeShape)>,
    pub encoder: Encoder<'a>,
    pub stop: Stop,
}

#[derive(Clone, Debug)]
pub struct Encoded<'a> {
    pub prompt: &'a Prompt,
    pub ids: Vec<u32>,
}

fn runnable(side: &Opened) -> Result<Runnable<'_>, Halt> {
    Runnable::new(&side.checkpoint, &side.source).map_err(|reason| {
        match rules::damage(&side.checkpoint) {
            Some(finding) => Halt::Finding(Box::new(finding)),
            None => Halt::cannot_run(reason),
        }
    })
}

impl<'a> Setup<'a> {
    pub fn for_target(target: &'a Opened, plan: &'a Plan) -> Result<Self, Halt> {
        Self::for_target_of(None, target, plan)
    }

    /// With prompts as the pair's engine builds them.
    pub fn for_target_of(
        pair: Option<&Pair>,
        target: &'a Opened,
        plan: &'a Plan,
    ) -> Result<Self, Halt> {
        let mut runnable = runnable(target)?;
        let release = pair.and_then(Release::named_by);
        runnable.unties_lm_head = super::served::unties_lm_head(release.as_ref());
        let encoder = Encoder::served(target, pair, None)?.within(runnable.positions());
        let mut ids = target.checkpoint.stop_ids.clone();
        ids.extend(encoder.end_token());
        Ok(Self {
            plan,
            target: runnable,
            draft: None,
            encoder,
            stop: Stop {
                max_new_tokens: plan.max_new_tokens,
                ids,
            },
        })
    }

    pub fn for_pair(audit: &'a Audit, plan: &'a Plan) -> Result<Self, Halt> {
        let mut setup = Self::for_target_of(Some(&audit.pair), &audit.target, plan)?;
        let mut draft = runnable(&audit.draft)?;
        super::served::configure(audit, &mut setup.target, &mut draft);
        if let Some(reason) = super::served::obstacle(&setup.target, &draft) {
            return Err(Halt::cannot_run(reason));
        }
        setup.draft = Some((draft, audit.effective_tree()));
        Ok(setup)
    }

    /// Only for a setup that `for_pair` made.
    pub fn speculation(&self) -> &(Runnable<'a>, TreeShape) {
        self.draft
            .as_ref()
            .expect("the setup of a pair has a draft")
    }

    pub fn draft_positions(&self) -> Option<usize> {
        self.draft.as_ref()?.0.positions()
    }

    /// Why prompts that were encoded may not be those that the engine would build.
    pub fn findings(&self) -> Vec<Finding> {
        self.encoder.findings()
    }

    /// The plan's prompts as they are, which must fit the target.
    pub fn prompts(&self) -> Result<Vec<Encoded<'a>>, Halt> {
        let set = &self.plan.prompts;
        let encode = |prompt| {
            let ids = self.encode(set, prompt, self.encoder.style(None))?;
            self.require_fit(set, prompt, &ids, self.stop.max_new_tokens)?;
            Ok(Encoded { prompt, ids })
        };
        set.prompts.iter().map(encode).collect()
    }

    /// The prompts at these places in `set` that leave room for the output, and how many do not.
    pub fn that_fit<'s>(
        &self,
        set: &'s PromptSet,
        places: impl Iterator<Item = usize>,
    ) -> Result<(Vec<Encoded<'s>>, usize), Halt> {
        let mut fitting = Vec::new();
        let mut too_long = 0;
        for prompt in places.map(|place| &set.prompts[place]) {
            let ids = self.encoder.prompt(set, prompt, self.encoder.style(None));
            match ids.map_err(Halt::Finding)? {
                Some(ids) if self.overflow(ids.len(), self.stop.max_new_tokens).is_none() => {
                    self.require_fit(set, prompt, &ids, 0)?;
                    fitting.push(Encoded { prompt, ids });
                }
                _ => too_long += 1,
            }
        }
        Ok((fitting, too_long))
    }

    /// The same prompts as `mode` has them. The error says why it cannot be run.
    pub fn in_mode<'s>(
        &self,
        prompts: &[Encoded<'s>],
        mode: &ModeTable,
    ) -> Result<Vec<Encoded<'s>>, String> {
        if mode.thinking.is_none() && mode.prompt_tokens.is_none() {
            return Ok(prompts.to_vec());
        }
        let has_switch =
            |encoded: &Encoded| self.encoder.has_thinking_switch(&encoded.prompt.content);
        if mode.thinking.is_some() && !prompts.iter().all(has_switch) {
            return Err(
                "the prompts are the same with thinking on and off: the chat template has no \
                        such switch, or they are token ids"
                    .to_owned(),
            );
        }
        let style = self.encoder.style(mode.thinking);
        let least = mode.prompt_tokens.unwrap_or(0);
        let require_room = |tokens: usize| {
            self.overflow(tokens, self.stop.max_new_tokens)
                .map_or(Ok(()), Err)
        };
        require_room(least)?;
        let encode = |(number, Encoded { prompt, .. }): (usize, &Encoded<'s>)| {
            let ids =
                filler::lengthened(&self.encoder, &prompt.content, style, least, number as u64)?;
            require_room(ids.len())?;
            Ok(Encoded { prompt, ids })
        };
        prompts.iter().enumerate().map(encode).collect()
    }

    /// Each distinct prompt of `set` that has an answer, with up to `most_tokens` of it and no loop.
    pub fn transcripts<'s>(
        &self,
        set: &'s PromptSet,
        style: Style,
        most_tokens: usize,
    ) -> Result<Vec<(&'s Prompt, Text)>, Halt> {
        let mut texts = Vec::new();
        let mut seen = HashSet::new();
        for prompt in set.prompts.iter().filter(|prompt| prompt.answer.is_some()) {
            let mut answer = self.answer(set, prompt, most_tokens)?;
            answer.truncate(looping::onset(&answer).unwrap_or(usize::MAX));
            let ids = self.encode(set, prompt, style)?;
            let text = Text {
                tokens: [&ids[..], &answer].concat(),
                prompt_length: ids.len(),
            };
            self.require_fit(set, prompt, &text.tokens, 0)?;
            if !answer.is_empty() && seen.insert(text.clone()) {
                texts.push((prompt, text));
            }
        }
        Ok(texts)
    }

    /// Up to `most_tokens` of it.
    pub fn answer(
        &self,
        set: &PromptSet,
        prompt: &Prompt,
        most_tokens: usize,
    ) -> Result<Vec<u32>, Halt> {
        let mut answer = match &prompt.answer {
            Some(Answer::Ids(ids)) => ids.clone(),
            Some(Answer::Text(text)) => self
                .encoder
                .first_tokens(text, most_tokens)
                .map_err(|cause| Halt::Finding(without_a_tokenizer(set, prompt, &cause)))?,
            None => Vec::new(),
        };
        answer.truncate(most_tokens);
        Ok(answer)
    }

    /// To hold `held` prompts of up to `longest` tokens, and verify `batch` of them together.
    pub fn need(&self, held: usize, batch: usize, longest: usize, new_tokens: usize) -> Need {
        let tree = self.draft.as_ref().map(|(_, tree)| tree);
        self.need_with(tree, held, batch, longest, new_tokens)
    }

    /// As `need`, with another tree than the pair's.
    pub fn need_with(
        &self,
        tree: Option<&TreeShape>,
        held: usize,
        batch: usize,
        longest: usize,
        new_tokens: usize,
    ) -> Need {
        let nodes = tree.map_or(1, |tree| tree.draft_tokens.max(tree.topk * tree.steps));
        let workload = Workload {
            batch: held,
            positions: longest + new_tokens + nodes,
            scored_rows: (nodes * batch).max(tree.map_or(1, |tree| tree.topk) * held),
        };
        let models = [&self.target]
            .into_iter()
            .chain(self.draft.iter().map(|(draft, _)| draft));
        Need::to_generate(&models.collect::<Vec<_>>(), workload)
    }

    fn encode(&self, set: &PromptSet, prompt: &Prompt, style: Style) -> Result<Vec<u32>, Halt> {
        let ids = self.encoder.prompt(set, prompt, style);
        ids.map_err(Halt::Finding)?.ok_or_else(|| {
            let limit = self.target.positions().unwrap_or_default();
            let cause = format!("it has more tokens than the target's {limit} positions");
            Error::input(format!("{}: {cause}", set.place_of(prompt)))
                .help("shorten it")
                .into()
        })
    }

    fn require_fit(
        &self,
        set: &PromptSet,
        prompt: &Prompt,
        ids: &[u32],
        new_tokens: usize,
    ) -> Result<(), Error> {
        let error = |cause| Error::input(format!("{}: {cause}", set.place_of(prompt)));
        let vocab = self.target.model.vocab;
        if let Some(id) = ids.iter().find(|id| **id as usize >= vocab) {
            return Err(error(format!("token {id} is outside the target's {vocab}")));
        }
        let overflow = self.overflow(ids.len(), new_tokens);
        overflow.map_or(Ok(()), |cause| {
            Err(error(cause).help("shorten it, or lower --max-new-tokens"))
        })
    }

    fn overflow(&self, tokens: usize, new_tokens: usize) -> Option<String> {
        let limit = self
            .target
            .positions()
            .filter(|limit| tokens + new_tokens > *limit)?;
        Some(format!(
            "{tokens} tokens and {new_tokens} new ones exceed the target's {limit} positions"
        ))
    }
}

/// A prompt given twice is no more evidence, and would narrow an interval.
pub fn distinct(mut prompts: Vec<Encoded>) -> Vec<Encoded> {
    let mut seen = HashSet::new();
    prompts.retain(|prompt| seen.insert(prompt.ids.clone()));
    prompts
}

pub fn chosen_for<'a>(mode: &ModeTable, prompts: &[Encoded<'a>]) -> Vec<Encoded<'a>> {
    let count = mode
        .prompt_tokens
        .map_or(prompts.len(), |_| prompts.len().min(MOST_LONG_PROMPTS));
    (0..count)
        .map(|number| prompts[number * prompts.len() / count].clone())
        .collect()
}

pub fn longest(prompts: &[Encoded]) -> usize {
    prompts
        .iter()
        .map(|prompt| prompt.ids.len())
        .max()
        .unwrap_or(0)
}

/// Absent for a greedy mode.
pub fn sampler(mode: &ModeTable) -> Option<Sampler> {
    (mode.temperature() > 0.0).then(|| Sampler {
        temperature: (mode.temperature() as f32).clamp(f32::MIN_POSITIVE, f32::MAX),
        top_k: mode.top_k,
        top_p: (mode.top_p.unwrap_or(1.0) as f32).max(f32::MIN_POSITIVE),
    })
}
