//! A policy as arguments of `bwrap`.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::{Mount, Policy};

#[derive(Default)]
struct Arguments(Vec<OsString>);

impl Arguments {
    fn add(&mut self, option: &str, paths: &[&Path]) {
        self.0.extend(
            [OsStr::new(option)].into_iter().chain(paths.iter().map(|path| path.as_os_str())).map(Into::into),
        );
    }

    fn overlay(&mut self, layers: &[PathBuf], at: &Path) {
        layers.iter().for_each(|layer| self.add("--overlay-src", &[layer]));
        self.add("--tmp-overlay", &[at]);
    }
}

pub fn command(policy: &Policy, overlays: bool) -> Vec<OsString> {
    let fixed = "bwrap --die-with-parent --unshare-all --cap-drop ALL";
    let mut arguments =
        Arguments(fixed.split(' ').chain(policy.network.then_some("--share-net")).map(Into::into).collect());
    match (&policy.root[..], policy.mounts.first()) {
        ([root], Some(Mount::Real { .. })) => arguments.add("--bind", &[root, "/".as_ref()]),
        ([], _) => {}
        (layers, _) => arguments.overlay(layers, "/".as_ref()),
    }
    arguments.add("--proc", &["/proc".as_ref()]);
    arguments.add("--dev", &["/dev".as_ref()]);

    let mut covered = vec![Path::new("/dev")];
    // Tools lock files beside their caches.
    for (cache, _) in policy.reachable(&policy.caches).filter(|_| overlays) {
        arguments.add("--tmpfs", &[cache.parent().unwrap_or(cache)]);
        covered.extend(cache.parent());
    }
    let mut shown: Vec<(&PathBuf, PathBuf)> = policy.reachable(&policy.read).collect();
    shown.sort();
    shown.dedup_by(|inner, outer| inner.0.starts_with(outer.0));
    shown.iter().for_each(|(at, real)| arguments.add("--ro-bind", &[real, at]));
    for (at, real) in policy.reachable(&policy.caches) {
        if overlays {
            arguments.overlay(std::slice::from_ref(&real), at)
        } else {
            arguments.add("--ro-bind", &[&real, at])
        }
        shown.push((at, real));
    }
    for (at, real) in policy.reachable(&policy.write) {
        arguments.add("--bind", &[&real, at]);
        shown.push((at, real));
    }
    let mut hidden = policy.hidden.clone();
    hidden.sort();
    hidden.dedup_by(|inner, outer| inner.starts_with(outer));
    for (hidden, (at, real)) in
        hidden.iter().flat_map(|hidden| shown.iter().map(move |shown| (hidden, shown)))
    {
        match hidden.strip_prefix(real) {
            Ok(inside) if hidden.is_dir() => arguments.add("--tmpfs", &[&at.join(inside)]),
            Ok(inside) if hidden.exists() => {
                arguments.add("--ro-bind", &["/dev/null".as_ref(), &at.join(inside)])
            }
            _ => {}
        }
    }

    covered.extend(shown.iter().map(|(at, _)| at.as_path()));
    let is_in_the_root = |workspace: &Mount| {
        !policy.root.is_empty() && !covered.iter().any(|above| workspace.at().starts_with(above))
    };
    for mount in policy.mounts.iter().skip(usize::from(policy.mounts.first().is_some_and(is_in_the_root))) {
        match mount {
            Mount::Real { host, at } => arguments.add("--bind", &[host, at]),
            Mount::Overlay { layers, at } => arguments.overlay(layers, at),
        }
    }
    policy.own_read.iter().for_each(|path| arguments.add("--ro-bind", &[path, path]));
    policy.own_write.iter().for_each(|path| arguments.add("--bind", &[path, path]));
    policy.mounts.iter().take(1).for_each(|workspace| arguments.add("--chdir", &[workspace.at()]));
    arguments.add("--", &[]);
    arguments.0
}
