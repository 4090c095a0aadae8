//! The doubts that a request raises on any engine, and the findings that a run makes of them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::serving::Serving;
use crate::chat::{AS_IDS, Doubt, Options, Request};
use crate::finding::{Code, Finding};
use crate::support::text;
use crate::trial::prompts::{Prompt, PromptSet};

/// The doubts about a run, each with the prompts that it concerns.
#[derive(Default)]
pub struct Doubts {
    /// The first set that a run encodes is the one that it measures; a diagnosis may use others.
    set: Option<String>,
    prompts: BTreeMap<Doubt, BTreeSet<String>>,
}

impl Doubts {
    pub fn note(&mut self, set: &PromptSet, prompt: &Prompt, doubts: Vec<Doubt>) {
        if *self.set.get_or_insert_with(|| set.name.clone()) == set.name {
            for doubt in doubts {
                let ids = self.prompts.entry(doubt).or_default();
                ids.insert(prompt.id.clone());
            }
        }
    }

    pub fn findings(&self) -> Vec<Finding> {
        let finding = |(doubt, ids): (&Doubt, &BTreeSet<String>)| {
            let message = format!(
                "{} of {} ({} {}) may not be what the engine would build: {}",
                text::count(ids.len(), "prompt"),
                self.set.as_deref().unwrap_or_default(),
                if ids.len() == 1 { "id" } else { "ids" },
                text::some_of(&Vec::from_iter(ids)),
                doubt.cause
            );
            Finding::new(Code::OtherPrompt, message, &doubt.help)
        };
        self.prompts.iter().map(finding).collect()
    }
}

/// Fields that change the prompt where they are sent, and are not reproduced here.
pub fn about_fields(options: &Options, serving: &Serving) -> impl Iterator<Item = Doubt> {
    let is_given = |field: &Value| !field.is_null() && field != "";
    let has_own_template = options.chat_template_kwargs.iter().flatten();
    let has_own_template = is_given(&options.chat_template)
        || has_own_template
            .clone()
            .any(|(name, _)| name == "chat_template");
    let is_truncated =
        serving.may_obey("truncate_prompt_tokens") && is_given(&options.truncate_prompt_tokens);
    let as_effort = "use `reasoning_effort` or `chat_template_kwargs` in its place";
    let fields = [
        (
            "chat_template",
            has_own_template,
            "save it to a file, and name that with `--chat-template` in `[engine] args`",
        ),
        (
            "system",
            is_given(&options.system),
            "make it the first of `messages`, with the role `system`",
        ),
        (
            "functions",
            serving.may_obey("functions") && is_given(&options.functions),
            "give them as `tools`, since the engines do not read `functions`",
        ),
        (
            "tools",
            is_given(&options.tools) && !options.tools.is_array(),
            "give them as a JSON list, as a request does",
        ),
        (
            "reasoning",
            serving.may_obey("reasoning") && options.reasoning.is_object(),
            as_effort,
        ),
        (
            "thinking",
            serving.may_obey("thinking") && options.thinking.is_object(),
            as_effort,
        ),
        ("truncate_prompt_tokens", is_truncated, AS_IDS),
        ("suffix", is_given(&options.suffix), AS_IDS),
    ];
    let present = fields.into_iter().filter(|(_, is_there, _)| *is_there);
    present.map(|(name, _, help)| Doubt::new(format!("the field `{name}` was left out"), help))
}

pub fn about_request(request: &Request, serving: &Serving) -> Vec<Doubt> {
    let options = &*request.options;
    let mut doubts = Vec::from_iter(about_fields(options, serving));
    let messages = || request.messages.iter();
    for kind in messages().flat_map(|message| message.other_parts()) {
        doubts.push(Doubt::new(
            format!("a content part of type `{kind:.40}` was left out, since only text is run"),
            "remove such requests from the file",
        ));
    }
    let calls = || messages().flat_map(|message| message.tool_calls());
    let has_no_name = |tool: &Value| !tool["function"]["name"].is_string();
    if options.tools().iter().chain(calls()).any(has_no_name) {
        let what = "a tool or tool call that has no `function.name`";
        doubts.push(Doubt::refused("every engine", what));
    }
    let is_more_than_text = !options.tools().is_empty()
        || !options.reasoning_effort.is_null()
        || options.continue_final_message == Some(true)
        || calls().next().is_some()
        || messages().any(|m| m.reasoning().is_some() || ["developer", "tool"].contains(&&*m.role));
    if is_more_than_text && let Some(engine) = &serving.unfollowed {
        doubts.push(Doubt::left_to_the_engine(format!(
            "{engine} prepares tools, reasoning and continued answers in a way that is not \
             reproduced here"
        )));
    }
    doubts
}
