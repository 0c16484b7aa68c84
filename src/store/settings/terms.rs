//! Laying flags over a case file over `tribunal.toml`, and filling in the rest.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::source::decode;
use super::{
    Layer, NameOr, PROJECT_FILE, Permission, RULINGS_FILE, Recipes, RubricFile, SeatEntry, Settings,
    embedded, nearest, parse_toml,
};
use crate::error::{Error, Result};
use crate::pure::events::{
    Decimal, Document, Effort, Oid, Person, Protocol, RULES_VERSION, Role, Rubric, Seat, SecretKey, Series,
    Slice, Terms, to_json,
};
use crate::pure::rules::{Traits, traits};
use crate::pure::rules::{check_terms, path_matcher};
use crate::store::git::{Objects, Repo};
use crate::store::ledger::Blobs;
use crate::store::secrets::Mask;

const DEFAULT_TARGET: Decimal = Decimal(800_000);
/// What the command line asks for.
#[derive(Debug, Clone, Default)]
pub struct Request {
    pub task: Option<String>,
    pub case_file: Option<PathBuf>,
    pub checks: Vec<String>,
    pub protocol: Option<Protocol>,
    pub rubric: Option<String>,
    pub effort: Option<Effort>,
    /// Agents to fill the seats with, instead of all that are installed.
    pub agents: Vec<String>,
    /// Files to judge whole, from the top of the repository.
    pub paths: Vec<String>,
    pub with_doer: bool,
}

pub struct Drafted {
    pub terms: Terms,
    pub blobs: Blobs,
    /// What was chosen for the user, in words.
    pub chosen: Vec<String>,
    pub case_file: Option<PathBuf>,
}

impl RubricFile {
    pub(super) fn frozen(self, name: String) -> Rubric {
        Rubric { name, target: self.target.unwrap_or(DEFAULT_TARGET), dimensions: self.dimensions }
    }
}

pub struct Drafter<'a> {
    pub(super) repo: &'a Repo,
    pub(super) key: &'a SecretKey,
    pub(super) mask: &'a Mask,
    pub(super) agent_changes: BTreeMap<String, toml::Table>,
    pub recipes: Recipes,
    /// Why each CLI that is known not to start does not.
    pub unfit: BTreeMap<String, Error>,
    pub(super) request: &'a Request,
    pub(super) base: &'a Oid,
    /// The flags, the case file if there is one, and `tribunal.toml`: the first that has a key decides it.
    pub(super) layers: Vec<Layer>,
}

impl<'a> Drafter<'a> {
    pub fn new(
        repo: &'a Repo,
        key: &'a SecretKey,
        mask: &'a Mask,
        request: &'a Request,
        base: &'a Oid,
        mut project: Layer,
    ) -> Result<Self> {
        let task = request.task.clone().filter(|task| !task.trim().is_empty());
        let flags = Settings {
            task,
            protocol: request.protocol,
            effort: request.effort,
            rubric: request.rubric.clone().map(NameOr::Name),
            ..Settings::default()
        };
        let flags = Layer { settings: flags, folder: repo.root.clone(), base: project.base.clone() };
        let case = request
            .case_file
            .as_ref()
            .map(|path| Layer::case_file(path, project.base.as_ref().unwrap_or(base)));
        if !request.paths.is_empty() {
            // The project's defaults are for changes to its code.
            let Settings { seats, agents, signers, budget, doer, .. } = project.settings;
            project.settings = Settings { seats, agents, signers, budget, doer, ..Settings::default() };
        }
        let layers: Vec<Layer> =
            [Some(flags), case.transpose()?, Some(project)].into_iter().flatten().collect();
        let agent_changes = layers.iter().rev().flat_map(|layer| layer.settings.agents.clone()).collect();
        Ok(Self {
            repo,
            key,
            mask,
            recipes: Recipes::new(&agent_changes)?,
            unfit: BTreeMap::new(),
            agent_changes,
            request,
            base,
            layers,
        })
    }

    pub(super) fn pick<T>(&self, key: impl Fn(&Settings) -> &Option<T>) -> Option<(&T, &Layer)> {
        self.layers.iter().find_map(|layer| Some((key(&layer.settings).as_ref()?, layer)))
    }

    pub(super) fn value<T: Clone + Default>(&self, key: impl Fn(&Settings) -> &Option<T>) -> T {
        self.pick(key).map(|(value, _)| value.clone()).unwrap_or_default()
    }

    pub fn project(&self) -> &Layer {
        &self.layers[self.layers.len() - 1]
    }

    pub(super) fn protocol(&self) -> Protocol {
        self.value(|settings| &settings.protocol)
    }

    pub(super) fn traits(&self) -> Traits {
        traits(self.protocol())
    }

    /// What the base has committed is no news for having a secret's shape.
    pub(super) fn new_secret_in(&self, bytes: &[u8]) -> Option<String> {
        self.mask.find_new(bytes, |value| self.repo.mentions(self.base, value).unwrap_or(false))
    }

    /// Commands are frozen as they are written, so one that holds a secret is refused.
    pub(super) fn without_secrets<'t>(&self, text: &'t str) -> Result<&'t str> {
        self.new_secret_in(text.as_bytes()).map_or(Ok(text), |label| {
            Err(Error::input(format!("a command holds the value of {label}, which must not be signed"))
                .hint("write the variable's name in its place, and list that name under `env`"))
        })
    }

    /// `work` is the tree under review, where there is one yet.
    pub fn draft(&self, work: Option<&Oid>, walled: bool) -> Result<Drafted> {
        for tree in work.into_iter().chain([self.base]) {
            self.mask.spare_words(|word| self.repo.mentions(tree, word))?;
        }
        let (mut blobs, mut chosen) = (Blobs::default(), Vec::new());
        let protocol = self.protocol();
        let named_rubric = self
            .pick(|settings| &settings.rubric)
            .map(|(entry, layer)| self.rubric(entry, layer))
            .transpose()?;
        let touched = self.touched(work, &mut chosen)?;
        let named_rubric = self.strictest(named_rubric, &touched.areas)?;
        let usual = if self.request.paths.is_empty() { "code" } else { "document" };
        let (mut name, mut rubric) = named_rubric.clone().map_or_else(|| self.builtin_rubric(usual), Ok)?;

        let (doer, doer_layer) = self.doer_entry()?;
        let (entries, layer) = self.seat_entries(&rubric, doer.as_ref(), &mut chosen)?;
        let is_the_doers = |entry: &SeatEntry| {
            entry.role == Role::Defence && doer.as_ref().is_some_and(|doer| doer.command == entry.command)
        };
        let seats = entries
            .iter()
            .map(|entry| self.seat(entry, if is_the_doers(entry) { doer_layer } else { layer }, &mut blobs));
        let seats = seats.collect::<Result<Vec<_>>>()?;
        let has_voices = seats.iter().any(|seat| seat.voice);
        if (named_rubric.is_none() && !has_voices) || !self.traits().scores {
            (name, rubric) = self.builtin_rubric("mechanical")?;
        }

        let slices = self.slices(work, &seats, &touched.areas, &mut blobs, &mut chosen)?;
        let Slice { task, criteria, checks, budget } = slices[0].clone();
        let mut workspace = self.value(|settings| &settings.workspace);
        workspace.setup.take_if(|_| !self.traits().runs_code);
        workspace.setup.iter().try_for_each(|setup| self.without_secrets(setup).map(drop))?;
        let mut deciders = Vec::new();
        for signer in &self.project().settings.signers {
            if let Some(key) = signer.key.filter(|_| signer.may.iter().any(|may| *may != Permission::Run)) {
                deciders.push(Person { name: signer.name.clone(), key });
            }
        }
        let wants_doers = self.request.with_doer || self.traits().crosses_families;
        let mut terms = Terms {
            rules: RULES_VERSION,
            protocol,
            task,
            criteria,
            checks,
            protect: self.protected(&mut chosen)?,
            rubric: rubric.frozen(name),
            references: self.documents(|settings| &settings.references, &[], &mut blobs)?,
            standards: self.standards(&touched.areas, &mut blobs)?,
            prompts: blobs.add(to_json(&embedded::PROMPTS.iter().copied().collect::<BTreeMap<_, _>>())),
            budget,
            base: self.base.clone(),
            doers: doer
                .filter(|_| wants_doers)
                .map_or(Ok(Vec::new()), |doer| self.doers(&doer, doer_layer, &mut blobs))?,
            effort: if has_voices { touched.effort } else { Effort::Full },
            generated: touched.generated,
            seats,
            same_family: self.value(|settings| &settings.same_family),
            deciders,
            walled,
            workspace,
            concealed: self.concealed(),
            paths: self.request.paths.clone(),
            unmutated: self.value(|settings| &settings.unmutated),
            series: (slices.len() > 1).then_some(Series { index: 0, previous: None, slices }),
        };
        // A trial is held to the family of the doer that the settings name, even where a person does the fixing.
        check_terms(&terms, self.key.public())
            .map_err(|why| Error::input(why).hint("mend the case file or tribunal.toml"))?;
        terms.doers.retain(|_| self.request.with_doer);
        let case_file = self.request.case_file.as_ref().and_then(|path| path.canonicalize().ok());
        Ok(Drafted { terms, blobs, chosen, case_file })
    }

    fn doer_entry(&self) -> Result<(Option<SeatEntry>, &Layer)> {
        Ok(match self.pick(|settings| &settings.doer) {
            Some((doer, layer)) if doer.has_agent() => (Some(doer.clone()), layer),
            _ if self.request.with_doer => (Some(self.default_doer()?), self.project()),
            _ => (None, self.project()),
        })
    }

    /// For terms that are frozen already. `--agent` has no seats to fill there, so it names the doer.
    pub fn doers_alone(&self) -> Result<(Vec<Seat>, Blobs)> {
        let (named, layer) = self.doer_entry()?;
        let doer =
            named.filter(|_| self.request.agents.is_empty()).map_or_else(|| self.default_doer(), Ok)?;
        let mut blobs = Blobs::default();
        Ok((self.doers(&doer, layer, &mut blobs)?, blobs))
    }

    /// The project's standards, and the rulings that it has kept. Those count only once they have landed.
    fn standards(&self, areas: &[&super::AreaEntry], blobs: &mut Blobs) -> Result<Vec<Document>> {
        let mut standards = self.documents(|settings| &settings.standards, areas, blobs)?;
        if let Some(rulings) = Objects::open(self.repo)?.file(self.base, RULINGS_FILE)?
            && standards.iter().all(|named| named.path != RULINGS_FILE)
        {
            let text = self.mask.text(&decode(&rulings, RULINGS_FILE)?);
            standards.push(Document { path: RULINGS_FILE.into(), content: blobs.add(text) });
        }
        Ok(standards)
    }

    /// The `protect` globs as written and, for one that matches nothing, the paths that it must have meant.
    fn protected(&self, chosen: &mut Vec<String>) -> Result<Vec<String>> {
        let written: Vec<String> = self.value(|settings| &settings.protect);
        if written.is_empty() {
            return Ok(written);
        }
        let paths: Vec<String> = self.repo.entries(self.base)?.iter().map(|entry| entry.name()).collect();
        let mut globs = written.clone();
        for glob in written {
            if path_matcher(std::slice::from_ref(&glob))
                .is_ok_and(|set| paths.iter().any(|path| set.is_match(path)))
            {
                continue;
            }
            let forward = glob.replace('\\', "/");
            let Ok(loosely) = path_matcher(&[forward.to_lowercase()]) else { continue };
            let meant: Vec<&String> =
                paths.iter().filter(|path| loosely.is_match(path.to_lowercase())).collect();
            chosen.push(match meant.first() {
                Some(path) => format!(
                    "`protect` has `{glob}`, which is read as protecting {path}: write it as git does"
                ),
                None => format!("`protect` has `{glob}`, which matches no file yet"),
            });
            globs.extend(meant.into_iter().map(|path| format!("/{}", globset::escape(path))));
        }
        Ok(globs)
    }

    pub fn concealed(&self) -> Vec<String> {
        let settings = &self.project().settings;
        let mut checks = settings
            .checks
            .iter()
            .flatten()
            .chain(settings.slices.iter().flat_map(|slice| &slice.checks))
            .chain(settings.areas.iter().flat_map(|area| &area.checks));
        let project = checks.any(|check| check.hidden).then(|| PROJECT_FILE.to_owned());
        project
            .into_iter()
            .chain(self.request.case_file.as_ref().and_then(|path| self.repo.relative(path)))
            .collect()
    }

    fn builtin_rubric(&self, name: &str) -> Result<(String, RubricFile)> {
        self.rubric(&NameOr::Name(name.into()), self.project())
    }

    pub(super) fn rubric(&self, entry: &NameOr<RubricFile>, layer: &Layer) -> Result<(String, RubricFile)> {
        let name = match entry {
            NameOr::Name(name) => name,
            NameOr::Table(rubric) => return Ok(("custom".into(), rubric.clone())),
        };
        let text = match embedded::RUBRICS.iter().find(|(known, _)| known == name) {
            Some((_, text)) => (*text).to_owned(),
            None => decode(
                &layer.find(self.repo, name)?.ok_or_else(|| {
                    let known =
                        nearest(name, embedded::RUBRICS.iter().map(|(known, _)| *known)).unwrap_or_default();
                    Error::input(format!("`{name}` is neither a built-in rubric nor a file"))
                        .hint(format!("did you mean `{known}`?"))
                })?,
                name,
            )?,
        };
        Ok((name.clone(), parse_toml(&text, name)?))
    }

    fn documents(
        &self,
        key: impl Fn(&Settings) -> &Option<Vec<String>>,
        areas: &[&super::AreaEntry],
        blobs: &mut Blobs,
    ) -> Result<Vec<Document>> {
        let named =
            self.pick(key).into_iter().flat_map(|(paths, layer)| paths.iter().map(move |path| (path, layer)));
        let mut documents: Vec<Document> = Vec::new();
        for (path, layer) in
            named.chain(areas.iter().flat_map(|area| &area.standards).map(|path| (path, self.project())))
        {
            if documents.iter().all(|known| known.path != frozen_path(path)) {
                let text = self.mask.text(&decode(&layer.read(self.repo, path)?, path)?);
                documents.push(Document { path: frozen_path(path), content: blobs.add(text) });
            }
        }
        Ok(documents)
    }
}

/// The name that a standard or reference is frozen under.
pub(super) fn frozen_path(written: &str) -> String {
    written.split('/').filter(|part| !matches!(*part, "" | "." | "..")).collect::<Vec<_>>().join("/")
}
