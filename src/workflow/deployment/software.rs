//! Whether a server runs the recorded image and release.

use super::difference::{Difference, Drift, Setting};
use super::expected::Expected;
use crate::deploy::{Software, Text, open};
use crate::engine::launch::{Deployed, image};
use crate::engine::{Release, Version};
use crate::finding::{Code, Finding};
use crate::pair::EngineTable;

pub fn compare(expected: &Expected, engine: &EngineTable, server: &Deployed, drift: &mut Drift) {
    let found = server.place().image.as_ref();
    let upgrade = expected.command("upgrade");
    if let Some((recorded, found)) = engine.image.as_ref().zip(found) {
        let wanted = image::in_place_of(found, recorded);
        if *found != *wanted {
            let difference = Difference::new(Setting::Image, Some(wanted), Some(found));
            return drift.differences.push(difference);
        }
        if image::floats(found) {
            let message = format!("the tag of {found} moves, so a new image would pass the gate");
            let help =
                format!("record a release's tag or a digest, with `{upgrade} --image IMAGE`");
            let finding = Finding::new(Code::NotCovered, message, help);
            drift.doubts.push(finding.at(server.label(found, "here")));
        }
    }
    drift.doubts.extend(patched(server));
    if found.is_none() && server.release().is_none() && !installs_any_release(server) {
        let message = format!(
            "the files name no image and no release, so it is not known that the server runs {engine}"
        );
        let help = "pin the engine's install or name its image, or else check the machine yourself";
        let finding = Finding::new(Code::NoRelease, message, help);
        drift.doubts.push(finding.at(server.started.at.clone()));
    }
    let count = drift.differences.len();
    release(expected, engine, server, drift);
    let unrecorded = found.filter(|_| engine.image.is_none() && drift.differences.len() == count);
    if let Some(found) = unrecorded {
        // With its release known, only a build of that release could change unseen.
        let code = match server.release() {
            Some(_) => Code::NotCovered,
            None => Code::NotCompared,
        };
        let name = open::spelled(found);
        let message = format!("the record has no image to compare with {name}");
        let help = format!("`{upgrade} --image {name}` records it");
        let finding = Finding::new(code, message, help);
        drift.doubts.push(finding.at(server.label(found, "here")));
    }
}

/// A volume that takes the place of the engine's own code.
fn patched(server: &Deployed) -> Option<Finding> {
    let package = server.reading.engine.engine().reader().program.package;
    let is_of_the_code = |point: &&str| {
        let is_code =
            point.ends_with(".py") || point.contains("-packages/") || point.contains("/python/");
        is_code && point.split('/').any(|folder| folder == package)
    };
    let point = open::spelled(server.place().mount_points().find(is_of_the_code)?);
    let message = format!(
        "a volume replaces the engine's code at {point}, so a change to it would pass the gate"
    );
    let help = "build the patch into an image, and record that with `upgrade --image`";
    Some(Finding::new(Code::NotCovered, message, help).at(server.started.at.clone()))
}

fn release(expected: &Expected, engine: &EngineTable, server: &Deployed, drift: &mut Drift) {
    let upgrade = expected.command("upgrade");
    let name = &engine.name;
    // A record of a release covers its candidates and post-releases, if they have the same rules.
    let is_same = |recorded: &str, found: Version| {
        let covered = [found, server.reading.engine.release_of(found)];
        Version::parse(recorded).is_some_and(|recorded| covered.contains(&recorded))
    };
    let mut doubt = |message: String, help: String, at: &Text| {
        let finding = Finding::new(Code::NotCompared, message, help);
        drift.doubts.push(finding.at(server.label(at, "here")));
    };
    match (Release::stated(engine), server.release()) {
        (Some(recorded), Some((found, _))) if is_same(recorded, found) => {}
        (Some(recorded), Some((found, text))) => {
            let wanted = image::renumbered(text, found, recorded).unwrap_or(recorded.to_owned());
            let mut difference = Difference::new(Setting::Release, Some(wanted), Some(text));
            let tag = format!(":{text}");
            if engine.image.as_ref().is_some_and(|own| own.contains(&tag)) {
                difference = difference.by_hand(format!(
                    "the record's own image is of another release than its `version`; correct \
                     one of them under [engine], and run `{upgrade}`"
                ));
            }
            drift.differences.push(difference);
        }
        (None, Some((found, text))) => {
            let applied = expected.record.deployment.effective.as_ref();
            if !applied.is_some_and(|applied| is_same(&applied.release, found)) {
                let message = format!("the record has no release to compare with {found}");
                let help = format!("`{upgrade} --engine {name}@{found}` audits and records it");
                doubt(message, help, text);
            }
        }
        (Some(recorded), None) => match (&engine.image, server.place().image.as_ref()) {
            _ if installs_any_release(server) => doubt(
                format!("the files install whichever release of {name} is the newest"),
                format!("pin it, as in `{name}=={recorded}`"),
                &Text::default(),
            ),
            (Some(image), None) => doubt(
                format!("the files name no image and no release, and the record has {image}"),
                "name that image, or pin the engine's install".to_owned(),
                &Text::default(),
            ),
            (None, Some(found)) => {
                let own = EngineTable {
                    image: Some(found.to_string()),
                    ..engine.clone()
                };
                let wanted = image::at_release(&own, recorded).filter(|new| *found != **new);
                let difference = |new| Difference::new(Setting::Image, Some(new), Some(found));
                drift.differences.extend(wanted.map(difference));
            }
            _ => {}
        },
        (None, None) => {}
    }
}

/// A Dockerfile's or a container's `pip install` takes the place of what the image has.
fn installs_any_release(server: &Deployed) -> bool {
    let program = &server.reading.engine.engine().reader().program;
    let own = server
        .place()
        .software
        .iter()
        .rfind(|own| program.comes_with(own));
    matches!(own, Some(Software::Package { .. }))
}
