//! The comments at the head of a batch script, which its scheduler reads as options.

use super::scope::{Names, Scope};
use crate::deploy::place::Place;
use crate::deploy::program::Servers;
use crate::deploy::wrappers;

const MARKS: [&str; 5] = ["#SBATCH", "#PBS", "#BSUB", "#$", "#!"];

/// The scope that the script starts in.
pub fn first_scope(servers: &Servers, text: &str, place: Place) -> Scope {
    let mut scope = Scope::inheriting(place);
    for line in text.lines() {
        let line = line.split(" #").next().unwrap_or(line).trim_start();
        let Some(mark) = MARKS.into_iter().find(|mark| line.starts_with(mark)) else {
            continue;
        };
        let line = line
            .replace(['"', '\''], "")
            .replace("--export ", "--export=");
        for word in line.split_whitespace() {
            if let Some(list) = word.strip_prefix("--export=") {
                let variables: Vec<_> = wrappers::listed(&list.into()).collect();
                scope.declare("export", &variables, &Names::new());
            } else if word.starts_with("--export") || servers.are_set_by(word) {
                scope.place.unread.insert(mark.to_owned());
            }
        }
    }
    scope
}
