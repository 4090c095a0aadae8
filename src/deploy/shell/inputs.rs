//! The variables and arguments without which a script starts nothing. They are found by reading it
//! again: first with none, and then with those whose absence made it stop.

use super::status::Names;

const MOST_ARGUMENTS: usize = 6;

#[derive(Default)]
pub struct Inputs {
    /// Variables and files of settings that are taken to be given, with values that are open.
    pub required: Names,
    /// And so many arguments.
    pub arguments: usize,
    /// Those that the script itself insists on, as with `${NAME:?}`.
    pub demanded: Names,
    /// In this reading, those whose absence decided a condition, in order.
    pub deciding: Vec<String>,
    /// And those whose absence led to an `exit` before any server.
    pub missed: Names,
}

pub fn is_an_argument(name: &str) -> bool {
    ["#", "@", "*"].contains(&name) || name.parse::<usize>().is_ok_and(|number| number > 0)
}

impl Inputs {
    /// Whether whoever runs the script chooses the value.
    pub fn include(&self, name: &str) -> bool {
        is_an_argument(name) || self.required.contains(name) || self.demanded.contains(name)
    }

    /// Says whether there is more to require, and so a reason to read the script again.
    pub fn require_more(&mut self, has_started: bool) -> bool {
        let missed = std::mem::take(&mut self.missed);
        let deciding = std::mem::take(&mut self.deciding);
        if has_started && self.arguments == 0 && self.required.is_empty() {
            return false;
        }
        let is_new = |name: &String| {
            if is_an_argument(name) {
                !has_started && self.arguments < MOST_ARGUMENTS
            } else {
                !self.required.contains(name)
            }
        };
        let mut more = Vec::from_iter(missed.into_iter().filter(is_new));
        if more.is_empty() && !has_started {
            more.extend(deciding.into_iter().rfind(is_new));
        }
        let has_more = !more.is_empty();
        self.arguments += usize::from(more.iter().any(|name| is_an_argument(name)));
        self.required
            .extend(more.into_iter().filter(|name| !is_an_argument(name)));
        has_more
    }
}
