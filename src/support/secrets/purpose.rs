//! What the value of a flag, a variable or a key is for.
//!
//! The engines take secrets in `--api-key`, `--admin-api-key`, `--hf-token`,
//! `--ssl-keyfile-password`, the keys of `--watermark-config`, and variables that end in `API_KEY`,
//! `ACCESS_KEY` or `ACCESS_KEY_ID`. Their many other names with "token" or "key" in them are
//! settings. Loaders, connectors and storage clients have no such table, so their names are read
//! word by word.

/// Flags that take a secret, each with the shortest beginning that argparse could take for it.
const SECRET_FLAGS: [(&str, &str); 5] = [
    ("--api-key", "--a"),
    ("--admin-api-key", "--adm"),
    ("--hf-token", "--hf-t"),
    ("-hft", "-hft"),
    ("--ssl-keyfile-password", "--ssl-keyfile-"),
];
/// In names that hold a model's or an engine's own settings.
const OF_THE_ENGINE: &str = "overrides override speculative sc generation sampling \
    template compilation cc processor reasoning pooler structured attention";

const SECRETS: &str = "hmac pwd pw credential credentials creds authorization cookie \
    cookies dsn jwt sas bearer webhook requirepass masterauth psk";
const IN_SECRETS: [&str; 5] = ["password", "passwd", "passphrase", "passcode", "secret"];
/// These mean something else before another word, as in `pass_config`.
const SECRETS_IF_LAST: &str = "pass auth authentication pat sig signature";
/// Before "pass" in one word. Any other such word is a password's name, as `SSHPASS` is.
const NO_PASSWORD: &str = "by com over sur multi single one two low high band pre post sub";
/// After a name, to tell one secret from another.
const VARIANTS: &str = "value val str string data hex b base prod production staging dev test \
    old current previous primary secondary backup ro rw read write";
/// Before the last word of a variable that ends in "token" or "key" and is a setting. They cover all
/// that vLLM and SGLang have: `..._PER_TOKEN` and `SGLANG_LOG_DECODE_GRAPH_KEY`.
const OF_A_PLAIN_VARIABLE: &str = "per graph max min num bos eos pad unk";
const KEYS: [&str; 4] = ["key", "keys", "token", "tokens"];
/// Before "key" or "token".
const OF_ACCESS: &str = "api access auth private admin master account hf hub session refresh \
    security license licence encryption signing watermark client subscription app ssh";
/// Anywhere in a name that has "key" or "token".
const OF_A_MODEL: &str = "per max min num new next first inter draft spec special added bos eos \
    pad unk sep cls mask start end stop image video audio think thinking total prompt";
/// Anywhere in a name whose "key" is that of a table.
const OF_A_TABLE: &str = "cache routing sort partition public lookup weight weights dict tensor \
    layer module param input output text label";
const OF_A_COMPILER: &str = "custom grad inductor forward backward fusion fuse compile compiler \
    graph optimization quant first second last single multi two";
/// A name that ends so says something about a secret, and is not one.
const ABOUT: &str = "file path dir folder mode type scheme method name names prefix policy provider \
    region endpoint url uri host port timeout ttl expiry length len size count limit map ids format \
    algorithm backend version field env enabled required";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    #[default]
    Setting,
    /// A setting, unless the value looks like a generated key.
    Doubtful,
    /// A secret, unless the value is a number or one of a model's tokens.
    Likely,
    Secret,
}

/// The names that lead to a value, as far as they bear on what it is for.
#[derive(Clone, Copy, Debug, Default)]
pub struct KeyPath {
    pub purpose: Purpose,
    is_of_the_engine: bool,
    is_of_a_watermark: bool,
    holds_variables: bool,
    is_a_user: bool,
}

impl KeyPath {
    pub fn of(name: &str) -> Self {
        Self::default().join(name)
    }

    /// A name in capitals is a variable's.
    pub fn of_variable_or_key(name: &str) -> Self {
        let holds_variables = !name.contains(|c: char| c.is_ascii_lowercase());
        let outer = Self {
            holds_variables,
            ..Self::default()
        };
        outer.join(name)
    }

    /// `name` may have several levels, with dots between them.
    pub fn join(self, name: &str) -> Self {
        name.split('.').fold(self, Self::step)
    }

    fn step(self, name: &str) -> Self {
        let mut words = words(name);
        while words.len() > 1 && words.last().is_some_and(|last| is_in(VARIANTS, last)) {
            words.pop();
        }
        let last = words.last().map_or("", String::as_str);
        let has = |list: &str| words.iter().any(|word| is_in(list, word));
        let is_of_the_engine = self.is_of_the_engine || has(OF_THE_ENGINE);
        let own = match purpose(&words) {
            _ if is_a_secret_flag(name) => Some(Purpose::Secret),
            Some(_) if self.holds_variables && is_a_key_variable(&words) => Some(Purpose::Secret),
            Some(Purpose::Secret) if self.is_of_the_engine && is_in("pass sig signature", last) => {
                Some(Purpose::Doubtful)
            }
            Some(Purpose::Likely) if self.is_of_a_watermark => Some(Purpose::Secret),
            Some(Purpose::Likely) if is_of_the_engine => Some(Purpose::Doubtful),
            own => own,
        };
        let inherited = match self.purpose {
            Purpose::Likely => Purpose::Doubtful,
            other => other,
        };
        Self {
            purpose: own.map_or(Purpose::Setting, |own| own.max(inherited)),
            is_of_the_engine,
            is_of_a_watermark: self.is_of_a_watermark || has("watermark watermarking"),
            holds_variables: name == "env",
            is_a_user: name == "-u" || is_in("user username userinfo login account", last),
        }
    }

    /// Whether all of `value` is a secret.
    pub fn hides(self, value: &str) -> bool {
        let value = value.trim();
        let is_a_switch = is_in(
            "true false yes no on off none null 0 1",
            &value.to_lowercase(),
        );
        match self.purpose {
            _ if value.is_empty() || is_a_switch => false,
            _ if self.is_a_user && is_a_login(value) => true,
            Purpose::Setting => false,
            Purpose::Doubtful => is_generated(value),
            Purpose::Likely => !is_a_number(value) && !is_a_models_token(value),
            Purpose::Secret => true,
        }
    }
}

/// `name:password`, and neither a URL nor the `uid:gid` of a container.
pub fn is_a_login(value: &str) -> bool {
    value.split_once(':').is_some_and(|(user, password)| {
        let is_a_name = user
            .chars()
            .all(|c| c.is_alphanumeric() || "_.@-".contains(c));
        is_a_name
            && !password.starts_with("//")
            && password.parse::<u16>().is_err()
            && !password.is_empty()
    })
}

fn is_a_key_variable(words: &[String]) -> bool {
    let mut from_the_end = words.iter().rev();
    let is_a_key = from_the_end
        .next()
        .is_some_and(|last| last.ends_with("key") || last.ends_with("token"));
    is_a_key
        && !from_the_end
            .next()
            .is_some_and(|word| is_in(OF_A_PLAIN_VARIABLE, word))
}

fn is_a_secret_flag(name: &str) -> bool {
    let name = name.replace('_', "-");
    SECRET_FLAGS
        .iter()
        .any(|(flag, least)| flag.starts_with(&name) && name.starts_with(least))
}

/// Nothing for a name that is about a secret, which is a setting even among credentials.
fn purpose(words: &[String]) -> Option<Purpose> {
    let has = |list: &str| words.iter().any(|word| is_in(list, word));
    let last = words.last().map_or("", String::as_str);
    let is_secret =
        |word: &String| is_in(SECRETS, word) || IN_SECRETS.iter().any(|part| word.contains(part));
    let is_access_key = |(at, word): (usize, &String)| {
        let before = KEYS.iter().find_map(|key| word.strip_suffix(key));
        before.is_some_and(|before| match before {
            "" => at > 0 && is_in(OF_ACCESS, &words[at - 1]),
            joined => is_in(OF_ACCESS, joined) || joined == "secret",
        })
    };
    let is_a_password = last
        .strip_suffix("pass")
        .is_some_and(|start| !is_in(NO_PASSWORD, start));
    let ends_in_a_secret = (is_a_password || is_in(SECRETS_IF_LAST, last)) && !has(OF_A_COMPILER);
    let has_a_secret = words.iter().any(is_secret) || words.iter().enumerate().any(is_access_key);
    // A webhook's address is its key, and a map of keys holds them.
    if (is_in(ABOUT, last) && !(has_a_secret && has("webhook map"))) || has("allow cors") {
        return None;
    }
    let ends_in_a_key = |word: &String| KEYS.iter().any(|key| word.ends_with(key));
    Some(if has_a_secret || ends_in_a_secret {
        Purpose::Secret
    } else if KEYS.contains(&last) {
        if has(OF_A_MODEL) || (last.starts_with("key") && has(OF_A_TABLE)) {
            Purpose::Doubtful
        } else {
            Purpose::Likely
        }
    } else if last == "headers" && has("otlp") {
        Purpose::Likely
    } else if has("header headers auth") || words.iter().any(ends_in_a_key) {
        Purpose::Doubtful
    } else {
        Purpose::Setting
    })
}

/// In lower case and without digits, from `API_KEY_2`, `--api-key` or `ApiKey`.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lower_case = false;
    for character in name.chars() {
        if after_lower_case && character.is_ascii_uppercase() {
            spaced.push(' ');
        }
        spaced.push(character.to_ascii_lowercase());
        after_lower_case = character.is_ascii_lowercase();
    }
    let words = spaced.split(|c: char| !c.is_ascii_alphabetic());
    words.filter(|w| !w.is_empty()).map(str::to_owned).collect()
}

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// Such as `4`, `0.5`, `8k` or `1,2`. A longer run of digits is no count.
fn is_a_number(value: &str) -> bool {
    value.split([',', ' ']).all(|part| {
        let digits = part.trim_end_matches(['k', 'K', 'm', 'M', 'i']);
        part.is_empty() || (digits.len() <= 7 && digits.parse::<f64>().is_ok())
    })
}

fn is_a_models_token(value: &str) -> bool {
    let is_between = |open, close| value.starts_with(open) && value.ends_with(close);
    is_between('<', '>') || is_between('[', ']') || !value.contains(char::is_alphanumeric)
}

/// Letters and digits together, as few words of a sentence have them.
pub fn is_no_word(value: &str) -> bool {
    value.len() >= 6
        && value.contains(|c: char| c.is_ascii_digit())
        && value.contains(|c: char| c.is_ascii_alphabetic())
}

/// Whether it has a long run of letters and digits, as a generated key has and a name has not, or
/// is a UUID.
pub fn is_generated(value: &str) -> bool {
    let is_a_uuid = value.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    let mut runs = value.split(|c: char| !c.is_ascii_alphanumeric() && c != '+');
    is_a_uuid || runs.any(|run| run.len() >= 16 && is_no_word(run))
}
