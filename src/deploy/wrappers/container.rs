//! What stands between `docker run` and its image, where some of it is open.

use super::known::has;
use crate::deploy::open;
use crate::deploy::program::Servers;
use crate::deploy::software::Software;
use crate::deploy::text::Text;

/// These tell `docker run $MORE --rm IMAGE` from `docker run $IMAGE --model NAME`.
const OPTIONS: &str = "-d -e -i -it -p -v -w --device --entrypoint --env --gpus --ipc --name --net \
    --network --rm --shm-size --ulimit --volume";
/// How many open words may follow one another there.
const MOST_OPEN: usize = 8;

/// What the options of `docker run` or `docker exec` say of the command.
#[derive(Default)]
pub struct Container {
    pub name: Option<Text>,
    /// Empty if the image's own is not run.
    pub entrypoint: Option<Text>,
    pub is_running: bool,
}

pub fn holds_a_server(servers: &Servers, word: &Text) -> bool {
    Software::image(word).is_some_and(|image| servers.installed_by(&image).is_some())
}

/// Whether an open word is more options, and not the image.
pub fn are_options(servers: &Servers, word: &str, after: &[Text]) -> bool {
    let may_be_options = |word: &str| open::whole(word).is_some() && !is_named_as_an_image(word);
    let is_no_command = |next: &Text| {
        let has_a_tag = next.contains(':') && !next.starts_with(['/', '-']);
        is_an_option(next)
            || has_a_tag
            || is_named_as_an_image(next)
            || holds_a_server(servers, next)
    };
    let mut later = after.iter().take(MOST_OPEN);
    may_be_options(word)
        && later
            .find(|next| !may_be_options(next))
            .is_some_and(is_no_command)
}

/// Whether a program that has these arguments is Docker or Podman, whatever it is called.
pub fn is_docker(arguments: &[Text]) -> bool {
    matches!(arguments, [subcommand, option, ..] if subcommand == "run" && is_an_option(option))
}

fn is_an_option(word: &str) -> bool {
    has(OPTIONS, word.split('=').next().unwrap_or(word))
}

fn is_named_as_an_image(word: &str) -> bool {
    let name = open::whole(word).map(|mark| mark.name.to_uppercase());
    name.is_some_and(|name| name.contains("IMAGE") || name.contains("IMG"))
}
