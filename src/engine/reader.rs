//! What an engine's folder says of the servers that others start: how one is recognised, and what
//! its flags say of the pair.

use super::flags::Flags;
use super::version::Version;
use crate::deploy::{Image, Program, Text, open};
use crate::pair::{Method, TreeTable};

pub struct Reader {
    pub program: Program,
    /// Whether an image of it is its makers' own, whose tag is always a release.
    pub is_official: fn(&Image) -> bool,
    /// What its official images are called, and so their copies in a mirror.
    pub image_names: &'static [&'static str],
    /// The release in an official tag or a pin.
    pub version_in: fn(&str) -> Option<Version>,
    pub config: Option<ConfigFile>,
    /// It never fails, whatever is open or wrong.
    pub stated: fn(&Flags) -> Stated,
}

/// The YAML file from which an engine takes further flags.
pub struct ConfigFile {
    pub flags: &'static [&'static str],
    /// Whether it takes only a word of its own after the flag, which ends in `.yaml` or `.yml`.
    pub is_strict: bool,
    /// The flag that `key: false` stands for.
    pub switched_off: fn(key: &str) -> Option<String>,
}

/// What a server's flags say of its pair, each part as it was written. Any of them may be open.
#[derive(Clone, Debug, Default)]
pub struct Stated {
    /// The word that switches speculation on.
    pub switch: Option<Text>,
    pub target: Option<Text>,
    pub revision: Option<Text>,
    pub draft: Option<Text>,
    pub draft_revision: Option<Text>,
    pub method: Option<Text>,
    /// The method, by its one name for all engines.
    pub method_name: Option<String>,
    /// Whether the method drafts with no model, so that there is no pair.
    pub is_draftless: bool,
    /// Steps, topk and draft tokens.
    pub tree: [Option<Count>; 3],
    /// The JSON that holds several of these.
    pub config: Option<Text>,
    /// A flag that the engine refuses as it is written, and why.
    pub refusal: Option<(&'static str, String)>,
}

#[derive(Clone, Debug)]
pub struct Count {
    /// A chain's one number is the text of all three.
    pub text: Text,
    /// Absent if the text is open or no number.
    pub value: Option<usize>,
}

impl Count {
    pub fn of(text: &Text) -> Self {
        Self {
            text: text.clone(),
            value: text.parse().ok(),
        }
    }

    /// For a number that leaves the root out.
    pub fn with_the_root(self) -> Self {
        let value = self.value.map(|value| value.saturating_add(1));
        Self { value, ..self }
    }

    pub fn chain(tokens: Option<&Text>) -> [Option<Self>; 3] {
        let Some(steps) = tokens.map(Self::of) else {
            return Default::default();
        };
        let topk = Self {
            value: steps.value.map(|_| 1),
            ..steps.clone()
        };
        [steps.clone(), topk, steps.with_the_root()].map(Some)
    }

    pub fn is_malformed(&self) -> bool {
        self.value.is_none() && !open::is_open(&self.text)
    }
}

impl Stated {
    pub fn tree_table(&self) -> TreeTable {
        let [steps, topk, draft_tokens] = self.tree.each_ref().map(|own| own.as_ref()?.value);
        TreeTable {
            steps,
            topk,
            draft_tokens,
        }
    }

    /// Everything that the pair depends on.
    pub fn texts(&self) -> impl Iterator<Item = &Text> {
        let models = [
            &self.target,
            &self.revision,
            &self.draft,
            &self.draft_revision,
        ];
        let words = models.into_iter().chain([&self.method, &self.config]);
        let counts = self.tree.iter().flatten().map(|count| &count.text);
        words.flatten().chain(counts)
    }
}

pub const MTP: &str = "MTP";
pub const NGRAM: &str = "NGRAM";

/// The name for all engines of a method as one of them spells it. Nothing if it is open.
pub fn method_name(typed: &str) -> Option<String> {
    let upper = typed.to_uppercase();
    let name = match typed.parse() {
        Ok(Method::Nextn) => MTP.to_owned(),
        Ok(method) => method.to_string(),
        Err(_) if upper.ends_with("_MTP") => MTP.to_owned(),
        Err(_) if upper.starts_with(NGRAM) => NGRAM.to_owned(),
        Err(_) => upper,
    };
    (!open::is_open(typed) && !typed.is_empty()).then_some(name)
}
