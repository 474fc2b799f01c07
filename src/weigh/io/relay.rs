//! Passes a stream to a second thread, so that making its bytes and using them can take a core each.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;
use std::{iter, mem, panic, thread};

use super::decompress::INPUT_BUFFER;
use crate::sys::clock::thread_time;

const BUFFER_BYTES: usize = 256 << 10;
/// The stream is read ahead by no more than these.
const BUFFERS: usize = 4;

pub(crate) struct Relay<T> {
    pub consumed: T,
    /// To a consumer on another thread, a stream that failed has only ended.
    pub fed: io::Result<()>,
    /// The other thread's processor time.
    pub helper_time: Duration,
}

impl<T> Relay<T> {
    pub(crate) fn on_this_thread(stream: &mut impl Read, consume: impl Fn(&mut dyn BufRead) -> T) -> Self {
        let consumed = consume(&mut BufReader::with_capacity(INPUT_BUFFER, stream));
        Self { consumed, fed: Ok(()), helper_time: Duration::ZERO }
    }
}

/// Reads `stream` on this thread while `consume` works on another. It reads ahead, and waits for a read that it has
/// begun, so it does not suit a pipe that may fall silent for ever.
pub(crate) fn relay<T: Send>(stream: &mut impl Read, consume: impl Fn(&mut dyn BufRead) -> T + Sync) -> Relay<T> {
    let (send_filled, filled) = mpsc::channel();
    let (send_spent, spent) = mpsc::channel();
    let mut relayed = Relayed { filled, spent: send_spent, current: Chunk::default(), consumed: 0 };
    let consume = &consume;
    thread::scope(|scope| {
        let started = thread::Builder::new().spawn_scoped(scope, move || (consume(&mut relayed), thread_time()));
        // Where no more threads are allowed, this one does both.
        let Ok(consumer) = started else { return Relay::on_this_thread(stream, consume) };
        let fed = feed(stream, send_filled, spent);
        let (consumed, helper_time) = consumer.join().unwrap_or_else(|cause| panic::resume_unwind(cause));
        Relay { consumed, fed, helper_time }
    })
}

#[derive(Default)]
struct Chunk {
    buffer: Vec<u8>,
    length: usize,
}

/// Goes on until the stream ends or the consumer does.
fn feed(stream: &mut impl Read, filled: Sender<Chunk>, spent: Receiver<Vec<u8>>) -> io::Result<()> {
    for mut buffer in iter::repeat_n(Vec::new(), BUFFERS - 1).chain(spent) {
        buffer.resize(BUFFER_BYTES, 0);
        let length = match stream.read(&mut buffer) {
            Ok(0) => break,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => 0,
            outcome => outcome?,
        };
        if filled.send(Chunk { buffer, length }).is_err() {
            break;
        }
    }
    Ok(())
}

/// The consumer's end. It begins with one of the buffers, empty.
struct Relayed {
    filled: Receiver<Chunk>,
    spent: Sender<Vec<u8>>,
    current: Chunk,
    consumed: usize,
}

impl BufRead for Relayed {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.consumed == self.current.length
            && let Ok(next) = self.filled.recv()
        {
            // Once the stream has ended, nobody takes it back.
            let _ = self.spent.send(mem::replace(&mut self.current, next).buffer);
            self.consumed = 0;
        }
        Ok(&self.current.buffer[self.consumed..self.current.length])
    }

    fn consume(&mut self, count: usize) {
        self.consumed += count;
    }
}

impl Read for Relayed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives reads of every size, and is interrupted between some.
    struct Ragged<'a>(&'a [u8], fastrand::Rng);

    impl Read for Ragged<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            match self.1.usize(0..=19) {
                0 => Err(io::ErrorKind::Interrupted.into()),
                power => self.0.by_ref().take(1 << (power - 1)).read(buffer),
            }
        }
    }

    fn read_whole(stream: &mut dyn BufRead) -> Vec<u8> {
        let mut bytes = Vec::new();
        stream.read_to_end(&mut bytes).unwrap();
        bytes
    }

    #[test]
    fn every_byte_arrives_in_order() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut bytes = vec![0; 3 * BUFFERS * BUFFER_BYTES + 1];
        random.fill(&mut bytes);
        assert!(relay(&mut Ragged(&bytes, random), read_whole).consumed == bytes);
        assert!(relay(&mut io::empty(), read_whole).consumed.is_empty());
    }

    #[test]
    fn a_stream_that_fails_does_not_pass_for_one_that_ended() {
        let directory = std::fs::File::open("/").unwrap();
        let error = relay(&mut b"some".chain(directory), read_whole).fed.unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::IsADirectory);
    }

    #[test]
    fn a_consumer_that_is_done_ends_the_reading() {
        let mut endless = io::repeat(7).take(u64::MAX);
        assert_eq!(relay(&mut endless, |stream| stream.fill_buf().unwrap()[0]).consumed, 7);
        assert!(u64::MAX - endless.limit() <= (BUFFERS * BUFFER_BYTES) as u64);
    }
}
