//! Reading each version of the policy once.

use std::collections::{BTreeSet, HashMap};

use crate::error::{Context, Error, Result};
use crate::gate::History;
use crate::gate::decision::{Line, Policy, lost};
use crate::gate::history::{adoption_mark, policy_commits};
use crate::pure::events::{Digest, Oid, PublicKey, SecretKey, to_json};
use crate::store::git::{Objects, Repo, TRUNKS};
use crate::store::secrets::Mask;
use crate::store::settings::{Drafter, Layer, PROJECT_FILE, Permission, Request, Settings, Signer};

pub struct Policies<'a> {
    repo: &'a Repo,
    own_keys: &'a [PublicKey],
    history: Option<&'a History>,
    pub objects: Objects,
    /// The commit that the first is from.
    pub source: Option<Oid>,
    pub versions: Vec<Result<Policy, String>>,
    /// By the hash of `tribunal.toml`, the other files that it names.
    named: HashMap<Digest, Vec<String>>,
    /// By the hash of all those files, their place among the versions.
    places: HashMap<Digest, usize>,
}

/// Asks for nothing but a pass, and rulings by these keys.
pub fn readers_policy(keys: &[PublicKey]) -> Policy {
    let may = vec![Permission::Run, Permission::Approve];
    let signer = |&key| Signer {
        name: "you".into(),
        key: Some(key),
        github: None,
        emails: Vec::new(),
        may: may.clone(),
    };
    Policy { signers: keys.iter().map(signer).collect(), trusts_the_reader: true, ..Policy::default() }
}

impl<'a> Policies<'a> {
    pub fn new(repo: &'a Repo, own_keys: &'a [PublicKey], history: Option<&'a History>) -> Result<Self> {
        let (objects, versions) = (Objects::open(repo)?, Vec::new());
        Ok(Self {
            repo,
            own_keys,
            history,
            objects,
            source: None,
            versions,
            named: HashMap::new(),
            places: HashMap::new(),
        })
    }

    /// Reads the version that is in force at first.
    pub fn start_at(&mut self, tree: &Oid) -> Result<()> {
        let first = self.version(tree)?;
        let Err(why) = &self.versions[first] else { return Ok(()) };
        Err(Error::input(why).hint(
            "the policy comes from the start of the range; `--policy REV` takes it from another commit",
        ))
    }

    pub fn version(&mut self, tree: &Oid) -> Result<usize> {
        let file = Digest::of(to_json(&self.objects.file(tree, PROJECT_FILE)?.map(Digest::of)));
        let mut read = None;
        if !self.named.contains_key(&file) {
            match self.read(tree) {
                Ok(policy) => {
                    let named = policy.required.iter().flat_map(|required| &required.files);
                    self.named.insert(file, named.filter(|path| *path != PROJECT_FILE).cloned().collect());
                    read = Some(Ok(policy));
                }
                Err(error) => read = Some(Err(error)),
            }
        }
        let mut all = if self.named.contains_key(&file) { file } else { file.then(file) };
        for path in self.named.get(&file).into_iter().flatten() {
            all = all.then(Digest::of(self.objects.file(tree, path)?.unwrap_or_default()));
        }
        if !self.places.contains_key(&all) {
            let policy = read.unwrap_or_else(|| self.read(tree));
            self.places.insert(all, self.versions.len());
            self.versions.push(policy.map_err(|error| error.message));
        }
        Ok(self.places[&all])
    }

    fn read(&mut self, tree: &Oid) -> Result<Policy> {
        let layer = Layer::committed(self.repo, &mut self.objects, tree)?;
        let (gate, signers) =
            (layer.settings.gate.clone().unwrap_or_default(), layer.settings.signers.clone());
        for exemption in &gate.exempt {
            exemption.globs().or_input("`gate.exempt`")?;
        }
        let mut policy = readers_policy(self.own_keys);
        if !signers.is_empty() {
            (policy.signers, policy.trusts_the_reader) = (signers, false);
        }
        if let Some((since, history)) = gate.since.as_ref().zip(self.history) {
            policy.before_adoption = self.commits_up_to(&adoption_mark(self.repo, since)?, history)?;
        }
        // Local seats' keys are not compared, so any key will do to derive them.
        let (key, mask, request) = (SecretKey::from_seed([0; 32]), Mask::default(), Request::default());
        let required = Drafter::new(self.repo, &key, &mask, &request, tree, layer)?.requirements()?;
        let is_written = self.objects.file(tree, PROJECT_FILE)?.is_some();
        Ok(Policy { is_written, gate, required: Some(required), ..policy })
    }

    /// How many of the range's commits are `mark` or its ancestors.
    fn commits_up_to(&self, mark: &Oid, history: &History) -> Result<usize> {
        let git = self.repo.git().args(["rev-list", mark.as_str()]);
        let listed = git.args(history.from.iter().map(|from| format!("^{from}"))).arg("--").text()?;
        let listed: BTreeSet<&str> = listed.lines().collect();
        Ok(history.commits.iter().take_while(|commit| listed.contains(commit.id.as_str())).count())
    }

    /// A key that the trunk has retired is retired for old ranges and release branches too.
    pub fn note_the_trunk(&mut self, line: &mut Line, end: &Oid) -> Result<()> {
        let mut trunks = TRUNKS.into_iter();
        let trunk = loop {
            match trunks.next() {
                Some(trunk) if self.objects.get(trunk)?.is_some() => break trunk,
                Some(_) => {}
                None => {
                    line.lacks_the_trunk = true;
                    return Ok(());
                }
            }
        };
        line.present = signers_at(&mut self.objects, trunk)?;
        let named = line.policies.iter().flatten().filter(|policy| !policy.trusts_the_reader);
        if line.present.is_empty() || lost(named.flat_map(|policy| &policy.signers), &line.present).is_empty()
        {
            return Ok(());
        }
        if let Some(fork) = self.repo.merge_base(&self.repo.commit(trunk)?, end)? {
            let mut then = signers_at(&mut self.objects, fork.as_str())?;
            // A single change has no commit, and is from somewhere before `end`.
            if self.history.is_none() {
                then.extend(signers_up_to(self.repo, &mut self.objects, &fork)?);
            }
            line.taken = lost(&then, &line.present);
        }
        Ok(())
    }
}

/// None where the file cannot be read.
fn signers_at(objects: &mut Objects, revision: &str) -> Result<Vec<Signer>> {
    let file = objects.get(&format!("{revision}:{PROJECT_FILE}"))?;
    let settings = file.and_then(|file| Settings::read(&file.content, PROJECT_FILE).ok());
    Ok(settings.map(|settings| settings.signers).unwrap_or_default())
}

/// Each entry that `tribunal.toml` has had on the way to `head`, the newest first.
pub fn signers_up_to(repo: &Repo, objects: &mut Objects, head: &Oid) -> Result<Vec<Signer>> {
    let mut all = Vec::new();
    for commit in policy_commits(repo, head)? {
        for signer in signers_at(objects, commit.as_str())? {
            if !all.contains(&signer) {
                all.push(signer);
            }
        }
    }
    Ok(all)
}

/// Everyone whom `tribunal.toml` lists now or has ever listed on this branch. Their old events still replay.
pub fn known_signers(repo: &Repo) -> Result<Vec<Signer>> {
    let Some(head) = repo.find_commit("HEAD")? else { return Ok(Vec::new()) };
    signers_up_to(repo, &mut Objects::open(repo)?, &head)
}
