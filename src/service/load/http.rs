//! Reads an HTTP/1 response, in whatever pieces it comes. The body is only counted, unless it is asked for.

use super::answer::{LONGEST_HEAD, Progress, Wrong, skip, take_line};

const PROTOCOL: &str = "HTTP/1";
const GARBLED: Wrong = Wrong::Garbled(PROTOCOL);
const MOST_HEADERS: usize = 128;

#[derive(Default)]
pub struct HttpReader {
    part: Part,
    /// The start of a head or a line.
    pending: Vec<u8>,
    closes: bool,
    /// Of the last head.
    pub status: u16,
    /// Where there is one, the body is added to it, without the framing of its chunks.
    pub body: Option<Vec<u8>>,
}

#[derive(Clone, Copy, Default)]
enum Part {
    #[default]
    Head,
    /// So many bytes are left.
    Body(u64),
    UntilClosed,
    ChunkSize,
    /// So many bytes are left, with the line break after them.
    Chunk(u64),
    Trailers,
}

impl HttpReader {
    pub fn keeping_the_body() -> Self {
        Self { body: Some(Vec::new()), ..Self::default() }
    }

    pub fn feed(&mut self, mut bytes: &[u8]) -> Result<Progress, Wrong> {
        loop {
            let is_whole = self.read_part(&mut bytes)?;
            if is_whole {
                self.part = Part::Head;
                return Ok(if self.closes || !bytes.is_empty() { Progress::Last } else { Progress::Whole });
            }
            if bytes.is_empty() && !matches!(self.part, Part::Body(0)) {
                return Ok(Progress::More);
            }
        }
    }

    /// Whether the end of the connection is the proper end of this answer.
    pub fn ends_at_close(&self) -> bool {
        matches!(self.part, Part::UntilClosed)
    }

    /// Reads as much of the current part as there is. Returns whether that ends the answer.
    fn read_part(&mut self, bytes: &mut &[u8]) -> Result<bool, Wrong> {
        if let Some(body) = &mut self.body {
            let left = match self.part {
                Part::Body(left) => left,
                Part::Chunk(left) => left.saturating_sub(2),
                Part::UntilClosed => u64::MAX,
                Part::Head | Part::ChunkSize | Part::Trailers => 0,
            };
            body.extend(&bytes[..left.min(bytes.len() as u64) as usize]);
        }
        match &mut self.part {
            Part::Head => self.read_head(bytes)?,
            Part::Body(left) => return Ok(skip(bytes, left)),
            Part::UntilClosed => *bytes = &[],
            Part::Chunk(left) => {
                if skip(bytes, left) {
                    self.part = Part::ChunkSize;
                }
            }
            Part::ChunkSize => {
                if take_line(bytes, &mut self.pending, PROTOCOL)? {
                    let Ok(httparse::Status::Complete((_, size))) = httparse::parse_chunk_size(&self.pending) else {
                        return Err(GARBLED);
                    };
                    self.pending.clear();
                    self.part = if size == 0 { Part::Trailers } else { Part::Chunk(size.saturating_add(2)) };
                }
            }
            Part::Trailers => {
                if take_line(bytes, &mut self.pending, PROTOCOL)? {
                    let is_blank = self.pending.trim_ascii().is_empty();
                    self.pending.clear();
                    return Ok(is_blank);
                }
            }
        }
        Ok(false)
    }

    fn read_head(&mut self, bytes: &mut &[u8]) -> Result<(), Wrong> {
        let earlier = self.pending.len();
        // Nearly every head comes in one piece, and is then read where it lies.
        if earlier > 0 {
            self.pending.extend(*bytes);
        }
        let Some(head) = Head::parse(if earlier > 0 { &self.pending } else { bytes })? else {
            if earlier == 0 {
                self.pending.extend(*bytes);
            }
            *bytes = &[];
            return if self.pending.len() > LONGEST_HEAD { Err(GARBLED) } else { Ok(()) };
        };
        *bytes = &bytes[head.length - earlier..];
        self.pending.clear();
        self.part = head.next;
        self.closes = head.closes;
        self.status = head.status;
        Ok(())
    }
}

struct Head {
    length: usize,
    status: u16,
    next: Part,
    closes: bool,
}

impl Head {
    fn parse(bytes: &[u8]) -> Result<Option<Self>, Wrong> {
        let mut headers = [const { std::mem::MaybeUninit::uninit() }; MOST_HEADERS];
        let mut response = httparse::Response::new(&mut []);
        let parsed =
            httparse::ParserConfig::default().parse_response_with_uninit_headers(&mut response, bytes, &mut headers);
        let httparse::Status::Complete(length) = parsed.map_err(|_| GARBLED)? else { return Ok(None) };
        let values = |name: &'static str| {
            let named = response.headers.iter().filter(move |header| header.name.eq_ignore_ascii_case(name));
            named.flat_map(|header| header.value.split(|&byte| byte == b',')).map(<[u8]>::trim_ascii)
        };
        let says = |name, word: &str| values(name).any(|value| value.eq_ignore_ascii_case(word.as_bytes()));

        let status = response.code.ok_or(GARBLED)?;
        let next = match status {
            100 | 102..200 => Part::Head,
            204 | 304 => Part::Body(0),
            200..400 if says("transfer-encoding", "chunked") => Part::ChunkSize,
            200..400 => match values("content-length").next() {
                Some(digits) => Part::Body(str::from_utf8(digits).ok().and_then(|it| it.parse().ok()).ok_or(GARBLED)?),
                None => Part::UntilClosed,
            },
            status => return Err(Wrong::Status(status)),
        };
        let closes =
            if response.version == Some(0) { !says("connection", "keep-alive") } else { says("connection", "close") };
        Ok(Some(Self { length, status, next, closes }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What the reader says after the last byte, which must not depend on the size of the pieces.
    fn read(answer: &str) -> Result<Progress, Wrong> {
        let in_pieces_of = |size| {
            let mut reader = HttpReader::default();
            answer.as_bytes().chunks(size).try_fold(Progress::More, |before, piece| {
                assert_eq!(before, Progress::More, "it ended early in pieces of {size}");
                reader.feed(piece)
            })
        };
        (1..answer.len()).for_each(|size| assert_eq!(in_pieces_of(size), in_pieces_of(answer.len()), "{size}"));
        in_pieces_of(answer.len())
    }

    #[test]
    fn every_way_of_ending_a_body_is_followed() {
        for answer in [
            "HTTP/1.1 200 OK\r\ncontent-length: 5\r\n\r\nhello",
            "HTTP/1.1 302 Found\r\nContent-Length: 0\r\n\r\n",
            "HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 204 No Content\r\n\r\n",
            "HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip, Chunked\r\n\r\n3;x=y\r\n0\r\n\r\n0\r\nSum: 1\r\n\r\n",
            "HTTP/1.0 200 OK\nConnection: Keep-Alive\nContent-Length: 1\n\na",
        ] {
            assert_eq!(read(answer), Ok(Progress::Whole), "{answer}");
        }
        assert_eq!(read("HTTP/1.0 200 OK\r\nContent-Length: 1\r\n\r\na"), Ok(Progress::Last));
        assert_eq!(read("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"), Ok(Progress::Last));
        assert_eq!(read("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nshort"), Ok(Progress::More));
    }

    #[test]
    fn only_a_body_without_a_length_ends_with_the_connection() {
        let ends_at_close = |head: &str| {
            let mut reader = HttpReader::default();
            reader.feed(head.as_bytes()).unwrap();
            reader.ends_at_close()
        };
        assert!(ends_at_close("HTTP/1.0 200 OK\r\n\r\nhello"));
        assert!(!ends_at_close("HTTP/1.0 200 OK\r\nContent-Length: 9\r\n\r\nhello"));
    }

    #[test]
    fn a_body_is_kept_without_the_framing_of_its_chunks() {
        let answer = b"HTTP/1.1 201 Made\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n3\r\nllo\r\n0\r\n\r\n";
        for size in 1..=answer.len() {
            let mut reader = HttpReader::keeping_the_body();
            assert_eq!(
                answer.chunks(size).try_fold(Progress::More, |_, piece| reader.feed(piece)),
                Ok(Progress::Whole)
            );
            assert_eq!((reader.status, reader.body.unwrap()), (201, b"hello".to_vec()), "{size}");
        }
    }

    #[test]
    fn a_bad_status_or_another_protocol_is_wrong() {
        assert_eq!(read("HTTP/1.1 503 Busy\r\n\r\n"), Err(Wrong::Status(503)));
        for answer in ["-ERR unknown\r\n", "HTTP/1.1 200 OK\r\nContent-Length: -1\r\n\r\n"] {
            assert_eq!(read(answer), Err(GARBLED));
        }
        let endless = format!("HTTP/1.1 200 OK\r\nA: {}", "a".repeat(LONGEST_HEAD));
        assert_eq!(HttpReader::default().feed(endless.as_bytes()), Err(GARBLED));
    }
}
