//! Tests against outside programs. `.ci/install/` puts those in the folder that `TRIBUNAL_TOOLS` names.

#[path = "../room/mod.rs"]
mod room;

mod agents;
mod exports;
mod postgres;
mod workflows;
mod workspaces;

/// A path under the folder of installed programs.
fn tool(path: &str) -> std::path::PathBuf {
    let folder = std::env::var_os("TRIBUNAL_TOOLS")
        .expect("these tests are run by .ci/run, which sets TRIBUNAL_TOOLS");
    std::path::Path::new(&folder).join(path)
}
mod faults;
mod format;
mod quota;
