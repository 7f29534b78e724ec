//! Each rule of the format and of the design, checked on stories, generated sessions and recordings.

mod absent;
mod books;
mod causes;
mod closing;
mod config;
mod damage;
mod expected;
mod exported_causes;
mod following;
mod gateways;
mod growth;
mod implausible;
mod large_sessions;
mod layers;
mod metrics;
mod older;
mod origins;
mod outline;
mod price_import;
mod prices;
mod projects;
mod properties;
mod recordings;
mod remainders;
mod report;
mod report_runs;
mod report_tables;
mod report_why;
mod rounds;
mod savings;
mod statuses;
#[path = "../support/mod.rs"]
mod support;
mod traces;
mod turns;
mod view;
