//! The target's tokenizer as transformers loads it, which is more than tokenizer.json says.

use std::collections::BTreeMap;

use serde_json::Value;
use tokenizers::{AddedToken, AddedVocabulary};

use super::class::{Class, Classes};
use super::doubt::Doubt;
use crate::checkpoint::{Chat, Checkpoint, TOKENIZER};
use crate::support::contain;

/// Long text is measured in pieces of this many bytes.
const PIECE_BYTES: usize = 1 << 16;
/// Cutting text changes at most this many tokens.
const SEAM_TOKENS: usize = 64;

/// Where engines differ in loading a tokenizer.
#[derive(Clone, Copy)]
pub struct Loading {
    pub classes: Classes,
    /// Whether a class's rules replace the file's even where those are of another kind.
    pub imposes_the_class: bool,
    /// Whether `add_bos_token` still counts, for the classes that had that switch.
    pub obeys_add_bos_token: bool,
    pub runs_remote_code: bool,
}

pub struct Tokenizer {
    inner: tokenizers::Tokenizer,
    /// With the file's own rules, where the engine replaces them. The model writes its answers by these.
    as_trained: Option<tokenizers::Tokenizer>,
    /// By the names that templates use, such as `bos_token`.
    pub special_tokens: BTreeMap<String, String>,
    /// Whether bare text starts with BOS, whatever the file says.
    adds_bos: bool,
    pub doubt: Option<Doubt>,
}

impl Tokenizer {
    /// `chat` is the whole of the target's.
    pub fn load(target: &Checkpoint, chat: &Chat, loading: Loading) -> Result<Self, String> {
        let vocabulary = target.vocabulary.as_ref();
        let file = vocabulary.ok_or(format!("the target has no usable {TOKENIZER}"))?;
        if let Some(fault) = target
            .gguf
            .as_ref()
            .and_then(|gguf| gguf.tokenizer_fault.clone())
        {
            return Err(fault);
        }
        let class = Class::of(target, loading.classes).filter(|_| target.gguf.is_none());
        let mut special_tokens = chat.special_tokens.clone();
        for (name, token) in class.iter().flat_map(Class::default_tokens) {
            if !chat.has_setting(name) {
                special_tokens
                    .entry((*name).to_owned())
                    .or_insert((*token).to_owned());
            }
        }
        let (inner, as_trained) = contained(|| {
            let mut inner = tokenizers::Tokenizer::from_bytes(&file.document.text)?;
            // Settings left over from training would cut or pad the prompt.
            inner.with_padding(None).with_truncation(None)?;
            let mut kept_its_rules = false;
            if let Some(class) = class {
                // The class takes its added tokens from the config alone, if that lists any.
                if chat.setting("added_tokens_decoder").is_object() {
                    inner.with_added_vocabulary(AddedVocabulary::new());
                }
                kept_its_rules = class.rebuild(&mut inner, chat)?;
            }
            add_tokens(&mut inner, chat, &special_tokens)?;
            inner.set_encode_special_tokens(chat.setting("split_special_tokens") == true);
            let class = class.filter(|_| kept_its_rules && loading.imposes_the_class);
            let as_trained = class.map(|_| inner.clone());
            class.map_or(Ok(()), |class| class.impose(&mut inner, chat))?;
            Ok((inner, as_trained))
        })
        .map_err(|cause| format!("the target's {TOKENIZER} cannot be loaded: {cause}"))?;

        let declared = chat.setting("tokenizer_class").as_str().unwrap_or_default();
        let has_bos_switch = [
            "LlamaTok",
            "CodeLlamaTok",
            "GemmaTok",
            "CohereTokenizerFast",
        ];
        let has_bos_switch = has_bos_switch.iter().any(|name| declared.starts_with(name));
        Ok(Self {
            inner,
            as_trained,
            special_tokens,
            adds_bos: has_bos_switch
                && loading.obeys_add_bos_token
                && chat.setting("add_bos_token") != false,
            doubt: doubt(chat, loading),
        })
    }

    pub fn special_id(&self, name: &str) -> Option<u32> {
        self.inner.token_to_id(self.special_tokens.get(name)?)
    }

    pub fn encode(&self, text: &str, add_special_tokens: bool) -> Result<Vec<u32>, String> {
        let adds_bos = self.adds_bos && add_special_tokens;
        let ids = encode(&self.inner, text, add_special_tokens && !adds_bos)?;
        let bos = self.special_id("bos_token").filter(|_| adds_bos);
        Ok(bos.into_iter().chain(ids).collect())
    }

    /// Whether `text` surely has more than `most` tokens. It reads no further than it must, since
    /// tokenising takes some hundred bytes of memory for each.
    pub fn exceeds(&self, text: &str, most: usize) -> Result<bool, String> {
        Ok(text.len() > most && self.length_beyond(text, most)?.is_some())
    }

    pub fn first(&self, text: &str, count: usize) -> Result<Vec<u32>, String> {
        let length = self.length_beyond(text, count)?.unwrap_or(text.len());
        let tokenizer = self.as_trained.as_ref().unwrap_or(&self.inner);
        let mut ids = encode(tokenizer, &text[..length], false)?;
        ids.truncate(count);
        Ok(ids)
    }

    /// The length of a start of `text` that has more than `count` tokens, if whole pieces do.
    fn length_beyond(&self, text: &str, count: usize) -> Result<Option<usize>, String> {
        let mut length = 0;
        let mut tokens = 0;
        while text.len() - length > PIECE_BYTES {
            let end = text.floor_char_boundary(length + PIECE_BYTES);
            let piece = self.encode(&text[length..end], false)?;
            (length, tokens) = (end, tokens + piece.len().saturating_sub(SEAM_TOKENS));
            if tokens > count {
                return Ok(Some(length));
            }
        }
        Ok(None)
    }

    pub fn decode(&self, ids: &[u32]) -> String {
        contained(|| self.inner.decode(ids, true)).unwrap_or_default()
    }
}

fn encode(
    tokenizer: &tokenizers::Tokenizer,
    text: &str,
    add_special_tokens: bool,
) -> Result<Vec<u32>, String> {
    match contained(|| tokenizer.encode_fast(text, add_special_tokens)) {
        Ok(encoding) => Ok(encoding.get_ids().to_vec()),
        Err(cause) => Err(format!("the target's tokenizer failed: {cause}")),
    }
}

/// A token that is new gets the next free id, whatever id its file gives it.
fn add_tokens(
    tokenizer: &mut tokenizers::Tokenizer,
    chat: &Chat,
    named: &BTreeMap<String, String>,
) -> tokenizers::Result<()> {
    let extra = ["additional_special_tokens", "extra_special_tokens"];
    let extra = extra
        .iter()
        .flat_map(|key| chat.setting(key).as_array().into_iter().flatten());
    // BOS and EOS come first, as they do in transformers.
    let order = ["bos", "eos", "unk", "sep", "pad", "cls", "mask"].map(|n| format!("{n}_token"));
    let special = order
        .iter()
        .chain(named.keys())
        .filter_map(|name| named.get(name));
    let special = special.map(|content| AddedToken::from(content, true));
    let special = Vec::from_iter(special.chain(extra.filter_map(|token| added(token, true))));

    let is_known = |tokenizer: &tokenizers::Tokenizer, content: &String| {
        tokenizer
            .get_added_vocabulary()
            .get_vocab()
            .contains_key(content)
    };
    let mut listed = BTreeMap::new();
    if let Some(decoder) = chat.setting("added_tokens_decoder").as_object() {
        let token = |(id, token): (&String, _)| Some((id.parse().ok()?, added(token, false)?));
        listed.extend(decoder.iter().filter_map(token));
    } else {
        for (content, id) in &chat.added_tokens {
            let is_special = special.iter().any(|token| token.content == *content);
            if !is_known(tokenizer, content) {
                listed.insert(*id, AddedToken::from(content, is_special));
            }
        }
    }
    tokenizer.add_tokens(listed.into_values())?;
    let new = special.into_iter();
    let new = Vec::from_iter(new.filter(|token| !is_known(tokenizer, &token.content)));
    tokenizer.add_tokens(new).map(drop)
}

/// A token is its text, or an object with its text and how it is matched.
fn added(entry: &Value, is_special: bool) -> Option<AddedToken> {
    let content = entry.as_str().or(entry["content"].as_str())?;
    let token = AddedToken::from(content, is_special || entry["special"] == true);
    let normalized = entry["normalized"].as_bool().unwrap_or(token.normalized);
    let token = token.single_word(entry["single_word"] == true);
    let token = token.lstrip(entry["lstrip"] == true);
    Some(token.rstrip(entry["rstrip"] == true).normalized(normalized))
}

fn doubt(chat: &Chat, loading: Loading) -> Option<Doubt> {
    let classes = chat.setting("auto_map");
    let has_own_code = classes.is_array() || !classes["AutoTokenizer"].is_null();
    let cause = if has_own_code && loading.runs_remote_code {
        "the engine tokenises with the repository's own code, which is never run here"
    } else if chat.setting("fix_mistral_regex") == true {
        "`fix_mistral_regex` makes transformers replace the tokenizer's pattern"
    } else {
        return None;
    };
    Some(Doubt::left_to_the_engine(cause))
}

/// The tokenizers crate panics on some files, such as one whose template names an absent token.
fn contained<T>(work: impl FnOnce() -> tokenizers::Result<T>) -> Result<T, String> {
    contain::panics(work)?.map_err(|cause| cause.to_string())
}
