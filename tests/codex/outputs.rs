//! What spans, metrics, reports and the page make of Codex's work.

use std::{collections::BTreeSet, path::Path};

use claude_agent_exporter::{
    model::{fact::CodingAgent, tree::Owner},
    view::{Changes, Reader, ToolCallDetails, WorkDetails},
};
use serde_json::{Value, json};

use super::recordings::recording;
use crate::{
    support::{
        Story, Write, codex,
        faults::{MINUTE, assert_runs, busy_session, settled},
        following::long_after,
    },
    traces::spans::{attribute, of_kinds},
};

/// Of every turn and round, and of every tool call.
fn details(writes: &[Write]) -> (Vec<Value>, Vec<Value>) {
    let rig = codex::rig(writes);
    let (trees, store, mut details) = (rig.trees(long_after(writes)), rig.store(), (Vec::new(), Vec::new()));
    for (tree, owner) in trees.iter().flat_map(|tree| tree.owners().map(move |owner: Owner| (tree, owner))) {
        let (work, reader) = (tree.work(owner), &mut Reader::new(&store));
        details.0.push(json!(WorkDetails::of(tree, owner, 0..usize::MAX, reader)));
        details.1.extend(tree.tools_of(work).map(|tool| json!(ToolCallDetails::of(tree, tool.key, reader))));
    }
    assert!(details.0.iter().chain(&details.1).all(|one| one["missing"].is_null()));
    details
}

pub fn edited(writes: Vec<Write>, old: &str, new: &str) -> Vec<Write> {
    let edit = |write: Write| Write { bytes: String::from_utf8_lossy(&write.bytes).replace(old, new).into(), ..write };
    writes.into_iter().map(edit).collect()
}

#[test]
fn prompts_commands_failures_and_diffs_are_shown_in_scripts_and_in_direct_tools() {
    for (name, prompt, answer, added) in [
        ("plain", "[[main]] What is here?", "One file.", "+tea 3"),
        ("switch", "[[main]] Check the stock.", "The stock was missing, and is there now.", "+tea 40"),
        ("v0_46", "[[main]] Add a price list.", "Added.", "+tea 3"),
    ] {
        let (works, tools) = details(&recording(name).0);
        assert_eq!((&works[0]["opening"], &works[0]["answer"]), (&json!(prompt), &json!(answer)));
        let [failed] = &tools.iter().filter(|tool| tool["outcome"] == "error").collect::<Vec<_>>()[..] else {
            panic!("{name}: {tools:#?}")
        };
        assert!(failed["output"].as_str().unwrap().contains("No such file") && failed["exit_code"].as_i64() > Some(0));
        assert!(["ls ", "cat "].iter().any(|start| failed["command"].as_str().unwrap().starts_with(start)), "{failed}");
        assert!(tools.iter().any(|tool| tool["hunks"][0]["lines"] == json!([added])), "{name}");
    }
}

#[test]
fn a_command_that_was_refused_or_interrupted_is_told_from_one_that_failed() {
    let refused = edited(recording("plain").0, r#""status":"failed""#, r#""status":"declined""#);
    for (writes, cancellation) in [(refused, "refused"), (recording("interrupted").0, "interrupted")] {
        let tools = details(&writes).1;
        assert!(
            tools.iter().any(|tool| tool["cancellation"] == cancellation && tool["exit_code"].is_null()),
            "{tools:#?}"
        );
    }
}

#[test]
fn each_file_of_a_patch_is_a_change() {
    let more = r"*** Update File: a.txt\n@@ top\n one\n-two\n+three\n*** End Patch";
    let writes = edited(recording("v0_46").0, "*** End Patch", more);
    let rig = codex::rig(&writes);
    let (tree, store) = (&rig.trees(long_after(&writes))[0], rig.store());
    let changes = Changes::of(tree, tree.sessions.keys().next().unwrap(), &mut Reader::new(&store));
    let files = changes.files.iter().map(|file| (&*file.path, file.created, file.changes[0].removed_lines));
    assert_eq!(files.collect::<Vec<_>>(), [("a.txt", false, 1), ("prices.txt", true, 0)]);
}

#[test]
fn the_agent_types_of_a_live_session_name_their_coding_agent() {
    let (writes, _) = recording("agents");
    let (mut rig, now) = (codex::rig(&writes), writes[writes.len() - 1].time + MINUTE);
    rig.configure("codex = true\nmetrics.definitions = true");
    let scrape = rig.serve(writes[0].time, |serving| serving.scrape(now));
    assert_eq!(scrape.sum("definition_info", &[("agent_type", "reviewer"), ("coding_agent", "codex")]), 1.0);
}

#[test]
fn a_call_that_searched_the_web_is_marked_since_its_fee_is_not_written() {
    let answer = r#""type":"message","role":"assistant""#;
    let writes = edited(recording("guardian_v0_118").0, answer, r#""type":"web_search_call""#);
    assert_eq!(codex::rig(&writes).report(long_after(&writes))["totals"]["underpriced_calls"], 4);
}

#[test]
fn what_is_encrypted_is_never_shown() {
    let shown = json!(details(&recording("agents").0)).to_string();
    assert!(shown.contains("[encrypted]") && !shown.contains("gAAAAA"));
}

#[test]
fn a_compressed_transcript_is_shown_too() {
    let (works, _) = details(&recording("archived").0);
    assert!(works.len() == 3 && works.iter().all(|work| work["opening"].as_str().unwrap().starts_with("[[main]]")));
}

#[test]
fn only_codexs_series_have_the_label_coding_agent() {
    let (story, (writes, expected)) = (Story::new(), recording("agents"));
    busy_session(&story, "/home/dev/shop");
    let (rig, end) = (codex::rig(&story.writes()), long_after(&writes));
    let series = |text: &str| -> BTreeSet<String> {
        let counters = text.lines().filter(|line| line.contains("_total{") || line.contains("_bucket{"));
        counters.filter(|line| !line.contains("_exporter_")).map(String::from).collect()
    };
    let before = series(&settled(&rig, end).text);
    rig.write(&writes);
    let after = settled(&rig, end + 2 * MINUTE);
    let (of_codex, others) = series(&after.text).into_iter().partition(|line| line.contains(r#"coding_agent="codex""#));
    assert_eq!(others, before);
    assert!(BTreeSet::len(&of_codex) > 20);
    assert_eq!(after.sum("calls_total", &[("coding_agent", "codex")]), expected["totals"]["calls"]);
}

#[test]
fn spans_name_the_provider_and_the_coding_agent() {
    let (writes, _) = recording("agents");
    let spans = codex::rig(&writes).spans(long_after(&writes));
    let values =
        |kinds, key| of_kinds(&spans, kinds).map(|span| attribute(span, key).unwrap()).collect::<BTreeSet<_>>();
    assert_eq!(values(&["call"], "gen_ai.provider.name"), ["openai".to_owned()].into());
    assert_eq!(values(&["turn"], "claude_agent.coding_agent"), ["codex".to_owned()].into());
}

#[test]
fn content_none_hides_every_tool_that_is_not_codexs_own() {
    for (tool, shown) in [
        (r#""name":"wait","namespace":"mcp__billing""#, "mcp__billing__wait"),
        (r#""name":"billing__refund""#, "mcp__billing__refund"),
        (r#""name":"billing_refund""#, "billing_refund"),
    ] {
        let writes = edited(recording("switch").0, r#""name":"exec_command""#, tool);
        let (mut rig, end) = (codex::rig(&writes), long_after(&writes));
        assert!(format!("{:?}", rig.spans(end)).contains(&format!("execute_tool {shown}")));
        rig.configure("content = \"none\"");
        let sent = format!("{:?}{}", rig.spans(end), settled(&rig, end).text);
        assert!(!sent.contains("billing") && sent.contains("apply_patch"), "{shown}");
    }
}

#[test]
fn usage_limits_come_from_the_latest_response_and_not_from_a_copy() {
    for (name, five_hours) in [("plain", 0.22), ("v0_145", 0.355), ("v0_46", 0.175)] {
        let (writes, _) = recording(name);
        let (rig, now) = (codex::rig(&writes), writes[writes.len() - 1].time);
        let labels = [("window", "five_hour"), ("coding_agent", "codex")];
        assert_eq!(settled(&rig, now).values("limit_used_ratio", &labels), [five_hours], "{name}");
        let limits = rig.settings.limits().current(now);
        assert!(limits.len() == 2 && limits.iter().all(|limit| limit.coding_agent == CodingAgent::Codex));
    }
}

#[test]
fn changed_lines_and_commits_are_found_in_scripts_and_in_direct_tools() {
    for (name, command, output) in
        [("plain", "cat README.md", r"# Shop\n"), ("v0_46", "cat prices.txt", r#"\"tea 3\\n"#)]
    {
        let printed = output.replace("# Shop", "[main 6ee5692] Tea").replace("tea 3", "[main 6ee5692] Tea");
        let writes = edited(edited(recording(name).0, command, "cd web && git commit -m Tea"), output, &printed);
        let tree = codex::rig(&writes).trees(long_after(&writes)).remove(0);
        let tools: Vec<_> = tree.owners().flat_map(|owner| tree.tools_of(tree.work(owner))).collect();
        assert_eq!(tools.iter().map(|tool| tool.lines().added).sum::<u64>(), 1, "{name}");
        let commits = tools.iter().flat_map(|tool| tool.commits());
        let commits: Vec<_> =
            commits.map(|commit| (commit.hash(), commit.directory.as_deref().map(Path::new))).collect();
        assert_eq!(commits, [(Some("6ee5692"), Some(Path::new("/home/dev/shop/web")))], "{name}");
    }
}

#[test]
fn advice_names_codexs_settings() {
    let said = assert_runs(&codex::rig(&recording("agents").0), &["report", "--why"]);
    let report = said.split("warning:").next().unwrap();
    assert!(report.contains("AGENTS.md") && !report.to_lowercase().contains("claude"), "{report}");
}

#[test]
fn a_thread_that_goes_on_in_a_local_project_is_kept_local() {
    let writes = edited(recording("agents").0, r#"/shop","model""#, r#"/job-hunt","model""#);
    for (config, is_sent) in [("", true), ("[privacy]\nkeep_local = ['job-hunt']", false)] {
        let mut rig = codex::rig(&writes);
        rig.configure(config);
        assert_eq!(settled(&rig, long_after(&writes)).sum("cost_usd_total", &[]) > 0.0, is_sent);
    }
}

#[test]
fn a_session_with_a_title_lacks_the_call_that_made_it() {
    let (titled, _) = recording("plain");
    let untitled = titled.iter().filter(|write| !write.path.ends_with("session_index.jsonl")).cloned().collect();
    for (writes, lacking) in [(titled, 1), (untitled, 0)] {
        let rig = codex::rig(&writes);
        let scrape = rig.serve(writes[0].time, |serving| serving.scrape(long_after(&writes)));
        assert_eq!(scrape.values("session_lacks_side_calls", &[]), [f64::from(lacking)]);
        assert_eq!(rig.report(long_after(&writes))["totals"]["sessions_lacking_side_calls"], lacking);
    }
}

#[test]
fn an_old_guardian_finds_its_session_by_any_tool_call_and_not_another_hours() {
    let writes = edited(recording("guardian_v0_118").0, "justification", "comment");
    let other_day = edited(edited(writes.clone(), "2027-01-02T", "2027-01-01T"), "01a2d6dd-", "01a2d1b7-");
    let moved =
        |write: Write| Write { path: write.path.to_str().unwrap().replace("01a2d6dd", "01a2d1b7").into(), ..write };
    let both: Vec<Write> = other_day.into_iter().map(moved).chain(writes).collect();
    let trees = codex::rig(&both).trees(long_after(&both));
    assert_eq!(
        trees.iter().map(|tree| (tree.listed_sessions().count(), tree.agents.len())).collect::<Vec<_>>(),
        [(1, 1); 2]
    );
}
