use std::path::{Path, PathBuf};

use clap::Args;

use super::flags::{Running, Settings};
use super::scanning::Scanning;
use super::selection::{self, Direct};
use crate::audit::{Audit, CheckpointCache};
use crate::engine;
use crate::engine::launch::{self, Line};
use crate::error::{Error, Result};
use crate::finding::Code;
use crate::outcome::Outcome;
use crate::pair::{self, Evidence, PairFile, TestTable};
use crate::report::{About, Event, Reporter};
use crate::source::Hub;
use crate::support::secrets;
use crate::trial::PromptSet;
use crate::workflow::deployment::Adopted;
use crate::workflow::upgrade::pinned;

/// Resolve both commits and write pairs/NAME/pair.toml
#[derive(Args)]
#[command(mut_arg("env", |env| env.requires("from")))]
#[command(mut_arg("mount", |mount| mount.requires("from")))]
#[command(after_help = "Examples:
  draftlock init chat --from k8s/chat.yaml
  draftlock init chat --target HuggingFaceTB/SmolLM2-135M-Instruct --draft ./my-draft
  draftlock init chat --engine sglang@0.5.13 --command \"$(cat serve.sh)\"")]
pub struct Init {
    /// What to call the pair
    name: String,
    /// A file that starts the pair's server, which `verify` will read again
    #[arg(long, value_name = "FILE", conflicts_with_all = ["target", "draft", "command"])]
    from: Option<PathBuf>,
    /// Which of that file's servers it is
    #[arg(long = "name", value_name = "SERVER", requires = "from")]
    server: Option<String>,
    #[command(flatten)]
    direct: Direct,
    /// The publisher's statement that the draft is for this target, where no card makes it
    #[arg(long, value_name = "URL")]
    evidence: Option<Evidence>,
    #[command(flatten)]
    scanning: Scanning,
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
        let choose = |file| Adopted::choose(file, self.server.as_deref(), self.scanning.given()?);
        let adopted = self.from.as_deref().map(choose).transpose()?;
        let line = match &adopted {
            Some(adopted) => Some(adopted.line(&self.settings.overrides())?),
            None => self.direct.line(&self.settings)?,
        };
        let Line { mut pair, left_out } = line.ok_or_else(|| {
            Error::input(
                "give --from, --command, or --target with --draft unless it has an MTP layer",
            )
        })?;
        // A pair file has no way to say that a part of it is open.
        let mut findings = pair.launch_findings.iter();
        if let Some(open) = findings.find(|finding| finding.code == Code::Unresolved) {
            let message = format!("no pair file was written: {}", open.message);
            return Err(Error::input(message)
                .help(&open.help)
                .at(open.labels.first().cloned()));
        }
        pair.launch_findings.extend(left_out);
        pair.intent.evidence = self.evidence.as_ref().map(|evidence| Evidence {
            url: secrets::redact_value("url", &evidence.url),
        });
        let checkpoints = CheckpointCache::new(hub);
        let mut audit = Audit::gather_from(&checkpoints, pair)?;

        std::fs::create_dir_all(&folder).map_err(|cause| Error::disk("create", &folder, cause))?;
        let mut settings = self.pair_file(&audit, &folder)?;
        if let Some(adopted) = &adopted {
            settings = adopted.added_to(settings, &folder)?;
        }
        let path = settings.create_in(&folder)?;
        if adopted.is_some() {
            // `sync` will mend what only the server has wrong, such as a draft that follows a branch.
            let mut pair = selection::load(&path)?;
            pair.launch_findings = audit.pair.launch_findings;
            audit = Audit::gather_from(&checkpoints, pair)?;
        }
        let mut assessment = Outcome::evaluate(&audit, None, false)?.assessment;
        // Both commits have just been pinned.
        assessment
            .findings
            .retain(|finding| finding.code != Code::Unpinned);
        if let Some(adopted) = &adopted {
            let unplaced = assessment
                .findings
                .iter_mut()
                .filter(|f| f.labels.is_empty());
            unplaced.for_each(|finding| adopted.server.locate(finding));
        }
        let about = About::pair(&path);
        let created = Event::Created {
            path,
            assessment,
            is_deployed: adopted.is_some(),
        };
        reporter.add(Some(&about), Ok(created));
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
        let needs_a_tree = self.from.is_some()
            && engine::rules_for(pair).is_some_and(|rules| !rules.chooses_a_tree());
        Ok(PairFile {
            method: audit.method().filter(|_| !names_another_method),
            target: pinned(&pair.target, &audit.target.source.origin, folder)?,
            draft: draft.transpose()?,
            engine,
            // An engine may run a tree that it chose in another way than the same tree typed.
            tree: match intent.engine {
                Some(_) if !needs_a_tree => intent.tree,
                _ => intent.tree.or(audit.effective_tree()),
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
