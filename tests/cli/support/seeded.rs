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

impl Cases {
    /// `SEEDED_CASE` leaves only those whose names hold its text.
    pub fn read() -> Self {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/families/cases");
        let mut all = Self::default();
        for file in fs::read_dir(folder).unwrap() {
            let group: Self =
                serde_json::from_slice(&fs::read(file.unwrap().path()).unwrap()).unwrap();
            all.targets.extend(group.targets);
            all.drafts.extend(group.drafts);
        }
        let wanted = std::env::var("SEEDED_CASE").unwrap_or_default();
        all.targets.retain(|name| name.contains(&wanted));
        all.drafts.retain(|case| case.name.contains(&wanted));
        assert!(
            all.targets.len() + all.drafts.len() > 0,
            "no case is named so"
        );
        all
    }
}
