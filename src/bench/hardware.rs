//! The machine on which the embedded runtime was timed.

use std::fmt;

use indicatif::HumanBytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sysinfo::{CpuRefreshKind, System};

use crate::runtime::{self, BackendRef};
use crate::support::text::count;

/// The machine that was measured.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Hardware {
    /// `cpu` or `cuda`.
    pub device: String,
    /// The matrix kernel.
    pub kernel: String,
    pub cpu: String,
    /// Those that ran the CPU kernels.
    pub threads: usize,
    pub memory_bytes: u64,
    /// The operating system and architecture.
    pub platform: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub card: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub driver: Option<String>,
}

impl Hardware {
    pub fn of(backend: BackendRef) -> Self {
        let machine = backend.machine();
        let mut system = System::new();
        system.refresh_cpu_list(CpuRefreshKind::nothing());
        system.refresh_memory();
        let brand = system.cpus().first().map(|cpu| cpu.brand().trim());
        Self {
            device: machine.device,
            kernel: machine.kernel,
            cpu: brand
                .filter(|brand| !brand.is_empty())
                .unwrap_or("an unnamed CPU")
                .to_owned(),
            threads: runtime::threads(),
            memory_bytes: system.total_memory(),
            platform: format!("{} {}", std::env::consts::OS, std::env::consts::ARCH),
            card: machine.card,
            driver: machine.driver,
        }
    }
}

impl fmt::Display for Hardware {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.card, &self.driver) {
            (Some(card), Some(driver)) => {
                write!(f, "{card}, driver {driver}, beside {}", self.cpu)?
            }
            _ => write!(
                f,
                "{} of {} ({})",
                count(self.threads, "thread"),
                self.cpu,
                self.kernel
            )?,
        }
        write!(f, ", {}, {}", HumanBytes(self.memory_bytes), self.platform)
    }
}
