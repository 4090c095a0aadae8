//! What a place has to run a server with: a container's image, or a package that was installed.

use super::text::Text;
use super::word::program_of;

#[derive(Clone, Debug, PartialEq)]
pub enum Software {
    Image(Image),
    Package {
        name: String,
        /// Its release, if it is pinned to one.
        pin: Option<Text>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Image {
    /// The whole name, as it is written.
    pub reference: Text,
    /// With the registry before it.
    pub owner: String,
    pub name: String,
    /// Empty if it has none.
    pub tag: Text,
}

impl Image {
    pub fn of(word: &Text) -> Self {
        let reference = word.split('@').next().unwrap_or_default();
        let (owner, last) = reference.rsplit_once(['/', '#']).unwrap_or(("", reference));
        let (name, tag) = last.split_once(':').unwrap_or((last, ""));
        Self {
            reference: word.clone(),
            owner: owner.to_owned(),
            name: name.to_owned(),
            tag: word.part(tag),
        }
    }
}

impl Software {
    /// A bare name is not taken for an image.
    pub(super) fn image(word: &Text) -> Option<Self> {
        let image = Image::of(word);
        (!image.owner.is_empty() || !image.tag.is_empty()).then_some(Self::Image(image))
    }

    /// From a requirement such as `name[all]==0.5.9`, or from a wheel's name.
    pub(super) fn package(word: &Text) -> Option<Self> {
        let last = word.rsplit('/').next()?;
        // A dash is in the name unless a wheel's release follows it.
        let joins = |at: usize| {
            last[at..].starts_with(['_', '-']) && last[at + 1..].starts_with(char::is_alphabetic)
        };
        let mut ends = last
            .char_indices()
            .filter(|(at, c)| !c.is_alphabetic() && !joins(*at));
        let end = ends.next().map(|(at, _)| at);
        let (name, rest) = last.split_at(end.unwrap_or(last.len()));
        let rest = rest.split_once(']').map_or(rest, |(_, rest)| rest).trim();
        let pin = match rest.chars().next() {
            Some('-') if rest.ends_with(".whl") => &rest[1..],
            Some('=' | '@') if word == last => rest.trim_start_matches(['=', '@']),
            None | Some('>' | '<' | '~' | '!' | '.' | '@') => "",
            Some(_) => return None,
        };
        let number = pin.trim().trim_start_matches(['v', 'V']);
        let is_one_release = number.starts_with(char::is_numeric) && !pin.contains('*');
        Some(Self::Package {
            name: name.replace('-', "_"),
            pin: is_one_release.then(|| word.part(pin)),
        })
    }

    /// The same server, of a release that is not known.
    pub(super) fn unpinned(&self) -> Self {
        let mut unpinned = self.clone();
        match &mut unpinned {
            Self::Image(image) => image.tag = Text::default(),
            Self::Package { pin, .. } => *pin = None,
        }
        unpinned
    }

    /// The packages that a command of pip, uv or conda installs.
    pub(super) fn installed_by(words: &[Text]) -> impl Iterator<Item = Self> {
        let is_an_installer = |name: &str| {
            name.starts_with("pip") || ["uv", "tool", "poetry", "conda", "mamba"].contains(&name)
        };
        let installs = |pair: &[Text]| {
            is_an_installer(program_of(&pair[0])) && ["install", "add"].contains(&&*pair[1])
        };
        let start = words.windows(2).position(installs).unwrap_or(words.len());
        words[start..].iter().filter_map(Self::package)
    }
}
