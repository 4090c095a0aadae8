//! The forms in which a server is deployed: a file for each, and a row here.

mod compose;
mod container;
mod dockerfile;
mod kubernetes;
mod launcher;
mod llama_swap;
mod script;
mod settings;
mod systemd;

use super::form::Form;

pub static FORMS: &[Form] = &[
    script::FORM,
    dockerfile::FORM,
    systemd::FORM,
    kubernetes::FORM,
    compose::FORM,
    llama_swap::FORM,
    container::FORM,
    settings::FORM,
    launcher::FORM,
];
