use super::*;

#[test]
fn cases_travel_and_the_gate_fetches_only_its_own() {
    let (server, author) = (Server::start(), author(2));
    let address = server.address("admin");
    run(&author, "pull", &address).exits(0).says("0 new events");
    run(&author, "push", &address).exits(0).says("Sent 2 records");
    run(&author, "push", &address).exits(0).says("Sent 0 records");

    let runner = Room::clone_of(&author.repo);
    run(&runner, "gate HEAD --remote", &address).exits(0);
    assert_eq!(runner.recorded("frozen").len(), 1);
    run(&runner, "pull", &address).exits(0).says("of 1 record");
    assert_eq!(runner.events().len(), author.events().len());
    runner.run("replay").exits(0).says("Withheld by the sender");

    let shallow = Room::empty();
    shallow.git(&format!("clone -q --depth 2 file://{} .", author.repo.display()));
    run(&shallow, "gate HEAD --remote", &address).exits(2).says("?repository=NAME");
    run(&shallow, "gate HEAD --remote", &format!("{address}?repository=another")).exits(1);
    let name = author.git("rev-list --first-parent --max-parents=0 HEAD");
    run(&shallow, "gate HEAD --remote", &format!("{address}?repository={name}")).exits(0);

    run(&author, "push", &format!("{address}?repository=team/o%27ther")).exits(0).says("Sent 2 records");
    assert_eq!(server.number("SELECT max(seq) FROM tribunal.parcels WHERE repository = 'team/o''ther'"), 2);
}

#[test]
fn a_writer_can_only_add() {
    let (server, author) = (Server::start(), author(1));
    server.sql(&format!(
        "CREATE ROLE writer LOGIN PASSWORD '{PASSWORD}'; CREATE ROLE reader LOGIN PASSWORD '{PASSWORD}'"
    ));
    run(&author, "push", &server.address("writer")).exits(1).says("a role with CREATE");
    run(&author, "push", &server.address("admin")).exits(0);

    let manual = include_str!("../../../docs/sharing.md");
    server.sql(manual.split("```sql").nth(1).unwrap().split("```").next().unwrap());
    ship(&author);
    run(&author, "push", &server.address("reader")).exits(1).says("permission denied");
    run(&author, "push", &server.address("writer")).exits(0).says("Sent 1 record");
    run(&Room::clone_of(&author.repo), "gate HEAD --remote", &server.address("reader")).exits(0);

    for (user, refusal) in [("writer", "permission denied"), ("admin", "append-only")] {
        for sql in
            ["DELETE FROM tribunal.parcels", "UPDATE tribunal.parcels SET seq = 9", "TRUNCATE tribunal.trees"]
        {
            let error = server.client(user).batch_execute(sql).unwrap_err();
            assert!(error.as_db_error().unwrap().message().contains(refusal), "{user}: {sql}");
        }
    }
    // Neither a second copy, nor a row that is rolled back, nor a chosen number leaves a gap.
    let copy = |events: &str| {
        format!(
            "INSERT INTO tribunal.parcels (seq, repository, record, events, last, trees, parcel)
             SELECT 99, repository, record, {events}, last, trees, parcel FROM tribunal.parcels WHERE seq = 1"
        )
    };
    let attempts = format!("BEGIN; {}; ROLLBACK; {}; {}", copy("1"), copy("events"), copy("2"));
    server.client("writer").batch_execute(&attempts).unwrap();
    assert_eq!((server.rows(), server.number("SELECT max(seq) FROM tribunal.parcels")), (3, 3));
}

#[test]
fn a_rewind_is_noticed_even_after_others_have_pushed_over_it() {
    let (server, other, author) = (Server::start(), author(2), author(2));
    let address = server.address("admin") + "?repository=calc";
    run(&author, "push", &address).exits(0);
    let runner = Room::clone_of(&author.repo);
    run(&runner, "gate HEAD --remote", &address).exits(0);
    let all_notice = || {
        for (room, command) in [(&author, "push"), (&author, "pull"), (&runner, "gate HEAD --remote")] {
            run(room, command, &address).exits(1).says("was rewound").says("--reset");
        }
    };
    server.tamper("DELETE FROM tribunal.parcels WHERE seq = 2");
    all_notice();
    run(&other, "push", &address).exits(0);
    all_notice();
    server.sql("DROP SCHEMA tribunal CASCADE");
    all_notice();
    run(&author, "push --reset", &address).exits(0).says("Sent 2 records");
    run(&author, "pull", &address).exits(0);
}

#[test]
fn nothing_that_the_server_says_is_taken_on_trust() {
    let (server, author) = (Server::start(), author(2));
    let (address, runner) = (server.address("admin"), Room::clone_of(&author.repo));
    run(&author, "push", &address).exits(0);
    let parcel: Vec<u8> = server
        .client("admin")
        .query_one("SELECT parcel FROM tribunal.parcels WHERE seq = 2", &[])
        .unwrap()
        .get(0);
    let mut forged: serde_json::Value = serde_json::from_slice(&parcel).unwrap();
    forged["events"][3]["signatures"] = forged["events"][2]["signatures"].clone();
    for (parcel, refusal) in [
        (format!("convert_to('{forged}', 'UTF8')"), "signature does not match"),
        ("(SELECT parcel FROM tribunal.parcels WHERE seq = 1)".into(), "is not what its name says"),
    ] {
        server.tamper(&format!("UPDATE tribunal.parcels SET parcel = {parcel} WHERE seq = 2"));
        run(&runner, "pull", &address).exits(1).says(refusal);
        run(&runner, "gate HEAD --remote", &address).exits(1).says(refusal);
        assert_eq!(runner.events().len(), 0);
    }
    server.tamper("DELETE FROM tribunal.parcels WHERE seq = 1");
    run(&Room::clone_of(&author.repo), "pull", &address).exits(1).says("row 1 was removed or changed");
}

#[test]
fn a_database_that_format_1_filled_opens_whole_and_takes_more() {
    let (server, room) = (Server::start(), Room::released_team());
    server.sql(&String::from_utf8(released("team/postgres.sql.zst")).unwrap());
    let address = server.address("admin");
    run(&room, "pull", &address).exits(0).says("of 7 records");
    room.run("gate v1..v2").exits(0);
    room.write("NEWS", "Upgraded\n");
    room.commit("Upgrade");
    room.run("review --base HEAD~1 Upgrade").exits(0);
    room.git("push -q");
    run(&room, "push", &address).exits(0).says("Sent 1 record");
    assert_eq!(server.rows(), 8);
}

#[test]
fn the_owner_takes_what_was_erased_off_the_server_and_a_writer_is_told_to_ask() {
    let (server, author) = (Server::start(), author(1));
    let (address, secret) = (server.address("admin"), format!("after {}", author.git("rev-parse HEAD~1")));
    server.sql(&format!("CREATE ROLE writer LOGIN PASSWORD '{PASSWORD}'"));
    run(&author, "push", &address).exits(0);
    server.sql("GRANT USAGE ON SCHEMA tribunal TO writer; GRANT SELECT, INSERT ON ALL TABLES IN SCHEMA tribunal TO writer");
    let reader = Room::clone_of(&author.repo);
    run(&reader, "pull", &address).exits(0);
    let is_on_the_server = || {
        let rows = server.client("admin").query("SELECT parcel FROM tribunal.parcels", &[]).unwrap();
        rows.iter().any(|row| reveals(row.get(0), &secret))
    };

    author.feed("forget --reason Private", &secret).exits(0);
    run(&author, "push", &server.address("writer")).exits(1).says("as the role that owns its tables");
    assert!(is_on_the_server());
    run(&author, "push", &address).exits(0).says("out of 1 place");
    assert!(!is_on_the_server());
    run(&reader, "pull", &address).exits(0);
    assert!(server.client("admin").batch_execute("UPDATE tribunal.parcels SET parcel = ''").is_err());
    run(&Room::clone_of(&author.repo), "gate HEAD --remote", &address).exits(0);
}
