//! Sends blocks of requests over a set of connections, on one thread.

use std::collections::VecDeque;
use std::io::ErrorKind;
use std::net::SocketAddrV4;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use mio::event::Event;
use mio::{Events, Poll, Token};
use socket2::Socket;

use super::answer::Wrong;
use super::connection::{Connection, Heard};
use super::kind::Load;
use crate::Watch;
use crate::sys::wait::{GaveUp, STOP_CHECK};

/// A request that waits longer than this has hung.
pub const LONGEST_ANSWER: Duration = Duration::from_secs(10);
/// An instance has some 28,000 ports for its clients, and must not run out over all of its blocks.
const MOST_CONNECTIONS_IN_A_BLOCK: u64 = 2000;
/// A timer may be late by this much, so the last of a wait is spent looking at the clock.
const TIMER_SLACK: Duration = Duration::from_millis(2);

/// Its loop is far quicker than this, unless the machine has kept it from running.
const LONGEST_TURN: Duration = Duration::from_micros(100);

/// Where requests go.
pub trait Endpoint {
    fn address(&self) -> SocketAddrV4;

    /// An unconnected socket from which that address can be reached.
    fn socket(&self) -> Result<Socket>;
}

/// What is asked, and how.
#[derive(Clone)]
pub struct Dialogue {
    pub load: Load,
    pub keepalive: bool,
}

#[derive(Clone, Copy)]
pub struct Block {
    /// No request falls due after this long. Those in flight are waited for.
    pub time: Duration,
    pub most_requests: u64,
    /// Requests fall due at this many a second. Without it, each is due as soon as a connection is free.
    pub rate: Option<f64>,
    /// The generator has a CPU to itself, so a pause of its own is not the service's doing. The schedule waits for it.
    pub is_apart: bool,
    /// A connection that is not established in this time counts as an error.
    pub longest_connect: Duration,
    pub longest_answer: Duration,
}

impl Block {
    pub fn lasting(time: Duration) -> Self {
        let longest = LONGEST_ANSWER;
        Self {
            time,
            most_requests: u64::MAX,
            rate: None,
            is_apart: false,
            longest_connect: longest,
            longest_answer: longest,
        }
    }

    pub fn of(requests: u64) -> Self {
        Self { most_requests: requests, ..Self::lasting(Duration::MAX) }
    }
}

/// What one block did.
#[derive(Clone, Copy, Default)]
pub struct Done {
    pub answers: u64,
    /// Of all the answers, or of those within the block's time, whichever came at the higher rate. The first is too low
    /// when a straggler keeps the block waiting, and the second when most of the work was still in flight.
    pub pace: Pace,
    /// The time spent in getting sockets.
    pub fetching: Duration,
}

/// So many answers came in so long.
#[derive(Clone, Copy, Default)]
pub struct Pace {
    pub answers: u64,
    pub span: Duration,
}

impl Pace {
    pub fn per_second(self) -> f64 {
        if self.answers == 0 { 0.0 } else { self.answers as f64 / self.span.as_secs_f64() }
    }
}

/// Every request that a generator has sent.
#[derive(Clone, Default)]
pub struct Tally {
    pub requests: u64,
    pub errors: u64,
    pub last_error: Option<Wrong>,
}

impl Tally {
    pub fn add(&mut self, other: &Self) {
        self.requests += other.requests;
        self.errors += other.errors;
        self.last_error = other.last_error.clone().or(self.last_error.take());
    }
}

/// A request has waited too long.
#[derive(Debug, thiserror::Error)]
#[error("it gave no answer in {:.1} s", .0.as_secs_f64())]
pub struct Hung(pub Duration);

pub struct Generator<'a> {
    endpoint: &'a dyn Endpoint,
    dialogue: &'a Dialogue,
    watch: &'a dyn Watch,
    request: Vec<u8>,
    poll: Poll,
    buffer: Vec<u8>,
    slots: Vec<Slot>,
    idle: VecDeque<usize>,
    /// Since when some connection has been free.
    free_since: Instant,
    pub connections_made: u64,
    pub tally: Tally,
}

#[derive(Default)]
struct Slot {
    connection: Option<Connection>,
    /// When the request in flight was due.
    due: Option<Instant>,
}

/// A block that is being played.
struct Play<'a> {
    block: Block,
    began: Instant,
    sent: u64,
    connections_before: u64,
    done: Done,
    timely: Pace,
    on_answer: &'a mut dyn FnMut(Duration),
}

impl<'a> Generator<'a> {
    /// It has one connection, which is opened by its first request.
    pub fn new(endpoint: &'a dyn Endpoint, dialogue: &'a Dialogue, watch: &'a dyn Watch) -> Result<Self> {
        Ok(Self {
            endpoint,
            dialogue,
            watch,
            request: dialogue.load.request(dialogue.keepalive),
            poll: Poll::new()?,
            buffer: vec![0; 1 << 16],
            slots: vec![Slot::default()],
            idle: [0].into(),
            free_since: Instant::now(),
            connections_made: 0,
            tally: Tally::default(),
        })
    }

    /// Opens them one by one, each with a request, since many at once would overflow a short queue of connections.
    pub fn widen_to(&mut self, connections: usize) -> Result<()> {
        while self.slots.len() < connections {
            self.idle.push_front(self.slots.len());
            self.slots.push(Slot::default());
            self.run(Block::of(1), &mut drop)?;
        }
        Ok(())
    }

    /// `on_answer` is given the time of each good answer, from when its request was due.
    pub fn run(&mut self, block: Block, on_answer: &mut dyn FnMut(Duration)) -> Result<Done> {
        let mut events = Events::with_capacity(self.slots.len());
        let began = Instant::now();
        let connections_before = self.connections_made;
        let mut play = Play {
            block,
            began,
            sent: 0,
            connections_before,
            done: Done::default(),
            timely: Pace::default(),
            on_answer,
        };
        let mut checked = began;
        loop {
            self.send_what_is_due(&mut play)?;
            let now = Instant::now();
            let next_due = self.next_due(&play, now);
            if next_due.is_none() && self.idle.len() == self.slots.len() {
                let was_held_up = play.timely.per_second() > play.done.pace.per_second()
                    && play.timely.answers > self.slots.len() as u64;
                return Ok(if was_held_up { Done { pace: play.timely, ..play.done } } else { play.done });
            }
            let between_checks = STOP_CHECK.min(block.longest_connect);
            if now - checked >= between_checks {
                self.check(&play, now)?;
                checked = now;
                continue;
            }
            let until_due = next_due.filter(|_| !self.idle.is_empty()).map(|due| due.saturating_duration_since(now));
            let timeout = until_due.map_or(between_checks, |wait| wait.saturating_sub(TIMER_SLACK).min(between_checks));
            match self.poll.poll(&mut events, Some(timeout)) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                outcome => outcome?,
            }
            if events.is_empty() {
                // The service may be waiting for this very CPU.
                std::thread::yield_now();
            }
            for event in &events {
                self.attend(event, &mut play)?;
                self.send_what_is_due(&mut play)?;
            }
        }
    }

    /// `None` when the block has no more to send.
    fn next_due(&self, play: &Play, now: Instant) -> Option<Instant> {
        let has_ports = self.connections_made - play.connections_before < MOST_CONNECTIONS_IN_A_BLOCK;
        let offset = match play.block.rate {
            Some(rate) => Duration::from_secs_f64(play.sent as f64 / rate),
            None => now - play.began,
        };
        let is_in_time = offset < play.block.time || play.sent == 0;
        (has_ports && is_in_time && play.sent < play.block.most_requests).then(|| play.began + offset)
    }

    fn send_what_is_due(&mut self, play: &mut Play) -> Result<()> {
        // A request that fails at once frees its slot again, so the turns are counted.
        for _ in 0..self.idle.len() {
            let now = Instant::now();
            let Some(mut due) = self.next_due(play, now).filter(|&due| due <= now) else { break };
            let Some(index) = self.idle.pop_front() else { break };
            let own_delay = now.saturating_duration_since(due.max(self.free_since));
            if play.block.is_apart && own_delay > LONGEST_TURN {
                play.began += own_delay;
                due += own_delay;
            }
            play.sent += 1;
            self.tally.requests += 1;
            self.slots[index].due = Some(due);
            self.send(index, play)?;
        }
        Ok(())
    }

    fn send(&mut self, index: usize, play: &mut Play) -> Result<()> {
        let slot = &mut self.slots[index];
        let connection = match &mut slot.connection {
            Some(connection) => connection,
            None => {
                let asked = Instant::now();
                let socket = self.endpoint.socket()?;
                let fetching = asked.elapsed();
                play.done.fetching += fetching;
                slot.due = slot.due.map(|due| due + fetching);
                if play.block.rate.is_some() {
                    play.began += fetching;
                }
                self.connections_made += 1;
                let (address, load) = (self.endpoint.address(), &self.dialogue.load);
                match Connection::open(socket, address, load, self.poll.registry(), Token(index)) {
                    Ok(connection) => slot.connection.insert(connection),
                    Err(error) if error.kind() == ErrorKind::AddrNotAvailable => {
                        bail!("the generator ran out of ports")
                    }
                    Err(error) => return self.fail(index, error.into(), play),
                }
            }
        };
        match connection.send(&self.request) {
            Ok(()) => Ok(()),
            Err(wrong) => self.fail(index, wrong, play),
        }
    }

    fn attend(&mut self, event: &Event, play: &mut Play) -> Result<()> {
        let Token(index) = event.token();
        let slot = &mut self.slots[index];
        let Some(connection) = &mut slot.connection else { return Ok(()) };
        let has_closed = event.is_read_closed() || event.is_error();
        let Some(due) = slot.due else {
            // A server may close a connection that is idle.
            slot.connection.take_if(|_| has_closed);
            return Ok(());
        };
        if !connection.is_established() {
            if let Err(wrong) = connection.send(&self.request) {
                return self.fail(index, wrong, play);
            }
            if !connection.is_established() {
                return Ok(());
            }
        }
        if !event.is_readable() && !has_closed {
            return Ok(());
        }
        match connection.receive(&mut self.buffer, has_closed) {
            Ok(Heard::Part) => {}
            Ok(Heard::Flood) => connection.remind(self.poll.registry(), Token(index))?,
            Ok(Heard::Answer { is_last }) => {
                let now = Instant::now();
                (play.on_answer)(now - due);
                play.done.answers += 1;
                play.done.pace = Pace { answers: play.done.answers, span: now - play.began };
                if play.done.pace.span <= play.block.time {
                    play.timely = play.done.pace;
                }
                slot.connection.take_if(|_| is_last || !self.dialogue.keepalive);
                self.free(index);
            }
            Err(wrong) => return self.fail(index, wrong, play),
        }
        Ok(())
    }

    fn fail(&mut self, index: usize, wrong: Wrong, play: &mut Play) -> Result<()> {
        let was_spent = self.slots[index].connection.take().is_some_and(|connection| connection.may_have_been_spent());
        if was_spent && matches!(wrong, Wrong::Closed | Wrong::Connection(_)) {
            return self.send(index, play);
        }
        self.count_error(index, wrong);
        Ok(())
    }

    fn count_error(&mut self, index: usize, wrong: Wrong) {
        self.tally.errors += 1;
        self.tally.last_error = Some(wrong);
        self.slots[index].connection = None;
        self.free(index);
    }

    fn free(&mut self, index: usize) {
        if self.idle.is_empty() {
            self.free_since = Instant::now();
        }
        self.slots[index].due = None;
        self.idle.push_back(index);
    }

    fn check(&mut self, play: &Play, now: Instant) -> Result<()> {
        ensure!(!self.watch.stop_requested(), GaveUp::Interrupted);
        for index in 0..self.slots.len() {
            let Slot { connection: Some(connection), due: Some(due) } = &self.slots[index] else { continue };
            let waited = now.saturating_duration_since(*due);
            ensure!(waited < play.block.longest_answer, Hung(play.block.longest_answer));
            if !connection.is_established() && waited >= play.block.longest_connect {
                self.count_error(index, Wrong::Connection(ErrorKind::TimedOut));
            }
        }
        Ok(())
    }
}
