//! A launch line in any string or list of any YAML, TOML or JSON file.

use crate::deploy::container::{self, Budget};
use crate::deploy::data::Node;
use crate::deploy::form::{Form, Input, Started};
use crate::deploy::open;
use crate::deploy::place::{Download, Place};
use crate::deploy::shell::{self, Command};
use crate::deploy::text::Text;

pub const FORM: Form = Form {
    claims: |input| input.is_data(),
    read,
};

/// Where launchers name the image that a line runs in.
const IMAGES: [&str; 5] = [
    "image",
    "container",
    "base_image.image",
    "docker.image",
    "resources.image_id",
];
/// What they run before it.
const PREPARATIONS: [&str; 2] = ["setup", "build_commands"];

struct Walk<'a> {
    input: &'a Input<'a>,
    /// The mappings around the value that is being read, from the outermost in.
    parents: Vec<&'a Node>,
    /// The keys that lead to it.
    keys: Vec<&'a str>,
    budget: Budget,
    found: Vec<Result<Vec<Started>, String>>,
}

fn read(input: &Input) -> Result<Vec<Started>, String> {
    let mut walk = Walk {
        input,
        parents: Vec::new(),
        keys: Vec::new(),
        budget: Budget::default(),
        found: Vec::new(),
    };
    for document in input.documents()? {
        walk.visit(document);
    }
    container::any_of(walk.found)
}

impl<'a> Walk<'a> {
    fn visit(&mut self, node: &'a Node) {
        let servers = &self.input.search.servers;
        if let Some(line) = node.text().filter(|line| servers.are_quoted_in(line)) {
            self.found.push(self.started(&[line], true));
        }
        let words = Vec::from_iter(node.items().iter().map_while(Node::text).cloned());
        if (0..words.len()).any(|at| servers.arguments(&words[at..]).is_some()) {
            return self
                .found
                .push(self.started(&Vec::from_iter(&words), false));
        }
        node.items().iter().for_each(|item| self.visit(item));
        self.parents.push(node);
        for (key, value) in node.entries().iter().filter(|(k, _)| !Node::is_prose(k)) {
            self.keys.push(key);
            self.visit(value);
            self.keys.pop();
        }
        self.parents.pop();
    }

    fn started(&self, written: &[&Text], is_a_script: bool) -> Result<Vec<Started>, String> {
        let filled = written.iter().map(|text| self.filled(text));
        let words = filled.collect::<Result<Vec<_>, _>>()?;
        let command = match &words[..] {
            [script] if is_a_script => Command::Script(script),
            words => Command::Words(words),
        };
        let processes = shell::started(command, self.place()?, &self.input.search.servers)?;
        let started = processes.into_iter().map(|process| Started {
            at: self.input.label(process.argv.iter().chain(&words)),
            name: self.name(),
            process,
            copies: Vec::new(),
        });
        Ok(started.collect())
    }

    fn nearest(&self, keys: &[&str]) -> Option<&'a Text> {
        let mut parents = self.parents.iter().rev();
        parents.find_map(|parent| keys.iter().find_map(|key| parent.text_at(key)))
    }

    fn name(&self) -> Option<String> {
        let named = self.nearest(&["name", "model_name"]).map(Text::to_string);
        let path = self.keys.split_last().map(|(_, before)| before.join("."));
        named.or(path.filter(|path| !path.is_empty()))
    }

    fn place(&self) -> Result<Place, String> {
        let servers = &self.input.search.servers;
        let mut place = self.input.place();
        if let Some(image) = self.nearest(&IMAGES) {
            let name = image.part(image.trim_start_matches("docker:"));
            place.use_image(&self.filled(&name)?, servers);
        }
        for parent in &self.parents {
            self.budget.spend(parent.entries().len())?;
            for (name, value) in container::variables(parent) {
                self.budget.spend(value.len())?;
                let value = self.filled(&value)?;
                // One that has no value here is for `--env` to give.
                if !open::is_open(&value) || !place.environment.contains_key(&name) {
                    place.environment.insert(name, value);
                }
            }
            // Truss puts these in place before the server starts.
            for weights in parent.items_at("weights") {
                self.budget.spend(0)?;
                let download = weights.text_at("source").and_then(Download::at_uri);
                if let Some((path, download)) = weights.text_at("mount_location").zip(download) {
                    place.download(path, download);
                }
            }
            let steps = PREPARATIONS.iter().filter_map(|key| parent.get(key));
            for script in steps.flat_map(Node::values) {
                self.budget.spend(script.len())?;
                if let Ok(after) = shell::prepared(Command::Script(&script), place.clone(), servers)
                {
                    place.keep_changes_of(&after);
                }
            }
        }
        Ok(place)
    }

    /// A placeholder is open, unless `--env` or the file's own `defaults` give it a value.
    fn filled(&self, text: &Text) -> Result<Text, String> {
        container::templated(text, &|name| self.value(name), &self.budget)
    }

    fn value(&self, name: &str) -> Text {
        let given = self.input.search.variables.get(name);
        let of_a_recipe = |recipe: &&Node| {
            let own = recipe.get("defaults")?.get(name).or(recipe.get(name));
            own?.text().cloned()
        };
        let own = || self.parents.iter().rev().find_map(of_a_recipe);
        let value = given.map(|value| value.as_str().into()).or_else(own);
        value.unwrap_or_else(|| open::variable(name).into())
    }
}
