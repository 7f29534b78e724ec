//! Agents, teammates and workflows that are known only from what their parent was told.

use claude_agent_exporter::{
    model::tree::{Detail, Owner, Tree},
    view::{Excerpt, Reader, Round, WorkDetails},
};
use serde_json::{Value, json};

use crate::support::{
    Conversation, OPUS, Rig, Usage,
    outline::{outline, prompted, report, scrape},
};

fn launch(main: &Conversation, agent: &str) {
    let tool = main.begin_tool("Task", json!({"subagent_type": "Plan", "prompt": "SECRET"}));
    main.result(&tool, json!({"toolUseResult": {"status": "async_launched", "agentId": agent}}));
}

fn with_tree<T>(main: &Conversation, look: impl FnOnce(&Tree, &mut Reader) -> T) -> T {
    Rig::holding(&main.story.writes()).look(main.story.after(7200), |history| {
        let tree = history.tree(history.store.all_families().unwrap()[0].id, Detail::Full).unwrap();
        look(&tree, &mut Reader::new(history.store))
    })
}

/// Each round's status, seconds, whether its end is unknown, and its answer. None has a pause.
fn rounds(main: &Conversation) -> Vec<(&'static str, u64, bool, Option<String>)> {
    with_tree(main, |tree, reader| {
        let each = tree.rounds.iter().map(|round| {
            let shown = Round::of(tree, round);
            assert_eq!(shown.work.pauses, []);
            let answer = WorkDetails::of(tree, tree.owner_with(round.work.key).unwrap(), 0..0, reader).answer;
            (shown.status.name(), round.work.duration().as_secs(), shown.end_unknown, answer)
        });
        each.collect()
    })
}

#[test]
fn an_agent_known_from_its_echo_lasts_until_its_result_has_that_as_its_answer_and_was_not_free() {
    let main = prompted();
    let tool = main.begin_tool("Agent", json!({"subagent_type": "Plan", "prompt": "Plan it."}));
    let task = main.stamped(json!({"type": "user", "message": {"content": "Plan it."}}));
    let data = json!({"type": "agent_progress", "agentId": "a4", "message": task});
    main.line(json!({"type": "progress", "parentToolUseID": tool, "data": data})).wait(90);
    main.result(&tool, json!({"content": "A plan.", "toolUseResult": {"status": "completed", "agentId": "a4"}}))
        .answer();
    assert_eq!(rounds(&main), [("completed", 90, false, Some("A plan.".into()))]);
    let report = report(&main);
    assert_eq!([&report["agents"][0]["incomplete"], &report["totals"]["incomplete"]], [true, true]);
}

#[test]
fn the_result_of_task_stop_or_task_output_or_an_old_notification_tells_how_an_agent_ended() {
    let main = prompted();
    ["a1", "a2", "a3", "a4"].into_iter().for_each(|agent| launch(&main, agent));
    main.wait(70).tool("TaskStop", json!({}), json!({"toolUseResult": {"task_id": "a1", "task_type": "local_agent"}}));
    for (agent, status) in [("a2", "completed"), ("a4", "running")] {
        let task = json!({"task_id": agent, "task_type": "local_agent", "status": status});
        main.tool("TaskOutput", json!({}), json!({"content": "A plan.", "toolUseResult": {"task": task}}));
    }
    let notice =
        "<agent-notification><agent-id>a3</agent-id><status>failed</status><summary>No.</summary></agent-notification>";
    main.line(json!({"type": "queue-operation", "operation": "enqueue", "content": notice})).answer();
    let expected = [
        ("stopped", 70, false, None),
        ("completed", 70, false, Some("A plan.".into())),
        ("failed", 70, false, Some("No.".into())),
        ("abandoned", 0, true, None),
    ];
    assert_eq!(rounds(&main), expected);
}

#[test]
fn an_agent_that_the_user_interrupted_in_an_older_release_did_not_fail() {
    for text in ["The user doesn't want to proceed with this tool use.", "[Request interrupted by user for tool use]"] {
        let main = prompted();
        let tool = main.begin_tool("Agent", json!({"subagent_type": "Plan", "prompt": "SECRET"}));
        main.line(
            json!({"type": "progress", "parentToolUseID": tool, "data": {"type": "agent_progress", "agentId": "a3"}}),
        );
        main.result(&tool, json!({"is_error": true, "content": text})).interrupt();
        assert_eq!(outline(&main), "turn 1 (prompt) stopped, 1 call\n  Plan 1 (spawn) stopped, 0 calls");
    }
}

fn mail(from: &str, body: &str) -> String {
    format!("<teammate-message teammate_id=\"{from}\">\n{body}\n</teammate-message>\n\n")
}

#[test]
fn a_teammate_works_until_it_says_that_it_is_idle_and_all_that_it_sent_is_kept() {
    let main = prompted();
    for name in ["planner", "tester", "silent"] {
        let spawned = json!({"status": "teammate_spawned", "agent_id": format!("{name}@cart")});
        main.tool("Agent", json!({"name": name, "prompt": "SECRET"}), json!({"toolUseResult": spawned}));
    }
    let idle = |time| json!({"type": "idle_notification", "timestamp": format!("{time}")}).to_string();
    let first_idle = idle(main.answer().wait(100).story.now());
    let arrivals = [mail("planner", "Planned."), mail("planner", &first_idle), mail("tester", "Red.")].concat();
    main.wait(20).hear(&arrivals, json!({}));
    main.tool(
        "SendMessage",
        json!({"to": "planner", "message": "Again."}),
        json!({"toolUseResult": {"success": true}}),
    );
    let second_idle = idle(main.answer().wait(30).story.now());
    main.hear(&mail("planner", &second_idle), json!({})).answer().fork_session().prompt().answer();

    let expected = [
        ("completed", 100, false, None),
        ("completed", 120, true, None),
        ("abandoned", 0, true, None),
        ("completed", 30, false, None),
    ];
    assert_eq!(rounds(&main), expected);
    let messages = with_tree(&main, |tree, reader| {
        let each = tree.messages.iter().map(|message| {
            let text = Excerpt::of(tree, &[message.key], reader).remove(0).text.unwrap();
            format!("{} to {}: {text}", tree.id_of(message.from), tree.id_of(message.to.unwrap()))
        });
        each.collect::<Vec<_>>()
    });
    assert_eq!(
        messages,
        ["planner@cart to main: Planned.", "tester@cart to main: Red.", "main to planner@cart: Again."]
    );
}

#[test]
fn a_teammate_whose_spawn_is_in_no_file_is_an_agent_with_all_that_it_sent() {
    let (main, idle) = (prompted(), json!({"type": "idle_notification"}).to_string());
    let arrivals = [mail("planner", "Planned."), mail("planner", &idle), mail("system", "A teammate left.")].concat();
    main.answer().wait(100).hear(&arrivals, json!({}));
    main.tool("SendMessage", json!({"to": "planner", "message": "More."}), json!({"toolUseResult": {"success": true}}));
    main.answer().wait(100).hear(&mail("planner", "Again."), json!({})).answer().fork_session().prompt().answer();

    assert_eq!(rounds(&main), [("completed", 0, false, None), ("completed", 0, true, None)]);
    let report = report(&main);
    let routes = report["messages"].as_array().unwrap().iter().map(|one| json!([one["from"], one["to"]]));
    assert_eq!(Value::from_iter(routes), json!([["planner", "main"], ["main", "planner"], ["planner", "main"]]));
    assert_eq!((report["turns"].as_array().unwrap().len(), &report["totals"]["absent_rounds"]), (4, &json!(2)));
}

#[test]
fn a_teammate_that_got_another_name_than_was_asked_for_keeps_its_mail() {
    let (main, spawned) = (prompted(), json!({"status": "teammate_spawned", "agent_id": "planner-2@cart"}));
    main.tool("Agent", json!({"name": "planner", "prompt": "SECRET"}), json!({"toolUseResult": spawned}));
    let report = report(main.answer().wait(100).hear(&mail("planner-2", "Planned."), json!({})).answer());
    assert_eq!(report["agents"].as_array().unwrap().len(), 1);
    assert_eq!(report["messages"][0]["from"], "planner-2@cart");
}

fn after_workflow(usage: &str) -> Conversation {
    let main = prompted();
    let launched = json!({"status": "async_launched", "taskId": "w1", "taskType": "local_workflow", "workflowName": "audit", "runId": "wf_1"});
    main.tool("Workflow", json!({}), json!({"toolUseResult": launched})).answer().wait(600);
    let notice =
        format!("<task-notification><task-id>w1</task-id><status>completed</status>{usage}</task-notification>");
    main.hear(&notice, json!({"origin": {"kind": "task-notification"}})).answer();
    main
}

#[test]
fn a_workflow_without_files_is_shown_with_the_number_of_its_agents_and_marks_the_cost() {
    for (usage, agents) in [("<usage><agent_count>16</agent_count></usage>", json!(16)), ("", Value::Null)] {
        let report = report(&after_workflow(usage));
        let expected = json!([{"run": "wf_1", "name": "audit", "outcome": "completed", "agents": agents}]);
        assert_eq!(
            (&report["turns"][0]["absent_workflows"], &report["totals"]["incomplete"]),
            (&expected, &json!(true))
        );
    }
    assert_eq!(report(&after_workflow("<usage><agent_count>0</agent_count></usage>"))["totals"]["incomplete"], false);

    let rig = Rig::holding(&after_workflow("<usage><agent_count>16</agent_count></usage>").story.writes());
    let printed = rig.command().args(["report", "--session", "last"]).output().unwrap().stdout;
    assert!(String::from_utf8(printed).unwrap().contains("[audit] 16 agents"));
}

#[test]
fn a_workflows_summary_gives_each_agent_its_phase_times_and_status() {
    let main = after_workflow("<usage><agent_count>2</agent_count></usage>");
    let start = main.story.after(-500).0;
    let progress = json!([
        {"type": "workflow_phase", "title": "Scan"},
        {"agentId": "a1", "label": "prices", "phaseTitle": "Scan", "state": "done", "startedAt": start, "durationMs": 80_000, "model": OPUS},
        {"agentId": "a2", "agentType": "Explore", "state": "error", "startedAt": start + 1, "durationMs": 5000},
    ]);
    let summary =
        json!({"status": "completed", "timestamp": main.story.after(-1).to_string(), "workflowProgress": progress});
    main.story.write(main.beside("workflows/wf_1.json"), &summary, true);

    assert_eq!(rounds(&main), [("completed", 80, false, None), ("failed", 5, false, None)]);
    let report = report(&main);
    let first = ["workflow", "phase", "description", "model"].map(|field| &report["agents"][0][field]);
    assert_eq!(first, ["audit", "Scan", "prices", OPUS]);
    assert_eq!(
        (&report["agents"][1]["type"], &report["turns"][0]["absent_workflows"]),
        (&json!("Explore"), &json!([]))
    );
    let scrape = scrape(&main);
    assert_eq!([scrape.sum("spawns_total", &[]), scrape.sum("rounds_total", &[])], [2.0, 2.0]);
}

/// A file like an agent's that repeats the main conversation, and then holds one call of its own.
fn write_after_a_copy(main: &Conversation, id: &str) {
    let file = main.agent(id);
    for write in main.story.writes().into_iter().filter(|write| write.path == main.path()) {
        let mut line: Value = serde_json::from_slice(&write.bytes).unwrap();
        (line["agentId"], line["isSidechain"]) = (id.into(), true.into());
        main.story.write(file.path(), &line, false);
    }
    let message = json!({"id": id, "model": OPUS, "stop_reason": "end_turn", "usage": Usage::CENT.json()});
    file.hear("SECRET", json!({})).line(json!({"type": "assistant", "message": message, "requestId": id}));
}

#[test]
fn a_compaction_with_a_long_id_is_no_agent_unless_a_profile_or_a_result_names_it() {
    let main = prompted();
    write_after_a_copy(main.call(), "acompact-3f0a9c41d7e2b685");
    main.line(json!({"type": "system", "subtype": "compact_boundary"})).answer();
    assert_eq!(outline(&main), "turn 1 (prompt) completed, 3 calls");

    let (main, id) = (prompted(), "acompact-7d94b0e6135fa2c8");
    let tool = main.begin_tool("Agent", json!({"name": "compact", "prompt": "SECRET"}));
    main.agent(id).hear("SECRET", json!({})).reply(json!({"type": "text", "text": "Done."}), json!("end_turn"));
    main.result(&tool, json!({"toolUseResult": {"status": "completed", "agentId": id}})).answer();
    assert_eq!(outline(&main), "turn 1 (prompt) completed, 2 calls\n  general-purpose 1 (spawn) completed, 1 call");
}

#[test]
fn a_side_question_or_a_suggested_prompt_has_the_type_that_its_id_gives() {
    for (id, agent_type) in
        [("aside_question-64b1f09e2c7d8a35", "side_question"), ("aprompt_suggestion-5e1f07", "prompt_suggestion")]
    {
        let main = prompted();
        write_after_a_copy(main.answer(), id);
        let report = report(&main);
        assert_eq!([&report["agents"][0]["type"], &report["agents"][0]["origin"]], [agent_type, "builtin"]);
        assert_eq!(report["totals"]["calls"], 2);
    }
}

#[test]
fn an_agent_that_broke_off_without_a_file_is_listed_or_marks_the_cost() {
    let spawn = |main: &Conversation| main.begin_tool("Agent", json!({"subagent_type": "Plan", "prompt": "SECRET"}));
    for (content, status) in [
        ("Agent terminated early due to an API error", Some("failed")),
        ("[Request interrupted by user for tool use]", Some("stopped")),
        ("The user doesn't want to proceed with this tool use.", None),
    ] {
        let main = prompted();
        let tool = spawn(&main);
        main.wait(90).result(&tool, json!({"is_error": true, "content": content})).answer();
        assert_eq!(rounds(&main).first().map(|round| (round.0, round.1)), status.map(|status| (status, 90)));
        assert_eq!(report(&main)["totals"]["incomplete"], status.is_some());
    }
    let killed = prompted();
    spawn(&killed);
    assert_eq!(report(killed.wait(900).resume_after_crash().prompt().answer())["totals"]["incomplete"], true);
}

#[test]
fn an_answer_that_is_an_api_error_is_a_failure_and_a_late_notification_adds_no_time() {
    let main = prompted();
    let result = json!({"content": "API Error: 400", "toolUseResult": {"status": "completed", "agentId": "a1"}});
    main.tool("Agent", json!({"subagent_type": "Plan", "prompt": "SECRET"}), result);
    launch(&main, "a2");
    let notice = "<task-notification><task-id>a2</task-id><status>completed</status><result>API Error: 400</result>\
                  <usage><duration_ms>45000</duration_ms></usage></task-notification>";
    main.answer().wait(3600).hear(notice, json!({})).answer();
    let failed = |seconds| ("failed", seconds, false, Some("API Error: 400".into()));
    assert_eq!(rounds(&main), [failed(0), failed(45)]);
}

#[test]
fn an_agent_that_outlives_its_session_ends_by_the_next_ones_notification() {
    let (main, agent) = (prompted(), "a949c433bdab1459f");
    launch(&main, agent);
    let notice = format!("<task-notification><task-id>{agent}</task-id><status>failed</status></task-notification>");
    main.answer().wait(8).story.session().hear(&notice, json!({})).answer();
    assert_eq!(rounds(&main)[0].0, "failed");
}

fn join(main: &Conversation, team: &str) {
    let result = json!({"toolUseResult": {"status": "teammate_spawned", "agent_id": format!("critic@{team}")}});
    main.prompt().tool("Agent", json!({"name": "critic", "prompt": "SECRET"}), result).answer();
}

fn hear_idle(main: &Conversation, mut notice: Value) {
    notice["type"] = json!("idle_notification");
    let mail = format!("<teammate-message teammate_id=\"critic\">\n{notice}\n</teammate-message>");
    main.wait(60).hear(&mail, json!({})).answer().wait(600);
}

#[test]
fn a_teammate_has_only_its_own_mail_and_what_that_says_of_each_round() {
    let main = prompted().answer().clone();
    join(&main, "one");
    hear_idle(&main, json!({"result": "Read."}));
    main.prompt().tool(
        "SendMessage",
        json!({"to": "*", "message": "Again"}),
        json!({"toolUseResult": {"success": true}}),
    );
    hear_idle(main.answer(), json!({"idleReason": "failed"}));
    join(&main, "two");
    hear_idle(&main, json!({"idleReason": "interrupted"}));
    let expected =
        [("completed", 60, false, Some("Read.".into())), ("failed", 60, false, None), ("stopped", 60, false, None)];
    assert_eq!(rounds(&main), expected);
}

#[test]
fn a_workflows_summary_gives_its_agents_their_tasks_and_answers() {
    let main = prompted();
    main.tool("Workflow", json!({}), json!({"toolUseResult": {"taskType": "local_workflow", "runId": "wf_1"}}))
        .answer();
    let agents = json!([
        {"agentId": "a1", "state": "done", "promptPreview": "Scan.", "resultPreview": "Fine."},
        {"agentId": "a2", "state": "error", "error": "Overloaded"},
    ]);
    let summary = json!({"timestamp": main.story.now().to_string(), "status": "completed", "workflowProgress": agents});
    main.story.write(main.beside("workflows/wf_1.json"), &summary, true);
    let texts = with_tree(&main, |tree, reader| {
        let details = tree.rounds.keys().map(|round| WorkDetails::of(tree, Owner::Round(round), 0..0, reader));
        json!(details.map(|one| [one.opening, one.answer, one.missing]).collect::<Vec<_>>())
    });
    assert_eq!(texts, json!([["Scan.", "Fine.", null], [null, "Overloaded", null]]));
}
