//! The list of seeded models in `fixtures/families`, which the runtime's own tests read too.

use std::fs;

use serde::Deserialize;

#[derive(Default, Deserialize)]
pub struct Cases {
    pub targets: Vec<String>,
    pub drafts: Vec<DraftCase>,
}

#[derive(Deserialize)]
pub struct DraftCase {
    pub name: String,
    pub target: String,
    pub inside_target: bool,
    /// Where engines wire it differently.
    pub engine: Option<String>,
}

/// `SEEDED_CASE` leaves only the cases whose names hold its text.
pub fn is_wanted(name: &str) -> bool {
    name.contains(&std::env::var("SEEDED_CASE").unwrap_or_default())
}

impl Cases {
    pub fn read() -> Self {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/families/cases");
        let mut all = Self::default();
        for file in fs::read_dir(folder).unwrap() {
            let group: Self =
                serde_json::from_slice(&fs::read(file.unwrap().path()).unwrap()).unwrap();
            all.targets.extend(group.targets);
            all.drafts.extend(group.drafts);
        }
        all.targets.retain(|name| is_wanted(name));
        all.drafts.retain(|case| is_wanted(&case.name));
        assert!(
            all.targets.len() + all.drafts.len() > 0,
            "no case is named so"
        );
        all
    }
}
