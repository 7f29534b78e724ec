//! Stored records are encoded by position, so a type must not change its shape without a new version.

use std::{
    collections::BTreeSet,
    env, fs,
    path::{Path, PathBuf},
};

use claude_agent_exporter::{
    engine::{history::Summary, ledger},
    export::records::Receipt,
    model::{causes, fact, pricing::PriceBasis, tree, units::Key},
    sources::claude::Role,
    store::Record,
};
use serde_reflection::{ContainerFormat, Format, FormatHolder, Named, Registry, Tracer, TracerConfig, VariantFormat};

/// The shapes of a record's types. The enums within it come first: each must be named, so that all variants are seen.
macro_rules! shapes {
    ($($kind:ty),*) => { traced!($($kind),*).registry().unwrap() };
}

macro_rules! traced {
    ($($kind:ty),*) => {{
        let mut tracer = Tracer::new(TracerConfig::default());
        $(tracer.trace_simple_type::<$kind>().unwrap();)*
        tracer
    }};
}

/// Today's types, as they decode this version. The fields that it lacks have no format.
fn batch(version: u8) -> Tracer {
    use fact::*;
    as_version(version, || {
        traced!(
            CodingAgent,
            Speaker,
            OpeningKind,
            InputKind,
            Aside,
            Outcome,
            Stop,
            Finish,
            ServiceTier,
            MissReason,
            Recipient,
            ToolKind,
            ToolRole,
            Intent,
            Aim,
            Evidence,
            OfferKind,
            Effect,
            FactKind,
            Batch
        )
    })
}

fn shape_file(name: &str, version: u8) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/data/stores/records/{name}-{version}.txt"))
}

pub fn committed(name: &str, version: u8) -> Registry {
    let text = fs::read_to_string(shape_file(name, version)).unwrap();
    let types = text.lines().map(|line| line.split_once(' ').unwrap());
    types.map(|(name, shape)| (name.to_owned(), serde_json::from_str(shape).unwrap())).collect()
}

fn traced(variant: &VariantFormat) -> VariantFormat {
    match variant {
        VariantFormat::Variable(inner) => traced(inner.borrow().as_ref().unwrap()),
        known => known.clone(),
    }
}

/// Each value that the encoding can hold, by its positions, as in `Batch.0/4: Str`. Names play no part in it.
fn layout(types: &Registry, format: &Format, path: String) -> BTreeSet<String> {
    let tuple = |fields: &[Named<Format>]| Format::Tuple(fields.iter().map(|field| field.value.clone()).collect());
    let within = |format: &Format, step: &str| layout(types, format, format!("{path}{step}"));
    match format {
        Format::TypeName(name) => match &types[name] {
            ContainerFormat::Struct(fields) => within(&tuple(fields), ""),
            ContainerFormat::NewTypeStruct(inner) => within(inner, ""),
            ContainerFormat::Enum(variants) => variants
                .iter()
                .flat_map(|(index, variant)| match &traced(&variant.value) {
                    VariantFormat::Struct(fields) => within(&tuple(fields), &format!("#{index}")),
                    VariantFormat::NewType(inner) => within(inner, &format!("#{index}")),
                    _ => within(&Format::Unit, &format!("#{index}")),
                })
                .collect(),
            other => panic!("{name} is {other:?}"),
        },
        Format::Tuple(fields) => {
            let stored: Vec<&Format> = fields.iter().filter(|field| !field.is_unknown()).collect();
            let step = |index| format!(".{index}/{}", stored.len());
            stored.iter().enumerate().flat_map(|(index, field)| within(field, &step(index))).collect()
        }
        Format::TupleArray { content, size } => within(&Format::Tuple(vec![(**content).clone(); *size]), ""),
        Format::Variable(traced) => within(traced.borrow().as_ref().unwrap(), ""),
        Format::Option(inner) => within(inner, "?"),
        Format::Seq(inner) => within(inner, "[]"),
        // It is encoded as an enum of two, so more variants can follow.
        Format::Bool => (0..2).flat_map(|index| within(&Format::Unit, &format!("#{index}"))).collect(),
        plain => BTreeSet::from([format!("{path}: {plain:?}")]),
    }
}

#[test]
fn todays_facts_decode_each_older_version() {
    for version in 1..fact::VERSION {
        let [stored, decoded] = [committed("batch", version), batch(version).registry_unchecked()]
            .map(|types| layout(&types, &Format::TypeName("Batch".into()), "Batch".into()));
        let lost = stored.difference(&decoded).next();
        assert_eq!(lost, None, "version {version}: see src/model/fact/versions.rs");
    }
}

pub fn account() -> Registry {
    shapes!(ledger::Book, ledger::Account)
}

#[test]
fn todays_account_decodes_version_1() {
    let [stored, decoded] = [committed("account", 1), account()]
        .map(|types| layout(&types, &Format::TypeName("Account".into()), "Account".into()));
    assert_eq!(stored.difference(&decoded).next(), None);
}

/// With `WRITE_STORE=1`, it first writes the files that are missing. It never changes one.
#[test]
fn each_version_of_each_record_has_the_shape_that_is_committed() {
    let records = [
        ("account", ledger::Account::VERSION, account()),
        ("batch", fact::VERSION, batch(fact::VERSION).registry().unwrap()),
        ("booking", ledger::Booking::VERSION, shapes!(ledger::Booking)),
        ("project", tree::Project::VERSION, shapes!(tree::Project)),
        ("receipt", Receipt::VERSION, shapes!(Receipt)),
        ("key", Key::VERSION, shapes!(Key)),
        (
            "summary",
            Summary::VERSION,
            shapes!(
                causes::Cause,
                fact::CodingAgent,
                fact::MissReason,
                fact::OfferKind,
                PriceBasis,
                tree::Origin,
                causes::Why,
                Summary
            ),
        ),
    ];
    for (name, version, registry) in records {
        let file = shape_file(name, version);
        let lines = registry.iter().map(|(name, shape)| format!("{name} {}\n", serde_json::to_string(shape).unwrap()));
        let shape: String = lines.collect();
        if env::var_os("WRITE_STORE").is_some() && !file.exists() {
            fs::write(&file, &shape).unwrap();
        }
        let committed = fs::read_to_string(&file).expect("for a new version, run this test with WRITE_STORE=1");
        assert!(
            committed == shape,
            "{name} has changed, and is still version {version}: see src/store/record.rs\n{shape}"
        );
    }
}

/// The texts are what the first release hashed.
#[test]
fn the_keys_of_files_keep_their_values() {
    let keys = [
        ("shop/s1.jsonl", r#"Some((Transcript, Some("s1"), None, None))"#),
        ("shop/agent-a1.jsonl", r#"Some((Transcript, None, Some("a1"), None))"#),
        ("shop/s1/subagents/agent-a1.meta.json", r#"Some((Profile, Some("s1"), Some("a1"), None))"#),
        ("shop/s1/subagents/model-calls/calls.jsonl.record", r#"Some((Asides, Some("s1"), None, None))"#),
        ("shop/s1/subagents/workflows/wf_1/journal.jsonl", r#"Some((Journal, Some("s1"), None, Some("wf_1")))"#),
    ];
    for (path, text) in keys {
        assert_eq!(Role::of(Path::new(path)).unwrap().key(), Key::of(text), "{path}");
    }
    assert_eq!(Key::of("session").with("s1").and(7).to_string(), "6df982623eaa2222");
}
