//! The tool by which a seat tries a script. The five CLIs call it in `tests/outside`.

use serde_json::json;

use crate::room::*;

/// The adversary runs `script`, and approves with what that printed as its summary.
fn says_after(room: &Room, flags: &str, script: &str) -> String {
    let answer = review(9).with("summary", "SAID".into()).to_string();
    let (before, after) = answer.split_once("SAID").unwrap();
    room.script(
        "adversary.review",
        &format!("said=$({{ {script}; }} | tr '\\n\"\\\\' '   ')\nprintf %s '{before}' \"$said\" '{after}'"),
    );
    let outcome = room.run(&format!("--json {flags} review --case ../case.toml")).exits(0).json();
    outcome["seats"][2]["summary"].as_str().unwrap().into()
}

#[test]
fn a_script_runs_on_a_fresh_copy_of_either_tree_with_no_key() {
    for wall in Room::new().walls() {
        let mut room = Room::new();
        room.set("MODEL_API_KEY", "dummy-key-0123456789");
        room.write("calc.sh", SOUND);
        let script = "echo \"key=$MODEL_API_KEY$TRIBUNAL_TRY\"; grep -c double calc.sh; rm calc.sh; exit 3";
        let said = says_after(
            &room,
            &format!("--wall {wall}"),
            &format!("for on in '' '' --base; do echo '{script}' | $TRIBUNAL_TRY $on; done"),
        );
        let expected = [1, 1, 0].map(|count| format!("It exited with 3. It printed: key= {count}")).join(" ");
        assert_eq!(said.trim(), expected);
    }
}

#[test]
fn the_server_speaks_mcp() {
    let room = Room::new();
    room.write("calc.sh", SOUND);
    let request = |id: u8, method: &str, params| json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params });
    let requests = [
        request(1, "initialize", json!({ "protocolVersion": "2025-03-26" })),
        json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }),
        request(2, "tools/list", json!({})),
        request(
            3,
            "tools/call",
            json!({ "name": "try_script", "arguments": { "script": ". ./calc.sh; double 21" } }),
        ),
        request(4, "resources/list", json!({})),
    ];
    let lines = requests.map(|request| format!("echo '{request}'")).join("; ");
    let said = says_after(&room, "", &format!("{{ {lines}; }} | $TRIBUNAL_MCP"));
    assert_eq!(said.matches("jsonrpc").count(), 4, "{said}");
    assert!(
        ["2025-03-26", "try_script", "n42", "-32601"].iter().all(|word| said.contains(word))
            && !said.contains("search"),
        "{said}"
    );
}

#[test]
fn lenses_runs_nothing() {
    let room = Room::new();
    room.write("calc.sh", SOUND);
    room.case(&format!("protocol = 'lenses'\n{}", room.seats("correctness security refuter:refuter")));
    room.script("review", &format!("[ -z \"$TRIBUNAL_TRY\" ] || exit 9\n{}", printing(&review(9))));
    assert_eq!(room.review(3)["seats"][0]["faults"], json!([]));
    assert!(!room.packets("security", "review")[0]["prompt"].as_str().unwrap().contains("try_script"));
}
