//! What `tribunal.toml` requires at one point in history, and whom it trusts.

use std::collections::BTreeSet;

use globset::{GlobBuilder, GlobSet};

use super::History;
use crate::error::{Context, Result};
use crate::events::{Agent, Oid, Protocol, PublicKey, Seat, SecretKey, WallKind};
use crate::git::{Objects, Repo, parse_id};
use crate::ledger::Blobs;
use crate::rules::{Case, DispatchEnd, Independence, independence};
use crate::settings::{
    Drafter, GateEntry, Layer, PROJECT_FILE, Permission, Request, Requirements, SeatEntry, Settings, Signer,
};
use crate::wall::secrets::Mask;

pub struct Policy {
    pub gate: GateEntry,
    /// The tree that it was read from.
    source: Oid,
    settings: Settings,
    required: Requirements,
    signers: Vec<Signer>,
    exempt: Vec<(GlobSet, String)>,
}

impl Policy {
    pub fn read(repo: &Repo, objects: &mut Objects, tree: &Oid, own_key: Option<PublicKey>) -> Result<Self> {
        let layer = Layer::committed(repo, objects, tree).map_err(|error| {
            let hint =
                "the policy comes from the start of the range; `--policy REV` takes it from another commit";
            error.hint(hint)
        })?;
        let settings = layer.settings.clone();
        // Local seats' keys are not compared, so any key will do to derive them.
        let (key, mask, request) =
            (SecretKey::from_seed([0; 32]), Mask::new(&Default::default()), Request::default());
        let required = Drafter::new(repo, &key, &mask, &request, tree, layer)?.requirements()?;
        let own = own_key.map(|key| Signer {
            name: "you".into(),
            key,
            may: vec![Permission::Run, Permission::Approve],
        });
        let signers =
            if settings.signers.is_empty() { own.into_iter().collect() } else { settings.signers.clone() };
        let gate = settings.gate.clone().unwrap_or_default();
        let mut exempt = Vec::new();
        for exemption in &gate.exempt {
            let mut set = GlobSet::builder();
            for glob in exemption.paths.iter().map(|glob| glob.trim_start_matches("./").trim_matches('/')) {
                // Only a plain name stands for a folder: `*.md` must not excuse `x.md/main.py`.
                let is_plain = !glob.rsplit('/').next().unwrap_or(glob).contains(['*', '?', '[', '{']);
                for pattern in std::iter::once(glob.to_owned()).chain(is_plain.then(|| format!("{glob}/**")))
                {
                    set.add(
                        GlobBuilder::new(&pattern)
                            .literal_separator(true)
                            .build()
                            .or_input("`gate.exempt`")?,
                    );
                }
            }
            exempt.push((set.build().or_input("`gate.exempt`")?, exemption.reason.clone()));
        }
        Ok(Self { gate, source: tree.clone(), settings, required, signers, exempt })
    }

    /// The name of `key`'s holder, if they may do this.
    pub fn signer(&self, key: PublicKey, permission: Permission) -> Option<&str> {
        self.signers
            .iter()
            .find(|signer| signer.key == key && signer.may.contains(&permission))
            .map(|signer| signer.name.as_str())
    }

    /// The commands of the project's checks. A case that has travelled comes without its hidden ones.
    pub fn commands(&self) -> Blobs {
        Blobs(self.required.checks.iter().map(|(check, digest)| (*digest, check.command().into())).collect())
    }

    /// Why `key` does not count for `permission`.
    pub fn distrust(&self, key: PublicKey, permission: &str) -> String {
        match self.signers.iter().find(|signer| signer.key == key) {
            Some(signer) if signer.may.is_empty() => format!("{}, who has retired", signer.name),
            Some(signer) => format!("{}, who may not {permission}", signer.name),
            None => format!("an unknown key, {}", key.fingerprint()),
        }
    }

    /// Whether going from `base` to `tree` brings in a policy other than this one.
    pub fn is_changed_by(&self, objects: &mut Objects, base: &Oid, tree: &Oid) -> Result<bool> {
        for path in &self.required.files {
            let after = objects.file(tree, path)?;
            if after != objects.file(base, path)? && after != objects.file(&self.source, path)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn before_adoption(&self, repo: &Repo, history: &History) -> Result<BTreeSet<Oid>> {
        let Some(since) = &self.gate.since else { return Ok(BTreeSet::new()) };
        // A branch would move, and excuse everything that it reached.
        let is_id = since.len() >= 7 && since.bytes().all(|byte| byte.is_ascii_hexdigit());
        let commit = repo.commit(&if is_id { since.clone() } else { format!("refs/tags/{since}") });
        let commit = commit.map_err(|error| error.at("`gate.since` must be a commit id or a tag"))?;
        let listed = repo
            .git()
            .args(["rev-list", commit.as_str()])
            .args(history.from.iter().map(|from| format!("^{from}")))
            .text()?;
        listed.lines().map(parse_id).collect()
    }

    /// Why the change from `base` to `tree` needs no review, if it needs none.
    pub fn exemption(&self, repo: &Repo, base: &Oid, tree: &Oid) -> Result<Option<String>> {
        if base == tree {
            return Ok(Some("it changes no file".into()));
        } else if self.exempt.is_empty() {
            return Ok(None);
        }
        let reason = |path: String| {
            let exemption = self.exempt.iter().find(|(globs, _)| globs.is_match(&path));
            exemption.filter(|_| !self.required.files.contains(&path)).map(|(_, reason)| reason.as_str())
        };
        let reasons: Option<BTreeSet<&str>> =
            repo.changed_entries(base, tree)?.iter().map(|entry| reason(entry.name())).collect();
        Ok(reasons.map(|reasons| reasons.into_iter().collect::<Vec<_>>().join("; ")))
    }

    /// Each way in which `case` asked less than this policy does.
    pub fn shortfalls(&self, case: &Case) -> Vec<String> {
        let (terms, settings, required) = (case.terms(), &self.settings, &self.required);
        let mut found = Vec::new();
        let mut lacks = |is_lacking: bool, what: String| found.extend(is_lacking.then_some(what));
        let (used, least) = (terms.rules, self.gate.rules);
        lacks(used < least, format!("was judged under rules {used}, and the gate asks for rules {least}"));
        for (check, command) in &required.checks {
            let name = check.id.as_deref().unwrap_or(if check.hidden { "(hidden)" } else { &check.run });
            lacks(
                !terms.checks.iter().any(|ran| ran.command_digest() == *command),
                format!("did not run the check `{name}`"),
            );
        }
        for glob in settings.protect.iter().flatten() {
            lacks(!terms.protect.contains(glob), format!("did not protect `{glob}`"));
        }
        if let Some(setup) = settings.workspace.as_ref().and_then(|workspace| workspace.setup.as_ref()) {
            lacks(terms.workspace.setup.as_ref() != Some(setup), "did not run the project's `setup`".into());
        }
        let protocol = settings.protocol.unwrap_or(terms.protocol);
        lacks(protocol != terms.protocol, format!("used the {} protocol, not {protocol}", terms.protocol));
        if let Some(rubric) =
            required.rubric.as_ref().filter(|_| settings.protocol.unwrap_or_default() == Protocol::Panel)
        {
            let has_all = rubric.dimensions.iter().all(|dimension| terms.dimensions().contains(dimension));
            // With no dimensions, any caveat shows in the verdict; scores would let it through.
            let is_as_strict = terms.rubric.target >= rubric.target
                && rubric.dimensions.is_empty() == terms.dimensions().is_empty();
            lacks(!has_all || !is_as_strict, format!("used a weaker rubric than `{}`", rubric.name));
        }
        for (written, wanted) in &required.seats {
            let is_seated = terms.seats.iter().any(|seat| fills(seat, written, wanted));
            lacks(!is_seated, format!("did not have the seat `{}` as the project names it", wanted.name));
        }
        let mut unwalled = case
            .dispatches
            .iter()
            .filter(|d| matches!(d.end, Some(DispatchEnd::Answered { wall: WallKind::None, .. })));
        let is_a_person = |name: &str| case.seat(name).is_some_and(|seat| seat.agent == Agent::Manual);
        lacks(
            !terms.walled || unwalled.any(|dispatch| !is_a_person(&dispatch.call.seat)),
            "ran with no wall".into(),
        );
        let independence = independence(terms);
        let is_mechanical = independence == Independence::NoModel;
        lacks(
            is_mechanical && !self.gate.mechanical,
            "had no model, which counts only with `mechanical = true` under `[gate]`".into(),
        );
        lacks(
            self.gate.cross_family && independence != Independence::CrossFamily,
            "was not cross-family".into(),
        );
        found
    }
}

/// Whether `seat` is `wanted` in everything that the project wrote of it.
fn fills(seat: &Seat, written: &SeatEntry, wanted: &Seat) -> bool {
    (&seat.name, seat.role, seat.voice) == (&wanted.name, wanted.role, wanted.voice)
        && (!written.has_agent() || (seat.agent == wanted.agent && seat.remote == wanted.remote))
        && (written.model.is_none() || seat.model == wanted.model)
        && (written.family.is_none() || seat.family == wanted.family)
        && (written.lens.is_none() || seat.lens == wanted.lens)
        && written.key.is_none_or(|key| seat.key == key)
}

/// Everyone whom `tribunal.toml` lists now or has ever listed on this branch. Their old events still replay.
pub fn known_signers(repo: &Repo) -> Result<Vec<PublicKey>> {
    let Some(head) = repo.find_commit("HEAD")? else { return Ok(Vec::new()) };
    let versions =
        repo.git().args(["rev-list", "--first-parent", head.as_str(), "--", PROJECT_FILE]).text()?;
    let mut objects = Objects::open(repo)?;
    let layers = versions
        .lines()
        .filter_map(|commit| Layer::committed(repo, &mut objects, &commit.parse().ok()?).ok());
    Ok(layers.flat_map(|layer| layer.settings.signers).map(|signer| signer.key).collect())
}
