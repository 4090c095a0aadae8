//! A launch line as an operator has it, turned into a pair.

mod config;
mod harmless;
mod line;
mod open;
mod place;
mod program;
mod release;
mod server;
mod shell;
mod wrappers;
mod write;

pub use harmless::as_served;
pub use line::{Line, assumed_release, parse};
pub use write::{Launch, Served, Speculation};

use super::{EngineId, Flags, sglang, vllm};
use crate::error::{Error, Result};
use crate::pair::{EngineTable, Method, Pair, PairFile, TreeTable};

/// What an engine's flags say of the pair.
pub struct Named {
    pub speculates: bool,
    pub target: Option<String>,
    pub revision: Option<String>,
    pub draft: Option<String>,
    pub draft_revision: Option<String>,
    pub method: Option<Method>,
    pub tree: TreeTable,
    /// The arguments that say none of this.
    pub rest: Vec<String>,
}

impl Named {
    /// Gives `intent` the method and tree that it lacks, and says whether the two agree on the rest.
    pub fn fills(&self, intent: &mut PairFile) -> bool {
        fn merge<T: PartialEq + Copy>(own: &mut Option<T>, theirs: Option<T>) -> bool {
            *own = own.or(theirs);
            theirs.is_none() || *own == theirs
        }
        let agree = [
            merge(&mut intent.method, self.method),
            merge(&mut intent.tree.steps, self.tree.steps),
            merge(&mut intent.tree.topk, self.tree.topk),
            merge(&mut intent.tree.draft_tokens, self.tree.draft_tokens),
        ];
        !agree.contains(&false)
    }
}

/// Nothing for an engine that we do not know.
pub fn named(engine: &EngineTable) -> std::result::Result<Option<Named>, String> {
    let read = |product: EngineId| {
        let flags = Flags::parse(product.engine().flags(), &engine.args, &engine.env);
        match product {
            EngineId::Sglang => sglang::flags::named(&flags),
            _ => vllm::flags::named(&flags),
        }
    };
    EngineId::named(&engine.name).map(read).transpose()
}

/// The engine with only those arguments that say nothing of the pair.
pub fn without_the_pair(engine: &EngineTable) -> EngineTable {
    let named = named(engine).ok().flatten();
    EngineTable {
        args: named.map_or_else(|| engine.args.clone(), |named| named.rest),
        ..engine.clone()
    }
}

/// Whether the engine's arguments name a method, be it one that we know or not.
pub fn has_a_method(engine: &EngineTable) -> bool {
    EngineId::named(&engine.name).is_some_and(|product| {
        let flags = Flags::parse(product.engine().flags(), &engine.args, &engine.env);
        flags.has(sglang::flags::ALGORITHM) || vllm::flags::config(&flags).contains_key("method")
    })
}

/// Takes the method and the tree from the engine's arguments, where only they give them.
pub fn absorb(mut pair: Pair) -> Result<Pair> {
    let label = pair.label(&["engine", "args"], "here");
    let fault =
        |cause: String| Error::input(format!("the engine's `args`: {cause}")).at(label.clone());
    let named = pair
        .intent
        .engine
        .as_ref()
        .map(named)
        .transpose()
        .map_err(fault)?;
    let Some(named) = named.flatten() else {
        return Ok(pair);
    };
    if !pair.is_launch_line
        && [
            &named.target,
            &named.revision,
            &named.draft,
            &named.draft_revision,
        ]
        .iter()
        .any(|n| n.is_some())
    {
        return Err(fault("they name a model or a revision".to_owned())
            .help("those belong under [target] and [draft]"));
    }
    if !named.fills(&mut pair.intent) {
        let error = fault("they give another method or tree than the pair file".to_owned());
        return Err(error.help("keep `method` and [tree], and remove those flags"));
    }
    Ok(pair)
}
