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
    request.body["messages"].as_array().unwrap().len() == 2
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
    let messages = &request.body["messages"].as_array().unwrap()[3..];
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
        seat_at(&room, &server, ", timeout = '3s'");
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

fn reading(path: &str) -> Option<Response> {
    let call = json!({ "id": "1", "function": { "name": "read", "arguments": { "path": path } } });
    completion(json!({ "role": "assistant", "tool_calls": [call] }))
}

#[test]
fn an_outage_is_waited_out_as_the_server_asks_and_the_conversation_goes_on() {
    let (room, refused) = (changed(), std::sync::Once::new());
    let server = Server::start(move |request| {
        let mut response =
            if is_first(request) { reading("calc.sh") } else { saying(&review(9).to_string()) };
        if !is_first(request) {
            refused.call_once(|| {
                response = Some(Response { retry_after: Some(1), ..Response::json(429, &json!({})) })
            });
        }
        response
    });
    seat_at(&room, &server, "");
    let outcome = room.run("--json review --case ../case.toml").exits(0).says("Trying again in 1 s").json();
    let requests = server.requests();
    assert_eq!((requests.len(), &requests[1].body), (3, &requests[2].body));
    assert_eq!(
        (&usage_of(&outcome, "model")["input_tokens"], &outcome["interruptions"]),
        (&json!(20), &json!([]))
    );
}

#[test]
fn an_error_is_found_in_any_wrapping() {
    for (status, body) in [
        (
            200,
            json!({ "error": { "code": 402, "message": "Provider error", "metadata": { "raw": "Pay up" } } }),
        ),
        (
            200,
            json!({ "choices": [{ "message": { "content": "" }, "error": { "code": 403, "message": "Pay up" } }] }),
        ),
        (400, json!([{ "error": { "code": 400, "message": "Pay up" } }])),
        (400, json!({ "object": "error", "message": "Pay up" })),
        (422, json!({ "detail": "Pay up" })),
        (400, json!({ "error": "Pay up" })),
        (400, json!("Pay up")),
    ] {
        let room = changed();
        let server = Server::start(move |_| Some(Response::json(status, &body)));
        seat_at(&room, &server, "");
        room.run("review --case ../case.toml").exits(1).says("Pay up");
        assert_eq!(room.run("--json show").json()["verdict"], Value::Null);
    }
}

#[test]
fn thoughts_are_no_answer_and_content_may_be_a_list() {
    let (draft, answer) = (review(2).to_string(), review(9).to_string());
    for content in [
        json!(format!("<think>Perhaps {draft}</think>{answer}")),
        json!([{ "type": "thinking", "text": draft }, { "type": "text", "text": answer }]),
    ] {
        let room = changed();
        let server = Server::start(move |_| completion(json!({ "role": "assistant", "content": content })));
        seat_at(&room, &server, "");
        room.review(0);
    }
}

#[test]
fn a_reply_that_was_cut_off_is_never_a_review() {
    let room = changed();
    let choice = json!({ "message": { "content": review(9).to_string() }, "finish_reason": "length" });
    let server = Server::start(move |_| Some(Response::json(200, &json!({ "choices": [choice] }))));
    seat_at(&room, &server, "");
    room.run("review --case ../case.toml").exits(6).says("cut off");
}

#[test]
fn a_model_that_takes_tools_only_at_the_responses_api_is_asked_there() {
    let room = changed();
    let server = Server::start(|request| {
        let output = match request.body["input"].as_array().map(Vec::len) {
            None => {
                return Some(Response::json(
                    400,
                    &json!({ "error": { "message": "For tools, use /v1/responses" } }),
                ));
            }
            Some(2) => json!([
                { "type": "reasoning", "id": "rs_1" },
                { "type": "function_call", "id": "fc_1", "call_id": "1", "name": "read", "arguments": "{\"path\": \"calc.sh\"}" },
            ]),
            _ => {
                json!([{ "type": "message", "content": [{ "type": "output_text", "text": review(9).to_string() }] }])
            }
        };
        Some(Response::json(200, &json!({ "output": output, "error": null, "usage": { "input_tokens": 7 } })))
    });
    seat_at(&room, &server, ", request = { reasoning = { effort = 'high' }, temperature = 0.5 }");
    let outcome = room.review(0);
    let (usage, last) = (usage_of(&outcome, "model"), server.requests().pop().unwrap());
    assert_eq!((&usage["effort"], &usage["input_tokens"]), (&json!("high"), &json!(14)));
    assert_eq!(
        (&*last.path, &last.body["temperature"], &last.body["store"]),
        ("/v1/responses", &json!(0.5), &json!(false))
    );
    let sent = &last.body["input"];
    assert!(
        sent[2]["id"].is_null()
            && sent[3]["call_id"] == "1"
            && sent[3]["output"].as_str().unwrap().contains("double"),
        "{sent}"
    );
}

#[test]
fn in_a_small_context_results_give_way_and_the_brief_never_does() {
    for (room_for, code) in [(30_000, 0), (100, 1)] {
        let room = changed();
        room.write("long.txt", "a line of some length\n".repeat(3000));
        room.git("add long.txt");
        room.git("commit -qm Long");
        room.git("branch -f main");
        let server = Server::start(move |request| match request.body.to_string().len() > room_for {
            true => Some(Response::json(
                400,
                &json!({ "error": { "message": "This exceeds the maximum context length" } }),
            )),
            false if is_first(request) => reading("long.txt"),
            false => saying(&review(9).to_string()),
        });
        seat_at(&room, &server, "");
        room.run("review --case ../case.toml").exits(code).says(if code == 0 {
            "SHIP"
        } else {
            "does not fit the model"
        });
        let briefs: Vec<Value> =
            server.requests().iter().map(|request| request.body["messages"][0].clone()).collect();
        assert!(briefs.iter().all(|brief| *brief == briefs[0] && brief["role"] == "system"));
    }
}

#[test]
fn a_server_that_silently_cuts_the_brief_gives_no_review() {
    let room = changed();
    room.write("long.sh", "echo a line of some length\n".repeat(1000));
    let reply = json!({ "choices": [{ "message": { "content": review(9).to_string() } }], "usage": { "prompt_tokens": 4096 } });
    let server = Server::start(move |_| Some(Response::json(200, &reply)));
    seat_at(&room, &server, "");
    room.run("review --case ../case.toml").exits(1).says("read only 4096 tokens");
}
