//! UCL, the relaxed JSON of pkg's configuration, meta files and key fingerprints.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::limits;
use crate::weigh::install::local_file;

#[derive(Debug, PartialEq)]
pub(super) enum Value {
    /// A string in quotes.
    Quoted(String),
    /// A number, a boolean or a string without quotes.
    Bare(String),
    Array(Vec<Value>),
    Object(Object),
}

/// In the order of the file. Of two entries with one key, pkg sees only the first.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Object(pub Vec<(String, Value)>);

impl Object {
    /// pkg ignores the case of a setting's name.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.iter().rfind(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.text()
    }
}

impl Value {
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Quoted(text) | Self::Bare(text) => Some(text),
            Self::Array(_) | Self::Object(_) => None,
        }
    }

    /// Anything but a boolean is false to pkg, even `"yes"` in quotes.
    pub fn is_true(&self) -> bool {
        let Self::Bare(word) = self else { return false };
        ["yes", "true", "on"].iter().any(|spelling| word.eq_ignore_ascii_case(spelling))
    }
}

pub(super) fn read(path: &Path) -> Result<Object> {
    parse(&local_file::read(path)?).with_context(|| format!("cannot understand {}", path.display()))
}

pub(super) fn parse(bytes: &[u8]) -> Result<Object> {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    let mut parser = Parser { rest: &text };
    let document = parser.document();
    let understood = &text[..text.len() - parser.rest.len()];
    document.with_context(|| format!("line {}", understood.matches('\n').count() + 1))
}

/// Its errors quote no text, since a URL may hold a password.
struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn document(&mut self) -> Result<Object> {
        self.skip_blanks()?;
        let has_braces = self.take("{");
        self.object(has_braces, 0)
    }

    fn object(&mut self, has_braces: bool, depth: u64) -> Result<Object> {
        let mut entries = Vec::new();
        let mut keys = HashSet::new();
        loop {
            self.skip_separators()?;
            if self.rest.is_empty() {
                ensure!(!has_braces, "a closing brace is missing");
                return Ok(Object(entries));
            }
            if has_braces && self.take("}") {
                return Ok(Object(entries));
            }
            let key = self.key()?;
            self.skip_blanks()?;
            if self.take(":") || self.take("=") {
                self.skip_blanks()?;
            }
            let value = self.value(depth)?;
            if keys.insert(key.clone()) {
                entries.push((key, value));
            }
        }
    }

    fn array(&mut self, depth: u64) -> Result<Vec<Value>> {
        let mut items = Vec::new();
        loop {
            self.skip_separators()?;
            if self.take("]") {
                return Ok(items);
            }
            items.push(self.value(depth)?);
        }
    }

    fn key(&mut self) -> Result<String> {
        if self.take("\"") {
            return self.double_quoted();
        }
        ensure!(!self.rest.starts_with('.'), "isoprof does not follow macros such as .include");
        let key = self.take_until(|next| next.is_whitespace() || ":={}[],;\"".contains(next));
        ensure!(!key.is_empty(), "a name is missing");
        Ok(key.to_owned())
    }

    fn value(&mut self, depth: u64) -> Result<Value> {
        limits::NESTING.check(depth)?;
        if self.take("{") {
            Ok(Value::Object(self.object(true, depth + 1)?))
        } else if self.take("[") {
            Ok(Value::Array(self.array(depth + 1)?))
        } else if self.take("\"") {
            Ok(Value::Quoted(self.double_quoted()?))
        } else if self.take("'") {
            Ok(Value::Quoted(self.up_to_quote('\'')?.replace("\\'", "'")))
        } else if self.take("<<") {
            Ok(Value::Quoted(self.here_document()?.to_owned()))
        } else {
            Ok(Value::Bare(self.bare()?.to_owned()))
        }
    }

    fn double_quoted(&mut self) -> Result<String> {
        let json = format!("\"{}\"", self.up_to_quote('"')?);
        serde_json::from_str(&json).ok().context("a string holds a line end or an unknown escape")
    }

    /// The text before the closing `quote`, with its escapes as they stand.
    fn up_to_quote(&mut self, quote: char) -> Result<&'a str> {
        let mut characters = self.rest.char_indices();
        while let Some((at, character)) = characters.next() {
            if character == '\\' {
                characters.next();
            } else if character == quote {
                let text = &self.rest[..at];
                self.rest = characters.as_str();
                return Ok(text);
            }
        }
        bail!("a closing quote is missing")
    }

    fn here_document(&mut self) -> Result<&'a str> {
        let closing = format!("\n{}", self.take_until(|next| next == '\n').trim_end());
        let (text, rest) = self.rest.split_once(&closing).context("a text that begins with << has no end")?;
        self.rest = rest;
        Ok(text.trim())
    }

    /// It ends at a bracket only if it did not open that bracket, so it may hold `${ABI}`.
    fn bare(&mut self) -> Result<&'a str> {
        let mut open_brackets = 0;
        let mut end = self.rest.len();
        for (at, character) in self.rest.char_indices() {
            match character {
                '{' | '[' => open_brackets += 1,
                '}' | ']' if open_brackets > 0 => open_brackets -= 1,
                _ if "}],;#\r\n".contains(character) || self.rest[at..].starts_with("/*") => {
                    end = at;
                    break;
                }
                _ => {}
            }
        }
        let (text, rest) = self.rest.split_at(end);
        ensure!(!text.is_empty(), "a value is missing");
        self.rest = rest;
        Ok(text.trim_end())
    }

    fn skip_separators(&mut self) -> Result<()> {
        self.skip_blanks()?;
        while self.take(",") || self.take(";") {
            self.skip_blanks()?;
        }
        Ok(())
    }

    /// Skips comments too.
    fn skip_blanks(&mut self) -> Result<()> {
        loop {
            self.rest = self.rest.trim_start();
            if self.take("#") {
                self.take_until(|next| next == '\n');
            } else if self.take("/*") {
                self.skip_block_comment()?;
            } else {
                return Ok(());
            }
        }
    }

    /// These nest.
    fn skip_block_comment(&mut self) -> Result<()> {
        let mut open_comments = 1;
        while open_comments > 0 {
            if self.take("/*") {
                open_comments += 1;
            } else if self.take("*/") {
                open_comments -= 1;
            } else {
                let skipped = self.rest.chars().next().context("a comment has no end")?;
                self.rest = &self.rest[skipped.len_utf8()..];
            }
        }
        Ok(())
    }

    /// Moves past `token` if that comes next.
    fn take(&mut self, token: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(token) else { return false };
        self.rest = rest;
        true
    }

    fn take_until(&mut self, is_end: impl Fn(char) -> bool) -> &'a str {
        let end = self.rest.find(is_end).unwrap_or(self.rest.len());
        let (text, rest) = self.rest.split_at(end);
        self.rest = rest;
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_style_gives_the_same_settings() {
        for text in [
            r#"{"own": {"url": "https://pkg.test/${ABI}", "enabled": true}}"#,
            "\u{feff}# a comment\r\nown: {\r\n  URL: \"https:\\/\\/pkg.test/${ABI}\",\r\n  enabled: YES # on\r\n}\r\n",
            "own { url = 'https://pkg.test/${ABI}'; /* a /* nested */ comment */ enabled on; }",
            "own : {url: https://pkg.test/${ABI}, list: [1, \"]\", {}], enabled: yes}\nown: { enabled: no }",
            "own {\nurl = <<EOD\nhttps://pkg.test/${ABI}\nEOD\nenabled = yes\n}",
        ] {
            let document = parse(text.as_bytes()).unwrap();
            let Some(Value::Object(own)) = document.get("own") else { panic!("{document:?}") };
            assert_eq!(own.text("url"), Some("https://pkg.test/${ABI}"), "{text}");
            assert!(own.get("enabled").unwrap().is_true(), "{text}");
        }
    }

    #[test]
    fn a_fault_is_named_with_its_line() {
        let deep = format!("a: {}", "[".repeat(100_000));
        for (text, words) in [
            ("a: {\nb: 1\n", "line 3: a closing brace is missing"),
            ("a: 1\nb: \"secret", "line 2: a closing quote is missing"),
            ("a: [1", "line 1: a value is missing"),
            ("a: 1 }", "line 1: a name is missing"),
            ("/* a", "line 1: a comment has no end"),
            (".include \"more.conf\"", "line 1: isoprof does not follow macros such as .include"),
            (&deep, "line 1: over the limit of 16 levels of nesting in a UCL file"),
        ] {
            assert_eq!(format!("{:#}", parse(text.as_bytes()).unwrap_err()), words);
        }
    }
}
