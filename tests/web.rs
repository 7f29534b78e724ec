//! The page's server, without a browser or a socket, on the demo's story and on the recordings.

use std::{collections::BTreeMap, fs, path::Path, sync::Arc, time::Duration};

use axum::body::{Body, to_bytes};
use claude_agent_exporter::{
    app::{
        config::{Options, Settings},
        demo::Demo,
    },
    engine::ingest::Ingester,
    guard::{Orders, record_orders},
    model::units::Time,
    present::web::Page,
    store::Store,
};
use http::{Request, Response, StatusCode};
use serde_json::Value;
use tempfile::TempDir;
use tower::ServiceExt;

const HOST: (&str, &str) = ("host", "127.0.0.1:10094");

struct Site {
    folder: TempDir,
    settings: Arc<Settings>,
    page: Page,
}

impl Site {
    fn on(folder: TempDir, claude: &Path) -> Site {
        let config = folder.path().join("config.toml");
        fs::write(&config, "").unwrap();
        let state_dir = Some(folder.path().join("state"));
        let options =
            Options { claude_dir: vec![claude.into()], state_dir, config: Some(config), ..Options::default() };
        let settings = Settings::new(options, BTreeMap::new()).unwrap();
        let settings = Arc::new(Settings { orders_dir: folder.path().join("orders"), ..settings });
        let site = Site { folder, page: Page::new(settings.page()).unwrap(), settings };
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
        let store = Store::open(&self.settings.state_dir).unwrap();
        let mut ingester = Ingester::new(&store, self.settings.folders.clone()).unwrap();
        ingester.read_all(&store, Time::now(), &mut |_, _| true).unwrap();
        record_orders(&store, &Orders::at(&self.settings.orders_dir)).unwrap();
    }

    fn bearer(&self) -> String {
        format!("Bearer {}", self.page.link(HOST.1.parse().unwrap()).split_once("token=").unwrap().1)
    }

    async fn ask(&self, method: &str, path: &str, headers: &[(&str, &str)]) -> Response<Body> {
        let request = headers.iter().fold(Request::builder(), |request, &(name, value)| request.header(name, value));
        self.page.router().oneshot(request.method(method).uri(path).body(Body::empty()).unwrap()).await.unwrap()
    }

    async fn ask_with_token(&self, method: &str, path: &str) -> Response<Body> {
        self.ask(method, path, &[HOST, ("authorization", &self.bearer())]).await
    }

    async fn get(&self, path: &str) -> Value {
        let response = self.ask_with_token("GET", path).await;
        assert_eq!(response.status(), StatusCode::OK, "{path}");
        serde_json::from_slice(&to_bytes(response.into_body(), usize::MAX).await.unwrap()).unwrap()
    }

    /// The path of each session, newest first.
    async fn sessions(&self) -> Vec<String> {
        let list = self.get("/api/sessions").await;
        items(&list["sessions"]).map(|session| format!("/api/sessions/{}", text(&session["id"]))).collect()
    }

    async fn stop_path(&self, task: &str) -> String {
        let session = self.sessions().await.remove(0);
        let family = self.get(&session).await;
        let agent = items(&family["agents"]).find(|agent| agent["task"] == task).unwrap();
        format!("{session}/agents/{}/stop", text(&agent["id"]))
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

#[tokio::test]
async fn nothing_is_served_or_stopped_without_the_token_or_for_another_site() {
    let (site, _) = Site::demo(Time::now());
    let (session, stop) = (site.sessions().await.remove(0), site.stop_path("Fix the flaky test").await);
    let reads = ["", "/work/0", "/tools/0", "/excerpts?keys=0"].map(|rest| format!("{session}{rest}"));
    let requests = reads.iter().map(|path| ("GET", &**path)).chain([("GET", "/api/sessions"), ("POST", &stop)]);
    let bearer = site.bearer();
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
            assert_eq!(site.ask(method, path, headers).await.status(), status, "{method} {path} {headers:?}");
        }
    }
    assert!(Orders::at(&site.settings.orders_dir).standing().is_empty());
    for host in ["localhost:8000", "[::1]:10094", "127.0.0.1"] {
        let own = [token, ("host", host), ("origin", &format!("http://{host}"))];
        assert_eq!(site.ask("GET", &session, &own).await.status(), 200, "{host}");
    }

    let front = site.ask("GET", "/", &[HOST]).await;
    assert!(front.headers()["content-security-policy"].to_str().unwrap().starts_with("default-src 'none'"));
    let html = to_bytes(front.into_body(), usize::MAX).await.unwrap();
    assert!(String::from_utf8_lossy(&html).contains("prints the link"));
}

#[test]
fn the_token_is_private_survives_a_restart_and_is_replaced_when_cut_short() {
    let site = Site::on(TempDir::new().unwrap(), Path::new("tests/recordings/none"));
    let link = || Page::new(site.settings.page()).unwrap().link(HOST.1.parse().unwrap());
    let (first, file) = (link(), site.folder.path().join("state/page-token"));
    assert_eq!(first, site.page.link(HOST.1.parse().unwrap()));
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&file.metadata().unwrap()) & 0o777, 0o600);
    fs::write(&file, "ab").unwrap();
    assert!(link() != first && link().len() == first.len());
}

#[tokio::test]
async fn stop_ends_any_running_agent_of_the_demo_and_no_other() {
    let now = Time::now();
    let (site, mut demo) = Site::demo(now);
    for (task, status) in [("Review the fix", 409), ("Fix the flaky test", 200), ("Audit the payment code", 200)] {
        assert_eq!(site.ask_with_token("POST", &site.stop_path(task).await).await.status(), status, "{task}");
    }
    demo.play_until(now + Duration::from_secs(600)).unwrap();
    site.catch_up();

    let family = site.get(&site.sessions().await[0]).await;
    let task = |round: &Value| text(&family["agents"][round["agent"].as_u64().unwrap() as usize]["task"]);
    let unusual = items(&family["rounds"]).filter(|round| round["status"] != "completed");
    assert_eq!(
        unusual.map(|round| (task(round), text(&round["status"]))).collect::<Vec<_>>(),
        [("Scan migrations", "failed"), ("Fix the flaky test", "stopped"), ("Audit the payment code", "stopped")]
    );
}

#[tokio::test]
async fn a_session_is_sent_again_only_when_it_has_changed() {
    let now = Time::now() - Duration::from_secs(300);
    let (site, mut demo) = Site::demo(now);
    let (session, bearer) = (site.sessions().await.remove(0), site.bearer());
    let first = site.ask_with_token("GET", &session).await;
    let known = [HOST, ("authorization", &bearer), ("if-none-match", first.headers()["etag"].to_str().unwrap())];
    assert_eq!(site.ask("GET", &session, &known).await.status(), 304);
    demo.play_until(now + Duration::from_secs(10)).unwrap();
    site.catch_up();
    assert_eq!(site.ask("GET", &session, &known).await.status(), 200);
}

#[tokio::test]
async fn another_line_in_the_same_place_is_not_passed_off_as_the_prompt() {
    let (site, demo) = Site::demo(Time::now());
    let session = site.sessions().await.remove(1);
    let turn = format!("{session}/work/{}", text(&site.get(&session).await["turns"][0]["key"]));
    assert_eq!(site.get(&turn).await["opening"], "Why is the nightly import slow?");

    let file = fs::read_dir(demo.claude_dir().join("projects/stock-service")).unwrap().next().unwrap().unwrap();
    fs::write(file.path(), r#"{"type":"user","uuid":"other","message":{"content":"Something else"}}"#).unwrap();
    let work = site.get(&turn).await;
    assert_eq!((&work["opening"], items(&work["calls"]).count()), (&Value::Null, 2));
    assert!(text(&work["missing"]).contains("rewritten"));
}

#[tokio::test]
async fn every_call_and_tool_of_every_recording_can_be_read_back() {
    let mut tools_read = 0;
    for recording in fs::read_dir("tests/recordings").unwrap() {
        let claude = recording.unwrap().path().join("claude");
        let site = Site::on(TempDir::new().unwrap(), &claude);
        for session in site.sessions().await {
            let family = site.get(&session).await;
            for figures in items(&family["turns"]).chain(items(&family["rounds"])) {
                let work = site.get(&format!("{session}/work/{}", text(&figures["key"]))).await;
                let tools: Vec<_> = items(&work["calls"]).flat_map(|call| items(&call["tools"])).collect();
                assert_eq!(work["missing"], Value::Null, "{claude:?}");
                assert_eq!(figures["figures"]["calls"], items(&work["calls"]).count(), "{claude:?}");
                assert_eq!(figures["tools"], tools.len(), "{claude:?}");
                for tool in tools {
                    let read = site.get(&format!("{session}/tools/{}", text(&tool["key"]))).await;
                    assert_eq!(read["output"].is_string(), tool["outcome"].is_string(), "{claude:?} {tool}");
                    tools_read += 1;
                }
            }
        }
    }
    assert!(tools_read > 100, "{tools_read}");
}
