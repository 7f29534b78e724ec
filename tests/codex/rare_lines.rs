//! Lines that no recording has, in the shape that Codex's source gives them.

use std::cell::{Cell, RefCell};

use claude_agent_exporter::{
    engine::surroundings::take_processes,
    model::{
        tree::{Detail, Liveness, Process, Status},
        units::Time,
    },
};
use serde_json::{Value, json};

use crate::support::{Rig, Write, codex, faults::assert_runs, following::long_after};

/// Files of 0.125, in which each line is written a second after the one before.
#[derive(Default)]
struct Files {
    writes: RefCell<Vec<Write>>,
    seconds: Cell<i64>,
}

struct Thread<'f> {
    files: &'f Files,
    id: String,
}

impl Files {
    fn now(&self) -> Time {
        Time(1_776_679_200_000 + 1000 * self.seconds.replace(self.seconds.get() + 1))
    }

    fn id(&self) -> String {
        let now = self.now().0;
        format!("{:08x}-{:04x}-7000-8000-000000000000", now >> 16, now & 0xffff)
    }

    fn thread(&self, mut meta: Value) -> Thread<'_> {
        let thread = Thread { files: self, id: self.id() };
        (meta["id"], meta["cli_version"]) = (json!(thread.id), json!("0.125.0"));
        meta.as_object_mut().unwrap().entry("cwd").or_insert(json!("/home/dev/shop"));
        thread.line("session_meta", meta).begin();
        thread
    }

    fn rig(&self) -> (Rig, Time) {
        (codex::rig(&self.writes.borrow()), long_after(&self.writes.borrow()))
    }

    fn report(&self) -> Value {
        let (rig, now) = self.rig();
        rig.report(now)
    }
}

impl Thread<'_> {
    fn line(&self, kind: &str, payload: Value) -> &Self {
        let (time, name) = (self.files.now(), format!("sessions/rollout-2026-04-20T10-00-00-{}.jsonl", self.id));
        let line = json!({"timestamp": time.to_string(), "type": kind, "payload": payload});
        let write = Write { path: codex::in_folder(name), bytes: format!("{line}\n").into(), time, replace: false };
        self.files.writes.borrow_mut().push(write);
        self
    }

    fn begin(&self) -> &Self {
        self.line("event_msg", json!({"type": "task_started", "turn_id": self.files.id()}));
        self.line("turn_context", json!({"model": "gpt-6.1-sol"}));
        self.line("event_msg", json!({"type": "user_message", "message": "Go."}))
    }

    /// It costs $0.20 at the standard tier.
    fn call(&self) -> &Self {
        let (last, total) = (json!({"input_tokens": 100_000}), json!({"input_tokens": self.files.seconds.get()}));
        let info = json!({"last_token_usage": last, "total_token_usage": total});
        self.line("event_msg", json!({"type": "token_count", "info": info}))
    }

    /// `meanwhile` gives its output.
    fn tool(&self, name: &str, input: Value, meanwhile: impl FnOnce() -> String) -> &Self {
        let id = self.files.id();
        let call = json!({"type": "function_call", "name": name, "arguments": input.to_string(), "call_id": id});
        self.line("response_item", call).call();
        self.line("response_item", json!({"type": "function_call_output", "call_id": id, "output": meanwhile()}))
    }

    fn end(&self) -> &Self {
        self.call().line("event_msg", json!({"type": "task_complete"}))
    }
}

#[test]
fn each_service_tier_has_its_price() {
    for (tier, cost, is_marked) in [("flex", 0.1, false), ("ultrafast", 1.2, false), ("warp", 0.2, true)] {
        let (files, settings) = (Files::default(), json!({"service_tier": tier}));
        let applied = json!({"type": "thread_settings_applied", "thread_settings": settings});
        files.thread(json!({})).line("event_msg", applied).end();
        let totals = files.report()["totals"].take();
        assert_eq!((&totals["cost_usd"], &totals["incomplete"]), (&json!(cost), &json!(is_marked)), "{tier}");
    }
}

#[test]
fn a_session_whose_checkout_is_gone_has_the_repository_that_codex_noted() {
    let files = Files::default();
    files.thread(json!({"git": {"repository_url": "https://ann:secret@github.com/acme/shop.git"}})).end();
    let (rig, now) = files.rig();
    assert_eq!(rig.trees(now)[0].sessions.raw[0].repository.as_deref(), Some("github.com/acme/shop"));
}

#[test]
fn the_workers_of_all_jobs_are_agents_of_one_type() {
    let files = Files::default();
    let main = files.thread(json!({}));
    for job in ["one", "other"] {
        main.tool("spawn_agents_on_csv", json!({"csv_path": job}), || {
            files.thread(json!({"source": {"subagent": {"other": format!("agent_job:{job}")}}})).end();
            json!({"job_id": job}).to_string()
        });
    }
    main.end();
    let report = files.report();
    assert_eq!(["sessions", "turns"].map(|list| report[list].as_array().unwrap().len()), [1, 1]);
    let types: Vec<_> = report["agents"].as_array().unwrap().iter().map(|agent| &agent["type"]).collect();
    assert_eq!(types, ["agent_job"; 2]);
}

#[test]
fn sessions_that_ran_the_same_command_keep_their_agents_apart() {
    for (other_directory, families) in [("/home/dev/shop", 1), ("/home/dev/blog", 2)] {
        let files = Files::default();
        let [(first, own), _] = ["/home/dev/shop", other_directory].map(|directory| {
            let (main, mut agent) = (files.thread(json!({"cwd": directory})), String::new());
            let spawn = json!({"thread_spawn": {"parent_thread_id": main.id, "agent_path": "/root/critic"}});
            main.tool("exec_command", json!({"cmd": "pwd"}), String::new).tool("spawn_agent", json!({}), || {
                agent.clone_from(&files.thread(json!({"cwd": directory, "source": {"subagent": spawn}})).end().id);
                json!({"task_name": "/root/critic"}).to_string()
            });
            main.end();
            (main, agent)
        });
        first.begin().tool("send_message", json!({"target": "critic", "message": "Hint"}), String::new).end();
        let (rig, now) = files.rig();
        assert_eq!(rig.trees(now).len(), families);
        assert_eq!(files.report()["messages"].as_array().unwrap().last().unwrap()["to"], own);
    }
}

#[test]
fn a_report_on_codex_alone_gives_no_advice_about_claude_code() {
    let files = Files::default();
    let title = json!({"id": files.thread(json!({})).end().id, "thread_name": "A title"});
    let (rig, _) = files.rig();
    rig.put(".codex/session_index.jsonl", format!("{title}\n"));
    let said = assert_runs(&rig, &["report"]);
    assert!(said.contains("side calls missing") && !said.contains("plugin"), "{said}");
}

#[test]
fn a_script_that_is_run_again_and_again_is_a_repeat_and_waiting_is_not() {
    for (tool, input, repeats) in [
        ("exec", json!("await tools.exec_command({cmd: 'ls'})"), 3),
        ("exec", json!(r#"text(await tools.write_stdin({session_id: 7, chars: ""}))"#), 0),
        ("wait_agent", json!({"timeout_ms": 30_000}), 0),
        ("write_stdin", json!({"session_id": 7, "chars": ""}), 0),
        ("write_stdin", json!({"session_id": 7, "chars": "y"}), 3),
    ] {
        let files = Files::default();
        let main = files.thread(json!({}));
        for _ in 0..3 {
            main.tool(tool, input.clone(), || {
                let item = json!({"type": "CommandExecution", "id": files.id(), "command": ["ls"]});
                (tool == "exec").then(|| main.line("event_msg", json!({"type": "item_completed", "item": item})));
                String::new()
            });
        }
        let (rig, now) = files.rig();
        let tree = &rig.trees(now)[0];
        assert_eq!(tree.repeated_tool_calls(&tree.turns.raw[0].work), repeats, "{input}");
    }
}

#[test]
fn a_noted_death_holds_for_a_reader_that_cannot_see_the_locks() {
    let files = Files::default();
    let session = files.thread(json!({})).call().id.as_str().into();
    let status = files.rig().0.look(files.now(), |history| {
        let gone = Process { session, started: Time(0), liveness: Liveness::Gone };
        for process in [gone.clone(), Process { liveness: Liveness::Unknown, ..gone }] {
            take_processes(&mut history.context, Some(history.store), vec![process]).unwrap();
        }
        history.tree(history.store.all_families().unwrap()[0].id, Detail::Figures).unwrap().turns.raw[0].work.status
    });
    assert_eq!(status, Status::Abandoned);
}
