//! What the page and the pane read from the transcripts when they are asked: asides, mail and tools' results.

use claude_agent_exporter::{
    model::tree::{Detail, Owner, Tree},
    view::{CommandQuery, Commands, Reader, Received, ToolCallDetails, WorkDetails},
};
use serde_json::{Value, json};

use crate::support::{Conversation, OPUS, Rig, START, Story};

const REJECTED: &str = "The user doesn't want to proceed with this tool use. The tool use was rejected.";

/// Gives `read` the tree of one session in which `happen` has happened.
fn after<T>(happen: impl FnOnce(&Conversation), read: impl FnOnce(&Tree, &mut Reader) -> T) -> T {
    let story = Story::new();
    happen(&story.session());
    Rig::holding(&story.writes()).look(story.after(60), |history| {
        let tree = history.tree(history.summaries().unwrap()[0].family, Detail::Full).unwrap();
        read(&tree, &mut Reader::new(history.store))
    })
}

/// The texts that reached any turn after its opening.
fn received(tree: &Tree, reader: &mut Reader) -> Vec<String> {
    let all = tree.turns.keys().flat_map(|turn| Received::list(tree, Owner::Turn(turn), 0..9, reader));
    all.map(|received| received.text.unwrap()).collect()
}

fn queue(main: &Conversation, operation: &str, content: Option<&str>) {
    let mut line = json!({"type": "queue-operation", "operation": operation});
    content.into_iter().for_each(|content| line["content"] = json!(content));
    main.line(line);
}

/// The details of a command that got this result.
fn command_with(result: Value) -> Value {
    let run = |main: &Conversation| _ = main.prompt().tool("Bash", json!({"command": "make"}), result).answer();
    after(run, |tree, reader| {
        let query = CommandQuery { by: None, only_failed: false, wanted: 0..9 };
        let listed = Commands::of(tree, tree.sessions.first_key().unwrap(), &query, reader).commands.remove(0).call;
        let details = ToolCallDetails::of(tree, listed.id.0, reader).unwrap();
        assert_eq!(listed.cancellation, details.call.cancellation);
        json!(details)
    })
}

#[test]
fn a_queued_prompt_is_shown_once_and_only_if_the_turn_got_it() {
    let happen = |main: &Conversation| {
        main.prompt().call();
        queue(main, "enqueue", Some("Only in the queue."));
        queue(main, "enqueue", Some("<task-notification><task-id>b1</task-id></task-notification>"));
        queue(main, "remove", None);
        main.call();
        queue(main, "enqueue", Some("Repeated."));
        queue(main, "remove", None);
        // The queue's lines have overtaken this call's.
        main.line(json!({"type": "assistant", "timestamp": START.to_string(), "message": {"id": "msg_held", "model": OPUS, "usage": {}}}));
        main.line(json!({"type": "attachment", "attachment": {"type": "queued_command", "prompt": "Repeated."}}));
        main.call();
        queue(main, "enqueue", Some("Taken back."));
        queue(main, "popAll", Some("Taken back."));
        queue(main, "remove", None);
        queue(main, "enqueue", Some("The next turn's."));
        main.answer();
        queue(main, "dequeue", None);
        main.prompt().answer();
    };
    assert_eq!(after(happen, received), ["Only in the queue.", "Repeated."]);
}

#[test]
fn words_typed_on_approving_or_refusing_a_call_are_shown_and_reminders_are_not() {
    let happen = |main: &Conversation| {
        main.prompt();
        for beside in
            ["[urgent] Be quick.", "[Image: source: a.png]", "<system-reminder>Mind.</system-reminder>", "Tool loaded."]
        {
            let result =
                json!({"type": "tool_result", "tool_use_id": main.begin_tool("Bash", json!({})), "content": "Ok"});
            main.line(json!({"type": "user", "message": {"content": [result, {"type": "text", "text": beside}]}}));
        }
        let plan = format!("{REJECTED} The user provided the following reason for the rejection:  Too long.");
        for content in
            [plan, format!("{REJECTED} So the user said:\nUse make."), "Exit code 1\nthe user said:\nno".into()]
        {
            main.tool("Bash", json!({}), json!({"is_error": true, "content": content}));
        }
        main.answer();
    };
    assert_eq!(after(happen, received), ["[urgent] Be quick.", "Too long.", "Use make."]);
}

#[test]
fn every_message_of_a_line_has_its_sender_and_no_json() {
    let mail = [
        ("seller", r#"{"type":"idle_notification","from":"seller","idleReason":"available","result":"Sold."}"#),
        ("buyer", "Bought."),
        ("clerk", r#"{"type":"plan_approval_request","requestId":"7","planFilePath":"plan.md"}"#),
    ];
    let blocks =
        mail.map(|(from, body)| format!("<teammate-message teammate_id=\"{from}\">\n{body}\n</teammate-message>"));
    let opening = after(
        |main| _ = main.hear(&blocks.join("\n\n"), json!({})).answer(),
        |tree, reader| {
            WorkDetails::of(tree, tree.owner_with(tree.turns.raw[0].work.key).unwrap(), 0..0, reader).opening.unwrap()
        },
    );
    assert_eq!(
        opening,
        "buyer: Bought.\n\nclerk: [plan approval request] planFilePath: plan.md\n\nseller: [idle] Sold."
    );
}

#[test]
fn a_call_that_was_refused_denied_or_interrupted_is_told_from_one_that_failed() {
    for (content, kind, cancellation) in [
        (REJECTED, None, Some("refused")),
        (&format!("{REJECTED} It was stopped while running."), Some("user-rejected"), Some("interrupted")),
        ("Permission to use Bash has been denied.", None, Some("denied")),
        ("Not on Fridays.", Some("permission-rule"), Some("denied")),
        ("Exit code 2\nPermission to use it was refused", None, None),
    ] {
        let details = command_with(json!({"is_error": true, "content": content, "toolDenialKind": kind}));
        assert_eq!(details["cancellation"], json!(cancellation), "{content}");
    }
}

#[test]
fn an_output_is_shown_without_tags_and_as_far_as_the_transcript_has_it() {
    let preview =
        "<persisted-output>\nToo large. Saved to: a.txt\n\nPreview (first 2KB):\nOne\n...\n</persisted-output>";
    for (result, output) in [
        (json!({"content": preview}), "One\n\n… Too large. Saved to: a.txt"),
        (
            json!({"content": preview, "toolUseResult": {"stdout": "One\nTwo"}}),
            "One\nTwo\n\n… Too large. Saved to: a.txt",
        ),
        (json!({"content": "One\n\n<system-reminder>Mind.</system-reminder>\n"}), "One"),
        (json!({"content": "Found.\nagentId: a1 (for resuming)\n<usage>tool_uses: 3</usage>"}), "Found."),
        (
            json!({"content": "<retrieval_status><task_type>local_agent</task_type><output>\nFound.\n</output>"}),
            "Found.",
        ),
        (json!({"content": "<tool_use_error>No such file.</tool_use_error>", "is_error": true}), "No such file."),
        (
            json!({"content": "See <persisted-output>this</persisted-output>"}),
            "See <persisted-output>this</persisted-output>",
        ),
    ] {
        assert_eq!(command_with(result)["output"], output);
    }
}
