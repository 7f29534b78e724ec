//! Makes up sessions: the same seed gives the same story.

use claude_agent_exporter::model::units::Time;
use fastrand::Rng;

use super::{Conversation, HAIKU, OPUS, SONNET, Story, Usage};

const TYPES: [&str; 5] = ["general-purpose", "Explore", "Plan", "reviewer", "shop:tester"];
const DIRECTORIES: [&str; 3] = ["/home/dev/shop", "/home/dev/blog", "/home/dev/shop/.claude/worktrees/sale"];
const MAIN: usize = 0;

/// One session, with any that it is forked or cleared into. All its work has ended when the story does.
///
/// A prompt sets off some 15 calls and 70 writes, and takes a minute of the story's time.
pub fn generate(seed: u64, start: Time, prompts: usize) -> Story {
    let (story, mut rng) = (Story::beginning(start, seed), Rng::with_seed(!seed));
    let directory = DIRECTORIES[rng.usize(..DIRECTORIES.len())];
    let mut generator = Generator { parts: vec![Part::new(story.session_in(directory), MAIN, 0)], rng, story, turn: 0 };
    for prompt in 1..=prompts {
        generator.prompt();
        // Now and then the user does not wait for the agents.
        let is_impatient = prompt < prompts && generator.rng.u8(..4) == 0;
        generator.work(is_impatient);
        if !is_impatient {
            generator.pause(directory, prompt == prompts);
        }
    }
    generator.parts[MAIN].conversation.leave();
    generator.story
}

struct Generator {
    story: Story,
    rng: Rng,
    parts: Vec<Part>,
    /// The main conversation's latest.
    turn: usize,
}

struct Part {
    conversation: Conversation,
    /// Who started its round.
    caller: usize,
    turn: usize,
    depth: usize,
    /// How many more things it will do before it answers.
    steps: u8,
    /// Its caller has not heard of its end yet.
    owes_report: bool,
    /// The agent that it waits for.
    waits_for: Option<usize>,
}

impl Part {
    fn new(conversation: Conversation, caller: usize, depth: usize) -> Part {
        Part { conversation, caller, turn: 0, depth, steps: 0, owes_report: false, waits_for: None }
    }
}

impl Generator {
    fn prompt(&mut self) {
        self.turn += 1;
        self.parts[MAIN].conversation.prompt();
        (self.parts[MAIN].turn, self.parts[MAIN].steps) = (self.turn, self.rng.u8(1..7));
    }

    fn work(&mut self, until_main_rests: bool) {
        while !until_main_rests || self.parts[MAIN].conversation.is_at_work() {
            let ready = self.those(|part| part.conversation.is_at_work() && part.waits_for.is_none());
            let Some(who) = self.rng.choice(ready) else { return };
            let millis = if self.rng.u8(..20) == 0 { self.rng.i64(10_000..25_000) } else { self.rng.i64(0..2000) };
            self.story.pass_millis(millis);
            self.vary(who);
            if self.parts[who].steps == 0 { self.end(who) } else { self.step(who) }
        }
    }

    fn step(&mut self, who: usize) {
        self.parts[who].steps -= 1;
        let (conversation, depth) = (self.parts[who].conversation.clone(), self.parts[who].depth);
        match self.rng.u8(..14) {
            kind @ 0..=4 if depth < 3 && self.rng.usize(..=depth) == 0 => {
                let agent_type = TYPES[self.rng.usize(..TYPES.len())];
                let agent =
                    if kind == 0 { conversation.spawn_and_wait(agent_type) } else { conversation.spawn(agent_type) };
                self.parts[who].waits_for = (kind == 0).then_some(self.parts.len());
                self.parts.push(Part::new(agent, who, depth + 1));
                self.begin_round(self.parts.len() - 1, who);
            }
            5..=7 => {
                let reachable =
                    self.those(|part| part.depth > 0 && (part.conversation.is_at_work() || !part.owes_report));
                let Some(to) = self.rng.choice(reachable).filter(|&to| to != who) else { return };
                if !self.parts[to].conversation.is_at_work() {
                    self.begin_round(to, who);
                }
                conversation.send(&self.parts[to].conversation);
            }
            8 => _ = conversation.send_in_vain("nobody"),
            9 => _ = conversation.compact(),
            10 => _ = conversation.side_call(),
            _ => _ = conversation.call(),
        }
    }

    fn begin_round(&mut self, who: usize, caller: usize) {
        let turn = self.parts[caller].turn;
        let part = &mut self.parts[who];
        (part.caller, part.turn, part.steps, part.owes_report) = (caller, turn, self.rng.u8(..5), true);
    }

    fn end(&mut self, who: usize) {
        let (conversation, caller) = (self.parts[who].conversation.clone(), self.parts[who].caller);
        if who == MAIN || !self.those(|part| part.owes_report && part.caller == who).is_empty() {
            conversation.answer();
            return;
        }
        if caller == MAIN && self.those(|part| part.turn == self.turn && part.conversation.is_at_work()).is_empty() {
            // The latest turn is over, so the word from an earlier one's agent begins another.
            self.unprompted_turn();
        }
        let is_waited_for = self.parts[caller].waits_for.take_if(|&mut agent| agent == who).is_some();
        match self.rng.u8(..10) {
            0 => conversation.fail(),
            1 => conversation.interrupt(),
            2..=4 if !is_waited_for => conversation.hand_back(),
            _ => conversation.finish(),
        };
        self.parts[who].owes_report = false;
    }

    /// What happens while all are at rest.
    fn pause(&mut self, directory: &str, is_last: bool) {
        let main = self.parts[MAIN].conversation.clone();
        let who = self.rng.usize(..self.parts.len());
        match self.rng.u8(..10) {
            0..=2 => {
                self.unprompted_turn();
                self.parts[who].conversation.background_command_reports();
                if who != MAIN {
                    self.story.count(|truth| truth.rounds += 1);
                    self.parts[who].conversation.call().answer();
                } else {
                    self.work(false);
                }
            }
            3 if !is_last => _ = main.leave(),
            4 if !is_last => self.parts = vec![Part::new(main.leave().wait(5).fork_session(), MAIN, 0)],
            5 if !is_last => self.parts = vec![Part::new(main.leave().story.session_in(directory), MAIN, 0)],
            _ => {}
        }
        main.wait(self.rng.i64(1..60));
    }

    fn unprompted_turn(&mut self) {
        self.story.pass_millis(self.rng.i64(11_000..40_000));
        self.story.count(|truth| truth.turns += 1);
        self.turn += 1;
        self.parts[MAIN].turn = self.turn;
    }

    fn vary(&mut self, who: usize) {
        let rng = &mut self.rng;
        let (input, output) = (rng.u64(1..50), rng.u64(5..2000));
        let usage = Usage { input, output, cache_read: rng.u64(..80_000), cache_write: rng.u64(..10_000) };
        self.parts[who].conversation.on_model([OPUS, SONNET, HAIKU][who % 3]).using(usage);
    }

    fn those(&self, wanted: impl Fn(&Part) -> bool) -> Vec<usize> {
        (0..self.parts.len()).filter(|&index| wanted(&self.parts[index])).collect()
    }
}
