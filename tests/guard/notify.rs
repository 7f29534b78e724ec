//! Notifications, from the tree to the target. The time is an input, so nothing here sleeps.

use std::{fs, time::Duration};

use claude_agent_exporter::{
    guard::{
        Monitor, RecordedLimits,
        notify::{EventBuilder, Notifier, Notify, Sender, Thresholds},
    },
    model::{
        limits::{LimitReading, LimitWindow},
        units::Clock,
    },
    view::Content,
};
use serde_json::{Value, json};

use crate::guard::{receiver::Receiver, world::*};

const STATE: &str = ".local/state/claude-agent-exporter";
const TASK: &str = "<!channel> @everyone $(touch ran) [a](b) & *c*";

/// What a `serve` holds. A new one on the same world is a restart.
struct Watch<'w> {
    world: &'w World,
    monitor: Monitor,
    senders: Vec<Sender>,
}

impl Watch<'_> {
    fn new<'w>(world: &'w World, budgets: &str, notify: &str) -> Watch<'w> {
        Watch::with(world, budgets, notify, Content::Descriptions)
    }

    fn with<'w>(world: &'w World, budgets: &str, notify: &str, content: Content) -> Watch<'w> {
        let (options, state): (Notify, _) = (toml::from_str(notify).unwrap(), world.path(STATE));
        let notifier =
            Notifier::new(&options, EventBuilder { content, ..Default::default() }, &state, world.now()).unwrap();
        let monitor = Monitor::new(&toml::from_str(budgets).unwrap(), world.orders(), notifier, world.now())
            .in_folder(&world.path(".claude"));
        Watch { world, monitor, senders: Sender::all(&options, &Default::default(), &state).unwrap() }
    }

    fn look(&mut self) -> &mut Self {
        self.monitor.observe(&self.world.tree(), self.world.now());
        self
    }

    fn pass(&mut self, seconds: u64) {
        let now = self.world.wait(seconds).now();
        self.monitor.tick(&Clock { now, ..Clock::default() });
        self.senders.iter_mut().for_each(|sender| sender.step(now));
    }
}

fn webhook(receiver: &Receiver) -> String {
    format!("webhook = '{}/hooks/a-secret'\n", receiver.address)
}

/// The rule, the agent and the figure of each event that has arrived.
fn events(receiver: &Receiver) -> Vec<Value> {
    let messages: Vec<Value> = receiver.take().iter().map(|request| request.json()).collect();
    let all = messages.iter().flat_map(|message| message["events"].as_array().unwrap());
    all.map(|event| json!([event["rule"], event["agent"]["id"], event["figure"]])).collect()
}

fn agent(number: usize) -> String {
    format!("a{number:016x}")
}

#[test]
fn a_trip_names_its_rule_agent_and_figure_and_arrives_once_across_restarts() {
    let (world, receiver) = (World::new(), Receiver::new());
    let start = || Watch::new(&world, "round_usd = { warn = 0.1 }", &webhook(&receiver));
    let mut watch = start();
    world.spawn(MAIN, A).calls(A, 2);
    watch.look().pass(0);
    assert_eq!(receiver.take(), [], "it waits a moment for more");
    drop(watch);

    start().pass(1);
    let request = receiver.one();
    let message = request.json();
    assert_eq!(
        (&*request.line, &message["id"]),
        ("POST /hooks/a-secret HTTP/1.1", &json!(request.headers["idempotency-key"]))
    );
    let mut event = message["events"][0].clone();
    assert_eq!(event["id"].take(), message["id"]);
    assert!(event["time"].take().as_str().unwrap().parse::<jiff::Timestamp>().is_ok());
    let expected = json!({
        "id": null, "time": null, "kind": "budget", "rule": "round_usd", "action": "warn", "figure": 0.2, "threshold": 0.1,
        "summary": format!("Round 1 of agent {A} reached $0.2000, past the budget round_usd of $0.1000: this budget only warns."),
        "advice": format!("To stop it: claude-agent-exporter stop {A}"),
        "user": null, "project": "shop", "session": SESSION,
        "agent": {"id": A, "type": "general-purpose", "task": "Look around"},
    });
    assert_eq!(event, expected);

    let mut watch = start();
    world.calls(A, 1);
    watch.look().pass(120);
    assert_eq!(receiver.take(), []);
}

#[test]
fn old_history_sends_nothing_but_what_happened_during_a_restart_does() {
    let (world, receiver) = (World::new(), Receiver::new());
    let start = || Watch::new(&world, "round_usd = { stop = 0.1 }", &webhook(&receiver));
    world.spawn(MAIN, A).calls(A, 12).wait(1);
    start().look().pass(1);
    assert_eq!(receiver.take(), []);

    world.spawn(MAIN, B).calls(B, 2).finish(B).wait(1);
    start().look().pass(1);
    assert_eq!(events(&receiver), [json!(["round_usd", B, 0.2])]);

    world.spawn(MAIN, C).calls(C, 2).wait(16 * 60);
    start().look().pass(1);
    assert_eq!(receiver.take(), []);
}

#[test]
fn a_message_waits_out_an_outage_and_one_that_may_have_arrived_is_repeated_unchanged() {
    let (world, receiver) = (World::new(), Receiver::new());
    let mut watch = Watch::new(&world, "round_usd = { warn = 0.1 }", &webhook(&receiver));
    receiver.answers("429 Too Many Requests\r\nretry-after: 40");
    world.spawn(MAIN, A).calls(A, 2);
    watch.look().pass(1);
    watch.pass(39);
    assert_eq!(events(&receiver).len(), 1);

    receiver.answers("");
    world.spawn(MAIN, B).calls(B, 2);
    watch.look().pass(30);
    let unanswered = receiver.one();
    assert_eq!(unanswered.json()["events"].as_array().unwrap().len(), 2);

    receiver.answers("204 No Content");
    world.spawn(MAIN, C).calls(C, 2);
    watch.look().pass(30);
    assert_eq!(receiver.one(), unanswered);
    watch.pass(60);
    watch.pass(60);
    assert_eq!(events(&receiver), [json!(["round_usd", C, 0.2])]);
}

#[test]
fn a_queue_that_is_full_of_warnings_still_takes_a_halt_and_can_be_flushed_beside_its_sender() {
    let (world, receiver) = (World::new(), Receiver::new());
    let notify = webhook(&receiver) + "runaway = { spawn_burst = false, session_burn = false, spend = false }";
    let mut watch = Watch::new(&world, "round_usd = { warn = 0.05 }\nsession_usd = { halt = 20.55 }", &notify);
    (0..205).map(agent).for_each(|id| _ = world.spawn(MAIN, &id).calls(&id, 1));
    watch.look();
    world.calls(MAIN, 1);
    // The sender takes the queue over, and waits for a lull.
    watch.look().pass(0);
    assert!(receiver.take().is_empty());

    world.configure(&format!("[notify]\n{notify}"));
    assert_eq!(world.run(&["notify", "--flush"]).out, "webhook: nothing waits\n");
    let message = receiver.one().json();
    assert_eq!(json!([message["omitted"], message["events"][200]["action"]]), json!([5, "halt"]));
}

#[test]
fn a_storm_is_one_message_and_its_sequel_waits_a_minute_unless_it_is_of_another_rule() {
    let (world, receiver) = (World::new(), Receiver::new());
    let notify = webhook(&receiver) + "runaway = { spawn_burst = false, session_burn = false }";
    let mut watch = Watch::new(&world, "round_usd = { stop = 0.05 }\nsession_usd = { halt = 21.25 }", &notify);
    let storm =
        |numbers: std::ops::Range<usize>| numbers.map(agent).for_each(|id| _ = world.spawn(MAIN, &id).calls(&id, 1));
    storm(0..210);
    watch.look().pass(1);
    let message = receiver.one().json();
    // With them comes the sign that the turn has spent over $10.
    assert_eq!((&message["title"], &message["omitted"]), (&json!("Claude Code: 211 events"), &json!(10)));
    says(&message["text"], "And 207 more events.");

    storm(210..212);
    watch.look().pass(10);
    assert_eq!(receiver.take(), []);
    world.calls(MAIN, 1);
    watch.look().pass(1);
    let message = receiver.one().json();
    assert_eq!(message["title"], "Claude Code: 3 events");
    assert!(message["text"].as_str().unwrap().starts_with("Session 1a70fad3 reached $21.30"), "a halt comes first");
}

#[test]
fn each_runaway_sign_is_one_event_from_its_threshold_on() {
    type Steps = fn(&World);
    let cases: [(&str, Steps, Steps, Value); 7] = [
        (
            "spend = 0.3",
            |world| _ = world.spawn(MAIN, A).spawn(A, C).calls(C, 3),
            |world| _ = world.calls(C, 1),
            json!(["spend", C, 0.4]),
        ),
        (
            "session_burn = 0.3",
            |world| _ = world.calls(MAIN, 2).wait(301).spawn(MAIN, A).calls(A, 3),
            |world| _ = world.calls(MAIN, 1),
            json!(["session_burn", A, 0.4]),
        ),
        (
            "",
            |world| (0..30).for_each(|number| _ = world.spawn(MAIN, &agent(number))),
            |world| _ = world.spawn(MAIN, A),
            json!(["spawn_burst", MAIN, 31]),
        ),
        (
            "",
            |world| _ = world.spawn(MAIN, A).spawn(A, B).spawn(B, C),
            |world| _ = world.spawn(C, D),
            json!(["depth", D, 4]),
        ),
        (
            "",
            |world| {
                world.spawn(MAIN, B).finish(B).spawn(MAIN, A);
                (0..9).for_each(|_| _ = world.wake(A, B).finish(A).wake(B, A).finish(B));
            },
            |world| _ = world.wake(A, B),
            json!(["ping_pong", B, 10]),
        ),
        (
            "",
            |world| _ = world.calls(MAIN, 9),
            |world| _ = world.calls(MAIN, 1),
            json!(["repeated_tool_call", MAIN, 10]),
        ),
        ("", |world| _ = world.spawn(MAIN, A), |world| _ = world.send_in_vain(A), json!(["lost_messages", A, 1])),
    ];
    for (threshold, up_to_it, past_it, event) in cases {
        let (world, receiver) = (World::new(), Receiver::new());
        let mut watch = Watch::new(&world, "", &format!("{}[runaway]\n{threshold}", webhook(&receiver)));
        up_to_it(&world);
        watch.look().pass(1);
        assert_eq!(events(&receiver), [Value::Null; 0], "{event}");
        past_it(&world);
        watch.look().pass(1);
        watch.look().pass(61);
        assert_eq!(events(&receiver), [event]);
    }
}

#[test]
fn a_round_that_lasts_an_hour_is_an_event_without_a_new_line() {
    let (world, receiver) = (World::new(), Receiver::new());
    let mut watch = Watch::new(&world, "", &webhook(&receiver));
    world.spawn(MAIN, A).spawn(MAIN, B).calls(A, 1);
    watch.look();
    world.finish(B);
    watch.look().pass(3590);
    watch.pass(20);
    watch.pass(1);
    assert_eq!(events(&receiver), [json!(["endless_round", A, 60])]);
}

#[test]
fn the_signs_have_the_defaults_of_the_alert_rules() {
    let (rules, own) = (include_str!("../../deploy/prometheus/alerts.yml"), Thresholds::default());
    for (before, threshold, scale) in [
        ("claude_agent_instance_round_tree_cost_usd > ", own.spend, 1.0),
        ("claude_agent_session_recent_cost_usd > ", own.session_burn, 1.0),
        ("claude_agent_session_recent_spawns[5m]) > ", own.spawn_burst, 1.0),
        ("claude_agent_session_depth > ", own.depth, 1.0),
        ("claude_agent_instance_recent_wakes >= ", own.ping_pong, 1.0),
        ("claude_agent_instance_repeated_tool_calls >= ", own.repeated_tool_call, 1.0),
        ("claude_agent_instance_round_age_seconds > ", own.endless_round, 60.0),
    ] {
        let figure = rules.split_once(before).unwrap().1.split(|c: char| !c.is_ascii_digit()).next().unwrap();
        assert_eq!(figure.parse().ok(), threshold.0.map(|own| own * scale), "{before}");
    }
}

#[test]
fn a_usage_limit_that_is_about_to_run_out_names_who_spends_most() {
    let (world, receiver) = (World::new(), Receiver::new());
    let mut watch = Watch::new(&world, "", &webhook(&receiver));
    world.spawn(MAIN, A).calls(A, 2).calls(MAIN, 1);
    watch.look();
    let (limits, start) = (
        RecordedLimits::of(&world.path(".local/state/claude-agent-exporter/orders"), &[world.path(".claude")]),
        world.now(),
    );
    let mut read = |window, used, minutes_left: u64| {
        let resets = start + Duration::from_secs(60 * minutes_left);
        limits.record(&[LimitReading { window, used, resets, time: world.now() }]).unwrap();
        (0..2).for_each(|_| watch.pass(1));
        events(&receiver)
    };
    assert_eq!(read(LimitWindow::SevenDay, 0.9, 60), [Value::Null; 0], "it lasts until its reset");
    assert_eq!(read(LimitWindow::FiveHour, 0.7, 180), [Value::Null; 0]);
    assert_eq!(read(LimitWindow::FiveHour, 0.8, 180), [json!(["five_hour", A, 80])]);
    assert_eq!(read(LimitWindow::FiveHour, 0.9, 180), [Value::Null; 0]);
}

#[test]
fn a_task_stays_text_in_each_services_own_form() {
    let sent = |format: &str| {
        let (world, receiver) = (World::new(), Receiver::new());
        let notify = format!("{}webhook_format = '{format}'", webhook(&receiver));
        let mut watch = Watch::new(&world, "round_usd = { warn = 0.1 }", &notify);
        world.spawn_for(MAIN, A, "Explore", TASK).calls(A, 2);
        watch.look().pass(1);
        receiver.one()
    };
    let slack = sent("slack").json();
    says(slack["text"].as_str().unwrap(), "&lt;!channel&gt; @everyone $(touch ran) [a](b) &amp; *c*");
    assert_eq!((&slack["mrkdwn"], &slack["link_names"]), (&json!(false), &Value::Null));

    let discord = sent("discord");
    says(&discord.line, "?wait=true");
    says(discord.json()["content"].as_str().unwrap(), r"\<!channel> @everyone $(touch ran) \[a\](b) & \*c\*");
    assert_eq!(discord.json()["allowed_mentions"], json!({"parse": []}));

    let ntfy = sent("ntfy");
    says(ntfy.text(), TASK);
    assert_eq!(ntfy.headers["x-title"], "Claude Code: budget round_usd");
}

#[test]
fn content_none_keeps_tasks_and_chosen_names_at_home() {
    let (world, receiver, teammate) = (World::new(), Receiver::new(), "abuyer-865afa96852e5052");
    let mut watch = Watch::with(&world, "round_usd = { stop = 0.1 }", &webhook(&receiver), Content::None);
    world.spawn_for(MAIN, teammate, "auditor", "Read the payroll").calls(teammate, 10);
    watch.look().pass(1);
    let request = receiver.one();
    assert_eq!(request.json()["title"], "Claude Code: 2 events");
    for private in ["buyer", "auditor", "payroll", "shop"] {
        assert!(!request.text().contains(private), "{}", request.text());
    }
}

#[cfg(unix)]
#[test]
fn a_command_gets_the_message_on_standard_input_and_one_that_fails_holds_up_no_other_target() {
    let (world, receiver) = (World::new(), Receiver::new());
    let notify = format!("{}command = 'cd {} && cat >> heard'", webhook(&receiver), world.path("inbox").display());
    let mut watch = Watch::new(&world, "round_usd = { warn = 0.1 }", &notify);
    world.spawn_for(MAIN, A, "Explore", TASK).calls(A, 2);
    watch.look().pass(1);
    fs::create_dir(world.path("inbox")).unwrap();
    watch.pass(30);
    watch.pass(90);
    let heard: Value = serde_json::from_slice(&fs::read(world.path("inbox/heard")).unwrap()).unwrap();
    assert_eq!((&heard, &heard["events"][0]["agent"]["task"]), (&receiver.one().json(), &json!(TASK)));
    assert!(!world.path("inbox/ran").exists());
}

#[test]
fn the_hook_has_a_trip_sent_without_serve() {
    let (world, receiver) = (World::new(), Receiver::new());
    world
        .calls(MAIN, 2)
        .configure(&format!("[budgets]\nsession_usd = {{ halt = 0.1 }}\n[notify]\n{}", webhook(&receiver)));
    world.hook("batch", MAIN);
    says(
        &receiver.wait().json()["text"],
        &format!("To allow $5 more: claude-agent-exporter stop --allow 5 --session {SESSION}"),
    );
}

#[test]
fn a_halt_of_an_idle_session_claims_to_end_no_turn() {
    let (world, receiver) = (World::new(), Receiver::new());
    let mut watch = Watch::new(&world, "session_usd = { halt = 0.1 }", &webhook(&receiver));
    world.calls(MAIN, 2).finish(MAIN);
    watch.look().pass(1);
    says(&receiver.one().json()["text"], "(no agent is running), halting the main conversation from its next turn on");
}

#[test]
fn the_hook_has_a_runaway_sent_without_serve() {
    let (world, receiver) = (World::new(), Receiver::new());
    world.configure(&format!("[notify]\n{}", webhook(&receiver)));
    world.hook("prompt", MAIN);
    // What was written before the hook first saw the target is history.
    world.wait(600).calls(MAIN, 10).hook("batch", MAIN);
    let event = receiver.wait().json()["events"][0].take();
    assert_eq!([&event["rule"], &event["project"]], ["repeated_tool_call", "shop"]);
}

#[test]
fn a_storm_across_sessions_sends_five_messages_a_minute_at_most() {
    let (world, receiver) = (World::new(), Receiver::new());
    let mut watch = Watch::new(&world, "session_usd = { warn = 0.1 }", &webhook(&receiver));
    for number in 0..20 {
        let other = World::new();
        let mut tree = other.wait(60).calls(MAIN, 2).tree();
        tree.sessions.raw[0].id = format!("session-{number}").into();
        watch.monitor.observe(&tree, world.now());
        watch.pass(1);
    }
    assert_eq!(receiver.take().len(), 5);
    watch.pass(45);
    assert_eq!(receiver.one().json()["title"], "Claude Code: 15 events");
}

#[test]
fn a_test_tries_each_target_and_never_shows_the_address() {
    let (world, receiver) = (World::new(), Receiver::new());
    says(world.run(&["notify", "--test"]).err, "there is nobody to notify");
    world.configure(&format!("[notify]\n{}command = 'exit 0'", webhook(&receiver)));
    let output = world.run(&["notify", "--test"]);
    assert_eq!((output.succeeded, &*output.out), (true, "webhook: sent\ncommand: sent\n"));
    assert_eq!(receiver.one().json()["events"][0]["kind"], "test");

    for (answer, config, words) in [
        ("404 Not Found", webhook(&receiver), "webhook: failed: it answered 404"),
        ("302 Found\r\nlocation: /elsewhere", webhook(&receiver), "it answered 302"),
        ("", webhook(&receiver), "webhook: failed"),
        ("", "webhook = 'a-secret'".to_owned(), "webhook is no URL"),
        ("", "webhook = ['a-secret']".to_owned(), "line 2"),
        ("", "webhook = a-secret".to_owned(), "line 2"),
        ("", "webhook = “a-secret”".to_owned(), "curly quotes"),
        ("", "webhook\u{a0}= 'a-secret'".to_owned(), "no-break"),
        ("", "```".to_owned(), "Markdown fence"),
        ("", "usage_limit = 0.8".to_owned(), "a whole percentage"),
    ] {
        receiver.answers(answer);
        world.configure(&format!("[notify]\n{config}"));
        let output = world.run(&["notify", "--test"]);
        let said = output.out + &output.err;
        says(&said, words);
        assert!(!output.succeeded && !said.contains("a-secret") && !said.contains("127.0.0.1"), "{said}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_desktop_gets_the_text_as_an_argument() {
    let world = World::new();
    world.configure("[notify]\ndesktop = true");
    world.script("bin/notify-send", r#"printf '%s\n' "$@" > "$HOME/shown""#);
    assert!(
        world.command().args(["notify", "--test"]).env("PATH", world.path("bin")).output().unwrap().status.success()
    );
    says(fs::read_to_string(world.path("shown")).unwrap(), "--\nClaude Code: test\nThis is a test");
}
