use std::path::Path;

use clap::Args;

use super::flags::{Running, Settings};
use super::selection::reference;
use crate::audit::{Audit, Opened};
use crate::error::{Error, Result};
use crate::pair::{self, Evidence, ModelTable, Pair, PairFile, Reference, TestTable};
use crate::report::{Event, Reporter};
use crate::source::{Hub, Origin};
use crate::trial::PromptSet;

/// Resolve both commits and write pairs/NAME/pair.toml
#[derive(Args)]
#[command(after_help = "Example:
  draftlock init chat --target HuggingFaceTB/SmolLM2-135M-Instruct --draft ./my-draft")]
pub struct Init {
    /// What to call the pair
    name: String,
    /// A folder, owner/name, owner/name@revision or a hub URL
    #[arg(long, value_name = "REF")]
    target: String,
    /// The draft, given as the target is
    #[arg(long, value_name = "REF")]
    draft: String,
    /// The publisher's statement that the draft is for this target, where no card makes it
    #[arg(long, value_name = "URL")]
    evidence: Option<Evidence>,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    running: Running,
}

impl Init {
    pub fn run(self, hub: &Hub, reporter: &mut Reporter) -> Result<()> {
        let folder = pair::new_folder(&self.name)?;
        if let Some(prompts) = &self.running.prompts {
            PromptSet::read(prompts)?;
        }
        let target = reference("target", &self.target)?;
        let pair = Pair::unnamed(target, reference("draft", &self.draft)?);
        let audit = Audit::gather(hub, pair.with(&self.settings.overrides()))?;

        std::fs::create_dir_all(&folder).map_err(|cause| Error::disk("create", &folder, cause))?;
        let path = self.pair_file(&audit, &folder)?.create_in(&folder)?;
        reporter.add(Some(&self.name), Ok(Event::Created(path)));
        Ok(())
    }

    fn pair_file(&self, audit: &Audit, folder: &Path) -> Result<PairFile> {
        let intent = &audit.pair.intent;
        let prompts = self.running.prompts.as_ref();
        Ok(PairFile {
            method: audit.method(),
            target: pinned(&audit.pair.target, &audit.target, folder)?,
            draft: pinned(&audit.pair.draft, &audit.draft, folder)?,
            // With an engine, a tree that is left out is that engine's to choose.
            tree: match intent.engine {
                Some(_) => intent.tree,
                None => intent.tree.shape().into(),
            },
            evidence: self.evidence.clone(),
            test: TestTable {
                floor: None,
                prompts: (prompts.map(|file| pair::relative_path(file, folder))).transpose()?,
                max_new_tokens: self.running.max_new_tokens,
            },
            ..intent.clone()
        })
    }
}

fn pinned(reference: &Reference, opened: &Opened, folder: &Path) -> Result<ModelTable> {
    Ok(match (reference, opened.source.origin.clone()) {
        (_, Origin::Hub { repo, commit }) => ModelTable::hub(repo, Some(commit)),
        (Reference::Folder { path, .. }, _) => {
            ModelTable::folder(pair::relative_path(path, folder)?)
        }
        (Reference::Hub { .. }, Origin::Folder { .. }) => unreachable!("a repository has a commit"),
    })
}
