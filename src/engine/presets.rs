//! What an engine's folder says of a router, which starts a server for each preset in a file.

use super::flags::Flags;
use crate::deploy::Text;

pub struct Presets {
    /// The flag and the path of the file, if these are a router's flags.
    pub file: fn(&Flags) -> Option<(&'static str, &Text)>,
    /// The error says why the router refuses the file.
    pub servers: fn(router: &Flags, content: &Text) -> Result<Vec<Preset>, String>,
}

pub struct Preset {
    pub name: String,
    /// With those that the router passes on.
    pub arguments: Vec<Text>,
    pub variables: Vec<(String, Text)>,
}
