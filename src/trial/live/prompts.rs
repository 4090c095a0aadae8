//! The plan's prompts as token ids, for any target with a tokenizer. No weights are read.

use super::Connected;
use crate::audit::Audit;
use crate::error::Error;
use crate::finding::{Code, Finding};
use crate::pair::ModeTable;
use crate::trial::chat::Encoder;
use crate::trial::prompts::Prompt;
use crate::trial::setup::{Encoded, Halt, distinct};
use crate::trial::{Plan, filler};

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
        let lengths = (servers.into_iter()).filter_map(|c| c.server.description.context_length);
        Ok(Self {
            plan,
            encoder: Encoder::new(target).map_err(cannot_encode)?,
            context_length: lengths.min(),
            vocab: target.model.as_ref().map(|model| model.vocab),
        })
    }

    /// Each distinct prompt once.
    pub fn all(&self) -> Result<Vec<Encoded<'a>>, Halt> {
        let fitting = |prompt| {
            let encoded = self.encode(prompt)?;
            self.require_room(encoded.ids.len()).map_err(|cause| {
                Error::input(format!("{}: {cause}", self.place_of(prompt)))
                    .help("shorten it, or lower --max-new-tokens")
            })?;
            Ok(encoded)
        };
        let prompts = self.plan.prompts.prompts.iter().map(fitting);
        prompts.collect::<Result<_, Halt>>().map(distinct)
    }

    /// Those at `places` that leave room for the output, and how many do not.
    pub fn that_fit(
        &self,
        places: impl Iterator<Item = usize>,
    ) -> Result<(Vec<Encoded<'a>>, usize), Halt> {
        let encoded = places.map(|place| self.encode(&self.plan.prompts.prompts[place]));
        let mut encoded = encoded.collect::<Result<Vec<_>, _>>()?;
        let too_long =
            (encoded.extract_if(.., |prompt| self.require_room(prompt.ids.len()).is_err())).count();
        Ok((encoded, too_long))
    }

    /// With the mode's thinking switch and length. The error says why it cannot be run.
    pub fn in_mode(
        &self,
        mut prompts: Vec<Encoded<'a>>,
        mode: &ModeTable,
    ) -> Result<Vec<Encoded<'a>>, String> {
        let (encoder, least) = (&self.encoder, mode.prompt_tokens.unwrap_or(0));
        self.require_room(least)?;
        for (seed, Encoded { prompt, ids }) in (0..).zip(&mut prompts) {
            let (content, style) = (&prompt.content, encoder.style(mode.thinking));
            if mode.thinking.is_some() && !encoder.has_thinking_switch(content) {
                return Err("the prompts are the same with thinking on and off".to_owned());
            }
            *ids = filler::lengthened(encoder, content, style, least, seed)?;
            self.require_room(ids.len())?;
        }
        Ok(prompts)
    }

    fn encode(&self, prompt: &'a Prompt) -> Result<Encoded<'a>, Halt> {
        let place = self.place_of(prompt);
        let ids = (self
            .encoder
            .encode(&prompt.content, self.encoder.style(None)))
        .map_err(|cause| cannot_encode(format!("on {place}, {cause}")))?;
        // An engine may crash on such an id.
        if let Some(vocab) = self.vocab
            && let Some(id) = ids.iter().find(|id| **id as usize >= vocab)
        {
            let message = format!("{place}: token {id} is outside the target's {vocab}");
            return Err(Error::input(message).into());
        }
        Ok(Encoded { prompt, ids })
    }

    fn place_of(&self, prompt: &Prompt) -> String {
        format!("{}, prompt {}", self.plan.prompts.name, prompt.id)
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

fn cannot_encode(cause: String) -> Halt {
    Halt::Finding(Box::new(Finding::new(
        Code::CannotRun,
        format!("the prompts cannot be made into token ids: {cause}"),
        "a live trial needs the target's tokenizer.json, and a chat template that renders",
    )))
}
