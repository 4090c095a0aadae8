//! The pair that a launch line starts, and what the line leaves open.

use std::collections::BTreeSet;

use super::program::Invocation;
use super::server::{Server, decisive_settings, fault};
use super::{absorb, config, named, open, shell};
use crate::engine::{EngineId, sglang};
use crate::error::{Error, Result};
use crate::finding::{Code, Finding};
use crate::pair::{EngineTable, Method, Pair, Reference, check_revision};
use crate::support::text::join;

pub struct Line {
    pub pair: Pair,
    /// What a pair file that is written from it will lack.
    pub left_out: Vec<Finding>,
}

/// One of the servers that a script may start.
struct Candidate<'a> {
    invocation: &'a Invocation,
    server: Server,
    pair: Pair,
}

pub fn parse(text: &str) -> Result<Line> {
    let ways = shell::servers(text).map_err(fault)?;
    let mut candidates = Vec::new();
    for started in &ways {
        let read: Vec<_> = started.iter().map(Candidate::of).collect();
        if read.len() > 1 && !differences(&read).is_empty() {
            return Err(fault(format!(
                "it starts {} servers; give one at a time",
                read.len()
            )));
        }
        candidates.extend(read);
    }
    let (varying, all) = (differences(&candidates), candidates.iter().flatten());
    let engines: Vec<EngineTable> = all.clone().map(|one| one.server.engine.clone()).collect();
    let open: BTreeSet<String> = all.flat_map(|one| one.server.open.clone()).collect();
    let chosen = candidates.iter().position(Result::is_ok).unwrap_or(0);
    let Candidate {
        invocation,
        mut server,
        mut pair,
    } = candidates.into_iter().nth(chosen).unwrap_or_else(|| {
        let help =
            "give a line with `python -m sglang.launch_server`, `sglang serve` or `vllm serve`";
        Err(fault("it starts neither SGLang nor vLLM").help(help))
    })?;

    let findings = &mut pair.launch_findings;
    if !varying.is_empty() {
        let message = format!(
            "the script's branches start servers that differ in {}",
            join(&varying)
        );
        let help = "give the line of the server that is deployed, or set what the branches test";
        findings.push(Finding::new(Code::Unresolved, message, help));
    } else if engines.iter().any(|engine| *engine != server.engine) {
        server
            .left_out
            .push("what the script's other branches set".to_owned());
    }
    if !open.is_empty() {
        findings.push(Finding::new(Code::Unresolved, may_add(&open), FILL_IN));
    }
    if !invocation.place.defaults.is_empty() {
        let names = invocation
            .place
            .defaults
            .iter()
            .map(|name| format!("`${name}`"));
        let message = format!("the line was read with its own default for {}", join(names));
        let help =
            "if the server's environment gives another value, set that at the start of the line";
        findings.push(Finding::new(Code::DefaultValue, message, help));
    }
    Ok(Line {
        pair,
        left_out: left_out(&server),
    })
}

const FILL_IN: &str = "write in what is given there, or remove it from the line if that is nothing";

fn may_add<'a>(open: impl IntoIterator<Item = &'a String>) -> String {
    let names = join(open.into_iter().map(|name| format!("`{name}`")));
    format!("{names} could give the server more flags or variables")
}

/// The warning for a line whose release is not stated, by itself or by `--engine`.
pub fn assumed_release(engine: &EngineTable) -> Option<Finding> {
    let product = EngineId::named(&engine.name)?;
    let (name, (_, newest)) = (&engine.name, product.known_releases());
    matches!(engine.version.as_deref(), None | Some("latest")).then(|| {
        Finding::new(
            Code::AssumedRelease,
            format!(
                "the line names no release of {product}, in an image's tag or a pinned install, so \
                 it was judged by the rules of the newest, {newest}"
            ),
            format!("state the release that is deployed, as in `--engine {name}@{newest}`"),
        )
    })
}

fn left_out(server: &Server) -> Vec<Finding> {
    let lists = [
        (
            &server.secrets,
            "the secrets in ",
            "nothing is needed: keep them in the server's environment, and out of the pair file",
        ),
        (
            &server.left_out,
            "",
            "add under [engine] any of these that changes what is served and is no secret",
        ),
    ];
    let named = lists.into_iter().filter(|(names, ..)| !names.is_empty());
    let finding = |(names, what, help): (&Vec<String>, &str, &str)| {
        let message = format!("the pair file leaves out {what}{}", join(names));
        Finding::new(Code::LeftOutOfThePair, message, help)
    };
    named.map(finding).collect()
}

/// The names of what could change the verdict from one of these servers to another.
fn differences(candidates: &[Result<Candidate>]) -> BTreeSet<String> {
    if candidates.len() > 1 && candidates.iter().any(Result::is_err) {
        return BTreeSet::from(["whether a pair can be read from them".to_owned()]);
    }
    let settings = |Candidate { server, pair, .. }: &Candidate| {
        // The same name may be another folder.
        let models = (
            "the models".to_owned(),
            format!("{:?}", (&pair.target, &pair.draft)),
        );
        [decisive_settings(&server.engine), vec![models]].concat()
    };
    let all: Vec<_> = candidates.iter().flatten().map(settings).collect();
    let is_common = |setting: &&(String, String)| all.iter().all(|other| other.contains(setting));
    let mut names: BTreeSet<String> = (all.iter().flatten())
        .filter(|setting| !is_common(setting))
        .map(|(name, _)| name.clone())
        .collect();
    // The last of two flags wins.
    if names.is_empty() && all.iter().any(|other| *other != all[0]) {
        names.insert("the order of their flags".to_owned());
    }
    names
}

impl<'a> Candidate<'a> {
    fn of(invocation: &'a Invocation) -> Result<Self> {
        let server = Server::of(invocation)?;
        let pair = pair_of(invocation, &server)?;
        Ok(Self {
            invocation,
            server,
            pair,
        })
    }
}

/// For a line that lacks a part of the pair. It is not at fault if that may come from elsewhere.
fn incomplete(server: &Server, lack: &str) -> Error {
    if server.has_an_unread_config() {
        let message = format!(
            "--command: {lack}, and its {} file cannot be opened here",
            config::FLAG
        );
        Error::unproven(message)
            .help("run this where that path leads to it, or write its settings out as flags")
    } else if !server.open.is_empty() {
        Error::unproven(format!("--command: {lack}, but {}", may_add(&server.open))).help(FILL_IN)
    } else {
        fault(lack)
    }
}

fn pair_of(invocation: &Invocation, server: &Server) -> Result<Pair> {
    let (Invocation { product, place, .. }, engine) = (invocation, &server.engine);
    let named = named(engine)
        .map_err(fault)?
        .expect("the product is one that we know");
    let lacks = |what: &str| incomplete(server, what);
    let may_have_more = !server.open.is_empty() || server.has_an_unread_config();
    match *product {
        _ if named.speculates => {}
        EngineId::Sglang => return Err(lacks(&format!("it has no {}", sglang::flags::ALGORITHM))),
        EngineId::Vllm if may_have_more => return Err(lacks("it names no speculative method")),
        // The model may be a speculator, which names its own target.
        _ => {}
    }
    let needs_a_draft = named
        .method
        .is_some_and(|m| ![Method::Nextn, Method::Eagle].contains(&m));
    if needs_a_draft && named.draft.is_none() && may_have_more {
        return Err(lacks("it names no draft"));
    }

    let reference = |model: &String, revision: &Option<String>| {
        let path = place.outside(model);
        if let Some(name) = open::first(&path).map(open::spelled) {
            return Err(format!(
                "where `{model}` is depends on `{name}`, which it does not set"
            ));
        }
        Ok(match Reference::parse(&path)? {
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
    let target = (named.target.as_ref()).ok_or_else(|| lacks("it names no model"))?;
    // vLLM opens the target's repository again for its MTP layer, perhaps at another revision.
    let is_elsewhere = *product == EngineId::Vllm
        && named.draft_revision.is_some()
        && named.draft_revision != named.revision;
    let draft = named
        .draft
        .as_ref()
        .or(Some(target).filter(|_| is_elsewhere && named.method == Some(Method::Nextn)));
    let draft = draft.map(|draft| reference(draft, &named.draft_revision));
    let target = reference(target, &named.revision).map_err(fault)?;
    let mut pair = Pair::unnamed(target, draft.transpose().map_err(fault)?);
    pair.intent.engine = Some(engine.clone());
    pair.is_launch_line = true;
    absorb(pair)
}
