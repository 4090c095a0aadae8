//! llama-swap's config: each model's `cmd` is a server.

use std::collections::BTreeMap;

use crate::deploy::container::{self, Budget};
use crate::deploy::data::Node;
use crate::deploy::form::{Form, Input, Started};
use crate::deploy::open;
use crate::deploy::shell::{self, Command};
use crate::deploy::text::Text;
use crate::support::limits::MACRO_NESTING;

pub const FORM: Form = Form { claims, read };

struct Macros<'a> {
    input: &'a Input<'a>,
    model: &'a Text,
    /// The model's own, and the file's.
    values: [&'a BTreeMap<&'a str, &'a Text>; 2],
    budget: &'a Budget,
}

fn claims(input: &Input) -> bool {
    let has_a_command = |(_, model): &(Text, Node)| model.text_at("cmd").is_some();
    let is_a_config = |root: &Node| models(root).iter().any(has_a_command);
    input.is_data()
        && input
            .documents()
            .is_ok_and(|all| all.iter().any(is_a_config))
}

fn models(root: &Node) -> &[(Text, Node)] {
    root.get("models").map_or(&[], Node::entries)
}

fn macros_of(holder: &Node) -> BTreeMap<&str, &Text> {
    let entries = holder.get("macros").map_or(&[][..], Node::entries).iter();
    let valued = entries.filter_map(|(name, value)| Some((name.as_str(), value.text()?)));
    valued.collect()
}

fn read(input: &Input) -> Result<Vec<Started>, String> {
    let budget = &Budget::default();
    let mut each = Vec::new();
    for root in input.documents()? {
        let shared = macros_of(root);
        for (name, model) in models(root) {
            let macros = Macros {
                input,
                model: name,
                values: [&macros_of(model), &shared],
                budget,
            };
            each.extend(model.text_at("cmd").map(|line| macros.started(model, line)));
        }
    }
    container::any_of(each)
}

impl Macros<'_> {
    fn started(&self, model: &Node, line: &Text) -> Result<Vec<Started>, String> {
        let mut place = self.input.place();
        for (name, value) in container::variables(model) {
            place.environment.insert(name, self.expanded(&value, 0)?);
        }
        let words = container::split(&on_one_line(&self.expanded(line, 0)?))?;
        let processes = shell::started(Command::Words(&words), place, &self.input.search.servers)?;
        let started = processes.into_iter().map(|process| Started {
            at: self.input.label([self.model]),
            name: Some(self.model.to_string()),
            process,
            copies: Vec::new(),
        });
        Ok(started.collect())
    }

    fn expanded(&self, text: &Text, depth: usize) -> Result<Text, String> {
        MACRO_NESTING.check(depth)?;
        let mut expanded = Text::default();
        let mut rest = text.as_str();
        while let Some((before, after)) = rest.split_once("${") {
            let Some((name, after)) = after.split_once('}') else {
                break;
            };
            let value = self.value(name, depth)?;
            self.budget.spend(value.len())?;
            expanded.push(&text.part(before));
            expanded.push(&value);
            rest = after;
        }
        expanded.push(&text.part(rest));
        Ok(expanded)
    }

    fn value(&self, name: &str, depth: usize) -> Result<Text, String> {
        if let Some(value) = self.values.iter().find_map(|values| values.get(name)) {
            return self.expanded(value, depth + 1);
        }
        let variable = name.strip_prefix("env.").unwrap_or(name);
        Ok(match self.input.search.variables.get(variable) {
            _ if name == "MODEL_ID" => self.model.clone(),
            Some(value) => value.as_str().into(),
            None => open::variable(variable).into(),
        })
    }
}

/// A command needs no backslashes to go on over several lines, and a line of it may be a comment.
fn on_one_line(command: &Text) -> Text {
    let lines = command.lines().map(str::trim);
    let code = lines.filter(|line| !line.starts_with('#'));
    let parts = code.map(|line| command.part(line.strip_suffix('\\').unwrap_or(line)));
    Text::joined(&Vec::from_iter(parts), " ")
}
