//! Progress bars on stderr. They draw only on a terminal, and clear when dropped.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use indicatif::{
    HumanBytes, HumanDuration, MultiProgress, ProgressBar, ProgressFinish, ProgressStyle,
};

use super::text::printable;

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Where no bar is drawn, a long job writes a line at least this often, if it has got further.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

/// A bar of bytes for a job that may take hours. In a CI job's log it is a line now and then.
pub struct Meter {
    bar: ProgressBar,
    total: u64,
    /// Whether to write a line after every tenth, however soon that is.
    tells_of_tenths: bool,
    told: Instant,
}

impl Meter {
    pub fn new(message: &str, total: u64, tells_of_tenths: bool) -> Self {
        Self {
            bar: bytes(message, total),
            total: total.max(1),
            tells_of_tenths,
            told: Instant::now(),
        }
    }

    /// `step` names what has been finished.
    pub fn advance(&mut self, bytes: u64, step: &str) {
        let before = self.bar.position();
        let done = before + bytes;
        self.bar.set_message(step.to_owned());
        self.bar.set_position(done);
        let tenth = |bytes: u64| 10 * bytes / self.total;
        let is_due = self.told.elapsed() > LONGEST_SILENCE
            || (self.tells_of_tenths && tenth(done) > tenth(before));
        if self.bar.is_hidden() && is_due && (1..self.total).contains(&done) {
            let left = self
                .bar
                .elapsed()
                .mul_f64((self.total - done) as f64 / done as f64);
            log(&format!(
                "{step}: {} of {}, about {} left",
                HumanBytes(done),
                HumanBytes(self.total),
                HumanDuration(left)
            ));
            self.told = Instant::now();
        }
    }
}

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
