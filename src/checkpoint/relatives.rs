//! What the hub can tell of the other repositories that a card names.

use super::{CARD, CONFIG, Card, Checkpoint, Reader, TOKENIZER, catalogue, drift};
use crate::error::{ErrorKind, Result};
use crate::finding::Side;
use crate::pair::RepoId;
use crate::source::{Hub, Source};

/// Cards that are read on the way from a fine-tune to its ancestors.
const MOST_ANCESTORS: usize = 8;
/// With the same weights, these decide what a model computes.
const DECODER_KEYS: [&str; 5] = [
    "num_attention_heads",
    "num_key_value_heads",
    "head_dim",
    "hidden_act",
    "rope_theta",
];

pub struct Relatives<'a> {
    pub hub: &'a Hub,
    pub source: &'a Source,
    pub target: &'a Checkpoint,
}

pub struct Relative {
    pub card: Card,
    pub is_quantised: bool,
    pub is_draft: bool,
}

/// An answer, or why there is none.
type Told<T> = std::result::Result<T, String>;

pub fn parents(card: &Card) -> impl Iterator<Item = &RepoId> {
    (card.base_models.iter()).filter_map(|claim| claim.repo.as_ref())
}

/// The model that this one is a quantisation of. The hub's own "quantized" tag is a guess, so the
/// config has to say it.
pub fn original_of(card: &Card, is_quantised: bool) -> Option<&RepoId> {
    let is_retrained = (card.relation.as_deref()).is_some_and(|relation| relation != "quantized");
    let is_plain_copy = is_quantised && !is_retrained && card.base_models.len() == 1;
    parents(card).next().filter(|_| is_plain_copy)
}

impl Relatives<'_> {
    /// A third repository may be gated or gone. A broken network is an error, lest it be taken
    /// for evidence, except that a pair of folders must be auditable without one.
    fn ask<T>(
        &self,
        (repo, commit): (&RepoId, Option<&str>),
        question: impl FnOnce(Source) -> Result<T>,
    ) -> Result<Told<T>> {
        match self.hub.open_remembered(repo, commit).and_then(question) {
            Ok(answer) => Ok(Ok(answer)),
            Err(error) if error.kind == ErrorKind::Unavailable => Ok(Err(error.message)),
            Err(_) if self.source.is_folder() => Ok(Err("the hub cannot be reached".to_owned())),
            Err(error) => Err(error),
        }
    }

    fn weight_files(&self) -> Vec<String> {
        self.target.tensors.iter().flat_map(|t| t.files()).collect()
    }

    pub fn current_name(&self, repo: &RepoId, commit: Option<&str>) -> Result<Option<RepoId>> {
        Ok((self.ask((repo, commit), |other| Ok(other.current_name()))?).unwrap_or(None))
    }

    pub fn read(&self, repo: &RepoId) -> Result<Option<Relative>> {
        let relative = self.ask((repo, None), |other| {
            let reader = Reader::new(Side::Target, &other, &[CARD, CONFIG])?;
            let config = reader.json(CONFIG).unwrap_or(None);
            let has = |key: &str| config.as_ref().is_some_and(|c| c.get(key).is_some());
            let draft_keys = [
                "draft_vocab_size",
                "speculators_config",
                "eagle_config",
                "dflash_config",
            ];
            let layers = config.as_ref().and_then(|c| c.index("num_hidden_layers"));
            Ok(Relative {
                card: reader.card(),
                is_quantised: has("quantization_config")
                    || other.size(super::MODELOPT_FILE).is_some(),
                is_draft: draft_keys.into_iter().any(has) || layers == Some(1),
            })
        });
        Ok(relative?.ok())
    }

    pub fn same_weights(&self, repo: &RepoId, commit: Option<&str>) -> Result<Told<bool>> {
        match &self.weight_files()[..] {
            [] => Ok(Err("the target's weights cannot be read".to_owned())),
            files => self.ask((repo, commit), |other| self.source.has_same(files, &other)),
        }
    }

    /// How a copy of the weights of `repo` would still behave as another model.
    pub fn other_difference(&self, repo: &RepoId, commit: Option<&str>) -> Result<Option<String>> {
        let difference = self.ask((repo, commit), |other| {
            let own = [CONFIG, TOKENIZER]
                .into_iter()
                .filter(|name| self.source.size(name).is_some());
            if self
                .source
                .has_same(&own.map(String::from).collect::<Vec<_>>(), &other)?
            {
                return Ok(None);
            }
            let original = Checkpoint::read(Side::Target, &other)?;
            let both = original
                .vocabulary
                .as_ref()
                .zip(self.target.vocabulary.as_ref());
            if let Some(id) = both.and_then(|(theirs, ours)| theirs.conflict(ours)) {
                return Ok(Some(format!(
                    "its tokenizer gives id {id} to another token"
                )));
            }
            // Saving a model again moves keys about, so only one that both configs have counts.
            let changes = drift::changed_keys(&original, self.target);
            let is_decisive = |c: &&drift::Change| {
                DECODER_KEYS.contains(&&*c.key) && c.was.is_some() && c.is.is_some()
            };
            Ok(changes
                .iter()
                .find(is_decisive)
                .map(|change| format!("its config changes {change}")))
        });
        Ok(difference?.unwrap_or(None))
    }

    /// In a snapshot of the hub cache each file is a link, unless somebody has put another there.
    pub fn has_replaced_weights(&self) -> Result<bool> {
        let files = self
            .weight_files()
            .into_iter()
            .filter(|_| self.source.is_folder());
        let paths: Result<Vec<_>> = files.map(|name| self.source.fetch(&name)).collect();
        Ok(paths?.iter().any(|path| !path.is_symlink()))
    }

    pub fn is_ancestor(&self, named: &RepoId) -> Result<bool> {
        let is_named = |repo: &RepoId| catalogue::is_same(&repo.to_string(), &named.to_string());
        let mut ancestors: Vec<RepoId> = parents(&self.target.card).cloned().collect();
        for next in 0..MOST_ANCESTORS {
            if next == ancestors.len() || ancestors.iter().any(is_named) {
                break;
            }
            let relative = self.read(&ancestors[next])?;
            ancestors.extend(relative.iter().flat_map(|r| parents(&r.card)).cloned());
        }
        Ok(ancestors.iter().any(is_named))
    }
}
