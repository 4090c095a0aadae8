use std::path::Path;

use clap::Args;

use super::flags::{Running, Settings};
use super::selection::Direct;
use crate::audit::Audit;
use crate::engine::launch::{self, Line};
use crate::error::{Error, Result};
use crate::finding::Code;
use crate::outcome::Outcome;
use crate::pair::{self, Evidence, PairFile, TestTable};
use crate::report::{About, Event, Reporter};
use crate::source::Hub;
use crate::support::secrets;
use crate::trial::PromptSet;
use crate::workflow::upgrade::pinned;

/// Resolve both commits and write pairs/NAME/pair.toml
#[derive(Args)]
#[command(after_help = "Examples:
  draftlock init chat --target HuggingFaceTB/SmolLM2-135M-Instruct --draft ./my-draft
  draftlock init chat --engine sglang@0.5.13 --command \"$(cat serve.sh)\"")]
pub struct Init {
    /// What to call the pair
    name: String,
    #[command(flatten)]
    direct: Direct,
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
        let line = self.direct.line(&self.settings)?;
        let Line { mut pair, left_out } = line.ok_or_else(|| {
            Error::input(
                "give --target, with --draft unless it has an MTP layer, or give --command",
            )
        })?;
        // A pair file has no way to say that a part of it is open.
        let mut findings = pair.launch_findings.iter();
        if let Some(open) = findings.find(|finding| finding.code == Code::Unresolved) {
            let message = format!("no pair file was written: {}", open.message);
            return Err(Error::input(message).help(&open.help));
        }
        pair.launch_findings.extend(left_out);
        pair.intent.evidence = self.evidence.as_ref().map(|evidence| Evidence {
            url: secrets::redact_value("url", &evidence.url),
        });
        let audit = Audit::gather(hub, pair)?;

        std::fs::create_dir_all(&folder).map_err(|cause| Error::disk("create", &folder, cause))?;
        let path = self.pair_file(&audit, &folder)?.create_in(&folder)?;
        let mut assessment = Outcome::evaluate(&audit, None, false)?.assessment;
        // Both commits have just been pinned.
        assessment
            .findings
            .retain(|finding| finding.code != Code::Unpinned);
        let about = About::pair(&path);
        reporter.add(Some(&about), Ok(Event::Created { path, assessment }));
        Ok(())
    }

    fn pair_file(&self, audit: &Audit, folder: &Path) -> Result<PairFile> {
        let pair = &audit.pair;
        let intent = &audit.pair.intent;
        let prompts = self.running.prompts.as_ref();
        let draft = pair
            .draft
            .as_ref()
            .map(|draft| pinned(draft, &audit.draft.source.origin, folder));
        let engine = intent.engine.as_ref().map(launch::without_the_pair);
        let names_another_method =
            intent.method.is_none() && engine.as_ref().is_some_and(launch::has_a_method);
        Ok(PairFile {
            method: audit.method().filter(|_| !names_another_method),
            target: pinned(&pair.target, &audit.target.source.origin, folder)?,
            draft: draft.transpose()?,
            engine,
            // An engine may run a tree that it chose in another way than the same tree typed.
            tree: match intent.engine {
                Some(_) => intent.tree,
                None => intent.tree.or(audit.effective_tree()),
            },
            test: TestTable {
                floor: None,
                prompts: prompts
                    .map(|file| pair::relative_path(file, folder))
                    .transpose()?,
                max_new_tokens: self.running.max_new_tokens,
            },
            ..intent.clone()
        })
    }
}
