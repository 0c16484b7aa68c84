//! A policy as a profile for macOS's `sandbox-exec`. Untested on macOS; the probe decides whether it is used.

use std::ffi::OsString;

use super::Policy;

const BASE: &str = r#"(version 1)
(deny default)
(allow process-fork process-exec sysctl-read file-read-metadata ipc-posix-sem pseudo-tty)
(allow signal process-info* (target same-sandbox))
(allow file-read* (literal "/") (subpath "/dev"))
(allow file-write* file-ioctl (literal "/dev/null") (literal "/dev/ptmx") (subpath "/dev/fd"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.bsd.dirhelper"))
"#;

const NETWORK: &str = r#"(allow system-socket)
(allow network* (local ip) (remote ip))
(allow network-outbound (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration"))
"#;

/// Paths go in as parameters, so that none needs quoting.
pub fn command(policy: &Policy) -> Vec<OsString> {
    let (read, write) = policy.allow_lists();
    let mut profile = [BASE, if policy.network { NETWORK } else { "" }].concat();
    let mut arguments = vec![OsString::from("/usr/bin/sandbox-exec")];
    let rules = read
        .iter()
        .map(|path| (path, "file-read*"))
        .chain(write.iter().map(|path| (path, "file-read* file-write*")));
    for (index, (path, access)) in rules.enumerate() {
        profile += &format!("(allow {access} (subpath (param \"P{index}\")))\n");
        arguments.push([format!("-DP{index}=").as_ref(), path.as_os_str()].join("".as_ref()));
    }
    arguments.extend(["-p".into(), profile.into(), "--".into()]);
    arguments
}
