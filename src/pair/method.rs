//! How the draft is fed.

use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

/// The speculative method.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
#[schemars(transform = also_mtp)]
pub enum Method {
    /// A head that reads the target's final hidden state.
    Eagle,
    /// A head that reads states from inside the target.
    Eagle3,
    /// An ordinary small model that reads only tokens.
    Standalone,
    /// A multi-token-prediction layer, inside the target or exported.
    Nextn,
    /// A head that drafts a whole block at once, from states inside the target.
    Dflash,
    /// DFlash's layers, with a head that corrects each token of the block by the one before it.
    Dspark,
}

impl Method {
    /// Whether a step is one pass over a whole block, so that a tree has only a length.
    pub fn drafts_a_block(self) -> bool {
        matches!(self, Self::Dflash | Self::Dspark)
    }
}

/// So that an editor takes the usual name in a pair file.
fn also_mtp(schema: &mut Schema) {
    if let Some(Value::Array(names)) = schema.get_mut("oneOf") {
        names.push(json!({"description": "The same as NEXTN.", "type": "string", "const": "MTP"}));
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Method {
    pub const ALL: [Self; 6] = [
        Self::Eagle,
        Self::Eagle3,
        Self::Standalone,
        Self::Nextn,
        Self::Dflash,
        Self::Dspark,
    ];
}

impl FromStr for Method {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.replace(['-', '_', ' '], "").to_uppercase().as_str() {
            // EAGLE-2 is a way to pick the tree; its heads are EAGLE's.
            "EAGLE" | "EAGLE1" | "EAGLE2" => Ok(Self::Eagle),
            "EAGLE3" => Ok(Self::Eagle3),
            "STANDALONE" | "DRAFTMODEL" => Ok(Self::Standalone),
            "NEXTN" | "MTP" | "FROZENKVMTP" => Ok(Self::Nextn),
            "DFLASH" => Ok(Self::Dflash),
            "DSPARK" => Ok(Self::Dspark),
            _ => Err(format!(
                "unknown method `{text}`; the methods are EAGLE, EAGLE3, STANDALONE, MTP (or \
                 NEXTN), DFLASH and DSPARK"
            )),
        }
    }
}

impl<'de> Deserialize<'de> for Method {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.parse().map_err(serde::de::Error::custom)
    }
}
