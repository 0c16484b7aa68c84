//! Variables and files that are secret by their names.

use std::ffi::OsStr;
use std::sync::LazyLock;

use globset::{GlobBuilder, GlobSet};

use super::shapes;

const SECRET_ENDINGS: [&str; 11] = [
    "KEY",
    "KEYS",
    "TOKEN",
    "SECRET",
    "SECRETS",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "CREDENTIAL",
    "CREDENTIALS",
    "WEBHOOK",
];
/// Secret only as a whole word of the name.
const SECRET_WORDS: [&str; 10] =
    ["PASS", "PWD", "PW", "PAT", "AUTH", "AUTHORIZATION", "BEARER", "COOKIE", "DSN", "JWT"];

static CREDENTIALS: LazyLock<GlobSet> = LazyLock::new(|| {
    globs(&[
        "{.env,.env.*,.env-*,.env_*,*.env,.envrc,.dev.vars}",
        "{.npmrc,.pypirc,.netrc,_netrc,.pgpass,.my.cnf,.htpasswd,.git-credentials,.vault-token,kubeconfig}",
        "id_{rsa,dsa,ecdsa,ed25519}*",
        "*.{key,p8,p12,pfx,jks,keystore,ppk,kdbx,tfstate,tfstate.backup,tfvars,secret,secrets}",
        "{credentials,secret,secrets}",
        "{credentials,secret,secrets}.{json,yml,yaml,toml,ini,txt,properties}",
    ])
});
static SPECIMENS: LazyLock<GlobSet> =
    LazyLock::new(|| globs(&["*{example,sample,template}*", "*.{dist,pub,ts,js}"]));
/// Code with a secret in it is still the work.
static DATA: LazyLock<GlobSet> = LazyLock::new(|| {
    globs(&["*.{json,yml,yaml,toml,ini,cfg,conf,properties,xml,txt,csv,log,har,pem,bak,orig,local}"])
});

fn globs(patterns: &[&str]) -> GlobSet {
    let glob =
        |pattern: &&str| GlobBuilder::new(pattern).case_insensitive(true).build().expect("a fixed pattern");
    GlobSet::new(patterns.iter().map(glob)).expect("fixed patterns")
}

pub(super) fn has_secret_name(name: &str) -> bool {
    let is_secret = |word: &str| {
        SECRET_WORDS.contains(&word) || SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending))
    };
    name != "PWD" && name.to_ascii_uppercase().split('_').any(is_secret)
}

/// Whether a variable is kept from processes that do not ask for it.
pub fn is_secret(name: &OsStr, value: &OsStr) -> bool {
    has_secret_name(&name.to_string_lossy()) || shapes::url_password(&value.to_string_lossy()).is_some()
}

/// By the file's name or, where that is of data and not of code, by what `read` gives.
pub fn looks_like_credentials(name: &str, read: impl FnOnce() -> Vec<u8>) -> bool {
    let is_named = CREDENTIALS.is_match(name);
    if is_named && !SPECIMENS.is_match(name) {
        return true;
    }
    if !is_named && !DATA.is_match(name) && name.trim_start_matches('.').contains('.') {
        return false;
    }
    let content = read();
    let text = encoding_rs::UTF_8.decode(&content).0;
    let is_issued = |found: &shapes::Found| !found.is_a_guess();
    !text.starts_with("#!")
        && (super::private_keys::are_in(text.as_bytes())
            || shapes::find(text.as_bytes()).iter().any(is_issued))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_known_by_name_or_by_a_password_in_a_url() {
        let secret = "OPENAI_API_KEY PGPASSWORD npm_token DB_PASS SSH_AUTH_SOCK MYSQL_PWD SLACK_WEBHOOK_URL AUTHORIZATION";
        for name in secret.split(' ') {
            assert!(is_secret(name.as_ref(), "x".as_ref()), "{name}");
        }
        for name in "PATH PWD OLDPWD GIT_AUTHOR_NAME KEYBOARD TOKENIZERS_PARALLELISM BYPASS".split(' ') {
            assert!(!is_secret(name.as_ref(), "https://example.test/a@b".as_ref()), "{name}");
        }
        assert!(is_secret("DATABASE_URL".as_ref(), "postgres://app:pw@db/app".as_ref()));
    }

    #[test]
    fn files_are_known_by_name_and_data_by_a_token_in_it() {
        let token = || format!("use ghp_{}\n", "Zq3vT8kLm2Xw".repeat(3)).into_bytes();
        for name in ".env .env.production prod.ENV id_ed25519 tls.key secrets.yaml .npmrc".split(' ') {
            assert!(looks_like_credentials(name, Vec::new), "{name}");
        }
        for name in ".env.example id_rsa.pub secrets.py env.ts notes.txt Makefile".split(' ') {
            assert!(!looks_like_credentials(name, Vec::new), "{name}");
        }
        for (name, is_credentials) in
            [("notes.txt", true), ("token", true), (".env.example", true), ("client.py", false)]
        {
            assert_eq!(looks_like_credentials(name, token), is_credentials, "{name}");
        }
    }
}
