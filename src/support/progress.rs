//! Progress bars on stderr. They draw only on a terminal, and clear when dropped.

use std::sync::LazyLock;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use super::text::printable;

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

pub fn bytes(message: &str, total: u64) -> ProgressBar {
    bar(
        message,
        total,
        "{msg} {wide_bar} {bytes}/{total_bytes} {eta}",
    )
}

pub fn items(message: &str, total: usize) -> ProgressBar {
    bar(message, total as u64, "{msg} {wide_bar} {pos}/{len} {eta}")
}

fn bar(message: &str, total: u64, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the templates are constants");
    let bar = ProgressBar::new(total)
        .with_style(style)
        .with_message(printable(message))
        .with_finish(ProgressFinish::AndClear);
    let bar = BARS.add(bar);
    bar.tick();
    bar
}

/// Takes the bars off the screen for good.
#[cfg(unix)]
pub fn clear() {
    if std::io::IsTerminal::is_terminal(&std::io::stderr()) {
        let _ = BARS.clear();
        BARS.set_draw_target(indicatif::ProgressDrawTarget::hidden());
    }
}

/// A line on stderr, which unlike `eprintln!` does not panic when that is closed.
pub fn log(line: &str) {
    use std::io::Write;
    BARS.suspend(|| writeln!(std::io::stderr(), "{line}").ok());
}
