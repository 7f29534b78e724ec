//! The remainder stays true where lines are gone, the clock steps back, or a model goes by two names.

use serde_json::{Value, json};

use crate::support::{
    Conversation, HAIKU, OPUS, Rig, Truth, Write,
    outline::{outline_at, prompted},
};

const ARN: &str = "arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile/abc";

/// The story's files, with `edit` applied to each line. A line that it turns to null is left out.
fn edited(conversation: &Conversation, edit: impl Fn(&Write, &mut Value)) -> Rig {
    let lines = conversation.story.writes().into_iter().filter_map(|write| {
        let mut line: Value = serde_json::from_slice(&write.bytes).unwrap();
        edit(&write, &mut line);
        (!line.is_null()).then(|| Write { bytes: format!("{line}\n").into(), ..write })
    });
    Rig::holding(&lines.collect::<Vec<_>>())
}

fn found(rig: &Rig, conversation: &Conversation) -> Truth {
    Truth::of_report(&rig.report(conversation.story.after(7200)))
}

#[test]
fn what_was_removed_from_an_original_and_survives_in_its_fork_is_still_the_originals() {
    let main = prompted();
    main.call().answer().wait(20).prompt().side_call().answer().leave();
    let fork = main.wait(5).fork_session();
    fork.prompt().side_call().answer().leave();
    let whole = Rig::holding(&main.story.writes()).report(main.story.after(60));
    let first_reply = |line: &Value| line["message"]["stop_reason"] == "tool_use";
    let removals: [&dyn Fn(&Value) -> bool; 2] = [&|line| line["turnOrigin"] == "human", &first_reply];
    for is_removed in removals {
        let rig = edited(&main, |write, line| {
            if write.path == main.path() && is_removed(line) {
                *line = Value::Null;
            }
        });
        assert_eq!(rig.report(main.story.after(60)), whole);
    }
}

#[test]
fn a_fork_whose_inherited_total_is_lost_is_not_charged_the_originals_calls() {
    let main = prompted();
    main.spawn("Explore").call().finish();
    let fork = main.side_call().answer().leave().wait(5).fork_session();
    fork.prompt().side_call().answer().leave();
    let rig = edited(&main, |write, line| {
        if write.path == main.path() && line["type"] == "cost-state" {
            *line = Value::Null;
        }
    });
    assert_eq!(found(&rig, &main), main.story.truth());
}

#[test]
fn a_clock_that_is_set_back_changes_neither_the_books_nor_the_tree() {
    let outlines = [0, -5, -3600].map(|step| {
        let main = prompted();
        let lead = main.spawn("general-purpose");
        lead.call().finish();
        main.answer().wait(1 + step).prompt().side_call().send(&lead).answer();
        lead.spawn("Explore").finish();
        lead.finish();
        main.answer().wait(7200).prompt().answer().leave();
        let rig = Rig::holding(&main.story.writes());
        assert_eq!(found(&rig, &main), main.story.truth(), "{step}");
        outline_at(&rig, main.story.after(60))
    });
    assert_eq!(outlines, [(); 3].map(|()| outlines[0].clone()));
}

#[test]
fn a_total_and_a_compaction_that_name_an_arn_go_by_the_model_that_answered() {
    for replies_name_it in [true, false] {
        let main = prompted();
        if replies_name_it {
            main.call().compact();
        }
        main.side_call().answer().on_model(HAIKU).side_call().leave();
        let rig = edited(&main, |_, line| {
            if let Some(models) = line.get_mut("modelUsage").and_then(Value::as_object_mut) {
                let counted = models.remove(OPUS).unwrap();
                models.insert(ARN.into(), counted);
            } else if let Some(model) = line.pointer_mut("/attachment/sent/model") {
                *model = json!(ARN);
            } else if replies_name_it && line["type"] == "assistant" {
                line["requestedModel"] = json!(ARN);
            }
        });
        assert_eq!(found(&rig, &main), main.story.truth());
    }
}

#[test]
fn a_session_with_a_remainder_ends_at_its_last_total() {
    let main = prompted();
    main.side_call().answer().leave().wait(60).prompt().answer().leave();
    let report = Rig::holding(&main.story.writes()).report(main.story.after(60));
    assert_eq!(report["sessions"][0]["end"], main.story.now().to_string());
}

#[test]
fn doctor_warns_of_a_session_that_is_mostly_unattributed() {
    for (side_calls, warns) in [(1, false), (20, true)] {
        let main = prompted();
        (0..side_calls).for_each(|_| _ = main.side_call());
        let rig = Rig::holding(&main.answer().leave().story.writes());
        let said = String::from_utf8(rig.command().arg("doctor").output().unwrap().stdout).unwrap();
        assert_eq!(said.contains("most of the cost of 1 session is unattributed"), warns, "{said}");
    }
}

#[test]
fn a_crash_between_two_totals_takes_nothing_from_the_remainder() {
    let main = prompted();
    main.side_call().side_call().answer().leave().wait(60).prompt().call().call().call();
    let total =
        main.story.writes().into_iter().rfind(|write| write.bytes.windows(10).any(|word| word == b"cost-state"));
    let mut total: Value = serde_json::from_slice(&total.unwrap().bytes).unwrap();
    // The third process goes on from the first one's three calls, with one of its own.
    main.wait(60).prompt().answer();
    for count in total["modelUsage"][OPUS].as_object_mut().unwrap().values_mut() {
        *count = json!(count.as_u64().unwrap() / 3 * 4);
    }
    main.story.write(main.path(), &total, false);
    assert_eq!(found(&Rig::holding(&main.story.writes()), &main), main.story.truth());
}

#[test]
fn aliases_in_a_total_count_no_call_twice_however_they_map_to_models() {
    for (models, names) in
        [([OPUS, HAIKU], ["smart", "smart"]), ([OPUS; 2], ["smart", OPUS]), ([OPUS; 2], ["smart", "claude-quick"])]
    {
        let main = prompted();
        main.on_model(names[0]).call().on_model(names[1]).answer();
        let answered = std::cell::Cell::new(0);
        let rig = edited(main.leave(), |_, line| {
            if line["type"] == "assistant" {
                line["message"]["model"] = json!(models[answered.replace(answered.get() + 1) / 2]);
            }
        });
        let scrape = rig.serve(main.story.after(60), |serving| serving.scrape(main.story.after(60)));
        assert_eq!(scrape.sum("calls_total", &[]), 2.0);
        assert_eq!(scrape.sum("tokens_total", &[("agent_type", "(unattributed)")]), 0.0, "{names:?}");
    }
}

#[test]
fn a_forks_status_line_leaves_out_what_it_copied_though_nothing_is_stored() {
    let main = prompted();
    main.spawn("Explore").finish();
    let fork = main.answer().leave().wait(5).fork_session();
    let rig = Rig::holding(&fork.prompt().answer().leave().story.writes());
    let (transcript, id) = (rig.claude_dir().join(fork.path()), fork.path().file_stem().unwrap().to_owned());
    rig.put("input", json!({"session_id": id.to_str(), "transcript_path": transcript}).to_string());
    let input = std::fs::File::open(rig.home().join("input")).unwrap();
    let line = rig.command().arg("statusline").stdin(input).output().unwrap().stdout;
    assert_eq!(String::from_utf8(line).unwrap(), "0 agents running · turn $0.0100 · agents 0% of $0.0100\n");
}
