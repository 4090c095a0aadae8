//! What the hub can tell of the other repositories that a card names.

use super::{drift, name_similarity};
use crate::checkpoint::quantisation::SIDE_FILES;
use crate::checkpoint::{CARD, CONFIG, Card, Checkpoint, Reader, TOKENIZER};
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
    card.base_models
        .iter()
        .filter_map(|claim| claim.repo.as_ref())
}

/// The model that `name` is a quantisation of. The hub's own "quantized" tag is a guess, so the
/// config has to say that it is one. That is not enough: some models are born quantised, and
/// quantisers copy their original's card. So the card has to state the relation, or the name keep
/// its parent's. A folder has no name to go by.
pub fn original_of<'a>(
    name: Option<&RepoId>,
    card: &'a Card,
    is_quantised: bool,
) -> Option<&'a RepoId> {
    let parent = parents(card)
        .next()
        .filter(|_| is_quantised && card.base_models.len() == 1)?;
    let is_a_copy = match card.relation.as_deref() {
        Some(relation) => relation == "quantized",
        None => name.is_none_or(|name| name_similarity::keeps_the_name(name, parent)),
    };
    is_a_copy.then_some(parent)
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
        Ok(self
            .ask((repo, commit), |other| Ok(other.current_name()))?
            .unwrap_or(None))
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
            Ok(reader.card().ok().map(|card| Relative {
                card,
                is_quantised: has("quantization_config")
                    || SIDE_FILES
                        .iter()
                        .any(|(name, _)| other.size(name).is_some()),
                is_draft: draft_keys.into_iter().any(has) || layers == Some(1),
            }))
        });
        Ok(relative?.unwrap_or(None))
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
    pub fn has_replaced_weights(&self) -> bool {
        self.weight_files()
            .iter()
            .any(|name| self.source.is_plain_file(name))
    }

    /// Whether the target seems to descend from `named`, or from a mirror or a local copy of it.
    pub fn is_ancestor(&self, named: &RepoId) -> Result<bool> {
        let mut claims = self.target.card.base_models.clone();
        for next in 0..MOST_ANCESTORS {
            if claims.iter().any(|claim| match &claim.repo {
                Some(repo) => name_similarity::look_alike(repo, named),
                None => claim.name.eq_ignore_ascii_case(&named.name),
            }) {
                return Ok(true);
            }
            let Some(repo) = claims.get(next).and_then(|claim| claim.repo.clone()) else {
                continue;
            };
            if self
                .current_name(&repo, None)?
                .is_some_and(|current| current.is(named))
            {
                return Ok(true);
            }
            claims.extend(
                self.read(&repo)?
                    .into_iter()
                    .flat_map(|relative| relative.card.base_models),
            );
        }
        Ok(false)
    }

    /// The model that the target is a quantisation of, and the one that that is a quantisation of.
    pub fn originals(&self) -> Result<Vec<RepoId>> {
        let target = self.target;
        let name = self.target.identity.as_ref().map(|(repo, _)| repo);
        let Some(parent) = original_of(name, &target.card, target.is_in_another_precision()) else {
            return Ok(Vec::new());
        };
        let relative = self.read(parent)?;
        // With no name to compare, the child of a quantised model may as well be its fine-tune.
        if name.is_none()
            && target.card.relation.is_none()
            && relative.as_ref().is_some_and(|r| r.is_quantised)
        {
            return Ok(Vec::new());
        }
        let further = relative
            .as_ref()
            .and_then(|r| original_of(Some(parent), &r.card, r.is_quantised));
        Ok([
            Some(parent.clone()),
            self.current_name(parent, None)?,
            further.cloned(),
        ]
        .into_iter()
        .flatten()
        .collect())
    }
}
