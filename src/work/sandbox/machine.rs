//! What this machine runs and allows, as far as a wall must know.

use std::collections::BTreeSet;
use std::fs::read_to_string;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

/// Whoever can write to one of these can start any program, outside the wall.
const SYSTEM_SOCKETS: [&str; 6] = [
    "/run/docker.sock",
    "/run/containerd/containerd.sock",
    "/run/podman/podman.sock",
    "/var/snap/lxd/common/lxd/unix.socket",
    "/var/lib/incus/unix.socket",
    "/run/systemd/private",
];
const USER_SOCKETS: [&str; 4] = ["docker.sock", "podman/podman.sock", "systemd/private", "bus"];

/// It only looks, and connects to none.
pub fn socket_that_starts_programs() -> Option<PathBuf> {
    let named =
        std::env::var("DOCKER_HOST").ok().and_then(|host| host.strip_prefix("unix://").map(PathBuf::from));
    let own = USER_SOCKETS
        .map(|name| PathBuf::from(format!("/run/user/{}/{name}", rustix::process::geteuid().as_raw())));
    let is_open = |path: &PathBuf| {
        path.metadata().is_ok_and(|found| found.file_type().is_socket())
            && rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_ok()
    };
    named.into_iter().chain(SYSTEM_SOCKETS.map(PathBuf::from)).chain(own).find(is_open)
}

/// The ports on which something already waits for callers.
pub fn listening_ports() -> BTreeSet<u16> {
    if cfg!(target_os = "macos") {
        let listed = std::process::Command::new("/usr/sbin/netstat").args(["-an", "-p", "tcp"]).output();
        let listed =
            listed.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default();
        let port = |line: &str| line.split_whitespace().nth(3)?.rsplit('.').next()?.parse().ok();
        return listed.lines().filter(|line| line.contains("LISTEN")).filter_map(port).collect();
    }
    let mut ports = BTreeSet::new();
    for table in
        ["tcp", "tcp6", "udp", "udp6"].iter().flat_map(|name| read_to_string(format!("/proc/net/{name}")))
    {
        for line in table.lines() {
            // The states are LISTEN, and that of an unconnected UDP socket.
            if let [_, local, _, "0A" | "07", ..] = Vec::from_iter(line.split_whitespace())[..] {
                ports.extend(local.rsplit(':').next().and_then(|port| u16::from_str_radix(port, 16).ok()));
            }
        }
    }
    ports
}

/// The lowest limit on this process's control groups, in bytes.
pub fn memory_cap() -> Option<u64> {
    let mut caps = Vec::new();
    for line in read_to_string("/proc/self/cgroup").ok()?.lines() {
        let (top, name, group) = match line.split_once(":/") {
            Some(("0:", group)) => ("/sys/fs/cgroup", "memory.max", group),
            Some((kinds, group)) if kinds.ends_with(":memory") => {
                ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", group)
            }
            _ => continue,
        };
        let cap_of = |group: &Path| {
            read_to_string(Path::new(top).join(group).join(name)).ok()?.trim().parse::<u64>().ok()
        };
        caps.extend(Path::new(group).ancestors().filter_map(cap_of));
    }
    caps.into_iter().min()
}
