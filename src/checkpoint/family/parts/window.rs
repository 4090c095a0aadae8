//! Sliding windows.

use serde_json::Value;

use super::config::usable;
use super::layer::Layer;

const WINDOW: &str = "sliding_window";
/// What transformers gives Mistral and Qwen when the config says nothing.
pub const DEFAULT_WINDOW: usize = 4096;
pub const DEFAULT_FULL_LAYERS: usize = 28;

/// Which of a family's layers have a window. `layer_types` says which, where the config has it.
#[derive(Clone, Copy, PartialEq)]
pub enum Sliding {
    Always,
    /// `layer_types` alone turns it on.
    ByLayerType,
    /// With `use_sliding_window`.
    EveryLayerIfOn,
    /// With `use_sliding_window`, from `max_window_layers`.
    LaterLayersIfOn,
}

impl Layer<'_> {
    /// How many positions a row sees, where that is not all of them.
    pub fn window(&self, sliding: Sliding) -> Option<usize> {
        self.config.or_cannot_run(self.usable_window(sliding))
    }

    fn usable_window(&self, sliding: Sliding) -> Result<Option<usize>, String> {
        let sizes = self.config.sizes;
        let types = usable(sizes, "layer_types", Value::as_array)?;
        let is_on = sliding == Sliding::Always
            || usable(sizes, "use_sliding_window", Value::as_bool)?
                .unwrap_or(sliding == Sliding::ByLayerType && types.is_some());
        let slides = match types.map(|types| types.get(self.index).and_then(Value::as_str)) {
            Some(Some("full_attention")) => false,
            Some(Some("sliding_attention")) => is_on,
            Some(Some(other)) => return Err(format!("layers of type `{other}`")),
            _ if !is_on => false,
            Some(None) => return Err("too few entries in `layer_types`".to_owned()),
            None if matches!(sliding, Sliding::Always | Sliding::EveryLayerIfOn) => true,
            None => {
                let key = "max_window_layers";
                self.index
                    >= usable(sizes, key, |_| sizes.index(key))?.unwrap_or(DEFAULT_FULL_LAYERS)
            }
        };
        if !slides {
            return Ok(None);
        }
        match sizes.raw(WINDOW) {
            Some(_) => usable(sizes, WINDOW, |_| {
                sizes.index(WINDOW).filter(|size| *size > 0)
            }),
            None => {
                let own = self.config.default(WINDOW);
                Ok(Some(own.map_or(DEFAULT_WINDOW, |size| size as usize)))
            }
        }
    }
}
