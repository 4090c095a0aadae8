//! The ways to spell a value so that it stays text.

/// It means only itself to a shell, to YAML and to whatever else reads deployment files.
pub fn is_plain(value: &str) -> bool {
    let is_safe = |c: char| c.is_alphanumeric() || "_-./:@=+,".contains(c);
    !value.is_empty() && value.chars().all(is_safe)
}

/// Whether reading it back is proof that it was quoted well. A space or a double quote survives only
/// inside quotes, but a bare `*` reads back as itself. And some program expands each of the signs
/// that are refused here, whatever the quotes.
pub fn can_be_written(value: &str) -> bool {
    let may_be_expanded = |c: char| c.is_control() || "$`\\'%!".contains(c);
    is_plain(value) || (value.contains([' ', '"']) && !value.contains(may_be_expanded))
}

/// Whether YAML takes it for a number, a switch or null, which Kubernetes refuses as an argument.
pub fn is_no_string(value: &str) -> bool {
    const WORDS: [&str; 9] = ["true", "false", "yes", "no", "on", "off", "y", "n", "null"];
    let digits = value.replace(['_', ':'], "");
    digits.parse::<f64>().is_ok()
        || value.starts_with("0x")
        || WORDS.iter().any(|word| word.eq_ignore_ascii_case(value))
}

/// As it is written between double quotes.
fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"")
}

/// For a place that is already in quotes, however many.
pub fn in_quotes(value: &str) -> Vec<String> {
    let mut all = vec![value.to_owned(), escaped(value), escaped(&escaped(value))];
    all.dedup();
    all
}

/// As a word of its own, beside one that is in `quote`.
pub fn as_a_word(value: &str, quote: &str) -> Vec<String> {
    if is_plain(value) {
        return vec![format!("{quote}{value}{quote}")];
    }
    let mut own = [format!("'{value}'"), format!("\"{}\"", escaped(value))];
    if quote.ends_with('"') {
        own.reverse();
    }
    // The list itself may be in a string, of a shell or of YAML.
    let nested = own.iter().map(|word| escaped(word));
    let doubled = format!("''{value}''");
    own.iter().cloned().chain(nested).chain([doubled]).collect()
}

/// As an item of a YAML or JSON list.
pub fn as_a_string(value: &str, quote: &str) -> Vec<String> {
    let needs_quotes = quote.is_empty() && (is_no_string(value) || value.contains(','));
    as_a_word(value, if needs_quotes { "\"" } else { quote })
}
