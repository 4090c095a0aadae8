use std::path::PathBuf;

use clap::Args;

use super::flags::{ModeFlags, Settings, Strictness, Testing};
use super::selection::{self, Direct};
use crate::audit::CheckpointCache;
use crate::error::{Error, Result};
use crate::finding::Layout;
use crate::pair::Pair;
use crate::report::{About, Event, Reporter};
use crate::source::Hub;
use crate::trial::Plan;
use crate::workflow::fix::{Request, fix};

/// Write a corrected copy of the draft and a pair file for it, and test them
#[derive(Args)]
#[command(after_help = "Examples:
  draftlock fix chat --output pairs/chat-fixed
  draftlock fix --target acme/chat-8b --draft acme/chat-8b-eagle3 --engine sglang --output fixed
  draftlock fix chat --layout speculators --output fixed")]
pub struct Fix {
    /// A pair's folder, its pair.toml or its name [default: the only pair under pairs/]
    #[arg(conflicts_with_all = ["target", "command"])]
    pair: Option<PathBuf>,
    /// A new or empty folder, for pair.toml and draft/
    #[arg(long, short, value_name = "DIR")]
    output: PathBuf,
    /// Repackage the head in this layout [default: only if the engine needs another]
    #[arg(long, value_enum, ignore_case = true)]
    layout: Option<Layout>,
    #[command(flatten)]
    direct: Direct,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    testing: Testing,
    #[command(flatten)]
    mode: ModeFlags,
    #[command(flatten)]
    strictness: Strictness,
}

impl Fix {
    pub fn run(self, hub: &Hub, reporter: &mut Reporter) -> Result<()> {
        let (about, pair) = match self.direct.pair(&self.settings)? {
            Some(pair) => (About::unnamed(&pair), Ok(pair)),
            None => {
                let (about, file) = selection::the_one(self.pair.as_deref())?;
                let pair = selection::load(&file).and_then(Pair::enabled);
                (
                    about,
                    pair.map(|pair| pair.with(&self.settings.overrides())),
                )
            }
        };
        reporter.add(Some(&about), pair.and_then(|pair| self.fix(hub, pair)));
        Ok(())
    }

    fn fix(&self, hub: &Hub, mut pair: Pair) -> Result<Event> {
        let plan = Plan {
            mode: self.mode.mode()?,
            ..self.testing.plan(&pair)?
        };
        if plan.servers.is_some() {
            return Err(Error::input(
                "--server: no server can be running a copy that is not yet written",
            )
            .help("leave it out; then serve the copy, and run `draftlock test DIR --server URL`"));
        }
        let running = &self.testing.running;
        let test = &mut pair.intent.test;
        test.max_new_tokens = running.max_new_tokens.or(test.max_new_tokens);
        let request = Request {
            output: &self.output,
            layout: self.layout,
            plan: &plan,
            prompts: running.prompts.clone().or(pair.prompt_file()),
            deny_warnings: self.strictness.deny_warnings,
        };
        let original = selection::audit_with_drift(hub, pair)?;
        let fixed = fix(&CheckpointCache::new(hub), &original, &request)?;
        Ok(Event::Fixed(Box::new(fixed)))
    }
}
