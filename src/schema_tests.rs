//! The schemas are written from the types. With `DRAFTLOCK_REGENERATE=1` this test writes them
//! again; otherwise it fails when one has drifted.

use std::fs;
use std::path::Path;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;

use crate::pair::PairFile;
use crate::record::Record;
use crate::record::bundle::Manifest;
use crate::report::Report;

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
    let read = SchemaSettings::default;
    let written = || SchemaSettings::default().for_serialize();
    assert_current("schemas/pair.schema.json", &schema::<PairFile>(read()));
    assert_current("schemas/record.schema.json", &schema::<Record>(written()));
    assert_current("schemas/bundle.schema.json", &schema::<Manifest>(written()));
    assert_current("schemas/report.schema.json", &schema::<Report>(written()));
}
