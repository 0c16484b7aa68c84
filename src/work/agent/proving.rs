//! Scripts that show a defect. The clerk runs them as evidence, and a seat can try its own in the same way first.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};

use super::{Brief, Site};
use crate::error::{Context, Result};
use crate::pure::events::Oid;
use crate::work::model::tools::{SOCKET_VARIABLE, Try};
use crate::work::sandbox::Finished;
use crate::work::workspace::{Order, Workspace};

const MAX_SCRIPT_BYTES: u64 = 1 << 20;
/// Of the start, and of the end, of what a tried script prints.
const SHOWN_BYTES: usize = 8_000;

/// What a seat's scripts are run with.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Proving {
    pub base: Oid,
    pub timeout_ms: u64,
}

impl Site {
    /// In a fresh copy of `tree`, or in an empty folder, with no network and no secret.
    pub async fn run_script(&self, script: &str, tree: Option<&Oid>, timeout: Duration) -> Result<Finished> {
        let mut order = Order { reuses_copies: true, ..Order::default() };
        if let Some(tree) = tree {
            (order.tree, order.lender) = (Some(tree.clone()), Some(self.lender(tree).await?));
        }
        let mut workspace = self.open(order).await?;
        workspace.policy.network = false;
        let finished = self.shell(&workspace, script, timeout).await?;
        self.discard(workspace);
        Ok(finished)
    }

    /// Gives the seat the programs by which it calls its tools, and a socket for its scripts if it may try any.
    pub(super) fn give_tools(
        &self,
        brief: &Brief,
        workspace: &mut Workspace,
    ) -> Result<Option<UnixListener>> {
        let socket = workspace.empty_folder("s")?.join("s");
        // With a very long TMPDIR there can be no socket. The seat then has to reason, as it may anyway.
        let listener = brief.proving.as_ref().and_then(|_| UnixListener::bind(&socket).ok());
        let socket = if listener.is_some() { socket } else { PathBuf::new() };
        let program = self.give_program(workspace)?;
        let quoted =
            |path: &Path| shlex::try_quote(&path.to_string_lossy()).map(String::from).or_fail("a path");
        // A CLI need pass neither its variables nor its folder on to a server.
        let (folder, subcommand) = (quoted(&workspace.path)?, crate::work::model::SUBCOMMAND);
        let start = format!(
            "#!/bin/sh\ncd {folder} && {SOCKET_VARIABLE}={} exec {} {subcommand}",
            quoted(&socket)?,
            quoted(&program)?
        );
        for (name, variable) in [("mcp", "TRIBUNAL_MCP"), ("try", "TRIBUNAL_TRY")] {
            let wrapper =
                workspace.give(&format!("tools/{name}"), format!("{start} {name} \"$@\"\n").as_bytes())?;
            workspace
                .env
                .extend((listener.is_some() || name == "mcp").then(|| (variable.into(), wrapper.into())));
        }
        workspace.env.insert(SOCKET_VARIABLE.into(), socket.into());
        Ok(listener)
    }

    pub(super) async fn serve_scripts(&self, listener: Option<UnixListener>, brief: &Brief) -> Infallible {
        if let Some((listener, proving)) = listener.zip(brief.proving.as_ref()) {
            while let Ok((mut seat, _)) = listener.accept().await {
                let said = self.try_script(&mut seat, &brief.tree, proving).await;
                let said = said.unwrap_or_else(|error| {
                    format!("It could not be run: {}", self.mask.text(&error.message))
                });
                // A seat that has stopped listening needs no answer.
                let _ = seat.write_all(said.as_bytes()).await;
            }
        }
        std::future::pending().await
    }

    async fn try_script(&self, seat: &mut UnixStream, work: &Oid, proving: &Proving) -> Result<String> {
        let mut asked = Vec::new();
        seat.take(MAX_SCRIPT_BYTES).read_to_end(&mut asked).await.or_fail("the script")?;
        let Try { script, on_base } = serde_json::from_slice(&asked).or_fail("the script")?;
        let _turn = self.scripts.acquire().await;
        let tree = if on_base { &proving.base } else { work };
        let finished =
            self.run_script(&script, Some(tree), Duration::from_millis(proving.timeout_ms)).await?;
        let mut printed = String::from_utf8_lossy(&finished.log).into_owned();
        if printed.len() > 2 * SHOWN_BYTES {
            let middle = printed.floor_char_boundary(SHOWN_BYTES)
                ..printed.floor_char_boundary(printed.len() - SHOWN_BYTES);
            printed.replace_range(middle, "\n[…]\n");
        }
        let ending =
            finished.exit.map_or("It ran out of time".into(), |code| format!("It exited with {code}"));
        Ok(format!("{ending}. It printed:\n{printed}"))
    }
}
