//! An engine's own YAML, when it names the model too and so says all that a launch line would.

use crate::deploy::form::{Form, Input, Started};
use crate::deploy::process::ProcessSpec;
use crate::deploy::text::Text;

pub const FORM: Form = Form {
    claims: |input| input.has_extension(&["yaml", "yml"]) && started(input).is_some(),
    read: |input| Ok(Vec::from_iter(started(input))),
};

fn started(input: &Input) -> Option<Started> {
    let [root] = input.documents().ok()? else {
        return None;
    };
    let keys = Vec::from_iter(root.entries().iter().map(|(key, _)| key));
    let command = (input.search.servers.configured_by)(&keys)?;
    let words = command.split(' ').chain([input.name()]);
    Some(Started {
        at: input.label(keys),
        name: None,
        process: ProcessSpec {
            argv: words.map(Text::from).collect(),
            place: input.place(),
        },
        copies: Vec::new(),
    })
}
