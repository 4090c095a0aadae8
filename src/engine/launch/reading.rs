//! A process as its engine reads it. The listing, `--command` and the audit all start from this.

use super::config::{self, Config, Content};
use super::harmless;
use super::launchable::Launchable;
use crate::deploy::{Image, Place, ProcessSpec, Servers, Software, Text, is_flag, open};
use crate::engine::flags::Flags;
use crate::engine::id::EngineId;
use crate::engine::interface::Engine;
use crate::engine::list::ENGINES;
use crate::engine::reader::Stated;
use crate::engine::version::Version;
use crate::finding::{Code, Finding};

/// Parts of a variable's name which say that it holds flags for speculation.
const OF_SPECULATION: [&str; 7] = [
    "SPEC",
    "SPECULATIVE",
    "SPECULATION",
    "SPECDEC",
    "DRAFT",
    "MTP",
    "EAGLE",
];

#[derive(Clone, Debug)]
pub struct Reading {
    pub engine: EngineId,
    /// Its command, if that has options and defaults which the rules do not know.
    pub unread_command: Option<&'static str>,
    /// What follows its command.
    pub typed: Vec<Text>,
    /// The same, with the engine's YAML file written out.
    pub arguments: Vec<Text>,
    pub config: Option<Config>,
    /// Open words that belong to no flag, and so may be more flags. `flags` is without them.
    pub loose: Vec<Text>,
    pub flags: Flags,
    pub stated: Stated,
}

/// How `deploy` is to tell the engines from other programs.
pub fn servers() -> Servers {
    Servers {
        programs: ENGINES.map(|engine| &engine.reader().program).into(),
        are_harmless: harmless::are_harmless,
        shown_by,
        configured_by,
    }
}

/// A chart or a launcher may have some of an engine's keys, but it has others too.
fn configured_by(keys: &[&Text]) -> Option<String> {
    let flag = |key: &&Text| Text::from(format!("--{}=x", key.replace('_', "-")));
    let arguments = Vec::from_iter(keys.iter().map(flag));
    ENGINES.into_iter().find_map(|engine| {
        let stated = Reading::with(engine, &arguments, &Place::default()).stated;
        let known = engine.flags().known();
        let is_known = |word: &Text| {
            known
                .iter()
                .any(|(own, _)| word.strip_suffix("=x") == Some(own))
        };
        let is_whole = stated.switch.is_some() && stated.target.is_some();
        let reader = engine.reader();
        let flag = reader.config.as_ref()?.flags.first()?;
        (is_whole && arguments.iter().all(is_known))
            .then(|| format!("{} {flag}", reader.program.commands[0]))
    })
}

/// The command of the engine that speculates when it is given these arguments.
fn shown_by(arguments: &[Text]) -> Option<&'static str> {
    let place = Place::default();
    let flags_only = |engine: &&dyn Engine| {
        let reading = Reading::with(*engine, arguments, &place);
        reading.stated.switch.is_some() && !reading.flags.given.is_empty()
    };
    let program = &ENGINES.into_iter().find(flags_only)?.reader().program;
    program.commands.first().copied()
}

impl Reading {
    pub fn of(process: &ProcessSpec) -> Option<Self> {
        ENGINES.into_iter().find_map(|engine| {
            let typed = engine.reader().program.arguments(&process.argv)?;
            let mut unread = engine.unread_commands().iter().copied();
            Some(Self {
                unread_command: unread.find(|own| process.argv[0].ends_with(own)),
                ..Self::with(engine, typed, &process.place)
            })
        })
    }

    fn with(engine: &dyn Engine, typed: &[Text], place: &Place) -> Self {
        let reader = engine.reader();
        let rules = reader.config.as_ref();
        let written_out = rules.and_then(|rules| config::written_out(rules, typed, place));
        let (config, arguments) = written_out.unzip();
        let arguments = arguments.unwrap_or_else(|| typed.to_vec());

        let (mut loose, mut settled) = (Vec::new(), Vec::new());
        for (at, word) in arguments.iter().enumerate() {
            let before = at.checked_sub(1).map(|at| &arguments[at]);
            let has_a_place = before.is_none_or(|flag| is_flag(flag) && !flag.contains('='));
            if open::first(word) == Some(word.as_str()) && !has_a_place {
                loose.push(word.clone());
            } else {
                settled.push(word.clone());
            }
        }
        let flags = Flags::of(engine.flags(), &settled, place.environment.clone());
        let config = config.or_else(|| config::of_a_router(engine.presets()?, &flags, place));
        Self {
            engine: engine.id(),
            unread_command: None,
            typed: typed.to_vec(),
            stated: (reader.stated)(&flags),
            arguments,
            config,
            loose,
            flags,
        }
    }

    /// For a word of its command with which no release starts.
    pub fn refusal(&self) -> Option<(Text, Finding)> {
        let (word, cause) = self.engine.engine().refused_word(&self.flags)?;
        let message = format!("{} will not start: {cause}", self.engine);
        Some((
            word,
            Finding::new(Code::EngineFlags, message, "correct the command"),
        ))
    }

    /// Absent for an engine that has no rules.
    pub fn launchable(&self) -> Option<Launchable> {
        Launchable::named(&self.engine.key())
    }

    pub fn yaml_keys(&self) -> Vec<&Text> {
        match self.config.as_ref().map(|config| &config.content) {
            Some(Content::Read(root)) => root.entries().iter().map(|(key, _)| key).collect(),
            _ => Vec::new(),
        }
    }

    /// Its YAML file, unless that was read.
    pub fn unread_config(&self) -> Option<&Config> {
        let config = self.config.as_ref();
        config.filter(|config| !matches!(config.content, Content::Read(_)))
    }

    /// The open words whose names say that they are flags for speculation.
    pub fn open_switches(&self) -> impl Iterator<Item = &Text> {
        let is_a_sign = |word: &&Text| {
            let name = open::spelled(word).to_uppercase();
            let mut parts = name.split(|c: char| !c.is_ascii_alphabetic());
            open::first(word) == Some(word.as_str())
                && parts.any(|part| OF_SPECULATION.contains(&part))
        };
        // What follows a switch looks like its value.
        let flags = self.flags.given.iter();
        let others = flags.filter(|flag| !harmless::is_indifferent(&flag.name));
        let values = others.flat_map(|flag| &flag.values);
        let values = values.filter(|word| self.stated.target.as_ref() != Some(word));
        self.loose.iter().chain(values).filter(is_a_sign)
    }

    /// Whether it does, or may by something that cannot be read.
    pub fn may_speculate(&self) -> bool {
        self.stated.switch.is_some()
            || self.unread_config().is_some()
            || self.open_switches().next().is_some()
    }

    /// From a pinned install or an image's tag, with that pin or tag. `is_trusted` is asked of an
    /// image that is not official, though its tag looks like a release.
    pub fn release<'a>(
        &self,
        place: &'a Place,
        is_trusted: impl Fn(&Image) -> bool,
    ) -> Option<(Version, &'a Text)> {
        let engine = self.engine.engine();
        let is_its_own = |software: &&Software| engine.reader().program.comes_with(software);
        let image = match place.software.iter().rfind(is_its_own)? {
            Software::Package { pin, .. } => return self.version_in(pin.as_ref()?),
            Software::Image(image) => image,
        };
        let (version, tag) = self.version_in(&image.tag)?;
        // Other publishers number their images in their own ways, as NVIDIA does by the month.
        let newest = engine.rules().map(|rules| rules.tables().newest());
        let is_a_release = tag.contains(&version.base().to_string())
            && version.major() <= newest.and_then(Version::major);
        let is_official = (engine.reader().is_official)(image);
        (is_official || (is_a_release && is_trusted(image))).then_some((version, tag))
    }

    fn version_in<'a>(&self, text: &'a Text) -> Option<(Version, &'a Text)> {
        let version = (self.engine.engine().reader().version_in)(text)?;
        let is_between_releases = text.contains(".dev") || text.contains("nightly");
        let is_known = !open::is_open(text.split('-').next()?);
        (is_known && !is_between_releases).then_some((version, text))
    }
}
