//! Starting an instance, and waiting for its first good answer.

use std::net::SocketAddrV4;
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

/// Returns the instance, and the time from the request for its fence to that answer.
pub fn start<'a>(
    venue: &'a Venue,
    dialogue: &Dialogue,
    limit: Duration,
    watch: &dyn Watch,
) -> Result<(Instance<'a>, Duration)> {
    let instance = venue.start(limit).map_err(|error| match GaveUp::behind(&error) {
        Some(GaveUp::TimedOut(_)) => {
            anyhow::anyhow!("the fence was not up in {}; give a longer --time", seconds(limit))
        }
        _ => error,
    })?;
    let took = await_answer(&instance, venue, dialogue, limit, watch)?;
    Ok((instance, took))
}

fn await_answer(
    instance: &Instance,
    venue: &Venue,
    dialogue: &Dialogue,
    limit: Duration,
    watch: &dyn Watch,
) -> Result<Duration> {
    let mut generator = Generator::new(instance, dialogue, watch)?;
    // A relay closes a connection that leads nowhere, just as a service closes a bare one.
    let must_ask_inside = venue.is_relayed() && dialogue.load == Load::Connect;
    let mut refused_since = None;
    loop {
        let so_far = instance.began.elapsed();
        if !must_ask_inside || instance.listens()? {
            let longest_connect = SHORTEST_CONNECT.max(so_far / 20);
            let block = Block { longest_connect, longest_answer: limit, ..Block::of(1) };
            match generator.run(block, &mut drop) {
                Ok(done) if done.answers > 0 => return Ok(instance.began.elapsed()),
                Err(error) if error.is::<Hung>() => {
                    bail!(instance.failure(&format!("the service took a connection, but {error}")))
                }
                outcome => outcome?,
            };
        }
        ensure!(!watch.stop_requested(), GaveUp::Interrupted);
        instance.check_running()?;
        let wrong = generator.tally.last_error.as_ref();
        refused_since = wrong.filter(|wrong| !wrong.may_pass()).map(|_| refused_since.unwrap_or_else(Instant::now));
        if so_far > limit || refused_since.is_some_and(|since| since.elapsed() > PATIENCE_WITH_A_REFUSAL) {
            bail!(instance.failure(&complaint(wrong, venue, limit)));
        }
        std::thread::sleep((so_far / RESOLUTION).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
    }
}

fn complaint(wrong: Option<&Wrong>, venue: &Venue, limit: Duration) -> String {
    let is_unreached = match wrong {
        None | Some(Wrong::Connection(_)) => true,
        Some(Wrong::Closed) => venue.is_relayed(),
        Some(_) => false,
    };
    match wrong {
        Some(wrong) if !is_unreached => format!("the service never gave a good answer: {wrong}"),
        _ if venue.has_a_path() => {
            format!("the service did not listen in {}; behind a network path it must listen on 0.0.0.0", seconds(limit))
        }
        _ => format!("the service did not listen in {}; check its --port, or give a longer --time", seconds(limit)),
    }
}

fn seconds(time: Duration) -> String {
    format!("{:.0} s", time.as_secs_f64())
}
