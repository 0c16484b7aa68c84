//! A policy as a profile for macOS's `sandbox-exec`. Untested on macOS; the probe decides whether it is used.

use std::ffi::OsString;

use super::Policy;

/// `kern.procargs2` is left out of the names, since it gives other processes' environments.
const BASE: &str = r#"(version 1)
(deny default)
(allow process-fork process-exec file-read-metadata ipc-posix-sem pseudo-tty user-preference-read)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
  (sysctl-name-prefix "kern.max") (sysctl-name-prefix "kern.proc.pid.") (sysctl-name-prefix "kern.proc.pgrp.")
  (sysctl-name-prefix "net.routetable.")
  (sysctl-name "kern.argmax" "kern.bootargs" "kern.boottime" "kern.hostname" "kern.ngroups" "kern.secure_kernel"
    "kern.usrstack64" "kern.version" "sysctl.proc_cputype" "sysctl.proc_translated" "vm.loadavg"))
(allow file-read* (literal "/" "/dev" "/dev/random" "/dev/urandom" "/dev/autofs_nowait"))
(allow file-read* file-write* file-ioctl (literal "/dev/null" "/dev/zero" "/dev/ptmx" "/dev/tty" "/dev/dtracehelper")
  (subpath "/dev/fd")
  (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
; mktemp and xcrun use the user's own temporary folder, whatever TMPDIR says.
(allow file-read* file-write* (regex #"^/private/var/folders/[^/]+/[^/]+/T/(tmp\.|xcrun_db)"))
(allow ipc-posix-shm-read* (ipc-posix-name-prefix "apple.cfprefs."))
(allow ipc-posix-shm (ipc-posix-name-prefix "/psm_"))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.opendirectoryd.membership"
    "com.apple.bsd.dirhelper" "com.apple.PowerManagement.control" "com.apple.FSEvents" "com.apple.cfprefsd.daemon"
    "com.apple.cfprefsd.agent")
  (local-name "com.apple.cfprefsd.agent"))
(allow system-socket)
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
"#;

const NETWORK: &str = r#"(allow network* (local ip) (remote ip))
(allow network-outbound (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.trustd.agent" "com.apple.ocspd" "com.apple.networkd"
  "com.apple.SystemConfiguration.configd" "com.apple.SystemConfiguration.DNSConfiguration"))
"#;

/// Paths go in as parameters, so that none needs quoting.
pub fn command(policy: &Policy) -> Vec<OsString> {
    let (read, write) = policy.allow_lists();
    let mut profile = BASE.to_owned();
    if policy.network {
        profile += NETWORK;
    } else {
        for port in super::machine::listening_ports() {
            profile += &format!("(deny network-outbound (remote ip \"localhost:{port}\"))\n");
        }
    }
    // Bun lists each folder above its own.
    let above = policy.mounts.iter().take(1).flat_map(|workspace| workspace.at().ancestors().skip(1));
    let rules =
        (above.map(|path| (path, "file-read-data", "literal")))
            .chain(read.iter().map(|path| (path.as_path(), "file-read*", "subpath")))
            .chain(write.iter().map(|path| {
                (path.as_path(), "file-read* file-write* network-bind network-outbound", "subpath")
            }));
    let mut arguments = vec![OsString::from("/usr/bin/sandbox-exec")];
    for (index, (path, access, reach)) in rules.enumerate() {
        profile += &format!("(allow {access} ({reach} (param \"P{index}\")))\n");
        arguments.push([format!("-DP{index}=").as_ref(), path.as_os_str()].join("".as_ref()));
    }
    arguments.extend(["-p".into(), profile.into(), "--".into()]);
    arguments
}
