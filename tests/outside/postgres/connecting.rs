use std::os::unix::fs::PermissionsExt;

use super::*;

#[test]
fn the_password_comes_from_the_variables_or_the_password_file() {
    let (server, mut room) = (Server::start(), author(0));
    let wrong = server.address("admin").replace(PASSWORD, &format!("not-{PASSWORD}"));
    run(&room, "pull", &wrong).exits(1).says("password authentication failed");
    run(&room, "pull", &(server.address("admin") + "-not-here")).exits(1).says("make the database first");
    for (name, value) in
        [("PGPORT", &*server.port.to_string()), ("PGUSER", "admin"), ("PGDATABASE", "postgres")]
    {
        room.set(name, value);
    }
    run(&room, "pull", &format!("postgresql://?host={}", server.path("").display())).exits(0);

    room.set("PGHOST", "127.0.0.1");
    let lines = format!("*:*:*:another:wrong\n127.0.0.1:{}:*:admin:{PASSWORD}\n", server.port);
    let file = room.put("home/.pgpass", lines);
    run(&room, "pull", "postgres://").exits(1).says("PGPASSWORD or ~/.pgpass");
    std::fs::set_permissions(&file, std::fs::Permissions::from_mode(0o600)).unwrap();
    run(&room, "pull", "postgres://").exits(0);
    std::fs::remove_file(file).unwrap();
    room.set("PGPASSWORD", PASSWORD);
    run(&room, "pull", "postgres://").exits(0);
}

#[test]
fn tls_is_as_strict_as_the_address_asks() {
    let (server, room) = (Server::start(), author(0));
    let pull = |host: &str, query: &str| {
        let query = query.replace("FILES", &server.path("").display().to_string());
        run(&room, "pull", &format!("{}?{query}", server.address("admin").replace("127.0.0.1", host)))
    };
    pull("localhost", "sslmode=require").exits(1).says("does not support TLS");
    // 127.1 is loopback too, but is not written as tribunal knows it, so it stands in for a distant server.
    pull("127.1", "").exits(1).says("does not support TLS");
    pull("127.1", "sslmode=disable").exits(0);

    server.require_tls();
    pull("localhost", "sslmode=disable").exits(1).says("no encryption");
    pull("localhost", "").exits(0);
    pull("localhost", "sslmode=require&channel_binding=require").exits(0);
    pull("localhost", "sslrootcert=FILES/ours.crt").exits(0);
    pull("127.0.0.1", "sslmode=verify-ca&sslrootcert=FILES/ours.crt").exits(0);
    pull("127.0.0.1", "sslrootcert=FILES/ours.crt").exits(1).says("not valid for name");
    pull("localhost", "sslmode=verify-full").exits(1).says("UnknownIssuer");
    for mode in ["require", "verify-ca", "verify-full"] {
        pull("localhost", &format!("sslmode={mode}&sslrootcert=FILES/other.crt"))
            .exits(1)
            .says("UnknownIssuer");
    }
    pull("localhost", "sslrootcert=FILES/missing.crt").exits(2).says("missing.crt");
    pull("localhost", "sslmode=verify").exits(2).says("no such `sslmode`");
    pull("localhost", "dbname=template1").exits(1).says("client certificate");
    pull("localhost", "dbname=template1&sslcert=FILES/admin.crt&sslkey=FILES/admin.key").exits(0);
}

#[test]
fn a_server_that_is_down_is_a_clear_error_and_local_work_goes_on() {
    let (server, room) = (Server::start(), author(1));
    server.control("stop");
    for command in ["push", "pull", "gate HEAD --remote"] {
        run(&room, command, &server.address("admin"))
            .exits(1)
            .says("cannot reach")
            .says("local work goes on");
    }
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("postgres://admin@{}/postgres?connect_timeout=1", silent.local_addr().unwrap());
    run(&room, "push", &address).exits(1).says("did not answer in 1s");
    ship(&room);
    room.run("gate HEAD~2..HEAD").exits(0);
    server.control("start");
    run(&room, "push", &server.address("admin")).exits(0).says("Sent 2 records");
}
