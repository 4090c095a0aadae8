//! The line of the user's own files at which each finding about a deployed server points.

use std::collections::BTreeMap;

use super::deployed::Deployed;
use super::models;
use crate::deploy::{Model, Text};
use crate::finding::{Code, Finding, Label, Side};

impl Deployed {
    /// By the keys that a pair file would have for them.
    pub(super) fn places(&self) -> BTreeMap<&'static str, Label> {
        let stated = &self.reading.stated;
        let [steps, topk, tokens] = stated.tree.each_ref().map(|n| n.as_ref().map(|n| &n.text));
        let [target, revision] = self.as_named_on_the_hub(Side::Target);
        let [draft, draft_revision] = self.as_named_on_the_hub(Side::Draft);
        let method = stated.method.as_ref().or(stated.switch.as_ref());
        let texts = [
            ("target.repo", target.as_ref()),
            ("target.revision", revision.as_ref()),
            ("draft.repo", draft.as_ref().or(target.as_ref())),
            ("draft.revision", draft_revision.as_ref()),
            ("method", method),
            ("tree.steps", steps),
            ("tree.topk", topk),
            ("tree.draft_tokens", tokens),
            ("engine.version", self.release().map(|(_, tag)| tag)),
            ("engine.name", self.release().map(|(_, tag)| tag)),
        ];
        let place = |(key, text): (_, Option<&Text>)| Some((key, self.label(text?, "here")));
        texts.into_iter().filter_map(place).collect()
    }

    /// A side's repository and revision, which may be in the command that downloads it.
    fn as_named_on_the_hub(&self, side: Side) -> [Option<Text>; 2] {
        let Some((model, revision)) = self.named(side) else {
            let of_the_mtp_layer = self.reading.stated.draft_revision.clone();
            return [None, of_the_mtp_layer];
        };
        match self.place().model(model) {
            Model::Download(download) => [Some(download.repository), download.revision],
            _ => [Some(model.clone()), revision.cloned()],
        }
    }

    /// Makes a finding point at the user's own line, if it does not yet.
    pub fn locate(&self, finding: &mut Finding) {
        let sides = Vec::from_iter(finding.labels.iter().map(|label| label.document.side));
        if sides.contains(&Side::Deployment) {
            return;
        }
        let stated = &self.reading.stated;
        let setting = self.mentioned(&finding.message);
        let count = stated.tree.iter().flatten().next().map(|count| &count.text);
        let (text, note) = match (finding.code, sides.first()) {
            (Code::AssumedRelease, None) => (self.place().image.as_ref(), "names no release"),
            _ if setting.is_some() => (setting.as_ref(), "set here"),
            (Code::Unresolved | Code::DefaultValue, _) => (None, ""),
            (Code::EngineMethod, None) if stated.method.is_some() => {
                (stated.method.as_ref(), "set here")
            }
            (Code::EngineTree, None) if count.is_some() => (count, "set here"),
            (Code::EngineFlags | Code::EngineTree, None) => (stated.switch.as_ref(), "set here"),
            (Code::EngineTarget, _) | (_, Some(Side::Target)) => {
                (stated.target.as_ref(), "the target")
            }
            _ if stated.draft.is_some() => (stated.draft.as_ref(), "the draft"),
            _ => (stated.target.as_ref(), "the target"),
        };
        let label = text.map_or_else(|| self.started.at.clone(), |text| self.label(text, note));
        finding.labels.push(label);
    }

    /// The first of the server's flags, keys and variables that `message` names, or that holds an open
    /// value which it names. A key comes before the flag that it is in.
    fn mentioned(&self, message: &str) -> Option<Text> {
        let flags = &self.reading.flags;
        let is_in_a_word = |c: char| c.is_ascii_alphanumeric() || "-_$".contains(c);
        let words = Vec::from_iter(message.split(|c| !is_in_a_word(c)));
        let config = self.reading.stated.switch.as_ref().and_then(|switch| {
            let flag = flags.given.iter().find(|flag| flag.typed == *switch)?;
            Some(flags.keys(flag.name.split('.').next()?))
        });
        let keys = config.into_iter().flatten().map(|(key, _)| key);
        let mut keys =
            keys.filter(|key| key.contains('_') || message.contains(&format!("`{key}`")));
        let of_a_word = |word: &&str| {
            let names_it = |value: &Text| models::open_names(value).any(|name| name == *word);
            let mut given = flags.given.iter();
            let flag = given.rfind(|flag| flag.name == *word || flag.values.iter().any(names_it));
            // Any variable but those that a record keeps may hold a secret.
            let is_kept = || {
                self.server()
                    .is_ok_and(|own| own.table.env.contains_key(*word))
            };
            let value = flags.env.get(*word).filter(|_| is_kept());
            flag.map(|flag| &flag.typed).or(value).cloned()
        };
        let key = keys.find(|key| words.contains(&key.as_str()));
        key.or_else(|| words.iter().find_map(of_a_word))
    }
}
