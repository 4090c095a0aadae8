//! What a benchmark measured, as reports and records hold it.

mod adaptive;
mod benchmark;
mod figures;

pub use adaptive::{Adaptive, Learned, Monotonicity};
pub use benchmark::{
    Benchmark, Category, Conditions, Level, Recommendation, RequestFigures, RowSelection,
};
pub use figures::{Entry, Figures, Memory, Outputs, Phases};
