//! What the engine, its flags and the target's files settle for every prompt.

use serde_json::{Map, Value};

use crate::audit::{Opened, named_files};
use crate::chat::{Doubt, Request};
use crate::checkpoint::{Chat, Checkpoint, Template};
use crate::engine::chat::{DEFAULTS_FLAG, PromptBuilder, Settings, TEMPLATE_FLAG, Target};
use crate::engine::live::Description;
use crate::engine::{self, COMMON_PROMPT_BUILDER, ENGINES, Engine, EngineId, Flags, Version};
use crate::error::Result;
use crate::pair::{EngineTable, Pair};

pub struct Serving {
    /// With none, the request is prepared only as far as the engines agree.
    engine: Option<EngineId>,
    pub builder: &'static dyn PromptBuilder,
    pub settings: Settings,
    pub chat: Chat,
    /// The one that the flags give.
    template: Option<Template>,
    /// The engine, if only plain conversations are prepared here as it prepares them.
    pub unfollowed: Option<String>,
    /// They hold for every chat.
    pub doubts: Vec<Doubt>,
}

impl Serving {
    pub fn read(
        target: &Opened,
        pair: Option<&Pair>,
        server: Option<&Description>,
    ) -> Result<Self> {
        let (engine, settings) = engine_of(pair, server).unzip();
        let settings = settings.unwrap_or_default();
        let builder = engine.and_then(Engine::prompt_builder);
        let builder = builder.unwrap_or(COMMON_PROMPT_BUILDER);
        let flags = &settings.flags;
        let checkpoint = &target.checkpoint;
        let chat = checkpoint
            .chat
            .whole(&target.source, builder.template_name(flags))?;
        let file = pair.and_then(|pair| text_of(pair, TEMPLATE_FLAG, flags.text(TEMPLATE_FLAG)?));
        let given = builder.given_template(flags, &chat, file);
        let target = Target {
            checkpoint,
            source: &target.source,
            has_template: matches!(given, Ok(Some(_))) || checkpoint.chat.template.is_some(),
        };
        let engine = engine.map(Engine::id);
        let formatter = match engine {
            Some(id) => builder
                .formats_in_code(flags, &target)
                .then(|| format!("{id} formats")),
            None => needs_code_everywhere(&target).then(|| "engines format".to_owned()),
        };
        let in_code = formatter.map(|who| {
            Doubt::left_to_the_engine(format!(
                "{who} this model's chats in code, and not with a Jinja template"
            ))
        });
        let unread = pair.and_then(|pair| unread_setting(pair, flags));
        let doubts = [given.as_ref().err().cloned(), in_code, unread];
        Ok(Self {
            template: given.unwrap_or_default(),
            unfollowed: builder.unfollowed(&settings, &target),
            doubts: doubts.into_iter().flatten().collect(),
            engine,
            builder,
            settings,
            chat,
        })
    }

    pub fn template<'a>(
        &'a self,
        target: &'a Checkpoint,
        request: &Request,
    ) -> Option<&'a Template> {
        let preferred = self.builder.preferred_template(&self.chat, request);
        self.template
            .as_ref()
            .or(preferred)
            .or(self.chat.named("default"))
            .or(target.chat.template.as_ref())
    }

    /// For a field of a request that only some engines obey.
    pub fn may_obey(&self, field: &str) -> bool {
        self.engine.is_none() || self.builder.own_fields().contains(&field)
    }
}

/// The pair's engine, or else the server's. Only one whose prompts we can build counts.
fn engine_of(
    pair: Option<&Pair>,
    server: Option<&Description>,
) -> Option<(&'static dyn Engine, Settings)> {
    let reported = server.and_then(|server| server.release.as_deref());
    let of_the_pair = || {
        let table = pair?.intent.engine.as_ref()?;
        let engine = followed(&table.name)?;
        let flags = Flags::parse(engine.flags(), &table.args, &table.env);
        Some((engine, table.version.as_deref().or(reported), flags))
    };
    let of_the_server = || {
        Some((
            followed(&server?.engine().key())?,
            reported,
            Flags::default(),
        ))
    };
    let (engine, release, flags) = of_the_pair().or_else(of_the_server)?;
    let version = release.and_then(Version::parse_base);
    Some((engine, Settings { version, flags }))
}

fn followed(name: &str) -> Option<&'static dyn Engine> {
    engine::named(name).filter(|engine| engine.prompt_builder().is_some())
}

/// With no engine named, a template that any of them would use will do.
fn needs_code_everywhere(target: &Target) -> bool {
    let builders = ENGINES.into_iter().filter_map(Engine::prompt_builder);
    let mut in_code = builders.map(|builder| builder.formats_in_code(&Flags::default(), target));
    if target.has_template {
        in_code.all(|does| does)
    } else {
        in_code.any(|does| does)
    }
}

fn unread_setting(pair: &Pair, flags: &Flags) -> Option<Doubt> {
    let table = pair.intent.engine.as_ref()?;
    let is_no_object = |text: &str| serde_json::from_str::<Map<String, Value>>(text).is_err();
    let config = flags
        .text("--config")
        .and_then(|path| text_of(pair, "--config", path));
    if flags.text(DEFAULTS_FLAG).is_some_and(is_no_object) {
        Some(Doubt::new(
            format!("`{DEFAULTS_FLAG}` is no JSON object"),
            "write its value out as JSON in `[engine] args`",
        ))
    } else if config.is_some_and(|text| text.replace('_', "-").contains("chat-template")) {
        Some(Doubt::new(
            "the file that `--config` names has settings for the chat template",
            "move them to `[engine] args`",
        ))
    } else {
        let has_flags = table.args.iter().any(|word| word.contains("template"));
        (has_flags && followed(&table.name).is_none()).then(|| {
            let cause = format!("the template flags of {} are not read", table.name);
            Doubt::left_to_the_engine(cause)
        })
    }
}

/// The text of the file that one flag names, found as a record finds it.
fn text_of(pair: &Pair, flag: &str, path: &str) -> Option<String> {
    let alone = EngineTable {
        args: vec![flag.to_owned(), path.to_owned()],
        env: Default::default(),
        ..pair.intent.engine.clone()?
    };
    let mut found = named_files(Some(&alone), pair.folder.as_deref()).into_iter();
    found.next()?.text
}
