//! The pair that a launch line starts, and what the line leaves open.

use std::collections::BTreeSet;

use super::arguments::absorb;
use super::config::Content;
use super::launchable::Launchable;
use super::reading::{Reading, servers};
use super::server::{Server, decisive_settings, no_engine, refuse_typos};
use super::{models, router};
use crate::deploy::{Image, Model, Place, ProcessSpec, open, shell};
use crate::engine::release::Release;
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
    place: &'a Place,
    server: Server,
    pair: Pair,
}

/// Turns a model and its revision, as the engine is given them, into what they stand for.
type Resolve<'a> = &'a dyn Fn(&str, Option<&str>) -> std::result::Result<Reference, String>;

pub fn parse(text: &str) -> Result<Line> {
    let ways = shell::processes(text, &servers()).map_err(Error::input);
    let unrouted = |way: Vec<_>| Vec::from_iter(way.into_iter().flat_map(speculative_presets));
    let ways = ways.map(|ways| Vec::from_iter(ways.into_iter().map(unrouted)));
    ways.and_then(|ways| of_ways(&ways)).map_err(|error| Error {
        message: format!("--command: {}", error.message),
        ..error
    })
}

/// Or else a router's first preset, or the process itself.
fn speculative_presets(process: ProcessSpec) -> Vec<ProcessSpec> {
    let presets = Reading::of(&process).and_then(|own| router::servers_of(&process, &own));
    let presets = presets.into_iter().flatten();
    let speculates = |own: &ProcessSpec| Reading::of(own).is_some_and(|own| own.may_speculate());
    match presets
        .map(|(_, own)| own)
        .partition::<Vec<_>, _>(speculates)
    {
        (none, others) if none.is_empty() => vec![others.into_iter().next().unwrap_or(process)],
        (speculative, _) => speculative,
    }
}

/// `ways` has the servers that each way through a script starts.
fn of_ways(ways: &[Vec<ProcessSpec>]) -> Result<Line> {
    let mut candidates = Vec::new();
    for started in ways {
        let read: Vec<_> = started.iter().map(Candidate::of).collect();
        if read.len() > 1 && !differences(&read).is_empty() {
            return Err(Error::input(format!(
                "it starts {} servers; give one at a time",
                read.len()
            )));
        }
        candidates.extend(read);
    }
    let varying = differences(&candidates);
    let all = candidates.iter().flatten();
    let engines: Vec<EngineTable> = all.clone().map(|one| one.server.table.clone()).collect();
    let open: BTreeSet<String> = all.flat_map(|one| one.server.open.clone()).collect();
    let chosen = candidates.iter().position(Result::is_ok).unwrap_or(0);
    let Candidate {
        place,
        mut server,
        mut pair,
    } = candidates
        .into_iter()
        .nth(chosen)
        .unwrap_or_else(|| Err(no_engine()))?;

    let findings = &mut pair.launch_findings;
    if !varying.is_empty() {
        let message = format!(
            "the script's branches start servers that differ in {}",
            join(&varying)
        );
        let help = "give the line of the server that is deployed, or set what the branches test";
        findings.push(Finding::new(Code::Unresolved, message, help));
    } else if engines.iter().any(|engine| *engine != server.table) {
        server
            .left_out
            .push("what the script's other branches set".to_owned());
    }
    if !open.is_empty() {
        findings.push(Finding::new(Code::Unresolved, may_add(&open), FILL_IN));
    }
    if !place.defaults.is_empty() {
        let names = place.defaults.iter().map(|name| format!("`${name}`"));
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

pub(super) fn may_add<'a>(open: impl IntoIterator<Item = &'a String>) -> String {
    let names = join(open.into_iter().map(|name| format!("`{name}`")));
    format!("{names} could give the server more flags or variables")
}

/// The warning for a line whose release is not stated, by itself or by `--engine`.
pub fn assumed_release(table: &EngineTable) -> Option<Finding> {
    let engine = Launchable::named(&table.name)?;
    let id = engine.id();
    let name = &table.name;
    let newest = engine.newest_release()?;
    Release::stated(table).is_none().then(|| {
        Finding::new(
            Code::AssumedRelease,
            format!(
                "the server names no release of {id}, in an official image's tag or a pinned \
                 install, so it was judged on every known release, up to {newest}"
            ),
            format!("state the release that is deployed, as in `--engine {name}@{newest}`"),
        )
    })
}

pub(super) fn left_out(server: &Server) -> Vec<Finding> {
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
        [decisive_settings(&server.table), vec![models]].concat()
    };
    let all: Vec<_> = candidates.iter().flatten().map(settings).collect();
    let is_common = |setting: &&(String, String)| all.iter().all(|other| other.contains(setting));
    let mut names: BTreeSet<String> = all
        .iter()
        .flatten()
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
    fn of(process: &'a ProcessSpec) -> Result<Self> {
        let place = &process.place;
        let reading = Reading::of(process).ok_or_else(no_engine)?;
        let mut server = Server::of(&reading, place, &[])?;
        refuse_unset(&server)?;
        refuse_typos(&reading)?;
        if let Some(Content::Refused(cause)) = reading.config.as_ref().map(|own| &own.content) {
            return Err(Error::input(cause));
        }
        let package = server.engine.reader.program.package;
        let release = reading.release(place, |image: &Image| image.name.contains(package));
        server.table.version =
            release.map(|(version, _)| reading.engine.release_of(version).to_string());
        let pins_by_downloads = server.engine.launcher.pair_flags.draft_revision.is_empty();
        let mut pair = pair_of(&server, &|model, revision| {
            let pinned = downloaded(place, model).filter(|_| pins_by_downloads);
            pinned.map_or_else(|| reference(place, model, revision), Ok)
        })?;
        pair.launch_findings
            .extend(reading.refusal().map(|(_, own)| own));
        Ok(Self {
            place,
            server,
            pair,
        })
    }
}

fn refuse_unset(server: &Server) -> Result<()> {
    let Some(name) = server.unset.first() else {
        return Ok(());
    };
    let cause = if name.starts_with("$(") {
        "a command or a variable whose value is not known until it runs"
    } else {
        "a variable that it does not set"
    };
    Err(Error::input(format!("it depends on `{name}`, {cause}"))
        .help("set it at the start of the line, or write its value in"))
}

/// The commit that the line itself downloads to this path.
fn downloaded(place: &Place, path: &str) -> Option<Reference> {
    match place.model(&path.into()) {
        Model::Download(own) if models::is_a_whole_model(&own) && !own.words.is_empty() => {
            models::downloaded(&own).ok()
        }
        _ => None,
    }
}

fn reference(
    place: &Place,
    model: &str,
    revision: Option<&str>,
) -> std::result::Result<Reference, String> {
    let path = place.outside(model);
    if let Some(name) = open::first(&path).map(open::spelled) {
        return Err(format!(
            "where `{model}` is depends on `{name}`, which it does not set"
        ));
    }
    Ok(match Reference::parse(&path)? {
        Reference::Hub { repo, .. } => Reference::Hub {
            repo,
            revision: revision.map(check_revision).transpose()?,
        },
        // An engine may go by the name that it is given, which in a container is not the folder's own.
        Reference::Folder { path, .. } => Reference::Folder {
            path,
            name: model.to_owned(),
        },
    })
}

/// For a line that lacks a part of the pair. It is not at fault if that may come from elsewhere.
fn incomplete(server: &Server, lack: &str) -> Error {
    if let Some(flag) = &server.unread_config {
        Error::unproven(format!("{lack}, and its {flag} file cannot be opened here"))
            .help("run this where that path leads to it, or write its settings out as flags")
    } else if !server.open.is_empty() {
        Error::unproven(format!("{lack}, but {}", may_add(&server.open))).help(FILL_IN)
    } else {
        Error::input(lack)
    }
}

pub(super) fn pair_of(server: &Server, resolve: Resolve) -> Result<Pair> {
    let named = server.engine.pair_in(&server.table).map_err(Error::input)?;
    let lacks = |what: &str| incomplete(server, what);
    let may_have_more = !server.open.is_empty() || server.unread_config.is_some();
    match server.engine.launcher.speculation_flag {
        _ if named.speculates => {}
        Some(flag) => return Err(lacks(&format!("it has no {flag}"))),
        None if may_have_more => return Err(lacks("it names no speculative method")),
        None => {}
    }
    let needs_a_draft = named
        .method
        .is_some_and(|m| ![Method::Nextn, Method::Eagle].contains(&m));
    if needs_a_draft && named.draft.is_none() && may_have_more {
        return Err(lacks("it names no draft"));
    }

    let target = named.target.as_ref();
    let target = target.ok_or_else(|| lacks("it names no model"))?;
    let target = resolve(target, named.revision.as_deref()).map_err(Error::input)?;
    let draft = named.draft.as_ref();
    let draft = draft.map(|draft| resolve(draft, named.draft_revision.as_deref()));
    let mut pair = Pair::unnamed(target, draft.transpose().map_err(Error::input)?);
    pair.intent.engine = Some(server.table.clone());
    pair.is_launch_line = true;
    absorb(pair)
}
