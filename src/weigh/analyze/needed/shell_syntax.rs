//! Splits a shell script into simple commands, and tells which of them run whatever happens.

use foldhash::HashSet;

/// Commands that are run to ask a question, so that what follows their `&&` or `||` may not run.
const QUESTIONS: [&str; 7] = ["[", "[[", "command", "grep", "test", "type", "which"];
const WORD_ENDS: [char; 10] = [' ', '\t', '\n', ';', '&', '|', '(', ')', '<', '>'];

#[derive(Default)]
pub(super) struct Script {
    pub commands: Vec<Command>,
    pub functions: HashSet<String>,
}

/// A command without its redirections.
pub(super) struct Command {
    pub words: Vec<Vec<Part>>,
    pub runs: Runs,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Runs {
    #[default]
    Always,
    /// Only if the command before it fails.
    OnFailure,
    /// It follows a question, or lies in a branch, a loop, a group or a function.
    Perhaps,
}

/// A piece of a word.
pub(super) enum Part {
    Text(String),
    Variable {
        name: String,
        default: Option<String>,
        is_quoted: bool,
    },
    /// A command's output, a pattern or the like.
    Computed,
}

#[derive(PartialEq)]
enum Block {
    Case,
    Parentheses,
    Other,
}

/// `None` if a quotation or a block is left open.
pub(super) fn parse(text: &str) -> Option<Script> {
    let mut parser = Parser { rest: text, ..Parser::default() };
    while !parser.rest.is_empty() {
        parser.step()?;
    }
    parser.end_command();
    parser.blocks.is_empty().then_some(parser.script)
}

/// The word's text, if it has nothing to expand.
pub(super) fn literal(word: &[Part]) -> Option<&str> {
    match word {
        [Part::Text(text)] => Some(text),
        _ => None,
    }
}

pub(super) fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit()) && text.chars().all(is_name_character)
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

#[derive(Default)]
struct Parser<'a> {
    rest: &'a str,
    script: Script,
    /// The words of the command that is being read.
    words: Vec<Vec<Part>>,
    /// Those words follow `for` or `case`, and are no command.
    in_heading: bool,
    runs: Runs,
    blocks: Vec<Block>,
    /// The lines that end the here-documents which begin after this line.
    delimiters: Vec<String>,
}

impl Parser<'_> {
    fn step(&mut self) -> Option<()> {
        if self.eat(" ") || self.eat("\t") || self.eat("\\\n") {
            return Some(());
        }
        if self.rest.starts_with('#') {
            self.rest = &self.rest[self.rest.find('\n').unwrap_or(self.rest.len())..];
        } else if self.eat("\n") {
            self.end_list();
            self.skip_here_documents();
        } else if self.eat("&&") {
            self.end_before(Runs::Always);
        } else if self.eat("||") {
            self.end_before(Runs::OnFailure);
        } else if self.rest.starts_with(['<', '>']) || self.rest.starts_with("&>") {
            self.skip_redirection()?;
        } else if self.eat("|") {
            self.end_command();
        } else if self.eat(";") || self.eat("&") {
            self.end_list();
        } else if self.eat("(") {
            self.open_parenthesis()?;
        } else if self.eat(")") {
            self.close_parenthesis()?;
        } else {
            let word = self.word()?;
            self.add_word(word)?;
        }
        Some(())
    }

    fn eat(&mut self, expected: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(expected) else { return false };
        self.rest = rest;
        true
    }

    fn next_character(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    fn skip_blanks(&mut self) {
        self.rest = self.rest.trim_start_matches([' ', '\t']);
    }

    /// Takes the text before `end`, and `end` itself.
    fn take_until(&mut self, end: &str) -> Option<String> {
        let (text, rest) = self.rest.split_once(end)?;
        self.rest = rest;
        Some(text.to_owned())
    }

    fn end_command(&mut self) {
        let words = std::mem::take(&mut self.words);
        let was_heading = std::mem::take(&mut self.in_heading);
        if !words.is_empty() && !was_heading {
            let runs = if self.blocks.is_empty() { self.runs } else { Runs::Perhaps };
            self.script.commands.push(Command { words, runs });
        }
    }

    fn end_list(&mut self) {
        // A line may break after `&&`, which then still holds.
        if !self.words.is_empty() {
            self.end_command();
            self.runs = Runs::Always;
        }
    }

    /// Ends a command at `&&` or `||`, after which the next one `runs` so unless this one is a question.
    fn end_before(&mut self, runs: Runs) {
        let name = self.words.first().and_then(|word| literal(word));
        // Any command is a question when the script may end on its answer, as in `pgrep app && exit`.
        let may_exit = runs == Runs::Always && self.rest.trim_start().split(WORD_ENDS).next() == Some("exit");
        let is_question = may_exit || name.is_some_and(|name| QUESTIONS.contains(&name));
        self.end_command();
        self.runs = if is_question || self.runs == Runs::Perhaps { Runs::Perhaps } else { runs };
    }

    fn close_block(&mut self) -> Option<()> {
        self.blocks.pop()?;
        self.runs = Runs::Always;
        Some(())
    }

    fn add_word(&mut self, word: Vec<Part>) -> Option<()> {
        let is_descriptor = literal(&word).is_some_and(|text| text.parse::<u8>().is_ok());
        if is_descriptor && self.rest.starts_with(['<', '>']) {
            return Some(());
        }
        match literal(&word).filter(|_| self.words.is_empty()) {
            Some("if" | "while" | "until" | "{") => self.blocks.push(Block::Other),
            Some(keyword @ ("for" | "select" | "case")) => {
                self.blocks.push(if keyword == "case" { Block::Case } else { Block::Other });
                self.in_heading = true;
                self.words.push(word);
            }
            Some("fi" | "done" | "esac" | "}") => self.close_block()?,
            Some("then" | "elif" | "else" | "do" | "!" | "time") => {}
            Some("function") => {
                self.skip_blanks();
                let name = self.word()?;
                self.script.functions.insert(literal(&name)?.to_owned());
            }
            Some("[[") => {
                // Its operators are not the shell's.
                self.take_until(" ]]")?;
                self.words.push(word);
            }
            _ => self.words.push(word),
        }
        Some(())
    }

    fn open_parenthesis(&mut self) -> Option<()> {
        let last_text = self.words.last().and_then(|word| literal(word)).unwrap_or_default().to_owned();
        if last_text.ends_with('=') {
            // An array.
            self.skip_nested('(', ')')?;
            self.words.last_mut()?.push(Part::Computed);
            return Some(());
        }
        if self.rest.starts_with('(') {
            // Arithmetic, which is a question too.
            self.words.push(vec![Part::Text("[[".to_owned())]);
            return self.skip_nested('(', ')');
        }
        self.skip_blanks();
        if self.eat(")") {
            self.script.functions.insert(last_text);
            self.words.clear();
        } else {
            self.end_command();
            self.blocks.push(Block::Parentheses);
        }
        Some(())
    }

    fn close_parenthesis(&mut self) -> Option<()> {
        if self.blocks.last() == Some(&Block::Case) {
            // What came before it is a pattern.
            self.in_heading = true;
            self.end_command();
            return Some(());
        }
        self.end_command();
        self.close_block()
    }

    fn skip_redirection(&mut self) -> Option<()> {
        let target = self.rest.trim_start_matches(['<', '>', '&', '|']);
        let is_here_document = &self.rest[..self.rest.len() - target.len()] == "<<";
        self.rest = target;
        if self.eat("(") {
            return self.skip_nested('(', ')');
        }
        if is_here_document {
            self.eat("-");
        }
        self.skip_blanks();
        let target = self.word()?;
        if is_here_document {
            self.delimiters.push(literal(&target)?.to_owned());
        }
        Some(())
    }

    fn skip_here_documents(&mut self) {
        for delimiter in std::mem::take(&mut self.delimiters) {
            while !self.rest.is_empty() {
                let (line, rest) = self.rest.split_once('\n').unwrap_or((self.rest, ""));
                self.rest = rest;
                if line.trim_start_matches('\t') == delimiter {
                    break;
                }
            }
        }
    }

    /// Passes over all up to the `close` that matches an `open` which was just read.
    fn skip_nested(&mut self, open: char, close: char) -> Option<()> {
        let mut depth = 1_usize;
        let mut in_quotes = false;
        while depth > 0 {
            match self.next_character()? {
                '\\' => drop(self.next_character()?),
                '"' => in_quotes = !in_quotes,
                _ if in_quotes => {}
                '\'' => drop(self.take_until("'")?),
                character if character == open => depth += 1,
                character if character == close => depth -= 1,
                _ => {}
            }
        }
        Some(())
    }

    fn word(&mut self) -> Option<Vec<Part>> {
        let mut parts = Vec::new();
        let mut in_quotes = false;
        while in_quotes || !(self.rest.is_empty() || self.rest.starts_with(WORD_ENDS)) {
            match self.next_character()? {
                '"' => in_quotes = !in_quotes,
                '\'' if !in_quotes => push_text(&mut parts, &self.take_until("'")?),
                '\\' => self.escape(&mut parts, in_quotes),
                '$' => self.expansion(&mut parts, in_quotes)?,
                '`' => {
                    self.take_until("`")?;
                    parts.push(Part::Computed);
                }
                '*' | '?' if !in_quotes => parts.push(Part::Computed),
                '~' if !in_quotes && parts.is_empty() => parts.push(Part::Computed),
                character => push_text(&mut parts, character.encode_utf8(&mut [0; 4])),
            }
        }
        Some(parts)
    }

    fn escape(&mut self, parts: &mut Vec<Part>, in_quotes: bool) {
        if in_quotes && !self.rest.starts_with(['$', '`', '"', '\\', '\n']) {
            push_text(parts, "\\");
        } else if let Some(escaped) = self.next_character().filter(|&escaped| escaped != '\n') {
            push_text(parts, escaped.encode_utf8(&mut [0; 4]));
        }
    }

    /// Reads what follows a `$`.
    fn expansion(&mut self, parts: &mut Vec<Part>, is_quoted: bool) -> Option<()> {
        if self.eat("(") {
            self.skip_nested('(', ')')?;
            parts.push(Part::Computed);
            return Some(());
        }
        if self.eat("{") {
            let inside = self.rest;
            self.skip_nested('{', '}')?;
            parts.push(braced(&inside[..inside.len() - self.rest.len() - 1], is_quoted));
            return Some(());
        }
        let is_special = self.rest.starts_with(|first: char| first.is_ascii_digit() || "@*#?$!-".contains(first));
        let name_length = self.rest.find(|character| !is_name_character(character)).unwrap_or(self.rest.len());
        let (name, rest) = self.rest.split_at(if is_special { 1 } else { name_length });
        self.rest = rest;
        match name {
            "" => push_text(parts, "$"),
            _ => parts.push(Part::Variable { name: name.to_owned(), default: None, is_quoted }),
        }
        Some(())
    }
}

/// What stands between `${` and `}`: a name, perhaps with a plain default.
fn braced(inside: &str, is_quoted: bool) -> Part {
    let name_length = inside.find(|character| !is_name_character(character) && character != '@');
    let (name, modifier) = inside.split_at(name_length.unwrap_or(inside.len()));
    let default = [":-", ":=", "-", "="].iter().find_map(|operator| modifier.strip_prefix(operator));
    let default = default.filter(|default| !default.contains(['$', '`', '"', '\'', '\\']));
    if modifier.is_empty() || default.is_some() {
        Part::Variable { name: name.to_owned(), default: default.map(str::to_owned), is_quoted }
    } else {
        Part::Computed
    }
}

fn push_text(parts: &mut Vec<Part>, text: &str) {
    match parts.last_mut() {
        Some(Part::Text(last)) => last.push_str(text),
        _ => parts.push(Part::Text(text.to_owned())),
    }
}
