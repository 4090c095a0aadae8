//! A pair, written as the line that starts it.

use std::borrow::Cow;

use serde_json::{Map, Value};

use super::without_the_pair;
use crate::engine::sglang::flags as sglang;
use crate::engine::vllm::flags::{self as vllm, CONFIG, TOKENS};
use crate::engine::{self, EngineId, Flags};
use crate::pair::{EngineTable, Method, TreeShape};

pub struct Launch {
    pub product: EngineId,
    /// Its further arguments and its variables.
    pub engine: EngineTable,
    pub target: Served,
    pub speculation: Option<Speculation>,
}

/// A repository at a commit, or a folder.
#[derive(Clone)]
pub struct Served {
    pub name: String,
    pub commit: Option<String>,
}

pub struct Speculation {
    pub method: Method,
    /// Absent for the MTP layer inside the target.
    pub draft: Option<Served>,
    pub tree: TreeShape,
}

impl Launch {
    /// One line for a POSIX shell. The error says why the engine has no flags for this pair.
    pub fn line(&self) -> Result<String, String> {
        let flags = Flags::parse(
            self.product.engine().flags(),
            &without_the_pair(&self.engine).args,
            &self.engine.env,
        );
        let words = match self.product {
            EngineId::Sglang => self.for_sglang(&flags),
            _ => self.for_vllm(&flags)?,
        };
        let variables = self.engine.env.iter().map(|(name, value)| {
            let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_';
            match name.chars().all(is_plain) && name.starts_with(|c: char| !c.is_ascii_digit()) {
                true => Ok(format!("{name}={}", quote(value)?)),
                false => Err(format!("a shell has no variable called `{name}`")),
            }
        });
        let words = words.iter().map(|word| quote(word).map(Cow::into_owned));
        Ok(variables
            .chain(words)
            .collect::<Result<Vec<_>, _>>()?
            .join(" "))
    }

    fn for_sglang(&self, flags: &Flags) -> Vec<String> {
        let mut words = Words::of(["python", "-m", "sglang.launch_server"]);
        words.model(sglang::MODEL, "--revision", &self.target);
        if let Some(Speculation {
            method,
            draft,
            tree,
        }) = &self.speculation
        {
            words.flag(sglang::ALGORITHM, method);
            // Left to itself, SGLang finds the MTP layer of only some targets.
            let draft = draft.as_ref().unwrap_or(&self.target);
            words.model(sglang::DRAFT, sglang::DRAFT_REVISION, draft);
            if *method != Method::Dflash {
                words.flag(sglang::STEPS, tree.steps);
                words.flag(sglang::TOPK, tree.topk);
            }
            words.flag(sglang::DRAFT_TOKENS, tree.draft_tokens);
        }
        let is_dropped = |flag: &str| {
            flag == sglang::ALGORITHM
                || (self.speculation.is_none() && flag.starts_with("--speculative-"))
        };
        [words.0, flags.words(is_dropped)].concat()
    }

    fn for_vllm(&self, flags: &Flags) -> Result<Vec<String>, String> {
        let mut words = Words::of(["vllm", "serve", &self.target.name]);
        if let Some(commit) = &self.target.commit {
            words.flag("--revision", commit);
        }
        if let Some(Speculation {
            method,
            draft,
            tree,
        }) = &self.speculation
        {
            if tree.topk > 1 {
                return Err(format!(
                    "vLLM drafts one chain, and this pair has the tree {tree}"
                ));
            }
            let commit = &draft.as_ref().unwrap_or(&self.target).commit;
            let keys = [
                ("method", Some(engine::vllm::spelling(*method).into())),
                (
                    "model",
                    draft.as_ref().map(|draft| Value::from(&*draft.name)),
                ),
                ("revision", commit.as_deref().map(Value::from)),
                (TOKENS, Some(tree.draft_tokens.saturating_sub(1).into())),
            ];
            let stated = keys
                .into_iter()
                .filter_map(|(key, value)| Some((key.to_owned(), value?)));
            let mut config: Map<String, Value> = stated.collect();
            config.extend(
                vllm::config(flags)
                    .into_iter()
                    .filter(|(key, _)| key != "method"),
            );
            words.flag(CONFIG, Value::Object(config));
        }
        Ok([words.0, flags.words(|flag| flag == CONFIG)].concat())
    }
}

struct Words(Vec<String>);

impl Words {
    fn of(start: [&str; 3]) -> Self {
        Self(start.map(str::to_owned).into())
    }

    fn flag(&mut self, name: &str, value: impl ToString) {
        self.0.extend([name.to_owned(), value.to_string()]);
    }

    fn model(&mut self, name_flag: &str, revision_flag: &str, model: &Served) {
        self.flag(name_flag, &model.name);
        if let Some(commit) = &model.commit {
            self.flag(revision_flag, commit);
        }
    }
}

/// No quoting makes a control character safe to paste into a terminal.
fn quote(word: &str) -> Result<Cow<'_, str>, String> {
    let quoted = shlex::try_quote(word)
        .ok()
        .filter(|_| !word.contains(char::is_control));
    quoted.ok_or_else(|| format!("{word:?} holds a control character"))
}
