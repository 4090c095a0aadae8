//! A pair as a few aligned lines, the same after a run and from a record.

use crate::audit::{ModelEntry, ResolvedPair};
use crate::engine::Effective;
use crate::record::Locked;
use crate::rules::provenance::{Provenance, Relation};
use crate::source::Origin;
use crate::support::text::{join, printable, some_of};

/// Lines of a name and a value.
#[derive(Default)]
pub struct Summary(Vec<[String; 2]>);

impl Summary {
    pub fn row(&mut self, name: &str, value: impl AsRef<str>) {
        self.0
            .push([name.to_owned(), value.as_ref().replace('\n', " ")]);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn rows(self) -> Vec<[String; 2]> {
        self.0
    }

    pub fn text(self) -> String {
        let line = |[name, value]: [String; 2]| printable(&format!("  {name:<11} {value}"));
        let lines = self.0.into_iter().map(line);
        lines.map(|line| format!("{}\n", line.trim_end())).collect()
    }

    /// `in_full` gives whole commits and every file's digest.
    pub fn deployment(&mut self, deployment: &ResolvedPair, in_full: bool) {
        self.model("target", &deployment.target, in_full);
        let (Some(draft), Some(tree)) = (&deployment.draft, deployment.tree) else {
            self.row("draft", "none: speculation is off");
            return self.engine(deployment, in_full);
        };
        self.model("draft", draft, in_full);
        let method = deployment
            .method
            .map_or("unknown".to_owned(), |m| m.to_string());
        match &deployment.taps[..] {
            [] => self.row("method", method),
            taps => self.row("method", format!("{method}, taps {}", join(taps))),
        }
        let declared = tree.declared.shape();
        let effective = tree.effective;
        let mut text = format!("{effective} (steps/topk/draft tokens)");
        if !tree.declared.is_empty() && declared != effective {
            text += &format!(", declared as {declared}");
        }
        self.row("tree", text);
        self.engine(deployment, in_full);
        let files = [
            ("tokenizer", &deployment.tokenizer),
            ("template", &deployment.chat_template),
        ];
        for (name, origin) in files {
            let text = origin
                .as_ref()
                .map(|o| format!("the {}'s {}", o.side, o.file));
            self.row(name, text.as_deref().unwrap_or("none"));
        }
        self.row("provenance", provenance(&deployment.provenance));
        let [target, draft] =
            [&deployment.target, draft].map(|side| side.license.as_deref().unwrap_or("none"));
        self.row(
            "licences",
            format!("the target declares {target}, and the draft {draft}"),
        );
    }

    fn engine(&mut self, deployment: &ResolvedPair, in_full: bool) {
        if let Some(engine) = &deployment.engine {
            let variables = engine
                .env
                .iter()
                .map(|(name, value)| format!(" {name}={value}"));
            let launch = variables.chain(engine.args.iter().map(|word| format!(" {word}")));
            self.row(
                "engine",
                format!("{engine}{}", launch.filter(|_| in_full).collect::<String>()),
            );
        }
        if let Some(image) = deployment
            .engine
            .as_ref()
            .and_then(|own| own.image.as_ref())
        {
            self.row("image", image);
        }
        for named in deployment.named_files.iter().flatten().filter(|_| in_full) {
            for (name, file) in &named.files {
                self.row("", format!("  {} {name}  {}", named.setting, file.digest));
            }
        }
        if let Some(effective) = &deployment.effective {
            self.effective(effective);
        }
    }

    fn effective(&mut self, effective: &Effective) {
        let Effective {
            release,
            method,
            worker,
            embedding,
            head,
            ..
        } = effective;
        let mut runs = format!("release {release} runs {method} on {worker}");
        if !effective.taps.is_empty() {
            runs += &format!(", with taps {}", join(&effective.taps));
        }
        self.row("", runs);
        let length = effective
            .context_length
            .map_or("unknown".to_owned(), |n| n.to_string());
        self.row(
            "",
            format!("context {length}; the {embedding}'s embedding and the {head}'s output head"),
        );
        let dtype = &effective.dtype;
        let scheme = &effective.quantisation;
        let revision = &effective.revision;
        for (side, dtype, scheme, revision) in [
            ("target", &dtype.target, &scheme.target, &revision.target),
            ("draft", &dtype.draft, &scheme.draft, &revision.draft),
        ] {
            let scheme = scheme
                .as_ref()
                .map_or("unquantised".to_owned(), |s| format!("quantised as {s}"));
            let place = revision
                .as_ref()
                .map_or("from a folder".to_owned(), |r| format!("at {r}"));
            self.row("", format!("the {side} in {dtype}, {scheme}, {place}"));
        }
    }

    fn model(&mut self, side: &str, model: &ModelEntry, in_full: bool) {
        match &model.origin {
            Origin::Hub { repo, commit } if in_full => self.row(side, format!("{repo}@{commit}")),
            origin => self.row(side, origin.to_string()),
        }
        let width = model.files.keys().map(String::len).max().unwrap_or(0);
        for (name, file) in model.files.iter().filter(|_| in_full) {
            self.row("", format!("  {name:<width$}  {}", file.digest));
        }
    }

    pub fn written(&mut self, locked: &Locked) {
        if let Some(path) = &locked.set_aside {
            self.row(
                "kept",
                format!(
                    "{}, since no record has all that the pair file said",
                    path.display()
                ),
            );
        }
        let record = &locked.stored.record;
        let is_a_folder =
            |(_, model): &(_, &ModelEntry)| matches!(model.origin, Origin::Folder { .. });
        if locked.is_new
            && record.number == 1
            && record.restores.is_none()
            && let Some((side, _)) = record.deployment.models().filter(is_a_folder).last()
        {
            self.row("backup", format!("a record has only the digests of the {side}'s weights; `export --as bundle` keeps them"));
        }
        let verb = if locked.is_new {
            "wrote"
        } else {
            "nothing has changed since"
        };
        self.row("record", format!("{verb} {}", locked.stored.path.display()));
        if !locked.behind.is_empty() {
            let files = some_of(&locked.behind);
            let next =
                format!("`draftlock sync` makes {files} start this record, as `verify` requires");
            self.row("next", next);
        }
    }
}

fn provenance(provenance: &Provenance) -> String {
    match provenance {
        Provenance::Declared {
            file,
            names,
            target_is,
            ..
        } => {
            format!("the draft's {file} names {}", named(names, *target_is))
        }
        Provenance::Catalogue {
            url,
            names,
            target_is,
        } => {
            format!(
                "the draft's publisher names {}, at {url}",
                named(names, *target_is)
            )
        }
        Provenance::Operator { url } => format!("the operator's statement, {url}"),
        Provenance::Construction => "holds by construction".to_owned(),
        Provenance::None => "none".to_owned(),
    }
}

fn named(names: &str, target_is: Relation) -> String {
    match target_is {
        Relation::Same => "this target".to_owned(),
        Relation::Copy => format!("{names}, whose weights the target has"),
        Relation::Quantisation => format!("{names}, of which the target is a quantisation"),
        Relation::OtherPrecision => format!("{names}, the same model in another precision"),
        Relation::OtherCommit => "another commit of this target".to_owned(),
        Relation::FineTune => format!("{names}, of which the target is a fine-tune"),
        Relation::Unidentified => format!("{names}, which the target may not be"),
        Relation::OtherModel => format!("another model, {names}"),
    }
}
