//! `report --from`, against a server that answers as it is told. `tests/system/dashboards/` asks the real one.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use crate::support::{
    Rig,
    endpoint::{Answer, Endpoint},
    faults::{assert_refuses, assert_runs, run},
};

type Asked = Arc<Mutex<Vec<BTreeMap<String, String>>>>;

/// It has records from `first` to `last`, and gives `rows` for each part of that time.
fn server(first: &'static str, last: &'static str, rows: &'static str) -> (Endpoint, Asked) {
    let asked = Asked::default();
    let seen = asked.clone();
    let endpoint = Endpoint::new(move |request| {
        let mut form: BTreeMap<String, String> = form_urlencoded::parse(&request.body).into_owned().collect();
        form.insert("head".into(), request.head.clone());
        let is_extent = form["query"].contains("min(_time)");
        seen.lock().unwrap().extend((!is_extent).then_some(form));
        Answer::Say(200, "", if is_extent { format!(r#"{{"first":"{first}","last":"{last}"}}"#) } else { rows.into() })
    });
    (endpoint, asked)
}

#[test]
fn the_rows_become_a_table_in_which_names_stay_text() {
    let rows = r#"{"user":"=cmd()\u001b[2J","claude_agent.cost_usd":"1.5","claude_agent.calls":"2","claude_agent.partial_calls":"NaN"}
        {"claude_agent.kind":"remainder","claude_agent.cost_usd":"0.25"}"#;
    let ((server, _), rig) = (server("2026-03-02T09:00:00Z", "2026-03-02T10:00:00Z", rows), Rig::new());
    let text = assert_runs(&rig, &["report", "--from", &server.url]);
    assert!(text.contains("The team spent $1.75") && text.contains("(none)") && !text.contains('\u{1b}'), "{text}");
    let csv = assert_runs(&rig, &["report", "--from", &server.url, "--format", "csv", "--user", "reader"]);
    assert!(csv.contains("'=cmd()") && !csv.contains("reader"), "{csv}");
    assert!(!rig.settings.state_dir.exists(), "it needs no store");
}

#[test]
fn names_and_pull_requests_are_found_as_in_a_local_report() {
    let rows = r#"{"claude_agent.agent_type":"(main)","claude_agent.pull_request":"acme/shop#12","claude_agent.cost_usd":"1"}
        {"claude_agent.agent_type":"Explore","vcs.ref.head.name":"fix","claude_agent.cost_usd":"2"}
        {"claude_agent.agent_type":"Plan","claude_agent.cost_usd":"4"}"#;
    let ((server, _), rig) = (server("2026-03-02T09:00:00Z", "2026-03-02T10:00:00Z", rows), Rig::new());
    for (filter, spent) in
        [("--pr 12", "$1.00"), ("--branch fix", "$2.00"), ("--agent-type main --agent-type plan", "$5.00")]
    {
        let args: Vec<&str> = ["report", "--from", &server.url].into_iter().chain(filter.split(' ')).collect();
        assert!(assert_runs(&rig, &args).contains(&format!("spent {spent}")), "{filter}");
    }
    assert_refuses(&rig, &["report", "--from", &server.url, "--by", "commit"], "do not name them");
}

#[test]
fn a_turn_is_one_row_also_with_an_earlier_sessions_agent() {
    let rows = r#"{"session.id":"new","claude_agent.cost_usd":"1"}
        {"session.id":"old","claude_agent.turn_session_id":"new","claude_agent.cost_usd":"2"}"#;
    let ((server, asked), rig) = (server("2026-03-02T09:00:00Z", "2026-03-02T10:00:00Z", rows), Rig::new());
    let csv = assert_runs(&rig, &["report", "--from", &server.url, "--by", "turn", "--format", "csv"]);
    assert!(csv.lines().count() == 2 && csv.contains(",new,") && csv.contains(",3.0,"), "{csv}");
    assert!(asked.lock().unwrap()[0]["query"].contains("claude_agent.turn_session_id"));
}

#[test]
fn a_missing_call_marks_the_cost_where_a_filter_leaves_out_the_remainder_that_holds_it() {
    let rows = r#"{"claude_agent.agent_type":"(main)","claude_agent.missing_calls":"1","claude_agent.cost_usd":"1"}"#;
    let ((server, _), rig) = (server("2026-03-02T09:00:00Z", "2026-03-02T10:00:00Z", rows), Rig::new());
    let is_marked = |filter: &[&str]| {
        assert_runs(&rig, &[&["report", "--from", &server.url], filter].concat()).contains("spent $1.00+?")
    };
    assert_eq!((is_marked(&[]), is_marked(&["--agent", "main"])), (false, true));
}

#[test]
fn why_gives_the_causes_and_the_types_of_token() {
    let rows = r#"{"claude_agent.cost_usd":"3","cause":"tools","detail":"mcp__db","cost_usd":"3","claude_agent.token_cost_usd.output":"3"}
        {"claude_agent.kind":"remainder","claude_agent.cost_usd":"1"}"#;
    let ((server, _), rig) = (server("2026-03-02T09:00:00Z", "2026-03-02T10:00:00Z", rows), Rig::new());
    let text = assert_runs(&rig, &["report", "--from", &server.url, "--why"]);
    for words in ["spent $4.00", "tools: mcp__db", "75%", "(unattributed)", "By type of token", "By MCP server"] {
        assert!(text.contains(words), "{words}: {text}");
    }
    let csv =
        assert_runs(&rig, &["report", "--from", &server.url, "--why", "--format", "csv", "--table", "mcp_servers"]);
    assert!(csv.contains("db,3"), "{csv}");
}

#[test]
fn a_teams_sum_fails_over_a_ceiling_and_where_it_cannot_be_trusted() {
    let incomplete =
        r#"{"claude_agent.cost_usd":"1","claude_agent.cost_incomplete":"true","claude_agent.missing_calls":"1"}"#;
    for (rows, code) in
        [(r#"{"claude_agent.cost_usd":"1"}"#, 0), (r#"{"claude_agent.cost_usd":"3"}"#, 3), (incomplete, 4), ("", 4)]
    {
        let ((server, _), rig) = (server("2026-03-02T09:00:00Z", "2026-03-02T10:00:00Z", rows), Rig::new());
        let output = rig.command().args(["report", "--from", &server.url, "--fail-over", "2"]).output().unwrap();
        assert_eq!(output.status.code(), Some(code), "{rows}");
    }
}

#[test]
fn days_are_asked_for_with_the_offset_on_each_side_of_a_clock_change() {
    let ((server, asked), rig) = (server("2026-03-27T09:00:00Z", "2026-03-30T09:00:00Z", ""), Rig::new());
    let mut command = rig.command();
    command.env("TZ", "CET-1CEST,M3.5.0,M10.5.0/3").args(["report", "--from", &server.url, "--by", "day"]);
    assert!(String::from_utf8(command.output().unwrap().stdout).unwrap().contains("no such records"));
    let [before, after] = &asked.lock().unwrap()[..] else { panic!("{asked:?}") };
    assert_eq!((&*before["end"], &*after["start"]), ("2026-03-29T00:59:59.999Z", "2026-03-29T01:00:00Z"));
    assert!(before["query"].contains("_time + 3600s") && after["query"].contains("_time + 7200s"));
}

#[test]
fn only_the_readers_token_is_sent_and_a_filter_stays_text() {
    let ((server, asked), mut rig) = (server("2026-03-02T09:00:00Z", "2026-03-02T10:00:00Z", ""), Rig::new());
    rig.configure("otlp.headers.X-Key = 'laptop'");
    rig.put("token", "\u{feff}reader\r\n");
    let flags = ["report", "--from", &server.url, "--from-token-file", "token", "--session", "\") | drop *"];
    assert_refuses(&rig, &flags, "the server has no session");
    let form = &asked.lock().unwrap()[0];
    assert!(form["head"].contains("Bearer reader\r\n") && !form["head"].contains("laptop"), "{form:?}");
    assert!(form["query"].contains(r#"session.id:i("\") | drop *"*)"#), "{form:?}");
}

#[test]
fn a_failure_names_its_cause_and_no_password() {
    let answers = [
        (Answer::Say(401, "", String::new()), "give a reader's token"),
        (Answer::Say(200, "content-type: text/html\r\n", "<h1>Sign in</h1>".into()), "the address of VictoriaLogs"),
        (Answer::Say(503, "", "a storage node is down".into()), "a storage node is down"),
        (Answer::HangUp, "cannot read the records from http://127.0.0.1"),
    ];
    for (answer, words) in answers {
        let server = Endpoint::new(move |_| answer.clone());
        let url = server.url.replace("//", "//ann:hunter2@");
        let (succeeded, said) = run(&Rig::new(), &["report", "--from", &url]);
        assert!(!succeeded && said.contains(words) && !said.contains("hunter2"), "{said}");
    }
}
