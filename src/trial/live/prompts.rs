//! The plan's prompts as token ids, for any target. No weights are read.

use super::connect::Connected;
use crate::audit::Audit;
use crate::error::Error;
use crate::finding::Finding;
use crate::pair::ModeTable;
use crate::trial::chat::Encoder;
use crate::trial::filler;
use crate::trial::halt::Halt;
use crate::trial::plan::Plan;
use crate::trial::prompts::Prompt;
use crate::trial::setup::{Encoded, distinct};

pub struct Prompts<'a> {
    pub plan: &'a Plan,
    pub encoder: Encoder<'a>,
    /// The least that the servers report.
    pub context_length: Option<usize>,
    vocab: Option<usize>,
}

impl<'a> Prompts<'a> {
    /// They must fit each of `servers`.
    pub fn new<'s>(
        audit: &'a Audit,
        plan: &'a Plan,
        servers: impl IntoIterator<Item = &'s Connected>,
    ) -> Result<Self, Halt> {
        let target = &audit.target.checkpoint;
        let servers = Vec::from_iter(servers.into_iter().map(|c| &c.server.description));
        let context_length = servers.iter().filter_map(|s| s.context_length).min();
        let encoder = Encoder::served(&audit.target, Some(&audit.pair), servers.first().copied())?;
        Ok(Self {
            plan,
            encoder: encoder.within(context_length),
            context_length,
            vocab: target.model.as_ref().map(|model| model.vocab),
        })
    }

    /// Why prompts that were encoded may not be those that the engine would build.
    pub fn findings(&self) -> Vec<Finding> {
        self.encoder.findings()
    }

    /// Each distinct prompt once.
    pub fn all(&self) -> Result<Vec<Encoded<'a>>, Halt> {
        let fitting = |prompt| {
            let cause = match self.encode(prompt)? {
                Some(encoded) => match self.require_room(encoded.ids.len()) {
                    Ok(()) => return Ok(encoded),
                    Err(cause) => cause,
                },
                None => format!(
                    "it has more tokens than the server's context of {}",
                    self.context_length.unwrap_or_default()
                ),
            };
            let error = Error::input(format!("{}: {cause}", self.plan.prompts.place_of(prompt)));
            Err(error.help("shorten it, or lower --max-new-tokens").into())
        };
        let prompts = self.plan.prompts.prompts.iter().map(fitting);
        prompts.collect::<Result<_, Halt>>().map(distinct)
    }

    /// Those at `places` that leave room for the output, and how many do not.
    pub fn that_fit(
        &self,
        places: impl Iterator<Item = usize>,
    ) -> Result<(Vec<Encoded<'a>>, usize), Halt> {
        let mut fitting = Vec::new();
        let mut too_long = 0;
        for place in places {
            match self.encode(&self.plan.prompts.prompts[place])? {
                Some(prompt) if self.require_room(prompt.ids.len()).is_ok() => fitting.push(prompt),
                _ => too_long += 1,
            }
        }
        Ok((fitting, too_long))
    }

    /// With the mode's thinking switch and length. The error says why it cannot be run.
    pub fn in_mode(
        &self,
        mut prompts: Vec<Encoded<'a>>,
        mode: &ModeTable,
    ) -> Result<Vec<Encoded<'a>>, String> {
        let encoder = &self.encoder;
        let least = mode.prompt_tokens.unwrap_or(0);
        self.require_room(least)?;
        for (seed, Encoded { prompt, ids }) in (0..).zip(&mut prompts) {
            let content = &prompt.content;
            let style = encoder.style(mode.thinking);
            if mode.thinking.is_some() && !encoder.has_thinking_switch(content) {
                return Err("the prompts are the same with thinking on and off".to_owned());
            }
            *ids = filler::lengthened(encoder, content, style, least, seed)?;
            self.require_room(ids.len())?;
        }
        Ok(prompts)
    }

    /// Absent if it is far beyond the server's context.
    fn encode(&self, prompt: &'a Prompt) -> Result<Option<Encoded<'a>>, Halt> {
        let set = &self.plan.prompts;
        let ids = self.encoder.prompt(set, prompt, self.encoder.style(None));
        let Some(ids) = ids.map_err(Halt::Finding)? else {
            return Ok(None);
        };
        // An engine may crash on such an id.
        if let Some(vocab) = self.vocab
            && let Some(id) = ids.iter().find(|id| **id as usize >= vocab)
        {
            let place = set.place_of(prompt);
            let message = format!("{place}: token {id} is outside the target's {vocab}");
            return Err(Error::input(message).into());
        }
        Ok(Some(Encoded { prompt, ids }))
    }

    fn require_room(&self, tokens: usize) -> Result<(), String> {
        match (self.context_length, self.plan.max_new_tokens) {
            (Some(limit), new) if tokens + new > limit => Err(format!(
                "{tokens} tokens and {new} new ones exceed the server's context of {limit}"
            )),
            _ => Ok(()),
        }
    }
}
