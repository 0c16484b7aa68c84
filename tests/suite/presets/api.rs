//! `agent = "api"` against a scripted endpoint.

use super::server::{Request, Response, Server};
use super::*;

fn completion(message: Value) -> Option<Response> {
    let usage = json!({ "prompt_tokens": 10, "completion_tokens": 1 });
    Some(Response::json(
        200,
        &json!({ "model": "qwen-7b", "choices": [{ "message": message }], "usage": usage }),
    ))
}

fn saying(text: &str) -> Option<Response> {
    completion(json!({ "role": "assistant", "content": text }))
}

fn is_first(request: &Request) -> bool {
    request.body["messages"].as_array().unwrap().len() == 1
}

fn seat_at(room: &Room, server: &Server, more: &str) {
    room.case(&one_seat(room, &format!("agent = 'api', model = 'qwen', url = '{}/v1'{more}", server.url)));
}

#[test]
fn its_tools_read_the_workspace_and_nothing_else() {
    let room = changed();
    // The wall lets this be read, so only the tools' own bounds keep it out.
    let outside = room.put("tools/outside.txt", "beyond the workspace");
    std::os::unix::fs::symlink(&outside, room.repo.join("link")).unwrap();
    room.write("long.txt", "a line of some length\n".repeat(3000));
    room.commit("Add");
    let calls = [
        ("list", json!({})),
        ("read", json!({ "path": ".tribunal/change.diff" })),
        ("search", json!({ "pattern": "double|beyond", "path": "." })),
        ("read", json!({ "path": "long.txt" })),
        ("read", json!({ "path": "long.txt", "from": 3000 })),
        ("read", json!({ "path": outside })),
        ("read", json!({ "path": "link" })),
        ("list", json!({ "path": ".." })),
        ("search", json!({ "pattern": "(" })),
        ("write", json!({})),
    ];
    let calls = calls.map(
        |(name, input)| json!({ "id": name, "function": { "name": name, "arguments": input.to_string() } }),
    );
    let server = Server::start(move |request| match is_first(request) {
        true => completion(json!({ "role": "assistant", "tool_calls": calls })),
        false => saying(&format!("Here it is:\n```json\n{}\n```", review(9))),
    });
    seat_at(&room, &server, "");
    let outcome = room.review(0);
    let usage = usage_of(&outcome, "model");
    assert_eq!((&usage["input_tokens"], &usage["model"]), (&json!(20), &json!("qwen-7b")));
    assert_eq!(outcome["seats"][0]["family"], "alibaba");

    let request = &server.requests()[1];
    assert_eq!((&*request.method, &*request.path), ("POST", "/v1/chat/completions"));
    let messages = &request.body["messages"].as_array().unwrap()[2..];
    let results: Vec<&str> = messages.iter().map(|message| message["content"].as_str().unwrap()).collect();
    assert_eq!(results[0], ".tribunal/change.diff\ncalc.sh\nlong.txt\ntest.sh\n");
    assert!(results[1].contains("+double() {") && results[2].contains("calc.sh:4:double() {"));
    assert!(results[3].contains("There is more") && results[4] == "3000\ta line of some length\n");
    assert_eq!(results[5..8], ["Error: that is outside the working folder"; 3]);
    assert!(results[8..].iter().all(|result| result.starts_with("Error: ")));
    assert!(!results.concat().contains("beyond the workspace"));
}

#[test]
fn a_key_is_sent_only_where_the_seat_names_it() {
    for (more, header) in [("", None), (", env = ['LOCAL_KEY']", Some(format!("Bearer {KEY}")))] {
        let mut room = changed();
        room.set("OPENAI_API_KEY", "dummy-for-another-service");
        room.set("LOCAL_KEY", KEY);
        let server = Server::start(|_| saying(&review(9).to_string()));
        seat_at(&room, &server, more);
        room.review(0);
        assert_eq!(server.requests()[0].headers.get("authorization"), header.as_ref());
    }
}

#[test]
fn a_refusal_or_a_server_that_is_down_is_an_interruption() {
    for (status, words) in
        [(Some(401), "the seat's `env`"), (Some(503), "service down"), (None, "could not reach")]
    {
        let room = changed();
        let server =
            Server::start(move |_| Some(Response::json(status?, &json!({ "error": { "message": "No" } }))));
        seat_at(&room, &server, "");
        room.run("review --case ../case.toml").exits(1).says(words);
        assert_eq!((server.requests().len(), &room.run("--json show").json()["verdict"]), (1, &Value::Null));
    }
}

#[test]
fn a_model_that_only_talks_is_asked_once_more_and_then_loses_its_try() {
    let room = changed();
    let server = Server::start(|_| saying("It all looks fine."));
    seat_at(&room, &server, "");
    room.review(6);
    let choices: Vec<Value> =
        server.requests().iter().map(|request| request.body["tool_choice"].clone()).collect();
    assert_eq!(json!(choices), json!([null, "none", null, "none"]));
}
