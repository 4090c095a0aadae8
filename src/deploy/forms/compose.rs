//! A Compose file.

use crate::deploy::compose;
use crate::deploy::data::Node;
use crate::deploy::form::{Form, Input};

pub const FORM: Form = Form {
    claims,
    read: compose::started,
};

fn claims(input: &Input) -> bool {
    let may_be_one = input.text.contains("services") || input.text.contains("include");
    let has_one = |documents: &[Node]| documents.iter().any(|root| is_one(input, root));
    may_be_one && input.is_data() && input.documents().is_ok_and(has_one)
}

fn is_one(input: &Input, root: &Node) -> bool {
    let is_a_service = |(_, node): &(_, Node)| compose::has_a_setting(node);
    let services = root.get("services").map_or(&[][..], Node::entries);
    let includes = root.get("include").is_some() && input.name().contains("compose");
    root.get("kind").is_none() && (includes || services.iter().any(is_a_service))
}
