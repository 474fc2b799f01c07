//! Starting an instance, and waiting for its first good answer.

use std::net::{SocketAddr, SocketAddrV4};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use socket2::Socket;

use super::load::answer::Wrong;
use super::load::generator::{Block, Dialogue, Endpoint, Generator, Hung};
use super::load::kind::Load;
use crate::Watch;
use crate::fence::hosting::instance::Instance;
use crate::fence::hosting::venue::Venue;
use crate::sys::wait::GaveUp;

/// The pause between tries is this part of the time so far, which is how closely that time is known.
const RESOLUTION: u32 = 100;
const SHORTEST_PAUSE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);
/// The kernel repeats a lost SYN only after a second, so a try whose SYN met no network yet is dropped.
const SHORTEST_CONNECT: Duration = Duration::from_millis(5);
/// How long an answer such as 404 is borne with.
const PATIENCE_WITH_A_REFUSAL: Duration = Duration::from_secs(2);

impl Endpoint for Instance<'_> {
    fn address(&self) -> SocketAddrV4 {
        self.address()
    }

    fn socket(&self) -> Result<Socket> {
        self.socket()
    }
}

#[derive(Clone, Copy)]
pub struct Patience {
    pub limit: Duration,
    /// How long the service takes in the baseline, where that is known.
    pub usual: Option<Duration>,
}

impl Patience {
    fn overdue_after(self) -> Option<Duration> {
        self.usual.map(|usual| 3 * usual + PATIENCE_WITH_A_REFUSAL)
    }
}

/// Returns the instance, and the time from the request for its fence to that answer.
pub fn start<'a>(
    venue: &'a Venue,
    dialogue: &Dialogue,
    patience: Patience,
    watch: &dyn Watch,
) -> Result<(Instance<'a>, Duration)> {
    // A relay may lose the reset of a connection made while the service sets itself up, as when `nginx -t` listens for
    // a moment. That start has no time, so it is made again.
    if venue.is_relayed() {
        let due = patience.overdue_after().unwrap_or(PATIENCE_WITH_A_REFUSAL).min(patience.limit);
        match start_once(venue, dialogue, patience, due, watch)? {
            (instance, Ok(took)) => return Ok((instance, took)),
            (_, Err(Hung(_))) => {}
        }
    }
    match start_once(venue, dialogue, patience, patience.limit, watch)? {
        (instance, Ok(took)) => Ok((instance, took)),
        (instance, Err(hung)) => bail!(instance.failure(&format!("the service took a connection, but {hung}"))),
    }
}

fn start_once<'a>(
    venue: &'a Venue,
    dialogue: &Dialogue,
    patience: Patience,
    longest_answer: Duration,
    watch: &dyn Watch,
) -> Result<(Instance<'a>, Result<Duration, Hung>)> {
    let limit = patience.limit;
    let instance = venue.start(limit).map_err(|error| match GaveUp::behind(&error) {
        Some(GaveUp::TimedOut(_)) => {
            anyhow::anyhow!("the fence was not up in {}; give a longer --time", seconds(limit))
        }
        _ => error,
    })?;
    let took = match await_answer(&instance, venue, dialogue, patience, longest_answer, watch) {
        Ok(took) => Ok(took),
        Err(error) => Err(error.downcast::<Hung>()?),
    };
    Ok((instance, took))
}

fn await_answer(
    instance: &Instance,
    venue: &Venue,
    dialogue: &Dialogue,
    patience: Patience,
    longest_answer: Duration,
    watch: &dyn Watch,
) -> Result<Duration> {
    let limit = patience.limit;
    let mut generator = Generator::new(instance, dialogue, watch)?;
    // A relay closes a connection that leads nowhere, just as a service closes a bare one.
    let must_ask_inside = venue.is_relayed() && dialogue.load == Load::Connect;
    let mut refused_since = None;
    loop {
        let so_far = instance.began.elapsed();
        if !must_ask_inside || instance.listens()? {
            let longest_connect = SHORTEST_CONNECT.max(so_far / 20);
            let block = Block { longest_connect, longest_answer, ..Block::of(1) };
            if generator.run(block, &mut drop)?.answers > 0 {
                return Ok(instance.began.elapsed());
            }
        }
        ensure!(!watch.stop_requested(), GaveUp::Interrupted);
        instance.check_running()?;
        let wrong = generator.tally.last_error.as_ref();
        refused_since = wrong.filter(|wrong| !wrong.may_pass()).map(|_| refused_since.unwrap_or_else(Instant::now));
        let is_refused = refused_since.is_some_and(|since| since.elapsed() > PATIENCE_WITH_A_REFUSAL);
        // Some images run a server on the loopback while they set themselves up, so this waits until that should be over.
        let is_overdue = patience.overdue_after().is_some_and(|due| so_far > due);
        if so_far > limit || is_refused || (is_overdue && is_shut_in(&instance.listeners(), venue)) {
            bail!(instance.failure(&complaint(wrong, instance, venue, so_far)));
        }
        std::thread::sleep((so_far / RESOLUTION).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
    }
}

/// It listens, but only where no network path leads.
fn is_shut_in(listeners: &[SocketAddr], venue: &Venue) -> bool {
    venue.has_a_path() && !listeners.is_empty() && listeners.iter().all(|address| address.ip().is_loopback())
}

fn complaint(wrong: Option<&Wrong>, instance: &Instance, venue: &Venue, waited: Duration) -> String {
    match wrong {
        None | Some(Wrong::Connection(_)) => {}
        Some(Wrong::Closed) if venue.is_relayed() => {}
        Some(wrong) => return format!("the service never gave a good answer: {wrong}"),
    }
    let listeners = instance.listeners();
    let places = Vec::from_iter(listeners.iter().take(4).map(SocketAddr::to_string)).join(" and ");
    let address = if venue.has_a_path() { "0.0.0.0" } else { "127.0.0.1 or 0.0.0.0" };
    if listeners.is_empty() {
        format!(
            "the service did not listen in {}; see that it uses {address} and its --port, or give a longer --time",
            seconds(waited)
        )
    } else {
        format!("the service listens only on {places}, and must listen on {address}, at its --port")
    }
}

fn seconds(time: Duration) -> String {
    format!("{:.0} s", time.as_secs_f64())
}
