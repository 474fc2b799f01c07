//! Finding the real program behind launchers, shells and interpreters.

use serde_json::{Value, json};

use crate::rig::*;

const TOOLS: &str = "sh bash env tini dumb-init nice timeout stdbuf gosu setpriv su runuser flock chroot sudo mkdir \
    rm tee tail supervisord java node python3.12 dotnet php deno shop";

/// Tools in `/usr/bin`, and an application in `/srv`.
fn root() -> Tar {
    let tools = TOOLS.split(' ').fold(Tar::new(), |tar, name| tar.program(&format!("usr/bin/{name}"), "tool"));
    let links = tools.symlink("bin", "usr/bin").symlink("init", "usr/bin/tini").symlink("bin/python", "python3.12");
    let files =
        ["app.jar", "agent.jar", "lib/a.jar", "lib/notes", "server.js", "manage.py", "web/__main__.py", "App.dll"];
    let application = files.iter().fold(links, |tar, name| tar.sized(&format!("srv/{name}"), 10));
    application.program("srv/server", "server").program("opt/bin/busybox", "tool")
}

fn image(tar: Tar, entrypoint: &[&str]) -> Image {
    let environment = json!(["PATH=/usr/bin", "APP=shop", "LINE=nice shop -v", "TOKEN=hunter2"]);
    Image::of([tar]).with("Entrypoint", json!(entrypoint)).with("Env", environment)
}

fn split(line: &str) -> Vec<String> {
    shell_words::split(line).unwrap()
}

fn started_by(line: &str) -> Image {
    image(root(), &[]).with("Entrypoint", json!(split(line)))
}

/// Its entrypoint is a shell script of this text.
fn with_script(text: &str, command: &[&str]) -> Image {
    image(root().program("start", format!("#!/bin/sh\n{text}\n")), &["/start"]).with("Cmd", json!(command))
}

#[track_caller]
fn needed(image: &Image) -> Value {
    let run = weigh_image(image, &[]);
    assert!(run.parcel()["needed"].is_object(), "{}: {}", image.config["config"], run.parcel()["gaps"]);
    run.parcel()["needed"].clone()
}

/// The last names of a list of paths.
fn names(paths: &Value) -> String {
    let paths = paths.as_array().unwrap().iter();
    paths.map(|path| path.as_str().unwrap().rsplit('/').next().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn launchers_hand_over_whatever_their_options() {
    for (line, launchers) in [
        ("tini -e 143 -gp SIGTERM --", "tini"),
        ("/init -ve143", "init"),
        ("dumb-init --rewrite 15:3 --rewrite=2:0 -c --", "dumb-init"),
        ("env -u DEBUG --unset A - B=1 PATH=/bin", "env"),
        ("env -S 'A=1 nice' -5", "env nice"),
        ("nice -n 5 timeout -s KILL --foreground 5m stdbuf -oL -e 0", "nice timeout stdbuf"),
        ("gosu www:www", "gosu"),
        ("setpriv --reuid 33 --regid=33 --init-groups", "setpriv"),
        ("runuser -u www --", "runuser"),
        ("su - www -s /bin/bash -c", "su bash"),
        ("flock -w 5 /run/lock", "flock"),
        ("chroot --userspec=1000:0 /", "chroot"),
        ("sudo -Eu www A=1", "sudo"),
        ("/opt/bin/busybox sh -c", "busybox"),
        ("bash --norc -o pipefail -ec", "bash"),
    ] {
        let found = needed(&started_by(line).with("Cmd", json!(["shop"])));
        assert_eq!(names(&found["roots"]), format!("{launchers} shop"), "{line}");
        assert_eq!(found["missing"], json!([]), "{line}");
    }
    assert_eq!(names(&needed(&started_by("env -C /srv ./server"))["paths"]), "server env");
}

#[test]
fn a_shells_line_is_followed_through_all_that_is_sure_to_run() {
    for (line, paths) in [
        ("cd /srv && exec ./server", "server sh"),
        ("mkdir -p /run/a>/dev/null 2>&1; A='b c' shop -p ${PORT:-80} | tail", "mkdir sh shop tail"),
        ("export PATH=/srv:$PATH\nserver", "server sh"),
        ("exec -a name \"$APP\" $FLAGS; mkdir never", "sh shop"),
        ("$LINE", "nice sh shop"),
        ("${SERVER:-/srv/server} & wait", "server sh"),
        ("until mkdir /a; do echo $(date; echo ')'); done; shop || tail", "sh shop"),
        ("[ -d /a ] || mkdir /a\n  shop # tail", "sh shop"),
        ("echo only", "sh"),
    ] {
        let found = needed(&image(root(), &["/bin/sh", "-c", line]));
        assert_eq!(json!([names(&found["paths"]), found["missing"]]), json!([paths, []]), "{line}");
    }
    let with_arguments = image(root(), &["sh", "-c", "shift; exec \"$@\"", "name", "dropped", "shop"]);
    assert_eq!(names(&needed(&with_arguments)["roots"]), "sh shop");
}

#[test]
fn a_start_up_script_is_followed_to_its_last_command() {
    let elaborate = r#"set -eu
        log() { echo "it's $*" >&2; }
        function check () {
            [[ $1 =~ ^(a|b)$ && -n ${2:-} ]] && return
        }
        case "$1" in
            -*|'') set -- shop "$@" ;;
            (other) tail ;;
        esac
        for name in a b; do (( count += 1 << 2 )); done
        list=(one "two )")
        echo <<-'END' >/etc/shop.conf
if it's not code
END
        log starting
        exec gosu www \
            "$@""#;
    let found = needed(&with_script(elaborate, &["shop"]));
    assert_eq!([names(&found["roots"]), names(&found["paths"])], ["start gosu shop", "start gosu sh shop"]);

    let fixed = with_script("mkdir /run/app\ncd /srv\nexec java $JAVA_OPTS -jar app.jar \"$@\"", &["tail"]);
    assert_eq!(names(&needed(&fixed)["paths"]), "app.jar start java mkdir sh");
    // What a wrapper does is hidden in its functions, and by convention it runs the command.
    let wrapper = with_script("main() { exec \"$@\"; }\nif true; then main \"$@\"; fi", &["shop"]);
    assert_eq!(names(&needed(&wrapper)["roots"]), "start shop");
}

#[test]
fn an_interpreter_needs_the_files_that_it_is_given() {
    for (line, files) in [
        ("java -Xmx1g -javaagent:agent.jar=a -jar app.jar server.js", "agent.jar app.jar java"),
        ("java --add-opens a/b=c -cp app.jar:lib/*:/none shop.Main", "app.jar a.jar java"),
        ("node -r dotenv/config --enable-source-maps server.js", "server.js node"),
        ("deno run --allow-net server.js", "server.js deno"),
        ("python -uB -W ignore /srv/manage.py app.jar", "manage.py python3.12"),
        ("python3.12 -m web", "__main__.py python3.12"),
        ("python -c manage.py", "python3.12"),
        ("dotnet exec App.dll", "App.dll dotnet"),
    ] {
        let found = needed(&started_by(line).with("WorkingDir", json!("/srv")));
        assert_eq!(json!([names(&found["paths"]), found["missing"]]), json!([files, []]), "{line}");
    }
}

#[test]
fn what_is_absent_is_listed() {
    for (line, missing) in [
        ("tini -- ruby /srv/app.rb", "ruby"),
        ("sh -c 'chown www /srv; shop'", "chown"),
        ("sh /none.sh", "/none.sh"),
        ("java -jar none.jar", "none.jar"),
        ("php -d a=1 none.php", "none.php"),
    ] {
        assert_eq!(needed(&started_by(line))["missing"], json!([missing]), "{line}");
    }
    for (first_line, missing) in [("/usr/bin/env -S ruby -w", "ruby"), ("/bin/sh\r", "/bin/sh\r")] {
        let script = image(root().program("main", format!("#!{first_line}\n")), &["/main"]);
        assert_eq!(needed(&script)["missing"], json!([missing]));
    }
}

#[test]
fn there_is_no_figure_where_the_program_is_not_known() {
    let lines = [
        "tini --token=hunter2 shop",
        "chroot /srv /server",
        "supervisord -n",
        "sh -c 'exec $UNSET'",
        "sh -c '$(cat /command) $TOKEN'",
        "sh -c 'shop \"hunter2'",
        "sh -c 'if [ -f /a ]; then shop; else tail; fi'",
        "sh -c 'supervisord && tail -f /log'",
        "sh -c 'java -jar /srv/*.jar'",
        "sh -c '. /venv/activate; gunicorn'",
        "sh -c 'cd $(dirname $0); ./server'",
        "sh /srv/server",
        &format!("{}shop", "nice ".repeat(40)),
    ];
    let scripts = [with_script("eval \"$RUN\"", &["serve"]), with_script("/start; /start", &[])];
    for image in lines.map(started_by).iter().chain(&scripts) {
        let run = weigh_image(image, &[]);
        assert!(run.parcel()["needed"].is_null(), "{}", image.config["config"]);
        assert!(run.shows("cannot tell what runs") && !run.shows("hunter2"), "{}", run.parcel()["gaps"]);
    }
    let kept = weigh_image(&started_by("supervisord"), &["--keep=shop"]);
    assert_eq!(names(&kept.parcel()["needed"]["paths"]), "shop supervisord");
}

#[test]
fn the_buildpacks_launcher_starts_the_process_that_its_name_picks() {
    let tar = root().program("cnb/lifecycle/launcher", "launcher").program("layers/a_jvm/jre/bin/java", "jvm");
    let tar = ["web", "shop"]
        .iter()
        .fold(tar, |tar, name| tar.symlink(&format!("cnb/process/{name}"), "../lifecycle/launcher"));
    let label = json!({
        "buildpacks": [{"id": "a/jvm"}],
        "processes": [
            {"type": "web", "command": ["java", "-jar"], "args": ["app.jar"], "direct": true, "working-dir": "/srv"},
            {"type": "shop", "command": "mkdir a && shop", "args": null, "direct": false},
        ],
    });
    let bare = |line: &str| {
        let image = image(tar.clone(), &[]).with("Entrypoint", json!(split(line)));
        image.with("Env", json!(["PATH=/cnb/process:/usr/bin"]))
    };
    let paths = |line| {
        let labelled = bare(line).with("Labels", json!({"io.buildpacks.build.metadata": label.to_string()}));
        needed(&labelled)["paths"].clone()
    };
    assert_eq!(paths("web"), json!(["/cnb/lifecycle/launcher", "/layers/a_jvm/jre/bin/java", "/srv/app.jar"]));
    assert_eq!(names(&paths("web agent.jar")), "launcher java agent.jar");
    assert_eq!(names(&paths("shop")), "launcher bash mkdir shop");
    assert_eq!(names(&paths("/cnb/lifecycle/launcher -- tail")), "launcher tail");
    assert!(weigh_image(&bare("web"), &[]).parcel()["needed"].is_null());
}

#[test]
fn a_start_up_that_grows_without_end_is_refused() {
    for step in ["APP=$APP$APP\n", "set -- \"$@\" \"$@\"\n"] {
        let run = weigh_image(&with_script(&step.repeat(60), &["a"]), &[]);
        assert!(run.failed("64 MiB for the commands")["needed"].is_null());
    }
}

#[test]
fn random_shell_text_gives_a_figure_or_a_reason() {
    let pieces: Vec<_> =
        "if|fi|case|esac|function|(|)|{|}|[[| ]]|<<|>|$|${|$(|\"|'|`|\\|é|=|A|@|1|;|&&|\n| |exec|shift|set|shop|env|-"
            .split('|')
            .collect();
    let mut random = fastrand::Rng::with_seed(2);
    let (mut tar, mut calls) = (root(), String::new());
    for number in 0..3000 {
        let text: String = (0..random.usize(1..12)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        tar = tar.program(&format!("{number}"), format!("#!/bin/sh\n{text}"));
        calls += &format!("/{number};");
    }
    let found = needed(&image(tar, &["sh", "-c", &format!("{calls} shop")]));
    assert!(found["files"].as_u64().unwrap() > 3000);
}

#[test]
fn what_runs_beside_or_after_the_program_does_not_take_its_place() {
    for script in [
        "shop 2>&1 | tee /log",
        "shop & while true; do sleep 1; done",
        "shop; rm -f /tmp/pid",
        "shop && bash",
        "mkdir /run/lock && exit 0\nexec shop",
        r#"exec "${@:-shop}""#,
    ] {
        assert_eq!(names(&needed(&with_script(script, &[]))["roots"]), "start shop", "{script}");
    }
}

#[test]
fn a_doubt_outlasts_what_runs_beside_or_after_the_program() {
    for script in [
        "supervisord -n 2>&1 | tee /log",
        "$UNSET | tee /log",
        "supervisord && bash",
        "if test -e /a; then shop -a; else shop; fi; rm -f /tmp/pid",
        r#"mkdir /a; if [ "$#" -eq 0 ]; then set -- shop; fi; exec "$@""#,
        "mkdir /a; . /srv/server.js",
    ] {
        let run = weigh_image(&with_script(script, &[]), &[]);
        assert!(run.parcel()["needed"].is_null(), "{script}: {}", run.parcel()["needed"]);
        assert!(run.parcel()["gaps"].to_string().contains("cannot tell what runs"), "{script}");
    }
}
