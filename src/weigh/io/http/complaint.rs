//! A server's own words for a refusal, unless they repeat a secret that it was sent.

use percent_encoding::percent_decode_str;
use serde_json::Value;

const MOST_CHARS: usize = 400;
/// This many bytes in a row give a secret away, so that one which the server cut short is still known.
const TELLING_BYTES: usize = 8;

/// One line, or `None` if `body` says nothing that a person could use.
pub(super) fn quote(body: &[u8], secrets: &[String]) -> Option<String> {
    let words = match serde_json::from_slice(body) {
        Ok(document) => words_of_json(&document)?,
        Err(_) => plain_text(body)?.to_owned(),
    };
    // Blanking the secret alone would show, by the gap in a known sentence, what it is.
    if secrets.iter().any(|secret| repeats(&words, secret)) {
        return Some("(its words are left out, because they repeat a secret)".to_owned());
    }
    let line = words.split_whitespace().collect::<Vec<_>>().join(" ");
    (!line.is_empty()).then(|| format!("{line:.MOST_CHARS$}"))
}

/// A registry lists `errors`. Token services answer in OAuth's form, or in one of their own.
fn words_of_json(document: &Value) -> Option<String> {
    let Some(errors) = document["errors"].as_array() else {
        return first_text(document, &["error_description", "message", "details", "detail", "error"])
            .map(str::to_owned);
    };
    let mut sentences = Vec::new();
    for error in errors {
        sentences.extend(first_text(error, &["message", "code"]));
        sentences.extend(first_text(error, &["detail"]));
    }
    sentences.dedup();
    Some(sentences.join("; "))
}

fn first_text<'v>(object: &'v Value, fields: &[&str]) -> Option<&'v str> {
    fields.iter().filter_map(|field| object[field].as_str()).find(|text| !text.is_empty())
}

/// Neither a web page nor JSON that was cut short.
fn plain_text(body: &[u8]) -> Option<&str> {
    str::from_utf8(body).ok().filter(|text| !text.trim_start().starts_with(['<', '{', '[']))
}

fn repeats(words: &str, secret: &str) -> bool {
    let length = secret.len().min(TELLING_BYTES);
    if length == 0 {
        return false;
    }
    let parts: foldhash::HashSet<&[u8]> = secret.as_bytes().windows(length).collect();
    let holds_part = |text: &[u8]| text.windows(length).any(|window| parts.contains(window));
    let unescaped: Vec<u8> = percent_decode_str(words).collect();
    holds_part(words.as_bytes()) || holds_part(&unescaped)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_found_in_each_form_that_servers_use() {
        for (body, expected) in [
            (r#"{"errors":[{"code":"A","message":"no","detail":"ask Bo"},{"code":"B"}]}"#, Some("no; ask Bo; B")),
            (r#"{"errors":[{"message":"no","detail":[{"Type":"repository"}]}]}"#, Some("no")),
            (r#"{"error":"invalid_grant","error_description":"it has expired"}"#, Some("it has expired")),
            (r#"{"details":"incorrect username or password"}"#, Some("incorrect username or password")),
            ("down for\r\n  repairs\n", Some("down for repairs")),
            ("\n<html>Forbidden</html>", None),
            ("{}", None),
            ("", None),
        ] {
            assert_eq!(quote(body.as_bytes(), &[]).as_deref(), expected, "{body}");
        }
    }

    #[test]
    fn a_secret_is_known_whole_cut_short_or_escaped() {
        let secrets = ["a&b c".to_owned(), "0123456789abcdef".to_owned(), String::new()];
        for echo in ["bad: a&b c", r#"{"error":"a\u0026b c"}"#, "a%26b%20c", "token 23456789..."] {
            assert!(quote(echo.as_bytes(), &secrets).unwrap().contains("left out"), "{echo}");
        }
        assert_eq!(quote(b"error 0123", &secrets).unwrap(), "error 0123");
    }
}
