use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::*;

/// Two cases: the lines of their bundle, and a clone that has neither.
fn exported() -> (Room, Vec<String>, Room) {
    let (sender, origin) = team(&[]);
    ship(&sender, "first");
    ship(&sender, "second");
    let lines = sender.run("export --format bundle").exits(0).stdout.lines().map(String::from).collect();
    (sender, lines, Room::clone_of(&origin))
}

fn import(room: &Room, lines: &[String]) -> Ran {
    room.put("cases.bundle", lines.join("\n"));
    room.run("import ../cases.bundle")
}

#[test]
fn a_bundle_is_taken_in_once() {
    let (sender, lines, receiver) = exported();
    import(&receiver, &lines).exits(0).says("of 2 records");
    import(&receiver, &lines).exits(0).says("0 new events");
    assert_eq!(receiver.events(), sender.events());
    receiver.run("replay").exits(0);
}

#[test]
fn a_bundle_with_any_fault_stores_nothing() {
    let (_sender, lines, receiver) = exported();
    let with_second = |change: &dyn Fn(&mut Value)| {
        let mut parcel: Value = serde_json::from_str(&lines[2]).unwrap();
        change(&mut parcel);
        [lines[0].clone(), lines[1].clone(), parcel.to_string()]
    };
    let reworded = with_second(&|parcel| {
        let payload = &mut parcel["events"][0]["payload"];
        let body = String::from_utf8(BASE64_STANDARD.decode(payload.as_str().unwrap()).unwrap()).unwrap();
        *payload = BASE64_STANDARD.encode(body.replace("sh test.sh", "sh none.sh")).into();
    });
    import(&receiver, &reworded).exits(1).says("signature does not match").says("nothing was imported");
    let gap = with_second(&|parcel| drop(parcel["events"].as_array_mut().unwrap().remove(2)));
    import(&receiver, &gap).exits(1).says("nothing was imported");

    import(&receiver, &lines[..2]).exits(2).says("record 2 of 2").says("cut short");
    let mid_line = [lines[0].clone(), lines[1].clone(), lines[2][..500].into()];
    import(&receiver, &mid_line).exits(2).says("cut short");
    import(&receiver, &lines[1..]).exits(2).says("not a tribunal bundle");
    assert_eq!(receiver.events().len(), 0);
    import(&receiver, &lines).exits(0);
}

#[test]
fn what_was_withheld_can_follow_later() {
    let (sender, lines, receiver) = exported();
    import(&receiver, &lines).exits(0);
    receiver.run("replay").exits(0).says("Withheld by the sender");
    receiver.put("all.bundle", sender.run("export --format bundle --everything").exits(0).stdout);
    receiver.run("import ../all.bundle").exits(0);
    assert!(!receiver.run("replay").exits(0).stdout.contains("Withheld"));
}
