//! Commits, and what became of them in real repositories.

use std::{fs, process::Command};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    report::views::{json, run},
    support::{Conversation, Rig, SONNET, Story},
};

/// A repository whose dates are those of a story.
struct Shop {
    folder: TempDir,
    story: Story,
}

impl Shop {
    fn new() -> Shop {
        let shop = Shop { folder: TempDir::with_prefix("shop").unwrap(), story: Story::new() };
        shop.git("init -q -b main");
        shop.by_hand("README", "Begin");
        shop
    }

    /// Words are split at spaces, and `_` stands for a space within one.
    fn git(&self, words: &str) -> String {
        self.story.pass_millis(2000);
        let date = format!("{} +0000", self.story.now().0 / 1000);
        let mut git = Command::new("git");
        git.args(["-c", "user.name=Dev", "-c", "user.email=dev@example.com", "-c", "core.editor=true"]);
        git.args(words.split(' ').map(|word| word.replace('_', " "))).current_dir(self.folder.path());
        git.envs([("GIT_AUTHOR_DATE", &*date), ("GIT_COMMITTER_DATE", &date), ("LC_ALL", "C")]);
        git.env("GIT_CONFIG_GLOBAL", self.folder.path().join("none")).env("GIT_CONFIG_NOSYSTEM", "1");
        let output = git.env_remove("GIT_DIR").env_remove("GIT_INDEX_FILE").output().unwrap();
        assert!(output.status.success(), "git {words}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn put(&self, file: &str, text: &str) {
        fs::write(self.folder.path().join(file), text).unwrap();
        self.git("add .");
    }

    fn by_hand(&self, file: &str, subject: &str) {
        self.put(file, subject);
        self.git(&format!("commit -m {subject}"));
    }

    fn session(&self) -> Conversation {
        self.story.session_in(self.folder.path().to_str().unwrap())
    }

    /// One call, which writes two lines.
    fn write(&self, by: &Conversation, file: &str, text: &str) {
        let content = format!("{text} one\n{text} two\n");
        self.put(file, &content);
        by.tool("Write", json!({"file_path": file, "content": content}), json!({}));
    }

    /// One call.
    fn run(&self, by: &Conversation, words: &str) {
        let quoted = words.split(' ').map(|word| format!("'{}'", word.replace('_', " ")));
        let tool = by.begin_tool("Bash", json!({"command": format!("git {}", quoted.collect::<Vec<_>>().join(" "))}));
        by.result(&tool, json!({"content": self.git(words)}));
    }

    /// A turn of three calls. The commit's subject is `name`.
    fn turn(&self, main: &Conversation, name: &str) {
        self.write(main.prompt(), name, name);
        self.run(main, &format!("commit -m {name}"));
        main.answer().wait(60);
    }

    /// A session that commits on a new branch, and leaves the repository on `main`.
    fn branch(&self, name: &str, commits: &[&str]) -> Conversation {
        self.git(&format!("checkout -q -b {name}"));
        let main = self.session();
        commits.iter().for_each(|commit| self.turn(&main, commit));
        self.git("checkout -q main");
        self.by_hand("README", &format!("After-{name}"));
        main
    }

    fn rig(&self) -> Rig {
        Rig::holding(&self.story.writes())
    }

    /// Oldest first.
    fn fates(&self) -> Vec<String> {
        column(&json(&self.rig(), "--outcomes")["commits"], "fate").into_iter().rev().collect()
    }
}

fn column(rows: &Value, field: &str) -> Vec<String> {
    let cell = |row: &Value| row[field].as_str().map_or_else(|| row[field].to_string(), String::from);
    rows.as_array().unwrap().iter().map(cell).collect()
}

fn bill(figures: &Value) -> f64 {
    figures["cost_usd"].as_f64().unwrap() + figures["unattributed_cost_usd"].as_f64().unwrap()
}

/// The calls of each commit in the order of their making, and those that led to none.
fn calls(rig: &Rig) -> (Vec<u64>, u64) {
    let (groups, mut made) =
        (json(rig, "--by commit")["groups"].take(), column(&json(rig, "--outcomes")["commits"], "commit"));
    let of = |key: &str| {
        groups.as_array().unwrap().iter().find(|row| row["key"] == key).map_or(0, |row| row["calls"].as_u64().unwrap())
    };
    made.reverse();
    (made.iter().map(|commit| of(commit)).collect(), of("(none)"))
}

#[test]
fn each_way_to_the_default_branch_and_off_it_is_told_apart_and_the_fates_add_up() {
    let shop = Shop::new();
    shop.branch("merge", &["merged"]);
    shop.git("merge --no-ff merge -m Merge_pull_request_#7_from_dev/merge");
    shop.branch("squash", &["squashed-1", "squashed-2"]);
    shop.git("merge --squash squash");
    shop.git("commit -m Other_words_(#8)");
    shop.branch("rebase", &["rebased"]);
    shop.git("rebase main rebase");
    shop.git("checkout -q main");
    shop.git("merge --ff-only rebase");
    shop.turn(&shop.session(), "reverted");
    shop.git("revert --no-edit HEAD");
    shop.branch("open", &["open"]);
    shop.branch("gone", &["gone"]);
    shop.git("branch -D merge squash rebase gone");
    shop.session().prompt().call().side_call().answer().leave();
    assert_eq!(shop.fates(), ["merged", "merged", "merged", "merged", "reverted", "open", "gone"]);

    let report = json(&shop.rig(), "--outcomes");
    assert_eq!(column(&report["fates"], "fate"), ["merged", "reverted", "open", "gone", "no_commit", "unattributed"]);
    assert_eq!(column(&report["fates"], "commits"), ["4", "1", "1", "1", "0", "0"]);
    let sum = |table: &str| report[table].as_array().unwrap().iter().map(bill).sum::<f64>();
    assert!((sum("fates") - bill(&report["totals"])).abs() < 1e-9);
    for table in ["agent_type_outcomes", "model_outcomes"] {
        assert!((sum(table) - report["totals"]["cost_usd"].as_f64().unwrap()).abs() < 1e-9, "{table}");
    }
    assert_eq!(column(&report["pull_requests"], "commits"), ["2", "1"]);
    assert!(column(&report["pull_requests"], "pull_request")[0].ends_with("#8"));
    assert_eq!(bill(&json(&shop.rig(), "--pr 8")["totals"]), bill(&report["pull_requests"][0]));
    let (one, units) = (bill(&report["commits"][0]), &report["unit_costs"]);
    assert_eq!(column(units, "count"), ["2", "4", "7"]);
    assert!((units[0]["mean_usd"].as_f64().unwrap() - 1.5 * one).abs() < 1e-9, "{units}");
    let lines = json!({"merged": 8, "reverted": 2, "open": 2, "gone": 2, "unknown": 0, "no_commit": 0});
    assert_eq!(report["model_outcomes"][0]["lines_by_fate"], lines);
}

#[test]
fn a_squash_holds_a_commit_whose_lines_a_later_one_has_replaced_but_a_cherry_pick_holds_only_its_own() {
    let shop = Shop::new();
    let main = shop.branch("squash", &["file"]);
    shop.git("checkout -q squash");
    shop.write(main.prompt(), "file", "better");
    shop.run(&main, "commit -m Improve");
    shop.git("checkout -q main");
    shop.git("merge --squash squash");
    shop.git("commit -m Feature");
    shop.branch("pick", &["left", "picked"]);
    shop.git("cherry-pick pick");
    assert_eq!(shop.fates(), ["merged", "merged", "open", "merged"]);
}

#[test]
fn a_reverted_merge_or_squash_takes_its_commits_along_until_the_revert_is_reverted() {
    let shop = Shop::new();
    shop.branch("merge", &["one"]);
    shop.git("merge --no-ff --no-edit merge");
    shop.git("revert --no-edit -m 1 HEAD");
    shop.branch("squash", &["two"]);
    shop.git("merge --squash squash");
    shop.git("commit --no-edit");
    shop.git("revert --no-edit HEAD");
    assert_eq!(shop.fates(), ["reverted", "reverted"]);
    shop.git("revert --no-edit HEAD");
    assert_eq!(shop.fates(), ["reverted", "merged"]);
}

#[test]
fn a_commit_that_was_rebased_or_amended_by_hand_is_still_open() {
    let shop = Shop::new();
    shop.branch("rebased", &["one"]);
    shop.git("rebase main rebased");
    shop.git("checkout -q main");
    shop.branch("amended", &["two"]);
    shop.git("checkout -q amended");
    shop.git("commit --amend -m Other_words");
    assert_eq!(shop.fates(), ["open", "open"]);
}

#[test]
fn a_pruned_commit_is_found_by_its_subject_or_else_is_unknown_with_the_reason() {
    let shop = Shop::new();
    shop.branch("squash", &["squashed"]);
    shop.git("merge --squash squash");
    shop.git("commit -m Feature_(#3) -m *_squashed");
    shop.branch("gone", &["gone"]);
    shop.git("branch -D squash gone");
    shop.git("reflog expire --expire=now --all");
    shop.git("gc -q --prune=now");
    assert_eq!(shop.fates(), ["merged", "unknown"]);
    let rig = shop.rig();
    assert!(run(&rig, "--outcomes").contains("its repository does not have it"));
    shop.folder.close().unwrap();
    assert_eq!(column(&json(&rig, "--outcomes")["commits"], "why_unknown"), ["its folder is gone"; 2]);
}

#[test]
fn the_default_branch_is_the_one_that_the_remote_names() {
    let shop = Shop::new();
    shop.branch("stable", &["one"]);
    shop.turn(&shop.session(), "two");
    shop.git("update-ref refs/remotes/origin/stable stable");
    shop.git("symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/stable");
    assert_eq!(shop.fates(), ["merged", "open"]);
}

#[test]
fn a_commit_counts_once_through_amends_and_forks() {
    let shop = Shop::new();
    let main = shop.session();
    shop.turn(&main, "one");
    let first = shop.git("rev-parse HEAD");
    shop.run(main.prompt(), "commit --amend -m Better");
    main.answer().leave();
    main.fork_session().prompt().answer();
    let later = shop.session();
    shop.run(later.prompt(), "commit --amend -m Best");
    later.answer();
    let (rig, last) = (shop.rig(), shop.git("rev-parse --short HEAD"));
    assert_eq!(calls(&rig), (vec![7], 1));
    let groups = json(&rig, &format!("--by commit --commit {first}"))["groups"].take();
    assert_eq!(
        (column(&groups, "key"), column(&groups[0]["turns"], "number")),
        (vec![last.trim().into()], ["1", "2", "1"].map(String::from).into())
    );

    shop.by_hand("own", "Mine");
    shop.run(later.wait(60).story.session_in(shop.folder.path().to_str().unwrap()).prompt(), "commit --amend -m Ours");
    assert_eq!(calls(&shop.rig()).0, [7, 1]);
}

#[test]
fn only_a_commit_that_succeeded_counts() {
    let main = Story::new().session();
    let bash = |command: &str, result: Value| _ = main.tool("Bash", json!({"command": command}), result);
    main.prompt();
    bash("git commit -m x", json!({"is_error": true, "content": "Exit code 1\nnothing to commit"}));
    bash("git commit -qm x", json!({"is_error": true, "content": "Exit code 1"}));
    bash("cat build.log", json!({"content": "[main 1111111] Old\n 1 file changed"}));
    main.tool("Read", json!({"file_path": "git commit"}), json!({"content": "[main 2222222] Old"}));
    bash(
        "git commit -m a && git push",
        json!({"is_error": true, "content": "Exit code 1\n[main 3333333] a\nrejected"}),
    );
    bash(
        "./ship",
        json!({"toolUseResult": {"stdout": "", "gitOperation": {"commit": {"sha": "4444444", "kind": "committed"}}}}),
    );
    bash(
        "git commit -am b; git commit -am c",
        json!({"toolUseResult": {"stdout": "[main 5555555] b\n[main 6666666] c"}}),
    );
    let keys = column(&json(&Rig::holding(&main.story.writes()), "--by commit --sort key")["groups"], "key");
    assert_eq!(keys, ["3333333", "4444444", "5555555", "6666666"]);
}

#[test]
fn a_commit_in_the_background_counts_once_its_success_or_its_output_is_seen() {
    let shop = Shop::new();
    let main = shop.session();
    for (task, rest, status) in [("b1", "", "completed"), ("b2", "; git push", "failed")] {
        shop.write(main.prompt(), task, task);
        let command = json!({"command": format!("git commit -m {task}{rest}")});
        main.tool("Bash", command, json!({"toolUseResult": {"backgroundTaskId": task}}));
        let output = shop.git(&format!("commit -m {task}"));
        assert_eq!(column(&json(&shop.rig(), "--outcomes")["fates"], "fate").last().unwrap(), "unknown");
        main.notify(task, "toolu_1", status);
        if status == "failed" {
            let task = json!({"task_id": task, "task_type": "local_bash", "output": output});
            main.tool("TaskOutput", json!({}), json!({"toolUseResult": {"task": task}}));
        }
        main.answer().wait(60);
    }
    assert_eq!((shop.fates(), calls(&shop.rig())), (vec!["merged".to_owned(); 2], (vec![3, 4], 0)));
}

#[test]
fn work_that_may_have_led_to_a_commit_that_no_file_shows_is_unknown() {
    let fates = |work: &dyn Fn(&Conversation)| {
        let main = Story::new().session();
        work(main.prompt().answer().wait(60).prompt());
        main.answer().wait(60).prompt().answer();
        let report = json(&Rig::holding(&main.story.writes()), "--outcomes --by commit");
        assert_eq!(column(&report["groups"], "cost_usd"), column(&report["fates"], "cost_usd"));
        report["fates"].as_array().unwrap().iter().map(|row| json!([row["fate"], row["cost_usd"]])).collect::<Value>()
    };
    let delegate = |main: &Conversation, tool_calls: u32| {
        let result = json!({"status": "completed", "agentId": "a1", "totalToolUseCount": tool_calls});
        main.tool("Agent", json!({"prompt": "SECRET"}), json!({"toolUseResult": result}));
    };
    let in_doubt = json!([["unknown", 0.03], ["no_commit", 0.01]]);
    assert_eq!(fates(&|main| delegate(main, 3)), in_doubt);
    assert_eq!(
        fates(&|main| _ = main.tool("Bash", json!({"command": "git commit -m x | tail -1"}), json!({}))),
        in_doubt
    );
    assert_eq!(fates(&|main| delegate(main, 0)), json!([["no_commit", 0.04]]));
}

#[test]
fn the_commit_of_an_agent_without_a_file_is_found_in_the_lines_that_its_parent_repeats() {
    let main = Story::new().session();
    let spawn = main.prompt().begin_tool("Agent", json!({"prompt": "SECRET"}));
    let used = json!({"type": "tool_use", "id": "t1", "name": "Bash", "input": {"command": "git commit -m a"}});
    let reply = json!({"id": "m1", "model": SONNET, "content": [used], "usage": {"input_tokens": 10}});
    let result = json!({"content": [{"type": "tool_result", "tool_use_id": "t1", "content": "[main 3333333] a"}]});
    for (kind, message) in [("assistant", reply), ("user", result)] {
        let echo = main.stamped(json!({"type": kind, "message": message}));
        let data = json!({"type": "agent_progress", "agentId": "a4", "message": echo});
        main.line(json!({"type": "progress", "parentToolUseID": spawn, "data": data}));
    }
    main.result(&spawn, json!({"toolUseResult": {"status": "completed", "agentId": "a4"}})).answer();
    assert_eq!(column(&json(&Rig::holding(&main.story.writes()), "--by commit")["groups"], "key"), ["3333333"]);
}

/// A turn of one call on this branch, which runs the command.
fn run_on(main: &Conversation, branch: &str, command: &str, output: &str) {
    let (id, usage) = (main.story.id("msg_"), json!({"input_tokens": 10, "output_tokens": 10}));
    let content = json!([{"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}}]);
    let message = json!({"id": id, "requestId": id, "model": SONNET, "content": content, "usage": usage});
    main.wait(60).prompt().line(json!({"type": "assistant", "gitBranch": branch, "message": message}));
    main.result(&id, json!({"toolUseResult": {"stdout": output}}));
}

#[test]
fn a_pull_request_is_known_from_the_command_that_opened_it_and_gets_all_work_on_its_branch() {
    let story = Story::new();
    let open = |branch: &str, number: u32| {
        let output = format!("Creating it\nhttps://example.com/acme/shop/pull/{number}\n");
        run_on(&story.session(), branch, "git push && gh pr create --fill", &output);
    };
    open("fix", 1);
    open("main", 2);
    open("reused", 3);
    open("reused", 4);
    let later = story.session().wait(3600).story.now();
    for branch in ["fix", "main", "reused"] {
        run_on(&story.session(), branch, "gh pr list", "https://example.com/acme/shop/pull/9");
    }
    run_on(&story.session_in("/home/dev/till"), "fix", "ls", "");

    let rig = Rig::holding(&story.writes());
    let groups = json(&rig, "--by pr --sort key")["groups"].take();
    assert_eq!(column(&groups, "key"), ["(none)", "acme/shop#1", "acme/shop#2", "acme/shop#3", "acme/shop#4"]);
    assert_eq!(column(&groups, "calls"), ["3", "2", "1", "1", "1"]);
    assert_eq!(json(&rig, "--pr 1")["totals"]["calls"], 2);
    assert_eq!(json(&rig, &format!("--pr 1 --since {later}"))["totals"]["calls"], 1, "it was opened before the period");
}

#[test]
fn a_quiet_commit_is_found_by_its_time() {
    let shop = Shop::new();
    let main = shop.session();
    shop.write(main.prompt(), "file", "text");
    shop.run(&main, "commit -qm Hush");
    assert_eq!(shop.fates(), ["merged"]);
    assert!(run(&shop.rig(), "--outcomes").contains("Hush"));
}

#[test]
fn a_call_leads_to_the_next_commit_and_an_agents_to_its_own() {
    let shop = Shop::new();
    let main = shop.session();
    main.prompt().answer().wait(60).prompt();
    let (slow, quick) = (main.spawn("writer"), main.spawn("writer"));
    shop.write(&slow, "slow", "slow");
    shop.write(&quick, "quick", "quick");
    shop.run(&quick, "commit -m quick");
    quick.finish();
    shop.run(slow.call(), "commit --allow-empty -m slow");
    slow.finish();
    main.answer().wait(60).prompt().answer();
    // The first has the main conversation's three calls before it, and the second its closing answer.
    assert_eq!(calls(&shop.rig()), (vec![3 + 3, 4 + 1], 1));
}

#[test]
fn the_filters_keep_the_calls_of_a_branch_a_pull_request_or_a_commit() {
    let main = Story::new().session();
    let call_on = |branch: &str| {
        let usage = json!({"input_tokens": 10, "output_tokens": 10});
        let message = json!({"id": main.story.id("msg_"), "model": SONNET, "stop_reason": "end_turn", "usage": usage});
        main.wait(60).prompt().line(json!({"type": "assistant", "gitBranch": branch, "message": message}));
    };
    call_on("fix");
    call_on("fix");
    main.line(json!({"type": "pr-link", "prNumber": 12, "prRepository": "acme/shop"}));
    call_on("main");
    let rig = Rig::holding(&main.story.writes());
    for flags in
        ["--branch fix", "--pr 12", "--pr #12", "--pr shop#12", "--pr https://example.com/acme/shop/pull/12/files"]
    {
        let report = json(&rig, &format!("--why {flags}"));
        assert_eq!((&report["totals"]["calls"], report["turns"].as_array().unwrap().len()), (&json!(2), 2), "{flags}");
    }
    assert_eq!(json(&rig, "--branch fix --branch main")["totals"]["calls"], 3);
    assert!(run(&rig, "--branch fxi").contains("no branch in this period is named"));
    assert!(
        run(&rig, "--pr 1").contains("no pull request matches")
            && run(&rig, "--commit abc").contains("no commit matches")
    );
}

#[test]
fn an_edit_counts_the_lines_that_it_changed_and_a_failed_one_none() {
    let main = Story::new().session();
    let edit = json!({"file_path": "a", "old_string": "same\nold", "new_string": "same\nnew\nmore"});
    let patch = json!({"structuredPatch": [{"lines": [" same", "-old", "+new"]}, {"lines": ["-old", "+new"]}]});
    main.prompt().tool("Edit", edit.clone(), json!({})).tool("Edit", edit.clone(), json!({"toolUseResult": patch}));
    main.tool("Edit", edit, json!({"is_error": true}));
    assert_eq!(
        json(&Rig::holding(&main.story.writes()), "--outcomes")["fates"][0]["lines"],
        json!({"added": 4, "removed": 3})
    );
}

#[test]
fn two_agent_types_and_the_versions_of_one_are_compared() {
    let shop = Shop::new();
    let main = shop.session();
    for (agent_type, instructions, name) in
        [("coder", "Be quick", "one"), ("coder", "Be right", "two"), ("fixer", "Fix", "three")]
    {
        shop.git(&format!("checkout -q -b {name} main"));
        let agent = main.prompt().spawn(agent_type);
        agent.line(
            json!({"type": "attachment", "attachment": {"type": "prompt_snapshot", "systemPrompt": [instructions]}}),
        );
        shop.write(&agent, name, name);
        shop.run(&agent, &format!("commit -m {name}"));
        agent.finish();
        main.answer().wait(60);
    }
    shop.git("branch -f main two");
    let (rig, both) = (shop.rig(), "--agent-type coder --agent-type fixer");
    let runs = json(&rig, both)["runs"].take();
    assert_eq!([column(&runs, "agent_type"), column(&runs, "runs")], [["coder", "fixer"], ["2", "1"]]);
    let versions = json(&rig, &format!("--outcomes {both}"))["version_outcomes"].take();
    assert_eq!(column(&versions, "key"), ["coder #1", "coder #2", "fixer #1"]);
    assert_eq!([0, 1, 2].map(|at| &versions[at]["lines_by_fate"]["merged"]), [0, 2, 0]);
}

#[test]
fn a_commits_message_is_shown_in_the_terminal_and_neither_stored_nor_passed_on() {
    let shop = Shop::new();
    shop.turn(&shop.session(), "SECRET-message");
    let rig = shop.rig();
    for flags in ["--outcomes", "--by commit"] {
        assert!(run(&rig, flags).contains("SECRET-message"), "{flags}");
        for format in ["json", "csv", "markdown"] {
            assert!(!run(&rig, &format!("{flags} --format {format}")).contains("SECRET"), "{flags} {format}");
        }
    }
    assert!(!format!("{:?}", rig.trees(shop.story.now())).contains("SECRET"));
}
