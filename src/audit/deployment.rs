//! What an audited pair amounts to, as reports and records hold it.

use std::collections::BTreeMap;

use super::facts::Audit;
use super::opened::Opened;
use super::resolved_pair::{
    FileOrigin, Located, ModelEntry, ResolvedPair, TreeEntry, code_elsewhere, named_files,
};
use crate::engine::Effective;
use crate::error::Result;
use crate::finding::Side;
use crate::pair::EngineTable;
use crate::rules::provenance::{self, Provenance};
use crate::support::secrets;

impl Audit {
    pub fn deployment(&self) -> ResolvedPair {
        let target = &self.target.checkpoint;
        let from_target = |file: &str| FileOrigin {
            side: Side::Target,
            origin: target.origin.clone(),
            file: target
                .gguf
                .as_ref()
                .map_or(file, |gguf| &gguf.file)
                .to_owned(),
        };
        let entry = |side: &Opened| ModelEntry {
            origin: side.source.origin.clone(),
            license: side.licence(),
            files: BTreeMap::new(),
            all_files: false,
        };
        let alone = ResolvedPair {
            method: None,
            target: entry(&self.target),
            draft: None,
            taps: Vec::new(),
            tree: None,
            engine: self
                .pair
                .intent
                .engine
                .as_ref()
                .map(EngineTable::publishable),
            effective: None,
            tokenizer: target.tokenizer_file.map(from_target),
            chat_template: target.chat.template.as_ref().map(|t| from_target(t.file)),
            provenance: Provenance::None,
            named_files: None,
        };
        if !self.pair.speculates() {
            return alone;
        }
        ResolvedPair {
            method: self.method(),
            draft: Some(entry(&self.draft)),
            taps: self.taps(),
            tree: Some(TreeEntry {
                declared: self.pair.intent.tree,
                effective: self.effective_tree(),
            }),
            effective: self.on_the_engine().map(|effective| Effective {
                tokenizer: secrets::publishable(&effective.tokenizer),
                ..effective
            }),
            provenance: provenance::of(&self.subject()),
            ..alone
        }
    }

    /// With every file listed, for which a folder's weights are hashed.
    pub fn deployment_with_files(&self) -> Result<ResolvedPair> {
        let mut deployment = self.deployment();
        let intent = &self.pair.intent;
        let sides = [(Side::Target, &self.target), (Side::Draft, &self.draft)];
        let models = [&mut deployment.target]
            .into_iter()
            .chain(&mut deployment.draft);
        for (model, (side, opened)) in models.zip(sides) {
            model.files = opened.file_entries(intent.copies(side))?;
            model.all_files = opened.source.is_fully_listed();
        }
        let named = self.named_files().into_iter().map(|found| found.entry);
        let models = [&self.target.checkpoint, &self.draft.checkpoint];
        let code = intent
            .engine
            .iter()
            .flat_map(|engine| code_elsewhere(engine, models));
        deployment.named_files = Some(named.chain(code).collect());
        Ok(deployment)
    }

    pub fn named_files(&self) -> Vec<Located> {
        named_files(
            self.pair.intent.engine.as_ref(),
            self.pair.folder.as_deref(),
        )
    }
}

impl Opened {
    fn licence(&self) -> Option<String> {
        let is_licence = |name: &&str| {
            ["LICENSE", "LICENCE"]
                .iter()
                .any(|l| name.to_uppercase().starts_with(l))
        };
        let file = || {
            self.source
                .top_level_names()
                .find(is_licence)
                .map(|name| format!("the terms in {name}"))
        };
        self.checkpoint.card.licence.clone().or_else(file)
    }
}
