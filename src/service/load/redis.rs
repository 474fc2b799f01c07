//! Reads Redis's answer to a GET, in whatever pieces it comes.

use super::answer::{Progress, Wrong, skip, take_line};

const PROTOCOL: &str = "Redis's";
const LONGEST_QUOTE: usize = 200;

#[derive(Default)]
pub struct RedisReader {
    line: Vec<u8>,
    /// Of a value and the line break after it.
    left: u64,
}

impl RedisReader {
    pub fn feed(&mut self, mut bytes: &[u8]) -> Result<Progress, Wrong> {
        if self.left == 0 {
            if !take_line(&mut bytes, &mut self.line, PROTOCOL)? {
                return Ok(Progress::More);
            }
            let length = length_of_value(self.line.trim_ascii_end());
            self.line.clear();
            self.left = length?;
        }
        Ok(match (skip(&mut bytes, &mut self.left), bytes.is_empty()) {
            (false, _) => Progress::More,
            (true, true) => Progress::Whole,
            (true, false) => Progress::Last,
        })
    }
}

fn length_of_value(line: &[u8]) -> Result<u64, Wrong> {
    match line {
        b"$-1" | b"_" => Ok(0),
        [b'$', digits @ ..] => {
            let length = str::from_utf8(digits).ok().and_then(|digits| digits.parse::<u32>().ok());
            length.map(|length| u64::from(length) + 2).ok_or(Wrong::Garbled(PROTOCOL))
        }
        [b'-', words @ ..] => {
            Err(Wrong::ErrorReply(String::from_utf8_lossy(&words[..words.len().min(LONGEST_QUOTE)]).into_owned()))
        }
        _ => Err(Wrong::Garbled(PROTOCOL)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn answers_are_read_in_pieces_and_errors_are_quoted() {
        let mut reader = RedisReader::default();
        let pieces = ["$-1\r\n", "$", "4\r\na\r", "\nb\r", "\n"].map(|piece| reader.feed(piece.as_bytes()).unwrap());
        assert_eq!(pieces, [Progress::Whole, Progress::More, Progress::More, Progress::More, Progress::Whole]);
        assert_eq!(reader.feed(b"-NOAUTH required\r\n"), Err(Wrong::ErrorReply("NOAUTH required".to_owned())));
        assert_eq!(reader.feed(b"HTTP/1.1 400 Bad Request\r\n"), Err(Wrong::Garbled(PROTOCOL)));
    }
}
