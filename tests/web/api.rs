//! The page's server and the API, without a browser or a socket, on the demo's story and on the recordings.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
    sync::{Arc, mpsc},
    time::Duration,
};

use axum::body::{Body, Bytes, to_bytes};
use claude_agent_exporter::{
    app::{
        config::{Flags, Settings},
        demo::Demo,
        serve::Follower,
    },
    base::clock,
    engine::trees::Trees,
    guard::Orders,
    model::units::Time,
    present::web::{Link, Page, api_paths},
    store::Store,
};
use http::{Request, Response, StatusCode};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;
use tower::ServiceExt;

use crate::support::{Conversation, Rig, Story};

const HOST: (&str, &str) = ("host", "127.0.0.1:10094");

struct Site {
    folder: TempDir,
    settings: &'static Settings,
    trees: &'static Arc<Trees>,
    follower: RefCell<Follower<'static>>,
    page: Page,
    runtime: Runtime,
}

impl Site {
    fn on(folder: TempDir, claude: &Path) -> Site {
        let config = folder.path().join("config.toml");
        fs::write(&config, "").unwrap();
        let flags = Flags::default().with("claude-dir", claude).with("state-dir", folder.path().join("state"));
        let settings = Settings::new(flags.with("config", config), BTreeMap::new()).unwrap();
        let settings = leak(Settings { orders_dir: folder.path().join("orders"), ..settings });
        let (store, trees) = (leak(Store::open(&settings.state_dir).unwrap()), leak(Arc::<Trees>::default()));
        let follower = Follower::new(store, settings, leak(settings.registry()), clock::now()).unwrap();
        let site = Site {
            folder,
            settings,
            trees,
            follower: follower.publishing(trees, Duration::ZERO).into(),
            page: Page::new(settings.page(), trees.clone()).unwrap(),
            runtime: tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap(),
        };
        site.catch_up();
        site
    }

    fn demo(now: Time) -> (Site, Demo) {
        let folder = TempDir::new().unwrap();
        let mut demo = Demo::new(folder.path(), Orders::at(&folder.path().join("orders")), now);
        demo.play_until(now).unwrap();
        (Site::on(folder, &demo.claude_dir()), demo)
    }

    fn catch_up(&self) {
        self.follower.borrow_mut().catch_up(clock::now()).unwrap();
    }

    fn bearer(&self, file: &str) -> String {
        format!("Bearer {}", fs::read_to_string(self.settings.state_dir.join(file)).unwrap().trim())
    }

    /// The follower takes steps for as long as the request waits for it.
    fn ask(&self, method: &str, path: &str, headers: &[(&str, &str)]) -> Response<Bytes> {
        let request = headers.iter().fold(Request::builder(), |request, &(name, value)| request.header(name, value));
        let request = request.method(method).uri(path).body(Body::empty()).unwrap();
        let (router, runtime, (answer, answered)) = (self.page.router(), &self.runtime, mpsc::channel());
        std::thread::scope(|scope| {
            scope.spawn(move || {
                let (head, body) = runtime.block_on(router.oneshot(request)).unwrap().into_parts();
                answer.send(Response::from_parts(head, runtime.block_on(to_bytes(body, usize::MAX)).unwrap())).unwrap();
            });
            loop {
                match answered.recv_timeout(Duration::from_millis(20)) {
                    Err(mpsc::RecvTimeoutError::Timeout) => self.catch_up(),
                    response => break response.unwrap(),
                }
            }
        })
    }

    fn as_page(&self, method: &str, path: &str) -> Response<Bytes> {
        self.ask(method, path, &[HOST, ("authorization", &self.bearer("page-token"))])
    }

    /// With the API's token.
    fn get(&self, path: &str) -> Value {
        let response = self.ask("GET", path, &[HOST, ("authorization", &self.bearer("api-token"))]);
        assert_eq!(response.status(), StatusCode::OK, "{path}: {:?}", response.body());
        serde_json::from_slice(response.body()).unwrap()
    }

    fn state(&self, query: &str) -> Value {
        serde_json::from_slice(self.as_page("GET", &format!("/api/page/state?{query}")).body()).unwrap()
    }

    fn list(&self, query: &str) -> Vec<Value> {
        items(&self.get(&format!("/api/v1/sessions?{query}"))["sessions"]).cloned().collect()
    }

    /// The path of each session, newest first.
    fn sessions(&self) -> Vec<String> {
        self.list("").iter().map(|session| format!("/api/v1/sessions/{}", text(&session["id"]))).collect()
    }

    fn order_path(&self, task: &str) -> String {
        let session = self.sessions().remove(0);
        let family = self.get(&session);
        let agent = items(&family["agents"]).find(|agent| agent["description"] == task).unwrap();
        format!("{}/orders/{}", session.replace("/v1/", "/page/"), text(&agent["id"]))
    }
}

/// The follower borrows what it works with, and lives as long as the test.
fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn works(family: &Value) -> impl Iterator<Item = &Value> {
    items(&family["turns"]).chain(items(&family["agents"]).flat_map(|agent| items(&agent["rounds"])))
}

#[test]
fn nothing_is_served_or_stopped_without_the_token_or_for_another_site() {
    let (site, _) = Site::demo(clock::now());
    let (session, stop) = (site.sessions().remove(0), site.order_path("Fix the flaky test"));
    let reads = ["", "/why", "/tool-calls/0", "/excerpts?ids=0", "/changes", "/agents/main/context"];
    let of_work = ["/work/0", "/work/0/calls", "/work/0/received", "/work/0/context"];
    let reads: Vec<_> = reads.iter().chain(&of_work).map(|rest| format!("{session}{rest}")).collect();
    let others = ["/api/v1/sessions", "/api/v1/spending", "/api/v1/health", "/api/v1/schema", "/api/page/state"];
    let requests = reads.iter().map(String::as_str).chain(others).map(|path| ("GET", path));
    let requests = requests.chain([("PUT", &*stop), ("DELETE", &stop), ("POST", "/api/page/unlock")]);
    let bearer = site.bearer("page-token");
    let token = ("authorization", &*bearer);
    for (method, path) in requests {
        for (headers, status) in [
            (&[HOST][..], 401),
            (&[HOST, ("authorization", "Bearer ")], 401),
            (&[HOST, ("authorization", &bearer[..bearer.len() - 1])], 401),
            (&[token], 403),
            (&[token, ("host", "rebound.example:10094")], 403),
            (&[token, ("host", "127.0.0.1.example")], 403),
            (&[token, HOST, ("origin", "https://other.example")], 403),
            (&[token, HOST, ("origin", "http://127.0.0.1:3000")], 403),
            (&[token, HOST, ("origin", "null")], 403),
        ] {
            assert_eq!(site.ask(method, path, headers).status(), status, "{method} {path} {headers:?}");
        }
    }
    assert!(Orders::at(&site.settings.orders_dir).standing().is_empty());
    for host in ["localhost:8000", "[::1]:10094", "127.0.0.1"] {
        let own = [token, ("host", host), ("origin", &format!("http://{host}"))];
        assert_eq!(site.ask("GET", &session, &own).status(), 200, "{host}");
    }

    let front = site.ask("GET", "/", &[HOST]);
    assert!(front.headers()["content-security-policy"].to_str().unwrap().starts_with("default-src 'none'"));
}

#[test]
fn the_apis_token_reads_and_cannot_stop_an_agent_or_buy_the_pages_token() {
    let (site, _) = Site::demo(clock::now());
    let (stop, bearer) = (site.order_path("Fix the flaky test"), site.bearer("api-token"));
    let ask = |method, path| site.ask(method, path, &[HOST, ("authorization", &bearer)]).status();
    let statuses = [ask("PUT", &stop), ask("DELETE", &stop), ask("POST", "/api/page/unlock")];
    assert_eq!(statuses, [403, 403, 401]);
    assert_eq!([ask("GET", "/api/v1/sessions"), ask("POST", "/api/v1/sessions")], [200, 405]);
    assert!(Orders::at(&site.settings.orders_dir).standing().is_empty());
}

#[test]
fn a_ticket_buys_the_pages_token_once() {
    let site = Site::on(TempDir::new().unwrap(), Path::new("tests/data/recordings/none"));
    Link::announce(&site.settings.state_dir, HOST.1.parse().ok()).unwrap();
    let link = Link::announced(&site.settings.state_dir).unwrap().for_one_use().unwrap();
    let ticket = format!("Bearer {}", link.strip_prefix("http://127.0.0.1:10094/?ticket=").unwrap());
    let ask = |method, path| site.ask(method, path, &[HOST, ("authorization", &ticket)]);
    assert_eq!(ask("GET", "/api/v1/health").status(), 401);
    assert_eq!(ask("POST", "/api/page/unlock").body(), &site.bearer("page-token")["Bearer ".len()..]);
    assert_eq!(ask("POST", "/api/page/unlock").status(), 401);
}

#[test]
fn the_token_is_private_survives_a_restart_and_is_replaced_when_cut_short() {
    let site = Site::on(TempDir::new().unwrap(), Path::new("tests/data/recordings/none"));
    let link = || Page::new(site.settings.page(), site.trees.clone()).unwrap().link(HOST.1.parse().unwrap());
    let (first, file) = (link(), site.folder.path().join("state/page-token"));
    assert_eq!(first, site.page.link(HOST.1.parse().unwrap()));
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&file.metadata().unwrap()) & 0o777, 0o600);
    fs::write(&file, "ab").unwrap();
    assert!(link() != first && link().len() == first.len());
}

#[test]
fn stop_ends_any_running_agent_of_the_demo_and_no_other() {
    let now = clock::now();
    let (site, mut demo) = Site::demo(now);
    for (task, status) in [("Review the fix", 409), ("Fix the flaky test", 204), ("Audit the payment code", 204)] {
        assert_eq!(site.as_page("PUT", &site.order_path(task)).status(), status, "{task}");
    }
    demo.play_until(now + Duration::from_secs(600)).unwrap();
    site.catch_up();

    let family = site.get(&site.sessions()[0]);
    let unusual = items(&family["agents"]).filter(|agent| agent["status"] != "completed");
    let mut unusual: Vec<_> = unusual.map(|agent| (text(&agent["description"]), text(&agent["status"]))).collect();
    unusual.sort();
    assert_eq!(
        unusual,
        [("Audit the payment code", "stopped"), ("Fix the flaky test", "stopped"), ("Scan migrations", "failed")]
    );
}

#[test]
fn the_pages_state_follows_the_orders_and_the_followers_faults() {
    let (site, _) = Site::demo(clock::now());
    let (stop, query) = (site.order_path("Fix the flaky test"), format!("session={}", text(&site.list("")[0]["id"])));
    site.as_page("PUT", &format!("{stop}?now=true"));
    assert_eq!(site.state(&query)["orders"][0]["now"], true);
    site.as_page("DELETE", &stop);
    let state = site.state(&query);
    assert_eq!((&state["orders"], &state["stale"]), (&json!([]), &Value::Null));

    site.trees.report_fault("the disk is full".into());
    // Not through `ask`, whose follower would mend the fault.
    let request =
        Request::get("/api/v1/health").header(HOST.0, HOST.1).header("authorization", site.bearer("api-token"));
    let response = site.runtime.block_on(site.page.router().oneshot(request.body(Body::empty()).unwrap())).unwrap();
    let health = site.runtime.block_on(to_bytes(response.into_body(), usize::MAX)).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&health).unwrap()["stale_reason"], "the disk is full");
}

#[test]
fn a_reader_is_sent_only_what_has_changed() {
    let now = clock::now() - Duration::from_secs(20);
    let (site, mut demo) = Site::demo(now);
    let session = site.sessions().remove(0);
    let whole = site.get(&session);
    let after = format!("{session}?after={}", whole["version"]);
    assert_eq!(works(&site.get(&after)).count(), 0);
    demo.play_until(now + Duration::from_secs(10)).unwrap();
    site.catch_up();
    let changes = site.get(&after);
    assert_eq!(changes["whole"], false);
    assert!((1..works(&whole).count() / 2).contains(&works(&changes).count()), "{changes}");
}

#[test]
fn stop_now_ends_the_demos_runaway_at_once_and_without_a_report() {
    let now = clock::now();
    let (site, mut demo) = Site::demo(now);
    let path = site.order_path("Fix the flaky test");
    assert_eq!(site.as_page("PUT", &format!("{path}?now=true")).status(), StatusCode::NO_CONTENT);
    let mut runaway_at = |time| {
        demo.play_until(time).unwrap();
        site.catch_up();
        let family = site.get(&site.sessions().remove(0));
        items(&family["agents"]).find(|agent| agent["description"] == "Fix the flaky test").unwrap().clone()
    };
    let stopped = runaway_at(clock::now());
    assert_eq!(stopped["status"], "stopped");
    assert_eq!(runaway_at(now + Duration::from_secs(120))["calls"], stopped["calls"]);
}

#[test]
fn the_list_is_searched_in_every_prompt_and_sorted_and_filtered() {
    let (site, _) = Site::demo(clock::now());
    let found = site.list("search=REVIEWED+payment");
    assert_eq!(found.len(), 1);
    assert_eq!(
        found[0]["matches"],
        json!([
            {"field": "prompt", "text": "…a test, and have the change reviewed."},
            {"field": "task", "text": "Trace the payment path"},
        ])
    );
    assert_eq!(site.list("search=reviewed+nightly").len(), 0);
    for (phrase, sessions) in
        [("%22Nightly++import%22+why", 1), ("%E2%80%9Cnightly+import", 1), ("%22import+nightly%22", 0)]
    {
        assert_eq!(site.list(&format!("search={phrase}")).len(), sessions, "{phrase}");
    }

    let costs: Vec<f64> = site.list("sort=cost").iter().map(|one| one["cost_usd"].as_f64().unwrap()).collect();
    assert!(costs.len() == 9 && costs.is_sorted_by(|one, next| one >= next), "{costs:?}");
    let prompts = |query| site.list(query).iter().map(|one| text(&one["first_prompt"]).to_owned()).collect::<Vec<_>>();
    assert_eq!(prompts("sort=oldest&offset=1&limit=1"), ["Show a gift card's balance."]);
    assert_eq!(
        prompts("since=84h&until=60h"),
        ["Find every place that has a tax rate of its own, and make it ask the database."]
    );
    for query in ["since=soon", "sort=name", "limit=5001", "serach=x"] {
        assert_eq!(site.as_page("GET", &format!("/api/v1/sessions?{query}")).status(), 400, "{query}");
    }
}

#[test]
fn forks_are_searched_each_in_its_own_prompts_and_in_those_that_come_later() {
    let story = Story::beginning(clock::now() - Duration::from_secs(600), 0);
    let main = story.session();
    let say = |main: &Conversation, words: &str| _ = main.wait(20).hear(words, json!({})).call().answer();
    say(&main, "about apples");
    let fork = main.fork_session();
    say(&fork, "about pears");
    let rig = Rig::holding(&story.new_writes());
    let site = Site::on(TempDir::new().unwrap(), &rig.claude_dir());
    let found = |word: &str, field: &str| -> Vec<String> {
        site.list(&format!("sort=oldest&search={word}")).iter().map(|one| text(&one[field]).to_owned()).collect()
    };
    assert_eq!(found("apples", "first_prompt"), ["about apples"; 2]);
    assert_eq!(found("pears", "id"), [&*fork.session]);
    let cost = || site.get("/api/v1/spending")["cost_usd"].as_f64().unwrap();
    let before = cost();

    say(&main, "about plums");
    say(&fork, "about quinces");
    rig.write(&story.new_writes());
    site.catch_up();
    assert_eq!(found("apples+plums", "id"), [&*main.session]);
    assert_eq!(found("pears+quinces", "id"), [&*fork.session]);
    assert_eq!(cost(), 2.0 * before);
}

#[test]
fn the_api_takes_the_filters_and_keys_of_report() {
    let (site, _) = Site::demo(clock::now());
    let column = |path: &str, list: &str, field: &str| -> Vec<String> {
        site.get(&format!("/api/v1/{path}"))[list]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| text(&row[field]).into())
            .collect()
    };
    assert_eq!(column("groups?by=branch&project=web-shop&top=1", "groups", "key"), ["tax-rates"]);
    let two = "agent_type=Explore&agent-type=docs-writer";
    assert_eq!(column(&format!("groups?by=agent_type&{two}&sort=key"), "groups", "key"), ["Explore", "docs-writer"]);
    assert_eq!(column("outcomes?branch=gift-cards", "commits", "fate"), ["merged", "merged"]);
    assert_eq!(site.list("branch=gift-cards&since=").len(), 2);
    let costs =
        ["spending?", "groups?by=day&"].map(|route| site.get(&format!("/api/v1/{route}{two}"))["cost_usd"].take());
    assert!(costs[0] == costs[1] && costs[0].as_f64() < site.get("/api/v1/spending")["cost_usd"].as_f64(), "{costs:?}");
    for (path, status) in
        [("groups", 400), ("groups?by=cause,token-type", 400), ("spending?by=day", 400), ("outcomes?pr=9", 404)]
    {
        assert_eq!(site.as_page("GET", &format!("/api/v1/{path}")).status(), status, "{path}");
    }
}

#[test]
fn the_changed_files_say_who_changed_what() {
    let (site, _) = Site::demo(clock::now());
    let session = site.sessions().remove(0);
    let changes = site.get(&format!("{session}/changes"));
    let lines = |change: &Value| json!([change["added_lines"], change["removed_lines"]]);
    let file =
        |file: &Value| json!([file["path"], file["created"], items(&file["changes"]).map(lines).collect::<Value>()]);
    assert_eq!(
        items(&changes["files"]).map(file).collect::<Value>(),
        json!([["src/pay/charge.ts", false, [[2, 1], [1, 1]]], ["test/retry.test.ts", true, [[5, 0]]]])
    );
    let (family, first) = (site.get(&session), &changes["files"][0]["changes"][0]);
    let author = items(&family["agents"]).find(|agent| agent["id"] == first["by"]).unwrap();
    assert_eq!(author["description"], "Fix the double charge");
    let details = site.get(&format!("{session}/tool-calls/{}", text(&first["tool_call"])));
    assert_eq!(details["hunks"][0]["lines"][1], "-  const key = randomUUID();");
}

fn total(parts: &Value, field: &str) -> f64 {
    items(parts).map(|part| part[field].as_f64().unwrap()).sum()
}

#[test]
fn the_days_and_the_causes_add_up_to_the_sessions() {
    let (site, _) = Site::demo(clock::now());
    let (spending, sessions) = (site.get("/api/v1/spending"), Value::from(site.list("")));
    let is_same = |one: f64, other: f64| one > 0.0 && (one - other).abs() < 1e-9;
    for field in ["cost_usd", "unattributed_cost_usd"] {
        assert!(is_same(spending[field].as_f64().unwrap(), total(&sessions, field)), "{field}");
        assert!(is_same(total(&spending["days"], field), total(&sessions, field)), "{field}");
    }
    for part in items(&spending["days"]).chain([&spending]) {
        assert!(is_same(total(&part["causes"], "cost_usd"), part["cost_usd"].as_f64().unwrap()), "{part}");
    }
    let result = &spending["costly_results"][0];
    assert_eq!(result["subject"], "logs/pay.log");
    assert_eq!(spending["titles"][text(&result["session"])], "Customers are charged twice");
    let why = site.get(&format!("/api/v1/sessions/{}/why", text(&result["session"])));
    assert_eq!(&why["costly_results"][0], result);
    assert_eq!(site.get("/api/v1/spending?since=84h&until=60h")["sessions"], 1);
}

#[test]
fn a_conversations_context_is_that_of_its_turns_and_comes_in_parts() {
    let (site, _) = Site::demo(clock::now());
    let session = site.sessions().remove(0);
    let (family, whole) = (site.get(&session), site.get(&format!("{session}/agents/main/context")));
    let of_turn = |turn: &Value| site.get(&format!("{session}/work/{}/context", text(&turn["id"])));
    let of_turns: Vec<Value> = items(&family["turns"]).map(of_turn).collect();
    assert_eq!(of_turns.iter().flat_map(items).cloned().collect::<Value>(), whole);
    assert_eq!(family["sessions"][0]["main"]["calls"], items(&whole).count());
    assert_eq!(site.get(&format!("{session}/agents/main/context?offset=2&limit=2")), json!([whole[2], whole[3]]));
    assert_eq!(site.as_page("GET", &format!("{session}/agents/nobody/context")).status(), 404);
}

#[test]
fn the_manual_lists_the_routes_that_there_are() {
    let manual = include_str!("../../docs/api.md");
    let listed = manual.lines().filter_map(|line| line.strip_prefix("| `/")?.split('`').next());
    let served = api_paths().filter_map(|path| path.strip_prefix("/api/v1/"));
    assert_eq!(listed.collect::<BTreeSet<_>>(), served.collect());
}

#[test]
fn another_line_in_the_same_place_is_not_passed_off_as_the_prompt() {
    let (site, demo) = Site::demo(clock::now());
    let session = site.sessions().remove(1);
    let turn = format!("{session}/work/{}", text(&site.get(&session)["turns"][0]["id"]));
    assert_eq!(site.get(&turn)["opening"], "Why is the nightly import slow?");

    let file = fs::read_dir(demo.claude_dir().join("projects/stock-service")).unwrap().next().unwrap().unwrap();
    fs::write(file.path(), r#"{"type":"user","uuid":"other","message":{"content":"Something else"}}"#).unwrap();
    let work = site.get(&turn);
    assert_eq!((&work["opening"], items(&work["calls"]).count()), (&Value::Null, 2));
    assert!(text(&work["missing"]).contains("rewritten"));
}

#[test]
fn every_call_and_tool_of_every_recording_can_be_read_back() {
    let mut tools_read = 0;
    for recording in fs::read_dir("tests/data/recordings").unwrap() {
        let claude = recording.unwrap().path().join("claude");
        let site = Site::on(TempDir::new().unwrap(), &claude);
        for session in site.sessions() {
            let family = site.get(&session);
            for figures in works(&family).filter(|work| work["absent_rounds"] == 0) {
                let work = site.get(&format!("{session}/work/{}?limit=5000", text(&figures["id"])));
                let tools: Vec<_> = items(&work["calls"]).flat_map(|call| items(&call["tools"])).collect();
                assert_eq!(work["missing"], Value::Null, "{claude:?}");
                assert_eq!(figures["calls"], items(&work["calls"]).count(), "{claude:?}");
                assert_eq!(figures["tool_calls"], tools.len(), "{claude:?}");
                for tool in tools {
                    let read = site.get(&format!("{session}/tool-calls/{}", text(&tool["id"])));
                    assert_eq!(read["output"].is_string(), tool["outcome"].is_string(), "{claude:?} {tool}");
                    tools_read += 1;
                }
            }
        }
    }
    assert!(tools_read > 100, "{tools_read}");
}
