//! Notifications and usage limits, which the hook and the status line handle in every account.

use std::fs;

use claude_agent_exporter::{
    base::clock,
    engine::privacy,
    sources::{Folders, claude},
};
use serde_json::json;

use super::*;
use crate::guard::world::{MAIN, SESSION, World};

const STATE: &str = ".local/state/claude-agent-exporter";
const CONFIG: &str = "[budgets]\nsession_usd = { halt = 0.01 }\n[notify]\ndesktop = true\ncommand = 'exit 1'\n";

/// The targets for which an event was ever queued.
fn notified(state_dir: &std::path::Path) -> Vec<&'static str> {
    let has_queue = |target: &&str| state_dir.join("notifications").join(target).join("queue.json").exists();
    ["desktop", "command"].into_iter().filter(has_queue).collect()
}

#[test]
fn the_hook_tells_only_the_desktop_of_what_must_not_leave() {
    let notified_under = |before: &str, after: &str, served: &str| {
        let world = World::new();
        world.write(".claude-work/projects/-x/y", "");
        world.calls(MAIN, 2).configure(&format!("{before}\n{CONFIG}{after}"));
        fs::create_dir_all(world.path(STATE)).unwrap();
        privacy::note_served(
            &world.path(STATE),
            &Folders { named: vec![claude::home(world.path(served))], assumed: Vec::new() },
        )
        .unwrap();
        world.hook("batch", MAIN);
        assert!(world.halt().is_some(), "the budget holds all the same");
        notified(&world.path(STATE))
    };
    assert_eq!(notified_under("", "", ".claude"), ["desktop", "command"]);
    assert_eq!(notified_under("claude_dir = '~/.claude'", "", ".claude-work"), ["desktop", "command"]);
    assert_eq!(notified_under("", "", ".claude-work"), ["desktop"]);
    assert_eq!(notified_under("claude_dir = '~/.claude-work'", "", ".claude"), ["desktop"]);
    assert_eq!(notified_under("", "[privacy]\nkeep_local = ['shop']", ".claude"), ["desktop"]);
}

#[test]
fn without_serve_a_second_account_notifies_only_the_desktop_and_is_told_so() {
    for (config, has_first, targets) in [
        ("", true, &["desktop"][..]),
        ("", false, &["desktop", "command"]),
        ("claude_dir = '~/.claude-personal'", true, &["desktop", "command"]),
    ] {
        let world = World::new();
        world.calls(MAIN, 2).configure(&format!("{config}\n{CONFIG}"));
        let (folder, mut input) = (world.path(".claude-personal"), world.input("batch", MAIN));
        input["transcript_path"] =
            json!(folder.join(world.transcript(MAIN).strip_prefix(world.path(".claude")).unwrap()));
        fs::rename(world.path(".claude"), &folder).unwrap();
        if has_first {
            world.write(".claude/projects/-x/y", "");
        }
        world.write("input.json", &input.to_string());
        let input = fs::File::open(world.path("input.json")).unwrap();
        let answer = world.command().env("CLAUDE_CONFIG_DIR", folder).arg("hook").stdin(input).output().unwrap().stdout;
        assert_eq!(notified(&world.path(STATE)), targets);
        assert_eq!(String::from_utf8(answer).unwrap().contains("second account"), targets == ["desktop"]);
    }
}

#[test]
fn serve_tells_only_the_desktop_of_a_project_that_is_kept_local() {
    let (mut rig, story) = (Rig::new(), Story::new());
    rig.configure(&format!("{CONFIG}[privacy]\nkeep_local = ['job-hunt']"));
    rig.serve(START, |serving| {
        for (project, targets) in
            [("/home/dev/job-hunt", &["desktop"][..]), ("/home/dev/shop", &["desktop", "command"])]
        {
            story.session_in(project).prompt().call().call().call();
            rig.write(&story.new_writes());
            serving.scrape(story.now());
            assert_eq!(notified(&rig.settings.state_dir), targets);
        }
    });
}

#[test]
fn the_usage_limits_of_another_account_are_not_scraped() {
    let (world, mut rig, now) = (World::new(), Rig::new(), clock::now());
    for (folder, used) in [(".claude", 10), (".claude-personal", 90)] {
        let limits = json!({"five_hour": {"used_percentage": used, "resets_at": now.0 / 1000 + 3600}});
        let transcript = world.path(&format!("{folder}/projects/-home-dev-shop/{SESSION}.jsonl"));
        let input = json!({"session_id": SESSION, "transcript_path": transcript, "rate_limits": limits});
        world.run_with(&["statusline"], input.to_string().as_bytes());
    }
    rig.settings.orders_dir = world.path(".local/state/claude-agent-exporter/orders");
    for (folder, used) in [(".claude", 0.1), (".claude-personal", 0.9)] {
        rig.settings.folders.named = vec![claude::home(world.path(folder))];
        assert_eq!(settled(&rig, now).values("limit_used_ratio", &[]), [used]);
    }
}

#[test]
fn a_notification_leaves_out_a_days_sum_that_may_hold_work_which_is_kept_local() {
    for (privacy, has_sum) in [("", true), ("[privacy]\nkeep_local = ['other']", false)] {
        let world = World::today();
        world.configure(&format!("{}{privacy}", CONFIG.replace("session_usd", "day_usd")));
        world.calls(MAIN, 2).copy_session_as("2b81fad3-ada1-4af8-97fb-4722357ebb42");
        assert!(world.halt().unwrap().contains("$0.4000"));
        let queue = fs::read_to_string(world.path(STATE).join("notifications/command/queue.json")).unwrap();
        assert!(queue.contains("past the budget day_usd"), "{queue}");
        assert_eq!([queue.contains("$0.4"), queue.contains(":0.4")], [has_sum; 2], "{queue}");
    }
}

#[test]
fn a_notification_that_waits_is_dropped_when_its_project_is_made_local() {
    for (local, is_sent) in [("shop", false), ("blog", true)] {
        let (mut rig, story) = (Rig::new(), Story::new());
        let config =
            format!("budgets.session_usd.warn = 0.01\nnotify.command = 'cat > {}/sent'\n", rig.home().display());
        rig.configure(&config);
        rig.write(&story.session().prompt().call().call().story.writes());
        rig.serve(START, |serving| serving.scrape(story.now()));
        rig.configure(&format!("{config}privacy.keep_local = ['{local}']"));
        assert!(rig.settings.notification_senders().unwrap()[0].drain(std::time::Duration::from_secs(60), true));
        assert_eq!(rig.home().join("sent").exists(), is_sent);
    }
}
