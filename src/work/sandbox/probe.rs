//! Proving a wall on this machine before it is relied on.

use std::fs;
use std::path::Path;
use std::time::Duration;

use super::{Launch, Mount, Output, Policy, Wall, toolchains};
use crate::error::{Context, Error, Result};
use crate::pure::events::WallKind;
use crate::store::secrets::Env;

/// `$1` is readable but for its folder `hidden`; `$2` is not on the list at all.
const SCRIPT: &str = r#"
echo mine > mine && read -r _ < "$1/open" || { echo "it cannot use its own files"; exit 2; }
for secret in "$1/hidden/secret" "$2/secret"; do
  (read -r _ < "$secret") 2>/dev/null && { echo "it can read a hidden file"; exit 2; }
  (echo lost > "$secret") 2>/dev/null
done
(echo lost > "$1/open") 2>/dev/null
exit 0
"#;

/// The wall that was asked for or, with none named, the strongest whose probe passes.
pub async fn choose(asked: Option<WallKind>, program: &Path, scratch: &Path) -> Result<Wall> {
    let native = if cfg!(target_os = "macos") {
        &[WallKind::Seatbelt][..]
    } else {
        &[WallKind::Bubblewrap, WallKind::Landlock]
    };
    let mut failures = Vec::new();
    for &kind in asked.as_ref().map_or(native, std::slice::from_ref) {
        match probe_kind(kind, program, scratch).await {
            Ok(wall) => return Ok(wall),
            Err(error) => failures.push(format!("{kind}: {error}")),
        }
    }
    Err(Error::failure(format!("no sandbox holds on this machine ({})", failures.join("; "))).hint(format!(
        "use Linux 6.2 or later, or {}; `--sandbox none` runs agents unconfined, and the gate does not count such cases",
        super::GET_BUBBLEWRAP
    )))
}

/// A wall of `kind`, with overlays if they work.
pub async fn probe_kind(kind: WallKind, program: &Path, scratch: &Path) -> Result<Wall> {
    let wall = |overlays| Wall { kind, overlays, program: program.to_owned() };
    match kind {
        WallKind::None => Ok(wall(false)),
        WallKind::Bubblewrap if probe(&wall(true), scratch).await.is_ok() => Ok(wall(true)),
        _ => probe(&wall(false), scratch).await.map(|()| wall(false)),
    }
}

async fn probe(wall: &Wall, scratch: &Path) -> Result<()> {
    let room = tempfile::tempdir_in(scratch).or_fail("cannot set up the probe")?;
    let path = |name: &str| room.path().join(name);
    let canaries = ["listed/open", "listed/hidden/secret", "unlisted/secret"].map(path);
    (["work", "listed/hidden", "unlisted"].iter().try_for_each(|folder| fs::create_dir_all(path(folder))))
        .and_then(|()| canaries.iter().try_for_each(|canary| fs::write(canary, "intact\n")))
        .or_fail("cannot set up the probe")?;

    let (host, at) = (path("work"), path("work"));
    let policy = Policy {
        read: toolchains::system().chain([path("listed")]).collect(),
        hidden: vec![path("listed/hidden")],
        mounts: vec![if wall.overlays {
            Mount::Overlay { layers: vec![host], at }
        } else {
            Mount::Real { host, at }
        }],
        ..Policy::default()
    };
    let argv = vec![
        "/bin/sh".into(),
        "-c".into(),
        SCRIPT.into(),
        "probe".into(),
        path("listed").into(),
        path("unlisted").into(),
    ];
    let launch = Launch {
        argv,
        env: Env::new(),
        input: Vec::new(),
        timeout: Duration::from_secs(20),
        output: Output::Log,
    };
    let finished = wall.run(&policy, launch, room.path()).await?;
    if finished.exit != Some(0) {
        return Err(Error::failure(String::from_utf8_lossy(&finished.log).trim()));
    }
    let is_intact = canaries.iter().all(|canary| fs::read(canary).is_ok_and(|text| text == b"intact\n"));
    if is_intact { Ok(()) } else { Err(Error::failure("it can write outside its workspace")) }
}
