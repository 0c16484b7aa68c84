//! A `postgres://` address, filled in from the `PG*` variables and the password file as libpq does it.
//!
//! No error here repeats any part of the address, since a mistyped one may have its password anywhere.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use crate::error::{Context, Error, Result};

/// Each parameter, and the variable that stands in for it.
const PARAMETERS: [(&str, &str); 16] = [
    ("host", "PGHOST"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    // The driver knows none of the rest.
    ("passfile", "PGPASSFILE"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("repository", "TRIBUNAL_REPOSITORY"),
];
const DRIVER_PARAMETERS: usize = 10;

pub struct Address(BTreeMap<&'static str, String>);

impl Address {
    /// `address` from its `://` on. None where it is not for PostgreSQL.
    pub fn after_scheme(address: &str) -> Option<&str> {
        address.strip_prefix("postgres://").or(address.strip_prefix("postgresql://"))
    }

    pub fn parse(text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let (authority, rest) = text.split_at(text.find(['/', '?']).unwrap_or(text.len()));
        if rest.contains('@') {
            return Err(malformed("it has an `@` after a `/` or `?`"));
        }
        let (login, servers) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(host_and_port).unzip();
        let (hosts, ports, database) = (hosts.join(","), ports.join(","), path.trim_start_matches('/'));
        let written = [
            ("user", user),
            ("password", password),
            ("host", &hosts),
            ("port", &ports),
            ("dbname", database),
        ];
        let asked = query.split('&').filter(|pair| !pair.is_empty());

        let mut address = Self(BTreeMap::new());
        for (name, value) in
            written.into_iter().chain(asked.map(|pair| pair.split_once('=').unwrap_or_default()))
        {
            let known = PARAMETERS.map(|(name, _)| name);
            let name = known.into_iter().find(|known| *known == name).ok_or_else(|| {
                malformed("it has an unknown parameter").hint(format!("it may have {}", known.join(", ")))
            })?;
            let value = percent_decode_str(value).decode_utf8().map_err(|_| malformed("it is not UTF-8"))?;
            address.0.extend((!value.is_empty()).then(|| (name, value.into_owned())));
        }
        PARAMETERS.into_iter().for_each(|(name, stand_in)| address.or(name, variable(stand_in)));

        let sockets = if Path::new("/var/run/postgresql").is_dir() { "/var/run/postgresql" } else { "/tmp" };
        address.or("host", Some(sockets.into()));
        address.or("port", Some("5432".into()));
        address.or("user", variable("USER"));
        address.or("dbname", address.0.get("user").cloned());
        address.or("application_name", Some("tribunal".into()));
        address.or("connect_timeout", Some("10".into()));
        address.or("password", address.saved_password());
        Ok(address)
    }

    fn or(&mut self, name: &'static str, value: Option<String>) {
        if let Some(value) = value.filter(|value| !value.is_empty()) {
            self.0.entry(name).or_insert(value);
        }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// The file that a parameter names, or else `usual` in the home folder if it is there.
    pub fn file(&self, name: &str, usual: &str) -> Option<PathBuf> {
        let usual = || Some(std::env::home_dir()?.join(usual)).filter(|file| file.exists());
        self.get(name).map(PathBuf::from).or_else(usual)
    }

    fn hosts(&self) -> impl Iterator<Item = &str> {
        self.get("host").unwrap_or_default().split(',')
    }

    pub fn is_socket(&self) -> bool {
        self.hosts().all(|host| host.starts_with('/'))
    }

    pub fn is_local(&self) -> bool {
        let is_loopback =
            |host: &str| host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        self.is_socket() || self.hosts().all(is_loopback)
    }

    /// The server and database, with no user or password.
    pub fn shown(&self) -> String {
        let [host, port, database] =
            ["host", "port", "dbname"].map(|name| self.get(name).unwrap_or_default());
        format!("postgres://{host}:{port}/{database}")
    }

    /// All but TLS.
    pub fn config(&self) -> Result<postgres::Config> {
        let pair = |(name, _): &(&str, &str)| {
            Some(format!("{name}='{}' ", self.get(name)?.replace('\\', r"\\").replace('\'', r"\'")))
        };
        let pairs: String = PARAMETERS[..DRIVER_PARAMETERS].iter().filter_map(pair).collect();
        pairs.parse().map_err(|error| super::server::describe(&error)).or_input("the postgres:// address")
    }

    /// From the first line of the password file that fits. A file that others can read is not used.
    fn saved_password(&self) -> Option<String> {
        let file = self.file("passfile", ".pgpass")?;
        let is_private = file.metadata().ok()?.permissions().mode() & 0o077 == 0;
        let text = std::fs::read_to_string(file).ok().filter(|_| is_private)?;
        let [host, port, database, user] = ["host", "port", "dbname", "user"].map(|name| self.get(name));
        let wanted = [if self.is_socket() { Some("localhost") } else { host }, port, database, user];
        let fits = |fields: &Vec<String>| {
            fields.iter().zip(wanted).all(|(field, wanted)| field == "*" || Some(field.as_str()) == wanted)
        };
        text.lines().map(fields).filter(fits).find_map(|fields| fields.into_iter().nth(4))
    }
}

fn malformed(why: &str) -> Error {
    Error::input(format!("the postgres:// address cannot be read: {why}")).hint(
        "write `@`, `/`, `?` and `&` in a value as %40, %2F, %3F and %26, or put the password in PGPASSWORD",
    )
}

fn host_and_port(server: &str) -> (&str, &str) {
    let (host, port) = server.rsplit_once(':').filter(|_| !server.ends_with(']')).unwrap_or((server, ""));
    (host.trim_matches(['[', ']']), port)
}

/// A line of the password file: fields between colons, with a backslash as the escape.
fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut characters) = (Vec::new(), String::new(), line.chars());
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.extend(characters.next()),
            _ => field.push(character),
        }
    }
    fields.push(field);
    fields
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Address> {
        let variables = [("PGPORT", "6000"), ("PGUSER", "ci"), ("PGPASSFILE", "/nowhere")];
        Address::parse(text, |name| variables.iter().find(|pair| pair.0 == name).map(|pair| pair.1.into()))
    }

    #[test]
    fn the_address_comes_before_the_variables() {
        let address = parse("me:p@ss%2F'\\@[::1]/reviews?repository=team%2Fapp").unwrap();
        assert_eq!(
            (address.shown().as_str(), address.get("repository")),
            ("postgres://::1:6000/reviews", Some("team/app"))
        );
        let config = address.config().unwrap();
        assert_eq!((config.get_user(), config.get_password()), (Some("me"), Some(&b"p@ss/'\\"[..])));
        assert_eq!(parse("a:1,b:2").unwrap().config().unwrap().get_ports(), [1, 2]);
    }

    #[test]
    fn only_loopback_and_sockets_are_local() {
        for (text, is_local) in [
            ("localhost", true),
            ("127.0.0.1:1/db", true),
            ("%2Frun%2Fpg/db", true),
            ("localhost,db.example.test", false),
            ("localhost/db?host=db.example.test", false),
        ] {
            assert_eq!(parse(text).unwrap().is_local(), is_local, "{text}");
        }
    }

    #[test]
    fn an_error_repeats_no_part_of_a_password() {
        for text in ["me:hush/hush@db/x", "me:hush?hush@db/x", "db/x?password=a&hush=b", "me:hush/x"] {
            let error = parse(text).and_then(|address| address.config()).err().unwrap();
            assert!(!format!("{error:?}").contains("hush"), "{error:?}");
        }
    }
}
