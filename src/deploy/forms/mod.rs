//! The forms in which a server is deployed: a file for each, and a row here.

mod compose;
mod container;
mod kubernetes;
mod script;

use super::form::Form;

pub static FORMS: &[Form] = &[
    script::FORM,
    kubernetes::FORM,
    compose::FORM,
    container::FORM,
];
