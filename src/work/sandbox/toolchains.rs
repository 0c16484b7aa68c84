//! What a process needs to read in order to run the machine's programs, and no more of the home folder.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::store::secrets::Env;

const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /sys /nix /snap /gnu/store \
                      /run/current-system /run/systemd/resolve /run/resolvconf /mnt/wsl/resolv.conf \
                      /home/linuxbrew /System /Library /Applications /private/var/db /private/var/select";

/// Toolchain managers: the variable that finds each, and its usual place in the home folder. Processes get a
/// private HOME, so the variable is set for them.
const MANAGERS: [(&str, &str); 12] = [
    ("RUSTUP_HOME", ".rustup"),
    ("PYENV_ROOT", ".pyenv"),
    ("RBENV_ROOT", ".rbenv"),
    ("NVM_DIR", ".nvm"),
    ("VOLTA_HOME", ".volta"),
    ("ASDF_DATA_DIR", ".asdf"),
    ("MISE_DATA_DIR", ".local/share/mise"),
    ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python"),
    ("SDKMAN_DIR", ".sdkman"),
    ("GOMODCACHE", "go/pkg/mod"),
    ("GOROOT", "sdk/go"),
    ("JAVA_HOME", ".jdk"),
];

/// Variables that name a file of certificates or a folder of packages.
const NAMED_PATHS: [&str; 12] = [
    "GIT_SSL_CAINFO",
    "GIT_SSL_CAPATH",
    "AWS_CA_BUNDLE",
    "PIP_CERT",
    "CARGO_HTTP_CAINFO",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
];

/// What belongs with a `bin` folder. `share` is left out: under `~/.local` it holds logins and transcripts.
const BESIDE_BIN: [&str; 7] = ["lib", "lib64", "libexec", "include", "ssl", "pyvenv.cfg", "share/git-core"];

/// Signs of a conda environment or a Go toolchain, which need all that is beside their `bin` folder.
const WHOLE_PREFIX: [&str; 2] = ["conda-meta", "pkg/tool"];

pub fn system() -> impl Iterator<Item = PathBuf> {
    SYSTEM.split_whitespace().map(PathBuf::from)
}

/// `folder`; or all of it but `home`, where that lies inside, as a build server's may under `/opt`.
fn around(folder: PathBuf, home: &Path) -> Vec<PathBuf> {
    let home = home.canonicalize().unwrap_or_else(|_| home.to_owned());
    // System accounts have homes such as `/usr/sbin`, which are not theirs.
    let is_own = home.metadata().is_ok_and(|home| home.uid() == rustix::process::geteuid().as_raw());
    if !is_own || !home.starts_with(&folder) {
        return vec![folder];
    }
    let entries = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let leads_home = |link: &PathBuf| {
        link.is_symlink()
            && link.canonicalize().is_ok_and(|real| real.starts_with(&home) || home.starts_with(real))
    };
    entries
        .filter(|entry| !entry.starts_with(&home) && !leads_home(entry))
        .flat_map(|entry| around(entry, &home))
        .collect()
}

/// mise's settings without their `[env]`, which may hold secrets.
fn tools_in(settings: &Path) -> Option<String> {
    let mut settings: toml::Table = std::fs::read_to_string(settings).ok()?.parse().ok()?;
    settings.retain(|key, _| ["tools", "alias", "tool_alias", "settings"].contains(&key));
    Some(settings.to_string())
}

#[derive(Debug, Clone, Default)]
pub struct Toolchains {
    pub read: Vec<PathBuf>,
    pub caches: Vec<PathBuf>,
    /// Variables that let tools find these under another HOME.
    pub env: Env,
    /// Which versions the user has chosen, by their paths under HOME.
    pub choices: Vec<(&'static str, String)>,
    pub cargo_home: PathBuf,
    home: PathBuf,
}

impl Toolchains {
    pub fn find(env: &Env) -> Self {
        let named = |name: &str| {
            env.get(std::ffi::OsStr::new(name)).map(PathBuf::from).filter(|path| path.is_absolute())
        };
        let home = named("HOME").unwrap_or_else(|| "/nonexistent".into());
        let cargo_home = named("CARGO_HOME").unwrap_or_else(|| home.join(".cargo"));
        let mut found = Self {
            read: system().flat_map(|folder| around(folder, &home)).collect(),
            cargo_home: cargo_home.clone(),
            home: home.clone(),
            ..Self::default()
        };

        for (name, usual) in MANAGERS {
            let folder = named(name).unwrap_or_else(|| home.join(usual));
            if folder.is_dir() {
                found.env.insert(name.into(), folder.clone().into());
                found.allow(folder);
            }
        }
        let usual = || named("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config")).join("mise");
        let mise = named("MISE_GLOBAL_CONFIG_FILE")
            .unwrap_or_else(|| named("MISE_CONFIG_DIR").unwrap_or_else(usual).join("config.toml"));
        found.choices.extend(tools_in(&mise).map(|tools| (".config/mise/config.toml", tools)));
        found.choices.extend(
            std::fs::read_to_string(home.join(".tool-versions")).map(|tools| (".tool-versions", tools)),
        );
        // Behind Seatbelt the Keychain is closed, and with it the usual roots.
        if cfg!(target_os = "macos") && named("SSL_CERT_FILE").is_none() {
            found.env.insert("SSL_CERT_FILE".into(), "/etc/ssl/cert.pem".into());
        }
        NAMED_PATHS.into_iter().filter_map(named).for_each(|path| found.allow(path));
        if cargo_home.is_dir() {
            found.env.insert("CARGO_HOME".into(), cargo_home.clone().into());
            found.read.extend(["bin", "config.toml", "config"].map(|name| cargo_home.join(name)));
            found.caches.extend(["registry", "git"].map(|name| cargo_home.join(name)));
        }
        // Java finds the home folder without HOME.
        found.caches.extend(
            [".m2/repository", ".m2/wrapper", ".gradle/caches", ".gradle/wrapper"]
                .map(|name| home.join(name)),
        );
        let user_base = named("PYTHONUSERBASE").unwrap_or_else(|| home.join(".local"));
        if user_base.join("lib").is_dir() {
            found.read.push(user_base.join("lib"));
            found.env.insert("PYTHONUSERBASE".into(), user_base.into());
        }
        found.read.extend([".local/share/uv/tools", ".local/share/pipx/venvs"].map(|tools| home.join(tools)));
        let path = env.get(std::ffi::OsStr::new("PATH")).cloned().unwrap_or_default();
        for folder in std::env::split_paths(&path).filter(|folder| folder.is_absolute()) {
            found.allow_programs(&folder);
        }
        found
    }

    fn allow(&mut self, path: PathBuf) {
        self.read.extend(self.is_narrow(&path).then_some(path));
    }

    /// A folder on PATH, and the installations that its links lead into.
    fn allow_programs(&mut self, folder: &Path) {
        let installation = self.beside(folder);
        let entries =
            folder.read_dir().into_iter().flatten().flatten().take_while(|_| !installation.is_empty());
        let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
        let programs: Vec<PathBuf> = links.filter_map(|link| link.path().canonicalize().ok()).collect();
        self.read.extend(installation);
        for program in programs.iter().filter(|program| program.is_file()) {
            if !self.read.iter().any(|known| program.starts_with(known)) {
                self.read.extend(self.of_program(program));
            }
        }
    }

    /// Not the home folder, the temporary folder, or anything above them.
    pub fn is_narrow(&self, path: &Path) -> bool {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        !real(&self.home).starts_with(real(path)) && !real(&std::env::temp_dir()).starts_with(real(path))
    }

    /// A folder of programs, and what belongs with it.
    fn beside(&self, folder: &Path) -> Vec<PathBuf> {
        let is_system = system().any(|system| folder.starts_with(&system) && !self.home.starts_with(&system));
        if is_system || !self.is_narrow(folder) {
            return Vec::new();
        }
        let packages = folder.ancestors().filter(|above| above.ends_with("node_modules")).last();
        let prefix = folder.parent().filter(|prefix| folder.ends_with("bin") && self.is_narrow(prefix));
        if let Some(prefix) =
            prefix.filter(|prefix| WHOLE_PREFIX.iter().any(|sign| prefix.join(sign).exists()))
        {
            return vec![prefix.to_owned()];
        }
        let siblings = prefix.into_iter().flat_map(|prefix| BESIDE_BIN.map(|name| prefix.join(name)));
        // A virtual environment's programs start with the Python that it was made from.
        let python = prefix
            .filter(|prefix| prefix.join("pyvenv.cfg").exists())
            .and_then(|_| folder.join("python").canonicalize().ok());
        let made_from = python
            .iter()
            .filter_map(|python| python.parent())
            .filter(|bin| !bin.with_file_name("pyvenv.cfg").exists());
        siblings
            .chain([packages.unwrap_or(folder).to_owned()])
            .chain(made_from.flat_map(|bin| self.beside(bin)))
            .collect()
    }

    /// What must be readable to run `program`: itself, and the installation that it links into.
    pub fn of_program(&self, program: &Path) -> Vec<PathBuf> {
        let real = program.canonicalize().unwrap_or_else(|_| program.to_owned());
        let is_installed =
            |folder: &&Path| folder.ends_with("bin") || folder.iter().any(|part| part == "node_modules");
        let folders = [program, &real].into_iter().filter_map(Path::parent).filter(is_installed);
        folders.flat_map(|folder| self.beside(folder)).chain([program.to_owned(), real.clone()]).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_home_inside_a_system_folder_is_stepped_around() {
        let kept = tempfile::tempdir().unwrap();
        let opt = kept.path().canonicalize().unwrap();
        ["tool", "ci/home/.ssh", "ci/bin"]
            .iter()
            .for_each(|name| std::fs::create_dir_all(opt.join(name)).unwrap());
        std::os::unix::fs::symlink("ci", opt.join("current")).unwrap();
        let mut read = around(opt.clone(), &opt.join("ci/home"));
        read.sort();
        assert_eq!(read, [opt.join("ci/bin"), opt.join("tool")]);
        assert_eq!(around(opt.join("tool"), &opt.join("ci/home")), [opt.join("tool")]);
    }
}
