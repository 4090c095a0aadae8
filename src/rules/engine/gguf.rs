//! A pair with a GGUF in it, or on an engine that loads nothing else.

use super::stated::{not_audited, of_flags, weighed};
use crate::checkpoint::{Checkpoint, Gguf};
use crate::engine::{self, FlagCase, Ggufs, Models, Release};
use crate::finding::{Code, Finding};
use crate::rules::Subject;

/// Absent if it is neither.
pub fn check(subject: &Subject) -> Option<Vec<Finding>> {
    let Subject {
        pair,
        target,
        draft,
        ..
    } = *subject;
    let release = Release::named_by(pair).filter(|own| own.rules().loads_only_gguf());
    let ggufs = read(target).zip(read(draft)).map(|(ours, theirs)| Ggufs {
        pair,
        target: ours,
        draft: theirs,
        models: Models::new(pair, target, draft),
    });
    let side_where = |is_gguf| {
        [target, draft]
            .into_iter()
            .find(|own| own.gguf.is_some() == is_gguf)
    };
    let label = || pair.label(&["engine", "name"], "named here");
    let Some((engine, release)) = pair.intent.engine.as_ref().zip(release) else {
        let side = side_where(true)?.side;
        let why = format!("the {side} is a GGUF, and how this release loads one is not audited");
        return Some(match &pair.intent.engine {
            Some(engine) => {
                let why = Release::of(engine).err().unwrap_or(why);
                vec![not_audited(engine, &why).at(label())]
            }
            None => ggufs.map_or_else(Vec::new, on_no_named_engine),
        });
    };
    if let Some(Checkpoint { side, .. }) = side_where(false) {
        let message = format!(
            "{} loads only GGUF files, and the {side} is none",
            release.id()
        );
        let (code, help) = match pair.is_launch_line {
            true => (
                Code::EnginePackaging,
                "convert it, and give the server that file",
            ),
            false => (
                Code::EngineNotAudited,
                "name the files that it was converted to; or try the pair on the engine with `--server`",
            ),
        };
        return Some(vec![Finding::new(code, message, help).at(label())]);
    }
    Some(weighed(engine, &release, |release| {
        of_flags(engine, release, |case| {
            if let Some((rules, ggufs)) = release.rules().of_ggufs().zip(ggufs) {
                rules.check(case, ggufs);
            }
        })
    }))
}

/// Absent if its header is damaged, which another rule says.
fn read(checkpoint: &Checkpoint) -> Option<&Gguf> {
    checkpoint.gguf.as_ref().filter(|own| own.is_read)
}

fn on_no_named_engine(ggufs: Ggufs) -> Vec<Finding> {
    let mut findings = Vec::new();
    for rules in engine::audited() {
        let release = &Release::newest(rules.tables());
        let case = &mut FlagCase {
            release,
            flags: &release.flags,
            is_stated: false,
            findings: &mut findings,
        };
        if let Some(rules) = rules.of_ggufs() {
            rules.check_unnamed(case, ggufs);
        }
    }
    findings
}
