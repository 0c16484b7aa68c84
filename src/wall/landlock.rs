//! Allow lists as a Landlock domain.

use std::error::Error;
use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    Scope, path_beneath_rules,
};
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities};

use super::supervisor::AllowLists;

/// The first that can stop a file from being truncated (Linux 6.2).
const OLDEST: ABI = ABI::V3;
const NEWEST: ABI = ABI::V10;
const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

/// Confines the calling thread, and so every process that it starts.
pub fn confine(lists: &AllowLists) -> Result<(), Box<dyn Error + Send + Sync>> {
    let mut ruleset = (Ruleset::default().set_compatibility(CompatLevel::HardRequirement))
        .handle_access(AccessFs::from_all(OLDEST))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(NEWEST))?
        .scope(Scope::from_all(NEWEST))?;
    if !lists.network {
        ruleset = ruleset.handle_access(AccessNet::from_all(NEWEST))?;
    }
    let read = lists.read.iter().map(Path::new).chain([Path::new("/proc")]);
    let write = lists.write.iter().map(Path::new).chain(DEVICES.map(Path::new));
    (ruleset.create()?)
        .add_rules(path_beneath_rules(read, AccessFs::from_read(NEWEST)))?
        .add_rules(path_beneath_rules(write, AccessFs::from_all(NEWEST)))?
        .restrict_self()?;
    // Root could otherwise read other processes' environments. With no_new_privs set, none comes back.
    let none = CapabilitySet::empty();
    Ok(set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?)
}
