//! The committed files that are written from the code. With `DRAFTLOCK_REGENERATE=1` these tests
//! write them again; otherwise they fail when one has drifted.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;

use crate::finding::{Code, Waiver};
use crate::pair::PairFile;
use crate::record::Record;
use crate::report::Report;

const TABLE_HEAD: &str = "| Code | Severity | `[[allow]]` | Meaning |\n|---|---|---|---|\n";

fn read(file: &str) -> String {
    let text = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(file));
    text.unwrap_or_default().replace("\r\n", "\n")
}

fn assert_current(file: &str, expected: &str) {
    if std::env::var_os("DRAFTLOCK_REGENERATE").is_some() {
        fs::write(Path::new(env!("CARGO_MANIFEST_DIR")).join(file), expected).unwrap();
    }
    assert!(
        read(file) == expected,
        "{file} has drifted; run the tests with DRAFTLOCK_REGENERATE=1 and review the change"
    );
}

fn schema<T: JsonSchema>(settings: SchemaSettings) -> String {
    let schema = settings.into_generator().into_root_schema_for::<T>();
    serde_json::to_string_pretty(&schema).unwrap() + "\n"
}

#[test]
fn the_schemas_follow_the_types() {
    let (read, written) = (SchemaSettings::default, || {
        SchemaSettings::default().for_serialize()
    });
    assert_current("schemas/pair.schema.json", &schema::<PairFile>(read()));
    assert_current("schemas/record.schema.json", &schema::<Record>(written()));
    assert_current("schemas/report.schema.json", &schema::<Report>(written()));
}

#[test]
fn the_rule_reference_follows_the_catalogue() {
    let page = read("docs/rules.md");
    let (prose, _) = page
        .split_once(TABLE_HEAD)
        .expect("the page ends with the table");
    let mut expected = format!("{prose}{TABLE_HEAD}");
    for code in Code::ALL {
        let waiver = match code.waiver() {
            Waiver::Yes => "yes",
            Waiver::OnceMeasured => "once measured",
            Waiver::No => "no",
        };
        let (id, severity, summary) = (code.id(), code.severity(), code.summary());
        writeln!(expected, "| `{id}` | {severity} | {waiver} | {summary} |").unwrap();
    }
    assert_current("docs/rules.md", &expected);
}
