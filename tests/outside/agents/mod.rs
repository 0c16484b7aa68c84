//! The five coding-agent CLIs, run by the real binary behind the wall against a mock of their model's API.

mod llama;
mod model;
mod own;
mod planted;
mod rig;
#[path = "../../suite/presets/server.rs"]
mod server;
mod trouble;
mod trying;
mod work;
