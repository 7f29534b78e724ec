//! The typed view: its schema, the changes that it sends, and the trees that `serve` publishes for it.

use std::{collections::BTreeMap, env, fs, path::Path, thread, time::Duration};

use claude_agent_exporter::{
    app::serve::Follower,
    base::clock,
    engine::{
        history::Summary,
        ingest::SessionFollower,
        trees::{Listed, Trees},
    },
    model::{
        tree::{Context, Detail},
        units::{Clock, Key, Money},
    },
    sources::claude,
    view::{self, Family},
};
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use crate::support::{Rig, START, Story, generate};

/// With `WRITE_SCHEMA=1`, it first writes the file.
#[test]
fn the_committed_schema_is_the_views() {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/view.schema.json");
    let schema = serde_json::to_string_pretty(&view::schema()).unwrap() + "\n";
    if env::var_os("WRITE_SCHEMA").is_some() {
        fs::write(&file, &schema).unwrap();
    }
    assert!(fs::read_to_string(file).unwrap() == schema, "run `WRITE_SCHEMA=1 cargo test schema`");
}

/// Keeps each item under its list and id, as a reader of changes does.
fn apply(items: &mut BTreeMap<String, Value>, family: &Value) {
    if family["whole"] == true {
        items.clear();
    }
    for list in ["sessions", "turns", "agents", "messages"] {
        for mut item in family[list].as_array().unwrap().iter().cloned() {
            let rounds = item.as_object_mut().unwrap().remove("rounds").unwrap_or(json!([]));
            items.extend(
                rounds.as_array().unwrap().iter().map(|round| (format!("round {}", round["id"]), round.clone())),
            );
            items.insert(format!("{list} {}", item["id"]), item);
        }
    }
}

#[test]
fn the_changes_add_up_to_the_whole() {
    let (mut sent, mut whole_sizes) = (0, 0);
    for seed in 0..4 {
        let (writes, rig) = (generate(seed, START, 3).writes(), Rig::new());
        let transcript = rig.claude_dir().join(&writes[0].path);
        let session = transcript.file_stem().unwrap().to_str().unwrap();
        let mut follower =
            SessionFollower::open(&transcript, session, None, &Default::default(), Detail::Full).unwrap();
        let (mut known, mut items) = (None, BTreeMap::new());
        for some in writes.chunks(5) {
            rig.write(some);
            follower.read(None).unwrap();
            let clock = Clock { now: some[some.len() - 1].time, ..Clock::default() };
            let snapshot = follower.refresh(&Context { clock, ..Context::default() });
            let [changes, whole] = [known, None].map(|known| json!(Family::of(&snapshot, known)));
            let mut expected = BTreeMap::new();
            apply(&mut expected, &whole);
            apply(&mut items, &changes);
            assert_eq!(items, expected, "seed {seed}");
            known = Some(snapshot.version);
            (sent, whole_sizes) = (sent + changes.to_string().len(), whole_sizes + whole.to_string().len());
        }
    }
    assert!(sent * 3 < whole_sizes * 2, "{sent} of {whole_sizes} bytes were sent");
}

#[test]
fn readers_get_the_followers_own_trees() {
    let (story, trees) = (Story::new(), Trees::default());
    let main = story.session();
    main.prompt().call();
    let rig = Rig::holding(&story.new_writes());
    let (store, registry, id) = (rig.store(), rig.settings.registry(), main.session.clone());
    let mut follower =
        Follower::new(&store, &rig.settings, &registry, story.now()).unwrap().publishing(&trees, Duration::ZERO);
    let mut ask = |now| {
        follower.catch_up(now).unwrap();
        thread::scope(|scope| {
            let reader = scope.spawn(|| {
                assert!(trees.session("nobody").unwrap().is_none());
                (trees.session(&id).unwrap().unwrap().tree.calls.len(), trees.list().unwrap())
            });
            while !reader.is_finished() {
                follower.catch_up(now).unwrap();
            }
            let (calls, list) = reader.join().unwrap();
            (calls, list.sessions().map(|session| session.cost).collect::<Vec<_>>())
        })
    };
    let (calls, costs) = ask(story.now());
    assert!(calls == 1 && costs.len() == 1 && costs[0].usd() > 0.0, "{calls} {costs:?}");
    main.call();
    rig.write(&story.new_writes());
    assert_eq!(ask(story.now()), (2, vec![costs[0] + costs[0]]));

    trees.report_fault("the disk is full".into());
    assert_eq!(trees.session("another").unwrap_err().to_string(), "the disk is full");
    assert!(trees.session(&id).unwrap().is_some());
}

#[test]
fn new_lines_are_booked_while_a_long_history_is_listed_and_the_list_has_them() {
    let (story, trees) = (Story::new(), Trees::default());
    let sessions: Vec<_> = (0..400).map(|_| story.session()).collect();
    sessions.iter().for_each(|session| _ = session.prompt().call());
    let rig = Rig::holding(&story.new_writes());
    let (store, registry) = (rig.store(), rig.settings.registry());
    let mut follower =
        Follower::new(&store, &rig.settings, &registry, story.now()).unwrap().publishing(&trees, Duration::ZERO);
    // With a fault, a reader asks without waiting for the answer.
    let list = || {
        trees.report_fault("not yet".into());
        trees.list()
    };
    assert!(list().is_err());
    follower.catch_up(story.now()).unwrap();
    assert!(list().is_err());

    sessions.iter().for_each(|session| _ = session.call());
    story.session().prompt().call();
    rig.write(&story.new_writes());
    follower.catch_up(story.now()).unwrap();
    let (list, truth) = (list().unwrap(), rig.trees(story.now()));
    assert_eq!(list.sessions().count(), 401);
    let cost: Money = truth.iter().flat_map(|tree| tree.calls.iter()).map(|call| call.cost).sum();
    assert_eq!(list.sessions().map(|session| session.cost).sum::<Money>(), cost);
}

#[test]
fn a_tree_lists_its_sessions_as_its_summaries_do() {
    let compare = |rig: &Rig| -> Vec<Listed> {
        let trees = rig.trees(clock::now());
        let summed: Vec<_> = trees.iter().flat_map(|tree| Summary::of(tree, &TimeZone::UTC)).map(Listed::of).collect();
        assert_eq!(Vec::from_iter(trees.iter().flat_map(Listed::all_in)), summed);
        summed
    };
    let recordings = fs::read_dir("tests/data/recordings").unwrap().map(|entry| entry.unwrap().path().join("claude"));
    for recording in recordings.filter(|folder| folder.is_dir()) {
        let mut rig = Rig::new();
        rig.settings.folders.named = vec![claude::home(fs::canonicalize(&recording).unwrap())];
        assert!(!compare(&rig).is_empty(), "{recording:?}");
    }

    let main = Story::new().session();
    for branch in ["main", "fix", "main"] {
        let usage = json!({"input_tokens": 10, "output_tokens": 10});
        let message = json!({"id": main.story.id("msg_"), "model": "m", "stop_reason": "end_turn", "usage": usage});
        main.wait(60).prompt().line(json!({"type": "assistant", "gitBranch": branch, "message": message}));
    }
    assert_eq!(*compare(&Rig::holding(&main.story.writes()))[0].branches, ["fix", "main"]);
}

#[test]
fn a_tree_in_memory_is_read_until_its_family_takes_in_another() {
    let (story, trees) = (Story::new(), Trees::default());
    let (first, second) = (story.session(), story.session());
    [&first, &second].iter().for_each(|main| _ = main.prompt().call());
    let rig = Rig::holding(&story.new_writes());
    let (store, registry) = (rig.store(), rig.settings.registry());
    let mut follower =
        Follower::new(&store, &rig.settings, &registry, story.now()).unwrap().publishing(&trees, Duration::ZERO);
    let in_memory = || -> Vec<Option<usize>> {
        let context = rig.settings.setup().history(&store, story.now()).unwrap().context;
        store
            .all_families()
            .unwrap()
            .iter()
            .map(|family| trees.read(family, &context, |tree| tree.calls.len()))
            .collect()
    };
    follower.catch_up(story.now()).unwrap();
    assert_eq!(in_memory(), [Some(1), Some(1)]);

    let ids: Vec<_> = store.all_families().unwrap().iter().map(|family| family.id).collect();
    store.tie(vec![(Key::of("shared"), ids[0]), (Key::of("shared"), ids[1])]).unwrap();
    assert_eq!(in_memory(), [None]);
    follower.catch_up(story.now()).unwrap();
    assert_eq!(in_memory(), [Some(2)]);
}
