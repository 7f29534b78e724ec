//! What happens in the demo: a web shop's checkout charges twice, and is mended.

use std::{path::PathBuf, time::Duration};

use serde_json::json;

use super::{
    conversation::{Conversation, HAIKU, OPUS, SONNET, Stage},
    files,
    repository::Repository,
    week,
};
use crate::{
    guard::Orders,
    model::{tree::STOP_DENIAL, units::Time},
};

const MINUTE: Duration = Duration::from_secs(60);
/// A demo that was forgotten does not fill the disk.
const RUNAWAY_GIVES_UP: Duration = Duration::from_secs(2 * 60 * 60);

const CHARGE_BEFORE: &str = "export async function charge(order: Order) {
  const key = randomUUID();
  return gateway.charge(order.total, { key });
}";
const CHARGE_AFTER: &str = "export async function charge(order: Order) {
  // A retry must look like the same charge.
  const key = `order-${order.id}`;
  return gateway.charge(order.total, { key });
}";
const RETRY_TEST: &str = "it('charges once', async () => {
  gateway.timeOutOnce();
  await pay(order);
  expect(gateway.charges).toHaveLength(1);
});";

/// An agent that runs the same failing command until it is stopped.
pub struct Runaway {
    agent: Conversation,
    main: Conversation,
    gives_up: Time,
}

/// Writes all that is known beforehand.
pub fn tell(stage: &Stage) -> Runaway {
    stage.define("", "code-reviewer");
    stage.define("", "docs-writer");
    stage.define("web-shop", "test-runner");
    stage.define("web-shop", "db-migrator");
    let repository = week::tell(stage);
    earlier_sessions(stage);

    let mut main = stage.session("web-shop", "fix-double-charge", 11 * MINUTE);
    main.offer_extras().offer(
        &["general-purpose", "Explore", "Plan"],
        &["code-reviewer", "docs-writer", "test-runner", "db-migrator", "security:auditor"],
    );
    let mut tracer = find_the_fault(&mut main);
    // The user is away for longer than the cache lasts.
    mend_it(main.until(stage.now - Duration::from_secs(96)), &mut tracer, &repository);
    let mut agent = check_the_release(main.wait(12.0).until(stage.now - Duration::from_secs(28)));
    // It is not cut off, but obeys.
    agent.lineage.clear();
    Runaway { agent, main, gives_up: stage.now + RUNAWAY_GIVES_UP }
}

fn find_the_fault(main: &mut Conversation) -> Conversation {
    let began = main.clock;
    main.prompt("Some customers are charged twice at checkout. Find out why.").title("Customers are charged twice");
    let mut tracer = main.say("I'll have the payment path traced.").spawn(
        "Explore",
        HAIKU,
        "Trace the payment path",
        "Follow an order from the Pay button to the gateway. Note every place that can **retry**.",
    );
    main.answer("An agent is tracing the payment path.");
    tracer
        .grep("gateway\\.charge", "src/pay/charge.ts:14\nsrc/jobs/retry.ts:31")
        .read("src/pay/charge.ts", CHARGE_BEFORE)
        .read("src/jobs/retry.ts", "retry(() => charge(order), { attempts: 3, timeout: 5_000 });")
        .bash("grep -c 'gateway timeout' logs/pay.log", 2.4, Ok("37"))
        .answer("`charge()` makes a **new idempotency key** on every attempt, and `retry.ts` tries again after 5 s.");
    // The oversized read, which every later call of the main conversation pays for again.
    main.hear_from(&tracer).say("I'll check that against the log.").read("logs/pay.log", &files::payment_log()).answer(
        "A slow gateway makes us charge twice:\n\n1. `retry.ts` tries again after 5 seconds.\n\
         2. `charge()` makes a **new idempotency key** each time.\n\nThe log has 37 such timeouts.",
    );
    main.leave(began, &[&tracer]);
    tracer
}

fn mend_it(main: &mut Conversation, tracer: &mut Conversation, repository: &Repository) {
    main.prompt("Fix it, with a test, and have the change reviewed.");
    let mut fixer = main.spawn(
        "general-purpose",
        OPUS,
        "Fix the double charge",
        "Make `charge()` idempotent for each order. Have a test written, and the change reviewed.",
    );
    main.wake(tracer, "Do refunds have the same fault?").answer("The fix is under way.");
    tracer.grep("gateway\\.refund", "src/pay/refund.ts:9").answer("No. A refund's key is the charge's id.");

    fixer.read("src/pay/charge.ts", CHARGE_BEFORE);
    let mut tester =
        fixer.spawn("test-runner", SONNET, "Write a retry test", "Show that a timeout charges an order only once.");
    tester
        .create("test/retry.test.ts", RETRY_TEST)
        .bash("npm test -- retry", 4.2, Err("Exit code 1\nFAIL charges once\n  expected 1 charge, got 2"))
        .answer("The test fails as it should: two charges for one order.");
    fixer.say("The key has to come from the order.").edit("src/pay/charge.ts", CHARGE_BEFORE, CHARGE_AFTER);
    fixer.bash("npx tsc --noEmit", 3.1, Ok(""));
    let mut reviewer =
        fixer.spawn("code-reviewer", OPUS, "Review the fix", "Review the change to `src/pay/charge.ts`.");
    fixer.answer("Waiting for the review.");

    reviewer.bash("git diff --stat", 0.3, Ok(" src/pay/charge.ts | 3 ++-\n test/retry.test.ts | 5 +++++"));
    reviewer.wake(&mut tester, "What if the customer changes the basket and pays again?").answer("I asked for a test.");
    let failure = "Exit code 1\nFAIL pays a changed basket\n  key reused with another amount";
    tester.bash("npm test -- basket", 3.6, Err(failure));
    tester.wake(&mut reviewer, "It fails: the gateway refuses the old key with a new amount.").answer("Reported.");
    reviewer.lose_message("payments-team", "Does the gateway let keys expire?");
    reviewer.answer("One change is needed: put the order's **revision** into the key.");

    fixer.hear_from(&reviewer).edit(
        "src/pay/charge.ts",
        "  const key = `order-${order.id}`;",
        "  const key = `order-${order.id}-${order.revision}`;",
    );
    fixer.bash("npm test", 5.3, Ok("Test Files  24 passed\n     Tests  187 passed"));
    repository.run(fixer.clock, &["checkout -qb fix-double-charge"]);
    repository.commit(&mut fixer, "charge.ts", "Charge each order once");
    fixer.answer("Fixed. The key is now the order's id and revision, and all **187 tests** pass.");
    main.hear_from(&fixer).answer(
        "The double charge is fixed.\n\n| File | Change |\n|---|---|\n| `src/pay/charge.ts` | One key for each revision of an order |\n\
         | `test/retry.test.ts` | A timeout charges once |\n\nRefunds never had the fault.",
    );
}

/// Returns the agent that will run away.
fn check_the_release(main: &mut Conversation) -> Conversation {
    main.prompt("Run the release checks, and get the flaky end-to-end test to pass.");
    let run = main.workflow("release-check");
    let started = main.clock;
    let runaway = main.spawn(
        "general-purpose",
        OPUS,
        "Fix the flaky test",
        "`e2e/checkout.spec.ts` fails now and then. Don't stop until it passes.",
    );
    let mut auditor =
        main.spawn("security:auditor", SONNET, "Audit the payment code", "Look for card data in logs and errors.");
    main.answer("The release checks are running, and so are an audit and the hunt for the flaky test.");

    let mut packages = main.in_phase(&run, "Scan", started, "Scan dependencies", "List outdated dependencies.");
    packages.bash("npm outdated", 3.0, Ok("vite  7.1.0  7.2.4")).answer("Only `vite` is behind.");
    let mut schema =
        main.in_phase(&run, "Scan", started, "Scan migrations", "Check that each migration can be undone.");
    schema.grep("down\\(", "14 files").fail("API Error: 529 Overloaded");
    let scanned = packages.clock.max(schema.clock) + Duration::from_secs(1);
    let mut builder =
        main.in_phase(&run, "Verify", scanned, "Build and smoke-test", "Build the shop and try each page.");
    builder.bash("npm run build", 14.0, Ok("built in 13.8s"));
    for page in ["home", "search", "product", "basket", "checkout", "account"] {
        builder.bash(&format!("npm run smoke -- {page}"), 6.0, Ok("ok"));
    }
    builder.answer("The build is good, and all six pages answer.");

    for module in ["charge", "refund", "webhook", "receipt", "vault"] {
        auditor.tool("Read", json!({"file_path": format!("src/pay/{module}.ts")}), 3.1, Ok(&files::source(module, 40)));
    }
    let mut searcher = auditor.spawn("Explore", HAIKU, "Search the logs", "Search `logs/` for card numbers.");
    auditor.answer("The code is clean. The logs are being searched.");
    for month in 7..=12 {
        searcher.bash(&format!("zgrep -cE '[0-9]{{16}}' logs/{month:02}/*.gz"), 3.0, Ok("0"));
    }
    auditor.hear_from(searcher.answer("No card number in six months of logs."));
    main.hear_from(auditor.answer("No card data reaches a log or an error.")).answer("The audit has ended.");
    let mut publisher = main.in_phase(&run, "Verify", builder.clock, "Draft the release notes", "Draft the notes.");
    publisher.bash("git log --oneline v4.1.0..", 0.3, Ok("9f2c1ab Charge each order once"));
    publisher.answer("## 4.1.1\n\n- A slow gateway no longer charges an order twice.");
    runaway
}

fn earlier_sessions(stage: &Stage) {
    let mut main = stage.session("docs-site", "main", 190 * MINUTE);
    main.prompt("Check the guides for dead links and outdated examples.");
    let guides = ["install", "payments", "webhooks", "API", "upgrade"].map(|guide| {
        let task = format!("Check the {guide} guide");
        let mut checker = main.spawn("docs-writer", SONNET, &task, "Try every link and example.");
        checker.read(&format!("guides/{guide}.md"), &files::source(guide, 30));
        checker.bash("npm run links", 9.0, Ok("0 dead links")).answer("All links and examples work.");
        checker
    });
    main.answer("Five agents are reading.").hear_from(&guides[4]).answer("All five guides are in order.");

    let mut main = stage.session("stock-service", "main", 55 * MINUTE);
    main.prompt("Why is the nightly import slow?").bash("make profile-import", 21.0, Ok("92% in find_by_sku"));
    main.answer("`find_by_sku` scans the whole table: `sku` has no index.");
}

impl Runaway {
    pub fn session(&self) -> &str {
        &self.main.session
    }

    pub fn id(&self) -> Option<&String> {
        self.agent.agent.as_ref()
    }

    /// Tells the main conversation of a "Stop now". Returns the agent's file, which the caller cuts off.
    pub fn end_at(mut self, now: Time) -> PathBuf {
        self.agent.clock = now;
        self.main.hear_from(&self.agent).answer("The hunt for the flaky test was stopped, and left no report.");
        self.agent.file
    }

    pub fn is_due(&self, now: Time) -> bool {
        self.agent.clock <= now
    }

    /// One more try. Like a real agent, it meets a stop order at its next tool call. `None` once it has ended.
    pub fn step(mut self, orders: &Orders) -> Option<Runaway> {
        const COMMAND: &str = "npx playwright test e2e/checkout.spec.ts";
        if self.id().is_some_and(|id| orders.is_stopped(id)) {
            // A demo that lags behind must not obey an order before it was placed.
            self.agent.until(orders.standing().iter().map(|order| order.placed).max().unwrap_or_default());
            self.agent.bash(COMMAND, 0.0, Err(&format!("{STOP_DENIAL}. Hand in your report now.")));
            self.agent.answer("I was stopped. The test still fails: nothing listens on port 4000.");
        } else if self.agent.clock > self.gives_up {
            self.agent.fail("API Error: 429 Usage limit reached");
        } else {
            if self.agent.is_nearly_full() {
                self.agent.compact("The checkout test has failed on every try so far.");
            }
            self.agent.say("It may pass this time.");
            self.agent.bash(COMMAND, 0.6, Err("Exit code 1\nError: connect ECONNREFUSED 127.0.0.1:4000"));
            return Some(self);
        }
        self.main
            .hear_from(&self.agent)
            .answer("The flaky test needs the mock gateway on port 4000. Shall I start it?");
        None
    }
}
