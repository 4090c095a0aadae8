//! The hub's answers that can change, kept for a day: where a branch is, and what was refused.

use std::fs;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::cache::{self, RepoCache};
use super::settings::Settings;
use crate::error::{Error, Result};
use crate::support::digest::Digest;

const LIFETIME_SECONDS: i64 = 24 * 60 * 60;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Commit(String),
    Refused {
        message: String,
        help: Option<String>,
    },
    IgnoresRanges,
}

#[derive(Serialize, Deserialize)]
struct Dated {
    unix_time: i64,
    answer: Answer,
}

/// The place of the answer to one question.
pub struct Memo<'a> {
    cache: &'a RepoCache,
    path: PathBuf,
    offline: bool,
}

impl<'a> Memo<'a> {
    /// Another hub may answer otherwise, and so may this one once there is a token.
    pub fn new(cache: &'a RepoCache, settings: &Settings, question: &str) -> Self {
        let has_token = settings.token.is_some() || settings.oidc.is_some();
        let key = format!("{} {has_token} {question}", settings.endpoint);
        Self {
            cache,
            path: cache.memo_path(&Digest::sha256(key.as_bytes())),
            offline: settings.offline,
        }
    }

    /// Offline, an old answer is the best that there is.
    pub fn recall(&self) -> Option<Answer> {
        let dated: Dated = serde_json::from_slice(&fs::read(&self.path).ok()?).ok()?;
        let age = Timestamp::now().as_second().saturating_sub(dated.unix_time);
        (self.offline || (0..LIFETIME_SECONDS).contains(&age)).then_some(dated.answer)
    }

    pub fn keep(&self, answer: Answer) {
        let unix_time = Timestamp::now().as_second();
        if let Ok(bytes) = serde_json::to_vec(&Dated { unix_time, answer }) {
            cache::write(&self.path, &bytes);
            self.cache.make_valid();
        }
    }

    /// Asks, unless the hub refused lately. A failure of the network is never kept.
    pub fn unless_refused<T>(&self, ask: impl FnOnce() -> Result<T>) -> Result<T> {
        if let Some(Answer::Refused { message, help }) = self.recall() {
            return Err(Error {
                help,
                ..Error::unavailable(message)
            });
        }
        ask().inspect_err(|error| {
            if error.is_lasting {
                let message = error.message.clone();
                let help = error.help.clone();
                self.keep(Answer::Refused { message, help });
            }
        })
    }
}
