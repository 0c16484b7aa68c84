//! The gate, and a pack of what it saw.

use std::time::Duration;

use crate::fill;
use crate::measure::{Peers, Site, Target, median, row, succeed, time, times};
use crate::room::{PROGRAM, Room, SOUND, printing, review};

const COMMITS: u64 = 1000;

pub fn one_change(new: &Site, big: &Site, peers: &Peers) {
    let room = Room::empty();
    room.write("change.patch", "+one line\n");
    room.write("predicate.json", "{\"verdict\": \"SHIP\"}");
    let cosign = |line: &str| {
        time(
            room.command(peers.program("cosign/bin/cosign")).env("COSIGN_PASSWORD", "").args(line.split(' ')),
        )
    };
    let rest = "--bundle bundle.json --type https://example.test/v1 change.patch";
    cosign("generate-key-pair");
    cosign(&format!(
        "attest-blob -y --key cosign.key --predicate predicate.json --use-signing-config=false --tlog-upload=false {rest}"
    ));
    let theirs = median(31, || {
        cosign(&format!("verify-blob-attestation --key cosign.pub --insecure-ignore-tlog {rest}"))
    });
    let ours = new.time(31, "gate start..main");
    times("`gate`, one change", ours, "`cosign verify-blob-attestation`", theirs, 0.5);
    times("The same on the large ledger", big.time(31, "gate start..main"), "on 100 events", ours, 1.3);
}

/// A rebased commit among `cases` others. Each run has a base of its own, so that it carries anew.
fn carry_among(cases: u64) -> Duration {
    let site = Site::new(0, 1);
    fill::add_cases(&site.ledger, &site.key, cases - 2).unwrap();
    let room = &site.room;
    room.put("agent.sh", format!("cat >/dev/null\n{}", printing(&review(9))));
    room.case("checks = [{ run = \"true\" }]");
    room.git("switch -qc work");
    room.write("calc.sh", SOUND);
    room.commit("Add double");
    room.review(0);
    let mut bases = 0;
    median(15, || {
        bases += 1;
        room.git("switch -q --detach main");
        room.write("notes.txt", format!("{bases}"));
        room.commit("Move on");
        room.git("cherry-pick work");
        time(room.command(PROGRAM).args(["carry", "HEAD"]))
    })
}

pub fn carrying() {
    let (few, many) = (carry_among(10), carry_among(10_000));
    times("`carry`, one commit among 10,000 cases", many, "among 10", few, 1.3);
}

pub fn many_commits() {
    let room = Room::empty();
    room.lend("ssh-keygen");
    room.git("init -q");
    succeed(room.command("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f", "../key"]));
    let signers = room.put(
        "signers",
        format!("tester@example.test {}", std::fs::read_to_string(room.dir.join("key.pub")).unwrap()),
    );
    room.git(&format!("config gpg.ssh.allowedSignersFile {}", signers.display()));
    (0..COMMITS).for_each(|_| {
        drop(room.git("-c gpg.format=ssh -c user.signingKey=../key commit -q -S --allow-empty -m Signed"))
    });
    let theirs = time(room.command("git").args(["log", "--show-signature"]));

    let site = Site::new(0, COMMITS);
    times(
        "`gate`, 1,000 commits",
        site.time(3, "gate start..main"),
        "`git log --show-signature`",
        theirs,
        0.05,
    );
    let (pack, memory) = site.weigh("export start..main --format pack --out ../pack");
    times(
        "`export --format pack`, 1,000 changes",
        pack,
        "replaying their cases",
        site.time(3, "replay"),
        10.0,
    );
    row("Its peak memory", format!("{memory:.0} MB"), "200 MB".into(), memory / 200.0, Target::AtMost(1.0));
}
