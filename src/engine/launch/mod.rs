//! A launch line as an operator has it, turned into a pair.

mod harmless;
mod shell;
mod words;
mod write;

pub use harmless::as_served;
pub use write::{Launch, Served, Speculation};

use self::shell::Invocation;
use self::words::UNKNOWN;
use super::flags::is_flag;
use super::{Flags, Product, sglang, vllm};
use crate::error::{Error, Result};
use crate::pair::{Engine, Method, Pair, PairFile, Reference, TreeTable, check_revision};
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

/// The flags whose values may stay unknown, since they have no bearing on the pair.
const INDIFFERENT: &str = "--port --host --served-model-name --download-dir --log-level --dist-init-addr \
    --nnodes --node-rank --mem-fraction-static --gpu-memory-utilization --max-num-seqs \
    --max-running-requests --master-addr --master-port";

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

/// The engine with only those arguments that say nothing of the pair.
pub fn without_the_pair(engine: &Engine) -> Engine {
    let named = named(engine).ok().flatten();
    Engine {
        args: named.map_or_else(|| engine.args.clone(), |named| named.rest),
        ..engine.clone()
    }
}

/// Whether the engine's arguments name a method, be it one that we know or not.
pub fn has_a_method(engine: &Engine) -> bool {
    Product::named(&engine.name).is_some_and(|product| {
        let flags = Flags::parse(product, &engine.args, &engine.env);
        flags.has(sglang::flags::ALGORITHM) || vllm::flags::config(&flags).contains_key("method")
    })
}

pub fn parse(line: &str) -> Result<Pair> {
    let fault = |cause: String| Error::input(format!("--command: {cause}"));
    let Invocation {
        product,
        arguments,
        place,
    } = Invocation::parse(line).map_err(fault)?.ok_or_else(|| {
        fault("it starts neither SGLang nor vLLM".to_owned()).help(
            "give a line with `python -m sglang.launch_server`, `sglang serve` or `vllm serve`",
        )
    })?;
    let mut env = place.environment.clone();
    env.retain(|name, _| VARIABLES.contains(&&**name));
    let (arguments, _) = secrets::without_secret_flags(&arguments);
    if let Some(mark) = arguments.iter().find_map(|word| typographic_mark(word)) {
        let cause = format!("an argument has `{mark}`, which a shell takes for no dash or quote");
        return Err(fault(cause).help("an editor or a chat put it there; type it again"));
    }
    if let Some(name) =
        first_unknown(&arguments).or(env.values().find_map(|value| unknown_in(value)))
    {
        let help = "set it at the start of the line, or write its value in";
        return Err(fault(format!(
            "it depends on `${name}`, a variable that it does not set"
        ))
        .help(help));
    }
    let engine = Engine {
        name: product.to_string().to_lowercase(),
        version: place.version.map(|version| version.to_string()),
        args: arguments
            .iter()
            .map(|word| word.replace(UNKNOWN, "$"))
            .collect(),
        env,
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
        Ok(match Reference::parse(&place.outside(model))? {
            Reference::Hub { repo, .. } => Reference::Hub {
                repo,
                revision: revision.as_deref().map(check_revision).transpose()?,
            },
            // vLLM goes by the name that it is given, which in a container is not the folder's own.
            Reference::Folder { path, .. } => Reference::Folder {
                path,
                name: model.clone(),
            },
        })
    };
    let target = named
        .target
        .as_ref()
        .ok_or_else(|| fault("it names no model".to_owned()))?;
    // vLLM opens the target's repository again for its MTP layer, perhaps at another revision.
    let is_elsewhere = product == Product::Vllm
        && named.draft_revision.is_some()
        && named.draft_revision != named.revision;
    let draft = named
        .draft
        .as_ref()
        .or(Some(target).filter(|_| is_elsewhere && named.method == Some(Method::Nextn)));
    let draft = draft.map(|draft| reference(draft, &named.draft_revision));
    let target = reference(target, &named.revision).map_err(fault)?;
    let mut pair = Pair::unnamed(target, draft.transpose().map_err(fault)?);
    pair.intent.engine = Some(engine);
    pair.is_launch_line = true;
    absorb(pair)
}

/// The flag or value that it begins would be passed over without a word.
fn typographic_mark(word: &str) -> Option<char> {
    let value = word.split_once('=').map_or(word, |(_, value)| value);
    let starts = [word, value].map(|text| text.trim_start_matches(['-', '{']).chars().next());
    (starts.into_iter().flatten()).find(|start| "‐‑‒–—−‘’“”".contains(*start))
}

fn unknown_in(word: &str) -> Option<&str> {
    let (_, rest) = word.split_once(UNKNOWN)?;
    rest.split(|c: char| !c.is_ascii_alphanumeric() && !"_(.)".contains(c))
        .next()
}

/// A variable that could hold a setting, or more flags.
fn first_unknown(arguments: &[String]) -> Option<&str> {
    let is_indifferent = |word: &str| {
        INDIFFERENT
            .split(' ')
            .any(|flag| word.split('=').next() == Some(flag))
    };
    arguments.iter().enumerate().find_map(|(at, word)| {
        let flag = if is_flag(word) {
            word
        } else {
            &arguments[at.saturating_sub(1)]
        };
        unknown_in(word).filter(|_| !is_indifferent(flag) || (flag != word && flag.contains('=')))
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
