//! Programs that run a file which their command line names. A new one is a row of [`INTERPRETERS`].

use super::context::Word;

/// Each list is separated by spaces.
pub(super) struct Interpreter {
    /// A version may follow, as in `python3.12`.
    names: &'static str,
    /// How its files usually end.
    endings: &'static str,
    /// Options whose value is the next word.
    valued: &'static str,
    /// Options after which no file is named, because the code is on the command line or comes from elsewhere.
    fileless: &'static str,
    /// Words that may come before the file.
    subcommands: &'static str,
    dialect: Dialect,
}

#[derive(PartialEq)]
enum Dialect {
    /// The first word that is no option is the file.
    Plain,
    /// `-m` may name a module in place of a file.
    Python,
    /// `-jar` and the class path name files.
    Java,
}

const PLAIN: Interpreter =
    Interpreter { names: "", endings: "", valued: "", fileless: "", subcommands: "", dialect: Dialect::Plain };

const INTERPRETERS: &[Interpreter] = &[
    Interpreter {
        names: "java",
        endings: ".jar .war .java",
        valued: "-p --module-path --add-modules --add-opens --add-exports --add-reads --source",
        fileless: "-m --module",
        dialect: Dialect::Java,
        ..PLAIN
    },
    Interpreter {
        names: "python pypy",
        endings: ".py .pyc .pyz",
        valued: "-W -X --check-hash-based-pycs",
        fileless: "-c -",
        dialect: Dialect::Python,
        ..PLAIN
    },
    Interpreter {
        names: "node nodejs",
        endings: ".js .mjs .cjs .ts",
        valued: "-r --require --import --loader --experimental-loader -C --conditions --env-file --title",
        fileless: "-e --eval -p --print --run -",
        ..PLAIN
    },
    Interpreter {
        names: "deno bun",
        endings: ".js .mjs .ts .tsx",
        valued: "-c --config --import-map -r --preload",
        fileless: "-e eval task x",
        subcommands: "run serve",
        ..PLAIN
    },
    Interpreter {
        names: "dotnet mono",
        endings: ".dll .exe",
        valued: "--depsfile --runtimeconfig --additionalprobingpath --roll-forward --fx-version --config",
        subcommands: "exec",
        ..PLAIN
    },
    Interpreter { names: "ruby", endings: ".rb", valued: "-I -r -E", fileless: "-e -S -C", ..PLAIN },
    Interpreter { names: "perl", endings: ".pl", valued: "-I", fileless: "-e -E", ..PLAIN },
    Interpreter { names: "php", endings: ".php .phar", valued: "-c -d -S -t -z", fileless: "-r", ..PLAIN },
    Interpreter { names: "lua luajit", endings: ".lua", valued: "-l", fileless: "-e", ..PLAIN },
    Interpreter { names: "Rscript julia", endings: ".R .jl", valued: "-p -t", fileless: "-e", ..PLAIN },
];

/// A file that an interpreter is given.
pub(super) enum Input {
    /// The program cannot start without it.
    Required(String),
    /// It counts if it is there. The word may also be something else, such as a module that is installed elsewhere.
    Possible(String),
    /// Every jar directly in this directory.
    Jars(String),
    /// The program's own file, whose name is known only when it runs.
    Unknown,
}

fn lists(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

pub(super) fn named(name: &str) -> Option<&'static Interpreter> {
    let unversioned = name.trim_end_matches(|character: char| character.is_ascii_digit() || character == '.');
    INTERPRETERS.iter().find(|interpreter| lists(interpreter.names, unversioned))
}

impl Interpreter {
    pub fn inputs(&self, arguments: &[Word]) -> Vec<Input> {
        let mut inputs = Vec::new();
        // An unknown word, such as `$JAVA_OPTS`, is taken for options as long as a file follows it.
        let mut passed_unknown = false;
        let mut words = arguments.iter().map(Word::text);
        while let Some(word) = words.next() {
            let Some(word) = word else {
                passed_unknown = true;
                continue;
            };
            match word {
                _ if lists(self.fileless, word) => return inputs,
                "-m" if self.dialect == Dialect::Python => return module(words.next().flatten()),
                "-jar" if self.dialect == Dialect::Java => {
                    inputs.push(words.next().flatten().map_or(Input::Unknown, |jar| Input::Required(jar.to_owned())));
                    return inputs;
                }
                "-cp" | "-classpath" | "--class-path" if self.dialect == Dialect::Java => {
                    inputs.extend(words.next().flatten().unwrap_or_default().split(':').map(class_path_entry));
                }
                _ if self.dialect == Dialect::Java && word.starts_with('@') => {
                    inputs.push(Input::Required(word[1..].to_owned()));
                }
                _ if lists(self.valued, word) => drop(words.next()),
                _ if word.starts_with('-') || lists(self.subcommands, word) => inputs.extend(java_agent(word)),
                _ if self.is_own_file(word) => {
                    inputs.push(Input::Required(word.to_owned()));
                    return inputs;
                }
                // For Java it is a class.
                _ if self.dialect == Dialect::Java => return inputs,
                _ if passed_unknown => break,
                _ => return self.spellings(word),
            }
        }
        inputs.extend(passed_unknown.then_some(Input::Unknown));
        inputs
    }

    fn is_own_file(&self, word: &str) -> bool {
        !word.contains("://") && self.endings.split(' ').any(|ending| word.ends_with(ending))
    }

    /// Node adds an ending to a name that has none, and takes a directory for its `index.js`.
    fn spellings(&self, word: &str) -> Vec<Input> {
        let endings: &[&str] = if lists(self.endings, ".js") { &["", ".js", "/index.js"] } else { &[""] };
        endings.iter().map(|ending| Input::Possible(format!("{word}{ending}"))).collect()
    }
}

/// Where a Python module lies if it is in the working directory.
fn module(name: Option<&str>) -> Vec<Input> {
    let Some(name) = name else { return vec![Input::Unknown] };
    let stem = name.replace('.', "/");
    vec![Input::Possible(format!("{stem}.py")), Input::Possible(format!("{stem}/__main__.py"))]
}

fn class_path_entry(entry: &str) -> Input {
    match entry.strip_suffix('*') {
        Some(directory) => Input::Jars(format!("{directory}.")),
        None => Input::Possible(entry.to_owned()),
    }
}

fn java_agent(option: &str) -> Option<Input> {
    let jar = option.strip_prefix("-javaagent:")?.split('=').next()?;
    Some(Input::Required(jar.to_owned()))
}
