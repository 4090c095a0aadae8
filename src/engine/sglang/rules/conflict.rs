//! Settings that some releases of SGLang refuse beside a draft, as a row of a table.

use crate::engine::case::{Case, use_a_release_in};
use crate::engine::sglang::effective::begins_with_any;
use crate::engine::sglang::flags;
use crate::engine::{Span, Version};
use crate::finding::Code;

/// One thing that a launch may have.
pub enum Setting {
    Switch(&'static str),
    /// One of these flags has this value.
    Value(&'static [&'static str], &'static str),
    /// A size above 1, under any of its names.
    Several(&'static [&'static str]),
    Variable(&'static str),
    /// The target's class begins with one of these.
    Target(&'static [&'static str]),
    Tree,
    /// Its name in a message, and its test.
    Other(&'static str, fn(&Case) -> bool),
}

impl Setting {
    /// Its name, if the launch has it.
    fn found(&self, case: &Case) -> Option<String> {
        let flags = case.flags;
        let class = case.models.target_class();
        match *self {
            Self::Switch(flag) => flags.has(flag).then(|| format!("`{flag}`")),
            Self::Value(names, value) => {
                let flag = names.iter().find(|flag| flags.text(flag) == Some(value))?;
                Some(format!("`{flag} {value}`"))
            }
            Self::Several(names) => {
                let size = flags.word_of(names)?.parse::<usize>().ok()?;
                (size > 1).then(|| format!("`{} {size}`", names[0]))
            }
            Self::Variable(name) => (flags.switch(name)?).then(|| format!("{name}=1")),
            Self::Target(classes) => {
                begins_with_any(class, classes).then(|| format!("a {class} target"))
            }
            Self::Tree => {
                let tree = case.effective.tree.filter(|tree| tree.topk > 1)?;
                Some(format!("the tree {tree}"))
            }
            Self::Other(name, test) => test(case).then(|| name.to_owned()),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Hardware {
    Any,
    /// Which is assumed, unless the launch shows otherwise.
    Nvidia,
    Hopper,
    Blackwell,
}

pub struct Conflict {
    releases: Span,
    /// Refused when they are all there.
    settings: &'static [Setting],
    /// The algorithms that it takes all the same, and from when.
    takes: &'static [(&'static [&'static str], Version)],
    hardware: Hardware,
    /// The file under `sglang/srt/` that refuses, in the last release that does.
    source: &'static str,
}

pub const fn refuses(
    releases: Span,
    settings: &'static [Setting],
    source: &'static str,
) -> Conflict {
    Conflict {
        releases,
        settings,
        takes: &[],
        hardware: Hardware::Any,
        source,
    }
}

impl Conflict {
    pub const fn but_takes(self, takes: &'static [(&'static [&'static str], Version)]) -> Self {
        Self { takes, ..self }
    }

    pub const fn on(self, hardware: Hardware) -> Self {
        Self { hardware, ..self }
    }

    pub fn check(&self, case: &mut Case) {
        let method = &*case.effective.method;
        let taken = self.takes.iter().find(|(names, _)| names.contains(&method));
        let until = taken.map(|(_, from)| *from).or(self.releases.until);
        let span = Span {
            until,
            ..self.releases
        };
        if !case.has(span) || (self.hardware != Hardware::Any && is_on_amd(case)) {
            return;
        }
        let found = self.settings.iter().map(|setting| setting.found(case));
        let Some(names) = found.collect::<Option<Vec<_>>>() else {
            return;
        };
        let (code, place) = match self.hardware {
            Hardware::Any => (Code::EngineFlags, ""),
            Hardware::Nvidia => (Code::EngineFlags, " on NVIDIA's GPUs"),
            Hardware::Hopper => (Code::EngineAmbiguous, " on Hopper GPUs"),
            Hardware::Blackwell => (Code::EngineAmbiguous, " on Blackwell GPUs"),
        };
        let what = format!("refuses {method} with {}{place}", names.join(" and "));
        let upgrade = until.map_or(String::new(), |until| {
            format!(", or {}", use_a_release_in(Span::from(until)))
        });
        let help = format!("drop one of them{upgrade} (see sglang/srt/{})", self.source);
        let fix = case.upgrade_past(span);
        case.report(code, what, help).fixed_by(fix);
    }
}

/// By its image, its variables or its attention backend.
pub fn is_on_amd(case: &Case) -> bool {
    let engine = case.models.pair.intent.engine.as_ref();
    let mut names = engine.into_iter().flat_map(|e| [&e.image, &e.version]);
    let variables = ["HIP_", "ROCM_", "ROCR_", "HSA_", "SGLANG_USE_AITER"];
    names.any(|name| name.as_ref().is_some_and(|name| name.contains("rocm")))
        || case
            .flags
            .env
            .keys()
            .any(|name| begins_with_any(name, &variables))
        || flags::backends(case.flags).contains(&"aiter")
}
