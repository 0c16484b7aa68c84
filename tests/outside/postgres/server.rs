//! A PostgreSQL server of the test's own, on loopback, in a temporary folder.

use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use crate::room::Ran;

pub const PASSWORD: &str = "open-sesame";
const NOBODY: u32 = 65534;

pub struct Server {
    pub port: u16,
    folder: tempfile::TempDir,
}

impl Server {
    /// With the superuser `admin`, who needs a password everywhere but on the socket.
    pub fn start() -> Self {
        let folder = tempfile::Builder::new().tempdir_in("/tmp").unwrap();
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let server = Self { port, folder };
        if rustix::process::geteuid().is_root() {
            chown(server.folder.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        server.run(
            "initdb",
            "-D data -U admin --auth-local trust --auth-host scram-sha-256 --no-sync --no-locale",
        );
        let sockets = server.folder.path().display();
        server.configure(&format!(
            "port = {port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = '{sockets}'"
        ));
        server.control("start");
        server.sql(&format!("ALTER ROLE admin PASSWORD '{PASSWORD}'"));
        server
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn configure(&self, lines: &str) {
        let file = self.path("data/postgresql.conf");
        std::fs::write(&file, std::fs::read_to_string(&file).unwrap() + lines + "\n").unwrap();
    }

    /// PostgreSQL refuses to run as root.
    fn command(&self, program: &str, line: &str) -> Command {
        let versions = std::fs::read_dir("/usr/lib/postgresql").expect(".ci/install/postgres.sh installs it");
        let newest = versions.map(|version| version.unwrap().path()).max().unwrap();
        let mut command = Command::new(program);
        command.env_clear().env("PATH", format!("{}/bin:/usr/bin:/bin", newest.display()));
        command.current_dir(self.folder.path()).args(shlex::split(line).unwrap());
        if rustix::process::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    #[track_caller]
    fn run(&self, program: &str, line: &str) {
        Ran::from(self.command(program, line).output().unwrap()).exits(0);
    }

    pub fn control(&self, line: &str) {
        self.run("pg_ctl", &format!("-D data -l log --wait {line}"));
    }

    /// Makes the authorities `ours.crt` and `other.crt`. The first certifies the server as localhost, and `admin`.
    pub fn require_tls(&self) {
        let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
        let make = |name: &str, more: &str| {
            self.run(
                "openssl",
                &format!("{request} -subj /CN={name} -keyout {name}.key -out {name}.crt {more}"),
            );
            let private = std::fs::Permissions::from_mode(0o600);
            std::fs::set_permissions(self.path(&format!("{name}.key")), private).unwrap();
        };
        let leaf = "-CA ours.crt -CAkey ours.key -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:localhost";
        [("ours", ""), ("other", ""), ("localhost", leaf), ("admin", leaf)]
            .iter()
            .for_each(|(name, more)| make(name, more));
        self.configure(
            "ssl = on\nssl_cert_file = '../localhost.crt'\nssl_key_file = '../localhost.key'\nssl_ca_file = '../ours.crt'",
        );
        let rules =
            "local all all trust\nhostssl template1 all all cert\nhostssl all all all scram-sha-256\n";
        std::fs::write(self.path("data/pg_hba.conf"), rules).unwrap();
        self.control("restart");
    }

    /// With the password in it.
    pub fn address(&self, user: &str) -> String {
        format!("postgres://{user}:{PASSWORD}@127.0.0.1:{}/postgres", self.port)
    }

    pub fn client(&self, user: &str) -> postgres::Client {
        let mut config = postgres::Config::new();
        config.host_path(self.folder.path()).port(self.port).user(user).dbname("postgres");
        config.connect(postgres::NoTls).unwrap()
    }

    #[track_caller]
    pub fn sql(&self, sql: &str) {
        self.client("admin").batch_execute(sql).unwrap();
    }

    /// Changes the tables as their owner could.
    #[track_caller]
    pub fn tamper(&self, sql: &str) {
        self.sql(&format!("SET session_replication_role = replica; {sql}"));
    }

    /// Zero before the first push.
    pub fn number(&self, sql: &str) -> i64 {
        match self.client("admin").query_one(sql, &[]) {
            Err(error) if error.code() == Some(&postgres::error::SqlState::UNDEFINED_TABLE) => 0,
            row => row.unwrap().get(0),
        }
    }

    pub fn rows(&self) -> i64 {
        self.number("SELECT count(*) FROM tribunal.parcels")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        drop(self.command("pg_ctl", "-D data --mode immediate stop").output());
    }
}
