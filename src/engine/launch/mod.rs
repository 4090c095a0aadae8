//! A launch line as an operator has it, turned into a pair.

mod shell;

use self::shell::Invocation;
use super::{Flags, Product, sglang, vllm};
use crate::error::{Error, Result};
use crate::pair::{Engine, Method, Pair, Reference, TreeTable, check_revision};
use crate::support::secrets;

/// The variables that the rules read. No other is kept, since any might be a key.
const VARIABLES: [&str; 6] = [
    sglang::flags::SPEC_V2,
    sglang::flags::LONGER_CONTEXT,
    "SGLANG_SIMULATE_ACC_LEN",
    "SGLANG_IS_IN_CI",
    "VLLM_USE_V2_MODEL_RUNNER",
    "HF_HUB_OFFLINE",
];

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

/// Nothing for an engine that we do not know.
pub fn named(engine: &Engine) -> std::result::Result<Option<Named>, String> {
    let read = |product| {
        let flags = Flags::parse(product, &engine.args, &engine.env);
        match product {
            Product::Sglang => sglang::flags::named(&flags),
            Product::Vllm => vllm::flags::named(&flags),
        }
    };
    Product::named(&engine.name).map(read).transpose()
}

pub fn parse(line: &str) -> Result<Pair> {
    let fault = |cause: String| Error::input(format!("--command: {cause}"));
    let mut invocation = Invocation::parse(line).map_err(fault)?;
    let product = invocation.product.ok_or_else(|| {
        fault("it starts neither SGLang nor vLLM".to_owned()).help(
            "give a line with `python -m sglang.launch_server`, `sglang serve` or `vllm serve`",
        )
    })?;
    invocation
        .variables
        .retain(|name, _| VARIABLES.contains(&&**name));
    let engine = Engine {
        name: product.to_string().to_lowercase(),
        version: invocation.version.map(|version| version.to_string()),
        args: secrets::without_secret_flags(&invocation.arguments),
        env: invocation.variables.clone(),
    };
    let named = named(&engine)
        .map_err(fault)?
        .expect("the product is one that we know");
    if product == Product::Sglang && !named.speculates {
        return Err(fault(format!(
            "it has no {}, so there is no pair",
            sglang::flags::ALGORITHM
        )));
    }

    let reference = |model: &String, revision: &Option<String>| {
        let model = invocation.outside(model);
        if model.contains('$') {
            return Err(format!(
                "`{model}` has a variable that the line does not set"
            ));
        }
        let model = match (model.strip_prefix("~/"), std::env::home_dir()) {
            (Some(rest), Some(home)) => home.join(rest).display().to_string(),
            _ => model,
        };
        Ok(match Reference::parse(&model)? {
            Reference::Hub { repo, .. } => Reference::Hub {
                repo,
                revision: revision.as_deref().map(check_revision).transpose()?,
            },
            folder => folder,
        })
    };
    let target = named
        .target
        .as_ref()
        .ok_or_else(|| fault("it names no model".to_owned()))?;
    let draft = (named.draft.as_ref()).map(|draft| reference(draft, &named.draft_revision));
    let target = reference(target, &named.revision).map_err(fault)?;
    let mut pair = Pair::unnamed(target, draft.transpose().map_err(fault)?);
    pair.intent.engine = Some(engine);
    pair.is_launch_line = true;
    absorb(pair)
}

/// Takes the method and the tree from the engine's arguments, where only they give them.
pub fn absorb(mut pair: Pair) -> Result<Pair> {
    fn merge<T: PartialEq + Copy>(own: &mut Option<T>, theirs: Option<T>) -> bool {
        *own = own.or(theirs);
        theirs.is_none() || *own == theirs
    }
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
    let (intent, tree) = (&mut pair.intent, named.tree);
    let agree = [
        merge(&mut intent.method, named.method),
        merge(&mut intent.tree.steps, tree.steps),
        merge(&mut intent.tree.topk, tree.topk),
        merge(&mut intent.tree.draft_tokens, tree.draft_tokens),
    ];
    if agree.contains(&false) {
        let error = fault("they give another method or tree than the pair file".to_owned());
        return Err(error.help("keep `method` and [tree], and remove those flags"));
    }
    Ok(pair)
}
