//! Turns prompts into the ids that an engine would serve: its preparation of a request, the chat
//! template, then the tokenizer. What cannot be reproduced becomes a finding.

mod doubts;
mod serving;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use self::doubts::{Doubts, about_fields, about_request};
use self::serving::Serving;
use super::prompts::{Content, Prompt, PromptSet};
use crate::audit::Opened;
use crate::chat::{AS_IDS, Doubt, Jinja, Request, Tokenizer};
use crate::checkpoint::{Checkpoint, TOKENIZER, Template};
use crate::engine::chat::{Call, Rendered};
use crate::engine::live::Description;
use crate::error::Error;
use crate::finding::{Code, Finding};
use crate::pair::Pair;

pub struct Encoder<'a> {
    target: &'a Checkpoint,
    serving: Serving,
    /// The error says why there is none. Prompts of token ids need none.
    tokenizer: Result<Tokenizer, String>,
    /// The target's position limit. Text that is far beyond it is never tokenised whole.
    positions: Option<usize>,
    /// By their source.
    compiled: Mutex<HashMap<String, Arc<Compiled>>>,
    doubts: Mutex<Doubts>,
}

/// How messages become text.
#[derive(Clone, Copy, Debug)]
pub struct Style<'a> {
    /// The target's own stands for whichever the engine would use in its place.
    pub template: Option<&'a Template>,
    /// The template's own default when absent.
    pub thinking: Option<bool>,
}

struct Compiled {
    jinja: Jinja,
    takes_parts: bool,
}

/// Why a prompt has no ids.
enum Unbuilt {
    TooLong,
    Template(String),
    Tokenizer(String),
}

impl<'a> Encoder<'a> {
    /// As the pair's engine would encode, or else the engine that `server` says it is.
    pub fn served(
        target: &'a Opened,
        pair: Option<&Pair>,
        server: Option<&Description>,
    ) -> Result<Self, Error> {
        let serving = Serving::read(target, pair, server)?;
        let loading = serving.builder.tokenizer(&serving.settings);
        Ok(Self {
            target: &target.checkpoint,
            tokenizer: Tokenizer::load(&target.checkpoint, &serving.chat, loading),
            serving,
            positions: None,
            compiled: Mutex::default(),
            doubts: Mutex::default(),
        })
    }

    pub fn within(self, positions: Option<usize>) -> Self {
        Self { positions, ..self }
    }

    pub fn end_token(&self) -> Option<u32> {
        self.tokenizer.as_ref().ok()?.special_id("eos_token")
    }

    /// With the template that the engine would use.
    pub fn style(&self, thinking: Option<bool>) -> Style<'a> {
        Style {
            template: self.target.chat.template.as_ref(),
            thinking,
        }
    }

    /// Whether turning thinking on and off changes this prompt at all.
    pub fn has_thinking_switch(&self, content: &Content) -> bool {
        let Content::Chat(request) = content else {
            return false;
        };
        let [on, off] =
            [true, false].map(|is_on| self.render(request, self.style(Some(is_on)), &mut vec![]));
        on != off
    }

    /// Absent if it is far beyond the target's positions. `findings` will name what was not
    /// reproduced.
    pub fn prompt(
        &self,
        set: &PromptSet,
        prompt: &Prompt,
        style: Style,
    ) -> Result<Option<Vec<u32>>, Box<Finding>> {
        let mut doubts = Vec::new();
        match self.build(&prompt.content, style, &mut doubts) {
            Ok(ids) => {
                if self.is_served(style) {
                    let mut noted = self.doubts.lock().expect("no holder panics");
                    noted.note(set, prompt, doubts);
                }
                Ok(Some(ids))
            }
            Err(Unbuilt::TooLong) => Ok(None),
            Err(Unbuilt::Template(cause)) => Err(Box::new(Finding::new(
                Code::OtherPrompt,
                format!("{} cannot be built: {cause}", set.place_of(prompt)),
                format!("if the engine refuses it too, correct or remove it; if not, {AS_IDS}"),
            ))),
            Err(Unbuilt::Tokenizer(cause)) => Err(without_a_tokenizer(set, prompt, &cause)),
        }
    }

    /// One for each reason why a prompt that was encoded may not be the engine's.
    pub fn findings(&self) -> Vec<Finding> {
        self.doubts.lock().expect("no holder panics").findings()
    }

    pub fn encode(&self, content: &Content, style: Style) -> Result<Vec<u32>, String> {
        self.build(content, style, &mut Vec::new())
            .map_err(|unbuilt| match unbuilt {
                Unbuilt::TooLong => "a prompt exceeds the target's positions".to_owned(),
                Unbuilt::Template(cause) | Unbuilt::Tokenizer(cause) => cause,
            })
    }

    pub fn tokenize(&self, text: &str, add_special_tokens: bool) -> Result<Vec<u32>, String> {
        self.tokenizer.as_ref()?.encode(text, add_special_tokens)
    }

    /// The first `count` tokens of an answer, however long it is.
    pub fn first_tokens(&self, text: &str, count: usize) -> Result<Vec<u32>, String> {
        self.tokenizer.as_ref()?.first(text, count)
    }

    pub fn decode(&self, ids: &[u32]) -> String {
        self.tokenizer
            .as_ref()
            .map_or_else(|_| String::new(), |known| known.decode(ids))
    }

    fn is_served(&self, style: Style) -> bool {
        let own = self.target.chat.template.as_ref();
        style.template.map(std::ptr::from_ref) == own.map(std::ptr::from_ref)
    }

    fn build(
        &self,
        content: &Content,
        style: Style,
        doubts: &mut Vec<Doubt>,
    ) -> Result<Vec<u32>, Unbuilt> {
        let tokenizer = || {
            self.tokenizer
                .as_ref()
                .map_err(|why| Unbuilt::Tokenizer(why.clone()))
        };
        let rendered = match content {
            Content::Ids(ids) => return Ok(ids.clone()),
            Content::Text(text, options) => {
                doubts.extend(about_fields(options, &self.serving));
                Rendered::bare(text.clone(), options.add_special_tokens.unwrap_or(true))
            }
            Content::Chat(request) => {
                tokenizer()?;
                self.render(request, style, doubts)
                    .map_err(Unbuilt::Template)?
            }
        };
        let tokenizer = tokenizer()?;
        doubts.extend(tokenizer.doubt.clone());
        let encode = |text: &str, add_special_tokens| {
            let is_too_long = self.positions.map(|most| tokenizer.exceeds(text, most));
            match is_too_long.transpose().map_err(Unbuilt::Tokenizer)? {
                Some(true) => Err(Unbuilt::TooLong),
                _ => tokenizer
                    .encode(text, add_special_tokens)
                    .map_err(Unbuilt::Tokenizer),
            }
        };
        let mut ids = encode(&rendered.text, rendered.add_special_tokens)?;
        if !rendered.opening.is_empty() {
            let opening = encode(&rendered.opening, true)?;
            let has_bos = opening.first().copied() == tokenizer.special_id("bos_token");
            ids.extend(opening.into_iter().skip(usize::from(has_bos)));
        }
        if ids.is_empty() {
            let cause = "the target's template and tokenizer make nothing of it";
            return Err(Unbuilt::Template(cause.to_owned()));
        }
        Ok(ids)
    }

    fn render(
        &self,
        request: &Request,
        style: Style,
        doubts: &mut Vec<Doubt>,
    ) -> Result<Rendered, String> {
        let serving = &self.serving;
        let template = if self.is_served(style) {
            serving.template(self.target, request)
        } else {
            style.template
        };
        doubts.extend(serving.doubts.iter().cloned());
        doubts.extend(about_request(request, serving));
        let Some(template) = template else {
            if !request.is_plain_text && serving.doubts.is_empty() {
                doubts.push(Doubt::without_a_template());
            }
            let texts: Vec<_> = request.messages.iter().map(|m| m.text("\n")).collect();
            return Ok(Rendered::bare(texts.join("\n\n"), true));
        };
        let special = self.tokenizer.as_ref()?.special_tokens.iter();
        let render = |compiled: Arc<Compiled>| {
            serving.builder.render(&mut Call {
                jinja: &compiled.jinja,
                takes_parts: compiled.takes_parts,
                settings: &serving.settings,
                request,
                thinking: style.thinking,
                variables: special.map(|(k, v)| (k.clone(), (&**v).into())).collect(),
                doubts,
            })
        };
        let rendered = self.compile(template).and_then(render);
        rendered.map_err(|cause| format!("the chat template in {} failed: {cause}", template.file))
    }

    fn compile(&self, template: &Template) -> Result<Arc<Compiled>, String> {
        let mut all = self.compiled.lock().expect("no holder panics");
        if !all.contains_key(&template.source) {
            let jinja = Jinja::compile(&template.source)?;
            let takes_parts = self
                .serving
                .builder
                .takes_parts(&self.serving.settings, &jinja);
            all.insert(
                template.source.clone(),
                Arc::new(Compiled { jinja, takes_parts }),
            );
        }
        Ok(all[&template.source].clone())
    }
}

pub fn without_a_tokenizer(set: &PromptSet, prompt: &Prompt, cause: &str) -> Box<Finding> {
    Box::new(Finding::new(
        Code::OtherPrompt,
        format!(
            "{} cannot be made into token ids: {cause}",
            set.place_of(prompt)
        ),
        format!("add a sound {TOKENIZER} to the target, or {AS_IDS}"),
    ))
}
