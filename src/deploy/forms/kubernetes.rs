//! Kubernetes objects of any kind that hold containers.

use crate::deploy::form::{Form, Input};
use crate::deploy::kubernetes;

pub const FORM: Form = Form {
    claims,
    read: kubernetes::started,
};

fn claims(input: &Input) -> bool {
    let may_be_one = input.text.contains("apiVersion") || input.text.contains("modelArtifacts");
    may_be_one && input.is_data() && input.documents().is_ok_and(kubernetes::has_containers)
}
