//! The comments at the head of a batch script, which its scheduler reads as options.

use super::scope::Scope;
use super::status::Names;
use crate::deploy::program::Servers;
use crate::deploy::text::Text;
use crate::deploy::wrappers;

const MARKS: [&str; 5] = ["#SBATCH", "#PBS", "#BSUB", "#$", "#!"];

pub fn apply(servers: &Servers, text: &Text, scope: &mut Scope) {
    for line in text.lines() {
        let line = line.split(" #").next().unwrap_or(line).trim_start();
        let Some(mark) = MARKS.into_iter().find(|mark| line.starts_with(mark)) else {
            continue;
        };
        let mut words = line.split_whitespace();
        while let Some(word) = words.next() {
            let (option, joined) = word.split_once('=').unzip();
            let mut value = || {
                text.part(
                    joined
                        .or_else(|| words.next())
                        .unwrap_or_default()
                        .trim_matches(['"', '\'']),
                )
            };
            match option.unwrap_or(word) {
                "--export" => {
                    let variables = Vec::from_iter(wrappers::listed(&value()));
                    scope.declare("export", &variables, &Names::new());
                }
                "--container-image" => drop(scope.place.use_image(&value(), servers)),
                option @ "--container-mounts" => scope.place.mount(option, &value()),
                _ if word.starts_with("--export") || servers.are_set_by(word) => {
                    scope.place.unread.insert(mark.to_owned());
                }
                _ => {}
            }
        }
    }
}
