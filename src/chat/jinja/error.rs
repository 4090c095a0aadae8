//! Errors on their way into and out of the renderer.

use minijinja::ErrorKind;

use crate::support::limits::TEMPLATE_STEPS;

pub fn explained(error: minijinja::Error) -> String {
    match error.kind() {
        ErrorKind::OutOfFuel => TEMPLATE_STEPS.refusal(),
        _ => format!("{:.500}", error.to_string()),
    }
}

pub fn failure(cause: impl ToString) -> minijinja::Error {
    minijinja::Error::new(ErrorKind::InvalidOperation, cause.to_string())
}
