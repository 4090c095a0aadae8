use clap::Args;

use super::flags::{ModeFlags, Running};
use super::selection::{Selected, Selection};
use crate::audit::{Audit, CheckpointCache};
use crate::error::Result;
use crate::finding::{Code, Side, Verdict};
use crate::pair::Pair;
use crate::report::{Event, Reporter};
use crate::rules::policy::Policy;
use crate::source::Hub;
use crate::trial::{PromptSet, generate};

/// Generate text, with or without the draft
#[derive(Args)]
#[command(after_help = "Example:
  draftlock generate pairs/smollm2-eagle3 --prompt 'Why is the sky blue?'")]
pub struct Generate {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    running: Running,
    /// A user's message, in place of --prompts; may be repeated
    #[arg(long, value_name = "TEXT", conflicts_with = "prompts")]
    prompt: Vec<String>,
    /// Decode with the target alone
    #[arg(long)]
    no_draft: bool,
    #[command(flatten)]
    mode: ModeFlags,
    /// The same seed samples the same output
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

impl Generate {
    pub fn run(self, hub: &Hub, reporter: &mut Reporter) -> Result<()> {
        for Selected { about, pair } in self.selection.pairs()? {
            reporter.add(
                Some(&about),
                pair.and_then(|pair| self.generate(hub, &pair)),
            );
        }
        Ok(())
    }

    fn generate(&self, hub: &Hub, pair: &Pair) -> Result<Event> {
        let mut plan = self.running.plan(pair)?;
        plan.mode = self.mode.mode()?;
        if !self.prompt.is_empty() {
            plan.prompts = PromptSet::from_texts(&self.prompt);
        }
        let mut generated = if self.no_draft || !pair.speculates() {
            let target = CheckpointCache::new(hub).open(
                Side::Target,
                &pair.target,
                pair.folder.as_deref(),
            )?;
            generate::without_draft(pair, &target, &plan, self.seed)?
        } else {
            generate::with_draft(&Audit::gather(hub, pair.clone())?, &plan, self.seed)?
        };
        let verdict = generated.assessment.judge(pair, Policy::default());
        let mut findings = generated.assessment.findings.iter();
        let is_other_prompt = findings.any(|f| f.code == Code::OtherPrompt && f.allowed.is_none());
        let verdict = match generated.completions {
            Some(_) => is_other_prompt.then_some(Verdict::Unproven),
            None => Some(verdict.min(Verdict::Unproven)),
        };
        Ok(Event::Generated { verdict, generated })
    }
}
