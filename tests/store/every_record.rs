//! The committed stores that hold every kind of record: how one is made, and that it opens whole.

use std::{
    collections::BTreeSet,
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use claude_agent_exporter::{
    base::clock,
    engine::ledger::{Account, Book},
    model::{
        causes::Cause,
        units::{Key, Money, Time},
    },
    sources::claude,
};
use serde_json::{Value, json};
use serde_reflection::{ContainerFormat, Registry};

use crate::{
    codex::{outputs::edited, recordings::recording as codex_recording},
    delivery::sending::sending,
    reading::files::files_in,
    records::books::show_running_total,
    store::{
        records,
        stores::{committed, file, number, restored, sql},
    },
    support::{
        Conversation, OPUS, Rig, Scrape, Story, Truth, Usage, codex,
        endpoint::Endpoint,
        faults::{MINUTE, settled},
    },
};

const RECORDINGS: [&str; 10] =
    ["branch", "compact", "crash", "fork", "peers", "team_panes", "workflow", "v1.0.128", "v2.0.77", "v2.1.50"];
const CODEX_RECORDINGS: [&str; 2] = ["errands", "tiers"];
/// In the recording `branch`. The first release lost a fork that it read in one commit, after its original.
const FORK: &str = "26978a1f";
/// 2100-01-01, long after the stores were made.
const LATER: Time = Time(4_102_444_800_000);

/// What no recording holds.
fn rare_lines() -> Conversation {
    let story = Story::beginning(clock::now(), 77);
    let main = story.session();
    story.write(
        main.path(),
        &json!({"type": "ai-title", "aiTitle": "Mend the cart", "sessionId": main.session}),
        false,
    );
    main.prompt().line(json!({"type": "pr-link", "prNumber": 12, "prRepository": "shop/web", "sessionKind": "bg"}));
    main.tool("Bash", json!({}), json!({"toolUseResult": {"backgroundTaskId": "b1"}}));
    main.tool("Bash", json!({}), json!({"is_error": true})).send_in_vain("nobody");
    main.tool("Agent", json!({"resume": "a0", "prompt": "SECRET"}), json!({"is_error": true}));
    main.using(Usage { cache_read: 0, cache_write: 10_400, ..Usage::CENT }).call().using(Usage::CENT);
    main.on_model("house-model").call().on_model(OPUS).reply(json!({"type": "text", "text": "SECRET"}), Value::Null);
    main.synthetic("API Error", json!({"isApiErrorMessage": true}));
    main.line(json!({"type": "system", "subtype": "informational", "isSidechain": true, "agentId": "a1"}));
    let output = json!({"task_id": "b1", "task_type": "local_bash", "output": "[main 0123abc] SECRET"});
    main.tool("TaskOutput", json!({}), json!({"toolUseResult": {"task": output}}));
    main.tool("Skill", json!({"skill": "deploy"}), json!({}));
    main.line(json!({"type": "queue-operation", "operation": "remove", "uuid": "u1", "parentUuid": "u0"}));
    main.line(json!({"type": "attachment", "attachment": {"type": "skill_listing", "content": "- deploy: SECRET"}}));
    main.line(json!({"type": "attachment", "attachment": {"type": "hook_stopped_continuation"}}));
    let listed = json!({"workflowName": "audit", "workflowProgress": [{"agentId": "a2", "state": "done"}]});
    story.write(main.path().with_extension("").join("workflows/wf_1.json"), &listed, true);
    main.agent("acompact-1").hear("SECRET", json!({}));
    let searcher = story.session();
    searcher.prompt().tool("WebSearch", json!({}), json!({"toolUseResult": {"searchCount": 2}})).answer();
    let agent = searcher.prompt().spawn_and_wait("Explore");
    let message = json!({"id": "msg_1", "model": OPUS, "stop_reason": "end_turn", "usage": Usage::CENT.json()});
    agent.line(json!({"type": "assistant", "message": message, "requestId": "req_1", "attributionAgent": "Explore"}));
    agent.report("completed");
    searcher.answer();
    story.write(main.path(), &json!("a line that is no object"), false);
    main
}

/// Run it once for each new format, with `STORE_BIN` naming the release that writes that format.
#[test]
#[ignore = "it writes the committed store, and waits for work to close"]
fn write_the_store() {
    let (mut rig, endpoint) = (Rig::new(), Endpoint::willing());
    rig.configure("budgets.turn_usd = { warn = 0.02 }\ncodex = true");
    rig.put(".claude/agents/reviewer.md", "---\nname: reviewer\n---\nReview it.\n");
    let command = |args: &[&str]| {
        let (own, mut command) = (rig.command(), Command::new(env::var_os("STORE_BIN").unwrap()));
        command.env_clear().envs(own.get_envs().filter_map(|(name, value)| Some((name, value?)))).args(args);
        command
    };
    let copy = |is_fork: bool| {
        for home in RECORDINGS.map(recording) {
            let files = files_in(&home).into_iter().filter(|file| file.to_str().unwrap().contains(FORK) == is_fork);
            files.for_each(|file| {
                rig.put(Path::new(".claude").join(file.strip_prefix(&home).unwrap()), fs::read(&file).unwrap())
            });
        }
    };
    copy(false);
    for name in CODEX_RECORDINGS {
        rig.write(&edited(codex_recording(name).0, r#""git":{"#, r#""git":{"repository_url":"git@host:shop","#));
    }
    // No recording holds a web search.
    let answer = r#""type":"message","role":"assistant""#;
    rig.write(&edited(codex_recording("guardian_v0_118").0, answer, r#""type":"web_search_call""#));
    let flags = ["--web.listen-address", "127.0.0.1:0", "--otlp-endpoint", &endpoint.url, "--since", "all"];
    let mut serve =
        command(&["serve", "--otlp-logs-endpoint", &endpoint.url]).args(flags).stdout(Stdio::null()).spawn().unwrap();
    // A budget trips only on work that is done while it runs.
    thread::sleep(Duration::from_secs(5));
    show_running_total(&rig, &rare_lines());
    thread::sleep(Duration::from_secs(35));
    assert!(serve.try_wait().unwrap().is_none(), "serve has ended");
    serve.kill().and_then(|()| serve.wait()).unwrap();
    copy(true);
    let report: Value = serde_json::from_slice(&command(&["report", "--json"]).output().unwrap().stdout).unwrap();

    let format = number(&rig, "PRAGMA user_version");
    sql(
        &rig,
        "UPDATE sources SET path = substr(path, instr(path, '/.c') + 1);
         UPDATE folders SET path = substr(path, instr(path, '/.c') + 1);
         DELETE FROM settings WHERE name LIKE 'follows %' OR name = 'serving';
         INSERT INTO sleeps VALUES (1000, 2000);
         INSERT INTO stops VALUES ('a1', 1000, 2000);
         INSERT OR IGNORE INTO deaths VALUES ('s1', 1000, 2000);",
    );
    _ = fs::remove_file(store_of(format));
    sql(&rig, &format!("VACUUM INTO '{}'", store_of(format).display()));
    let known = json!({"totals": report["totals"], "spans": endpoint.taken()});
    fs::write(store_of(format).with_extension("json"), format!("{known:#}\n")).unwrap();
}

pub fn store_of(format: i64) -> PathBuf {
    committed(&format!("v{format}-every-record"))
}

/// What the release said of the store that it wrote.
fn known(format: i64) -> Value {
    serde_json::from_slice(&fs::read(store_of(format).with_extension("json")).unwrap()).unwrap()
}

fn variants(registry: &Registry, enums: &[&str]) -> BTreeSet<String> {
    let names = |name: &&str| match &registry[*name] {
        ContainerFormat::Enum(variants) => variants.values().map(|variant| variant.name.clone()).collect::<Vec<_>>(),
        _ => panic!("{name} is no enum"),
    };
    enums.iter().flat_map(names).collect()
}

#[test]
fn each_holds_every_kind_of_record_that_its_format_has() {
    for (format, batch, account) in [
        (1, records::committed("batch", 1), records::committed("account", 1)),
        (2, records::committed("batch", 2), records::account()),
        (3, records::committed("batch", 3), records::account()),
    ] {
        let rig = restored(&store_of(format));
        let tables = rusqlite::Connection::open(file(&rig)).unwrap();
        let mut names = tables.prepare("SELECT name FROM sqlite_schema WHERE type = 'table'").unwrap();
        for table in names.query_map([], |row| row.get::<_, String>(0)).unwrap().map(Result::unwrap) {
            assert!(number(&rig, &format!("SELECT count(*) FROM {table}")) > 0, "format {format}: {table} is empty");
        }

        let store = rig.store();
        let mut stored = json!(store.accounts::<Account>().unwrap()).to_string();
        for family in store.families(Time::MIN).unwrap() {
            store.batches(family.id, |_, batch| stored += &json!(batch).to_string()).unwrap();
        }
        let mut missing = variants(&batch, &["FactKind", "Speaker", "Intent", "Effect"]);
        missing.extend(variants(&account, &["Book"]));
        // No parser makes it. Only an older record gets it, when it is decoded.
        missing.remove("MaybeDenied");
        missing.retain(|variant| !stored.contains(&format!("\"{variant}\"")));
        assert_eq!(missing, BTreeSet::new(), "format {format}");
    }
    let fresh = Rig::new();
    fresh.store();
    assert_eq!(number(&fresh, "PRAGMA user_version"), 3, "a new format needs a store of its own here");
}

/// The calls in the ledger as the release left it.
fn booked_calls(rig: &Rig) -> u64 {
    let accounts = rig.store().accounts::<Account>().unwrap();
    accounts.iter().filter(|account| account.book == Book::Spend).map(|account| account.amounts[0]).sum()
}

#[test]
fn each_opens_whole_without_its_transcripts_and_the_fork_that_came_last_is_booked_and_sent() {
    let (lost_calls, lost_spans) = (4, 8);
    for format in 1..=3 {
        let (rig, known, endpoint) = (codex::rig(&[]), known(format), Endpoint::willing());
        rig.put(file(&rig), fs::read(store_of(format)).unwrap());
        let report = rig.report(LATER);
        for figure in ["calls", "tokens", "cost_usd", "unattributed_cost_usd", "unpriced_tokens"] {
            assert_eq!(report["totals"][figure], known["totals"][figure], "format {format}: {figure}");
        }
        let truth = Truth::of_report(&report);
        assert_eq!(booked_calls(&rig) + lost_calls, truth.calls);
        let counted = Truth::of_scrape(&settled(&rig, LATER));
        assert_eq!((counted.calls, counted.tokens, counted.cost), (truth.calls, truth.tokens, truth.cost));

        // The endpoint of this test takes the place of the one that the release sent to.
        let key = Key::of(format!("{}/v1/traces", endpoint.url)).0.cast_signed();
        let old = number(&rig, "SELECT id FROM endpoints WHERE item = 'span'");
        for (table, column) in [("endpoints", "id"), ("deliveries", "endpoint"), ("progress", "endpoint")] {
            sql(&rig, &format!("UPDATE {table} SET {column} = {key} WHERE {column} = {old}"));
        }
        sending(&rig, &endpoint.url, LATER + MINUTE, |sender| sender.pass());
        endpoint.assert_took_once_each(lost_spans);
        assert_eq!(rig.spans(LATER + MINUTE).len(), known["spans"].as_u64().unwrap() as usize + lost_spans);
    }
}

#[test]
fn what_format_1_stored_has_no_causes_until_its_transcripts_are_read_again() {
    let mut rig = restored(&store_of(1));
    let unknown = |rig: &Rig| {
        let sessions = rig.trees(LATER).into_iter().flat_map(|tree| tree.sessions);
        sessions.map(|session| session.causes.of(Cause::Unknown)).filter(|&cost| cost > Money::ZERO).count()
    };
    let (before, counters) = (unknown(&rig), settled(&rig, LATER));
    let causes = |scrape: &Scrape| scrape.sum("cause_cost_usd_total", &[]);
    assert!(before > RECORDINGS.len());

    rig.settings.folders.named = RECORDINGS.map(recording).map(claude::home).into();
    let after = settled(&rig, LATER + 2 * MINUTE);
    // The two sessions of `rare_lines` have no files here.
    assert_eq!(unknown(&rig), 2);
    assert_eq!((Truth::of_scrape(&after), causes(&after)), (Truth::of_scrape(&counters), causes(&counters)));
}

fn recording(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/recordings").join(name).join("claude")
}
