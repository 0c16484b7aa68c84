//! Cargo fetches into its home folder, which the wall keeps read-only.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::Path;

use super::{Lender, Order, Workshop, Workspace};
use crate::error::{Context, Result};
use crate::work::sandbox::Mount;

/// Gives a workspace that may need crates that the user has not fetched a Cargo home of its own.
///
/// Others keep the real path, without which Cargo rebuilds every dependency in a borrowed `target`.
pub fn make_room_for_new_crates(
    workshop: &Workshop,
    workspace: &mut Workspace,
    checkout: &Path,
    lender: &Lender,
    order: &Order,
) -> Result<()> {
    let (real, own) = (&workshop.toolchains.cargo_home, workspace.home.join(".cargo"));
    let read = |path: &Path| (!path.is_symlink()).then(|| fs::read(path).ok()).flatten();
    let written = |name| fs::metadata(workshop.repo.root.join(name)).and_then(|file| file.modified()).ok();
    // A manifest that was edited or pulled since the user's last build may name crates that they lack.
    let differs = |name| {
        read(&checkout.join(name)) != read(&workshop.repo.root.join(name))
            || written(name) > written("target/debug/deps")
    };
    let has_target = workspace.lent.iter().any(|lent| lent.ends_with("target"));
    let is_as_built = has_target && !order.lasting && !differs("Cargo.toml") && !differs("Cargo.lock");
    if let Some(prepared) = lender.cargo_home() {
        lender
            .copy(&prepared, &own, &workspace.path)
            .or_fail("cannot copy the crates that `setup` fetched")?;
    } else if !checkout.join("Cargo.toml").exists()
        || is_as_built
        || (workshop.wall.overlays && !order.keeps_builds && real.join("registry").is_dir())
    {
        return Ok(());
    } else {
        link_cache(real, &own, lender).or_fail("cannot make a Cargo home for a workspace")?;
    }
    if order.keeps_builds {
        // Under another home the lent build is stale, and its overlay would drop the new one after every run.
        let target = workspace.path.join("target");
        workspace.policy.mounts.retain(|mount| !matches!(mount, Mount::Overlay { at, .. } if *at == target));
    }
    workspace.env.insert("CARGO_HOME".into(), own.into());
    Ok(())
}

/// Links each fetched crate and copies the index, so that nothing is fetched twice.
fn link_cache(real: &Path, own: &Path, lender: &Lender) -> io::Result<()> {
    fs::create_dir_all(own)?;
    for name in ["config.toml", "config", "bin"].into_iter().filter(|name| real.join(name).exists()) {
        symlink(real.join(name), own.join(name))?;
    }
    if real.join("registry/index").is_dir() {
        lender.copy(&real.join("registry/index"), &own.join("registry/index"), own)?;
    }
    for (kind, depth) in [("registry/cache", 2), ("registry/src", 2), ("git/db", 1), ("git/checkouts", 1)] {
        for entry in
            walkdir::WalkDir::new(real.join(kind)).min_depth(depth).max_depth(depth).into_iter().flatten()
        {
            let link = own.join(entry.path().strip_prefix(real).unwrap_or(entry.path()));
            link.parent().map_or(Ok(()), fs::create_dir_all)?;
            symlink(entry.path(), link)?;
        }
    }
    Ok(())
}
