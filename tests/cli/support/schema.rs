//! Holds what the program writes to the schemas that it publishes.

use std::collections::HashMap;
use std::sync::LazyLock;

use boon::{Compiler, SchemaIndex, Schemas};
use serde_json::Value;

static SCHEMAS: LazyLock<(Schemas, HashMap<&str, SchemaIndex>)> = LazyLock::new(|| {
    let mut schemas = Schemas::new();
    let mut compiler = Compiler::new();
    let indices = ["report", "record", "bundle"].map(|name| {
        let path = super::repository_path(&format!("schemas/{name}.schema.json"));
        (
            name,
            compiler
                .compile(path.to_str().unwrap(), &mut schemas)
                .unwrap(),
        )
    });
    (schemas, indices.into())
});

#[track_caller]
pub fn assert_valid(schema: &str, document: &Value) {
    let (schemas, indices) = &*SCHEMAS;
    if let Err(fault) = schemas.validate(document, indices[schema]) {
        panic!("{fault:#}\n{document:#}");
    }
}
