//! Content digests, written as `algorithm:hex`.

use std::fmt;
use std::io::{self, Read};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha1::Sha1;
use sha2::Sha256;

/// `sha256:HEX`, or `git-sha1:HEX` for a hub file that is known only by its git blob id.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub enum Digest {
    Sha256(String),
    GitBlob(String),
}

pub fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl Digest {
    pub fn sha256(bytes: &[u8]) -> Self {
        Self::Sha256(hex::encode(<Sha256 as sha2::Digest>::digest(bytes)))
    }

    pub fn sha256_of(reader: impl Read) -> io::Result<Self> {
        hash(Sha256::default(), reader).map(Self::Sha256)
    }

    /// The hub names both kinds by their hex digits alone.
    pub fn from_hex(hex: &str) -> Option<Self> {
        let hex = hex.to_ascii_lowercase();
        if is_hex(&hex, 64) {
            Some(Self::Sha256(hex))
        } else {
            is_hex(&hex, 40).then_some(Self::GitBlob(hex))
        }
    }

    pub fn hex(&self) -> &str {
        match self {
            Self::Sha256(hex) | Self::GitBlob(hex) => hex,
        }
    }

    /// Whether `reader`, which should hold `size` bytes, has this digest.
    pub fn matches(&self, size: u64, reader: impl Read) -> io::Result<bool> {
        let found = match self {
            Self::Sha256(_) => hash(Sha256::default(), reader)?,
            Self::GitBlob(_) => {
                let header = format!("blob {size}\0");
                hash(Sha1::default(), header.as_bytes().chain(reader))?
            }
        };
        Ok(found == self.hex())
    }
}

fn hash(mut hasher: impl sha2::Digest, mut reader: impl Read) -> io::Result<String> {
    let mut buffer = vec![0; 1 << 18];
    loop {
        match reader.read(&mut buffer) {
            Ok(0) => return Ok(hex::encode(hasher.finalize())),
            Ok(count) => hasher.update(&buffer[..count]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sha256(hex) => write!(f, "sha256:{hex}"),
            Self::GitBlob(hex) => write!(f, "git-sha1:{hex}"),
        }
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        digest.to_string()
    }
}

impl TryFrom<String> for Digest {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.split_once(':')
            .and_then(|(_, hex)| Self::from_hex(hex))
            .filter(|digest| digest.to_string() == text)
            .ok_or_else(|| format!("`{text}` is not a digest"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_git_blob_id_is_the_one_git_gives() {
        let id = Digest::from_hex("ce013625030ba8dba906f756967f9e9ca394464a").unwrap();
        assert!(id.matches(6, &b"hello\n"[..]).unwrap());
        assert!(!id.matches(6, &b"hullo\n"[..]).unwrap());
    }

    #[test]
    fn the_algorithm_must_fit_the_digits() {
        let digest = Digest::sha256(b"");
        assert_eq!(Digest::try_from(digest.to_string()), Ok(digest.clone()));
        assert!(Digest::try_from(format!("git-sha1:{}", digest.hex())).is_err());
        assert!(Digest::try_from("sha256:../../x".to_owned()).is_err());
    }
}
