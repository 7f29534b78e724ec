//! What the program says and does when its surroundings are not as they should be.

use std::{fs, net::TcpListener, process::Command};

use crate::servers::*;

#[test]
fn serve_waits_for_a_folder_that_is_missing_and_then_empty() {
    let mut machine = Machine::with_recordings(&[]);
    let folder = machine.path("claude");
    machine.claude_dirs.push(folder.clone());
    let (_serve, address) = machine.serve(&[]);
    assert_eq!(machine.log().matches("there is no Claude Code folder").count(), 1);

    fs::create_dir_all(folder.join("projects")).unwrap();
    eventually("a word on the empty folder", || machine.log().find("holds no transcripts yet"));
    let recording = root().join("tests/data/recordings/rounds/claude/projects");
    assert!(Command::new("cp").arg("-R").args([recording, folder]).status().unwrap().success());
    eventually("the calls", || {
        let scrape = get(&format!("http://{address}/metrics"), &[])?;
        let calls = scrape.lines().filter(|line| line.starts_with("claude_agent_calls_total"));
        (calls.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum::<u64>() == 47).then_some(())
    });
}

#[test]
fn a_port_in_use_ends_serve_with_one_line() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let output =
        Machine::with_recordings(&["rounds"]).run(&["--web.listen-address", &taken.local_addr().unwrap().to_string()]);
    let said = String::from_utf8(output.stderr).unwrap();
    assert_eq!((output.status.code(), said.lines().count()), (Some(1), 1));
    assert!(said.contains("already in use") && said.contains("--web.listen-address"), "{said}");
}

#[test]
fn serve_goes_on_without_its_endpoint_and_ends_cleanly_on_a_signal() {
    for signal in ["-INT", "-TERM"] {
        let machine = Machine::with_recordings(&["rounds"]);
        let (mut serve, address) =
            machine.serve(&["--otlp-endpoint", &format!("http://{}", free_address()), "--since", "all"]);
        eventually("waiting spans", || {
            let scrape = get(&format!("http://{address}/metrics"), &[])?;
            scrape
                .lines()
                .any(|line| line.starts_with("claude_agent_exporter_spans_waiting") && line.ends_with(" 105"))
                .then_some(())
        });
        assert!(
            Command::new("sh").args(["-c", &format!("kill {signal} {}", serve.0.id())]).status().unwrap().success()
        );
        assert!(serve.0.wait().unwrap().success());
        assert_eq!(machine.log().matches("cannot send spans").count(), 1, "{}", machine.log());
    }
}

#[test]
fn doctor_tells_an_endpoint_that_takes_requests_from_one_that_does_not() {
    let machine = Machine::with_recordings(&["rounds", "resume", "v2.0.77"]);
    let (_jaeger, otlp, query) = machine.jaeger();
    let healthy = machine.run(&["doctor", "--otlp-endpoint", &otlp]);
    let said = String::from_utf8(healthy.stdout).unwrap();
    assert!(healthy.status.success(), "{said}");
    for finding in ["takes a request", "releases: 2.0.77, 2.1.358", "4 of 4 closed sessions agree"] {
        assert!(said.contains(finding), "{finding}: {said}");
    }
    assert!(!said.contains("[[main]]") && !said.contains("shop"), "{said}");

    // Jaeger's UI answers any address with a page.
    let mistaken = machine.run(&["doctor", "--otlp-endpoint", &query]);
    assert!(
        !mistaken.status.success() && String::from_utf8_lossy(&mistaken.stdout).contains("takes no request"),
        "{mistaken:?}"
    );
}

#[test]
fn the_binary_alone_gives_its_files_and_keeps_an_edited_one() {
    let machine = Machine::with_recordings(&["rounds"]);
    assert!(machine.run(&["unpack", "out"]).status.success());
    let dashboards = fs::read_dir(root().join("dashboards"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_file());
    let others =
        ["deploy/prometheus/alerts.yml", "deploy/systemd/claude-agent-exporter.service", "deploy/compose.yaml"];
    for path in dashboards.chain(others.map(|path| root().join(path))) {
        assert_eq!(
            fs::read(machine.path("out").join(path.strip_prefix(root()).unwrap())).unwrap(),
            fs::read(&path).unwrap()
        );
    }
    let edited = machine.path("out/deploy/compose.yaml");
    fs::write(&edited, "mine").unwrap();
    assert!(!machine.run(&["unpack", "out"]).status.success());
    assert_eq!(fs::read_to_string(edited).unwrap(), "mine");

    assert!(String::from_utf8_lossy(&machine.run(&["completions", "bash"]).stdout).contains("--otlp-endpoint"));
    assert!(String::from_utf8_lossy(&machine.run(&["--version"]).stdout).contains(env!("CARGO_PKG_VERSION")));
}

#[test]
fn a_token_left_out_of_quotes_is_not_repeated() {
    for command in [&[][..], &["export"]] {
        let output = Machine::with_recordings(&["rounds"])
            .run(&[command, &["--otlp-header", "Authorization=Bearer", "HUSH"]].concat());
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && said.contains("in quotes") && !said.contains("HUSH"), "{said}");
    }
}

#[test]
fn the_binary_alone_serves_the_page_and_the_metrics() {
    let machine = Machine::with_recordings(&["rounds"]);
    let (_serve, address) = machine.serve(&[]);
    for (path, file) in [("", "index.html"), ("page.js", "page.js"), ("page.css", "page.css")] {
        let built = fs::read_to_string(root().join("src/present/web/assets").join(file)).unwrap();
        assert!(get(&format!("http://{address}/{path}"), &[]) == Some(built), "{file}");
    }
    assert!(get(&format!("http://{address}/metrics"), &[]).unwrap().contains("claude_agent_cost_usd_total{"));
}

#[test]
fn serve_takes_up_a_changed_config_and_keeps_the_last_good_one() {
    let machine = Machine::with_recordings(&["rounds"]);
    let (mut serve, address) = machine.serve(&[]);
    let config = machine.path(".config/claude-agent-exporter/config.toml");
    fs::create_dir_all(config.with_file_name("")).unwrap();
    let scraped = |words: &str| get(&format!("http://{address}/metrics"), &[])?.find(words);

    fs::write(&config, "user = 'first'").unwrap();
    eventually("the new config", || scraped("user=\"first\""));
    for (count, broken) in
        ["user = 'second'\n[budget]", "user = 'second'\nweb.metrics_token_file = 'missing'"].iter().enumerate()
    {
        fs::write(&config, broken).unwrap();
        eventually("the refusal", || machine.log().matches("the last one still holds").nth(count).map(drop));
        eventually("the last config", || scraped("user=\"first\""));
    }
    assert!(!machine.log().contains("sending waits"));
    fs::write(&config, "[privacy]\nkeep_local = [job-hunt]").unwrap();
    eventually("the pause", || machine.log().find("sending waits"));
    eventually("the last config", || scraped("user=\"first\""));
    fs::write(&config, "user = 'third'").unwrap();
    eventually("the corrected config", || scraped("user=\"third\""));
    assert!(serve.0.try_wait().unwrap().is_none());
}
