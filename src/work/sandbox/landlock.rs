//! Allow lists as a Landlock domain.

use std::error::Error;
use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, NetPort, Ruleset, RulesetAttr,
    RulesetCreatedAttr, Scope, path_beneath_rules,
};
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities};

use super::supervisor::AllowLists;

/// The first that can stop a file from being truncated (Linux 6.2).
const OLDEST: ABI = ABI::V3;
const NEWEST: ABI = ABI::V10;
const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];
const TERMINALS: [&str; 3] = ["/dev/ptmx", "/dev/pts", "/dev/tty"];

pub fn closes_sockets() -> bool {
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::ResolveUnix)
        .is_ok()
}

/// Landlock knows ports and no addresses. These are what the kernel gives a server that asks for any, less those in use.
fn ports_of_its_own() -> impl Iterator<Item = u16> {
    let range = std::fs::read_to_string("/proc/sys/net/ipv4/ip_local_port_range").unwrap_or_default();
    let ends: Vec<u16> = range.split_whitespace().flat_map(str::parse).collect();
    let (range, taken) = (
        if let [first, last] = ends[..] { first.max(32_768)..=last } else { 0..=0 },
        super::machine::listening_ports(),
    );
    range.filter(move |port| !taken.contains(port)).chain([0])
}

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
    let ports = (!lists.network).then(ports_of_its_own).into_iter().flatten();
    let unlisted = AccessFs::from_all(NEWEST) & !(AccessFs::ReadDir | AccessFs::ResolveUnix);
    (ruleset.create()?)
        .add_rules(
            ports
                .map(|port| Ok::<_, landlock::RulesetError>(NetPort::new(port, AccessNet::from_all(NEWEST)))),
        )?
        .add_rules(path_beneath_rules(&lists.shared, unlisted))?
        .add_rules(path_beneath_rules(
            TERMINALS,
            AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::IoctlDev,
        ))?
        .add_rules(path_beneath_rules(read, AccessFs::from_read(NEWEST)))?
        .add_rules(path_beneath_rules(write, AccessFs::from_all(NEWEST)))?
        .restrict_self()?;
    // Root could otherwise read other processes' environments. With no_new_privs set, none comes back.
    let none = CapabilitySet::empty();
    Ok(set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?)
}
