//! A difference from the record, as a change in the engine's own spelling.

use serde_json::Value;

use crate::engine::Release;
use crate::engine::launch::edit::{Change, Name};
use crate::engine::launch::{Deployed, Launchable};
use crate::finding::Side;
use crate::record::Record;
use crate::workflow::deployment::{Difference, Setting};

/// Nothing for a setting that the engine does not have, or that follows from another.
pub fn of(record: &Record, server: &Deployed, difference: &Difference) -> Option<Change> {
    let recorded = difference.recorded.as_deref();
    let plain = |name| Some(Change::new(name, recorded));
    let change = match &difference.setting {
        Setting::Engine => None,
        Setting::Download(side) => plain(Name::Download(*side)),
        Setting::DownloadRevision(side) => plain(Name::DownloadRevision(*side)),
        Setting::Image => plain(Name::Image),
        Setting::Release => Change::of_release(server, recorded?),
        Setting::Variable(name) => plain(Name::Variable(name.clone())),
        Setting::Key { flag, key } => plain(Name::Flag(format!("{flag}.{key}"))),
        Setting::Flag(name) => Some(Change {
            values: recorded.map(|words| words.lines().map(str::to_owned).collect()),
            order: recorded_order(record, server.reading.launchable()?),
            ..Change::new(Name::Flag(name.clone()), None)
        }),
        _ => of_the_pair(record, server, difference),
    };
    let process = Some(difference.worker.map_or(0, |worker| worker + 1));
    Some(Change { process, ..change? })
}

fn recorded_order(record: &Record, engine: Launchable) -> Vec<String> {
    let table = record.pair_file.engine.iter();
    let flags = table.flat_map(|table| engine.flags(&table.args).given);
    flags.map(|flag| flag.name).collect()
}

fn of_the_pair(record: &Record, server: &Deployed, difference: &Difference) -> Option<Change> {
    let names = &server.reading.launchable()?.launcher.pair_flags;
    let recorded = difference.recorded.as_deref();
    let text = recorded.map(Value::from);
    let number = recorded.and_then(|number| number.parse::<u64>().ok().map(Value::from));
    let has = |flags: &[&str]| flags.iter().any(|flag| server.reading.flags.has(flag));
    let (own, value) = match difference.setting {
        Setting::Speculation if recorded == Some("off") => {
            let flag = names.method[0].split('.').next()?;
            return Some(Change::new(Name::Flag(flag.to_owned()), None));
        }
        Setting::Model(Side::Draft) => (names.draft, text),
        Setting::Model(_) => (names.target, text),
        Setting::Revision(Side::Draft) => (names.draft_revision, text),
        Setting::Revision(_) => (names.revision, text),
        Setting::Method => {
            let method = recorded.and_then(|name| name.parse().ok());
            (
                names.method,
                method.map(names.method_name).map(Value::from).or(text),
            )
        }
        Setting::Steps => (names.steps, number),
        Setting::Topk => (names.topk, number),
        Setting::DraftTokens if has(names.drafted_tokens) && !has(names.draft_tokens) => {
            let drafted = number.and_then(|tokens| tokens.as_u64()?.checked_sub(1));
            (names.drafted_tokens, drafted.map(Value::from))
        }
        Setting::DraftTokens => (names.draft_tokens, number),
        _ => return None,
    };
    let flags = &server.reading.flags;
    let engine = server.reading.engine.engine();
    let gives_it = |name: &&String| {
        engine
            .flag_of_variable(name)
            .is_some_and(|flag| own.contains(&flag))
    };
    if let Some(name) = flags.env.keys().find(gives_it).filter(|_| !has(own)) {
        let text = value.map(|own| own.as_str().map_or(own.to_string(), str::to_owned));
        return Some(Change::new(Name::Variable(name.clone()), text.as_deref()));
    }
    // A flag that is added has the name that the recorded release knows.
    let release = record
        .deployment
        .engine
        .as_ref()
        .and_then(|own| Release::of(own).ok());
    let known = own
        .iter()
        .position(|flag| release.as_ref().is_some_and(|own| own.takes(flag)));
    let own = &own[known
        .filter(|_| !has(own) && engine.flags().is_exact)
        .unwrap_or(0)..];
    let of_the_target = [names.target, names.revision].concat();
    let of_the_draft = [
        names.method,
        names.draft,
        names.draft_revision,
        names.steps,
        names.topk,
        names.draft_tokens,
    ];
    let order = if own.iter().any(|name| of_the_target.contains(name)) {
        of_the_target
    } else {
        of_the_draft.concat()
    };
    Some(Change {
        order: order.into_iter().map(str::to_owned).collect(),
        ..Change::of_setting(&server.reading.flags, own, value)?
    })
}
