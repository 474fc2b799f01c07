//! What an image tells of the images that it was built on.

use super::history::Step;
use crate::weigh::io::digest::Digest;

const SHELLS: [&str; 4] = ["sh", "ash", "bash", "csh"];
/// The comment on the one step of Debian's official images.
const DEBIANS_BUILDER: &str = "debuerreotype";

#[derive(Default)]
pub(crate) struct Lineage {
    /// The digest of each layer's tar, which is the same however it is compressed. Empty unless all are known.
    pub diff_ids: Vec<Digest>,
    /// The image that it was built from, by its annotation.
    pub stated_base: Option<String>,
    /// The builds that ended beneath its last layer, lowest first.
    pub earlier_builds: Vec<Build>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Build {
    /// How many layers the image had by then.
    pub layers: usize,
    /// It ended as the image of an operating system does, by starting a shell.
    pub is_system: bool,
}

/// A build ends by saying what its image runs. A history with more or fewer layers than the image tells nothing.
pub(super) fn earlier_builds(history: &[Step], all_layers: usize) -> Vec<Build> {
    let mut builds: Vec<Build> = Vec::new();
    let mut layers = 0;
    for step in history {
        layers += usize::from(step.made_layer());
        let is_debian = step.comment().starts_with(DEBIANS_BUILDER);
        let Some(is_system) = step.command().map(is_shell).or(is_debian.then_some(true)) else { continue };
        // An `ENTRYPOINT` and a `CMD` may end one build together.
        match builds.last_mut().filter(|last| last.layers == layers) {
            Some(last) => last.is_system |= is_system,
            None => builds.push(Build { layers, is_system }),
        }
    }
    builds.retain(|build| layers == all_layers && (1..all_layers).contains(&build.layers));
    builds
}

/// Builders write a command in several ways, such as `["/bin/sh"]` and `[/bin/bash]`.
fn is_shell(command: &str) -> bool {
    let program = command.trim_matches(['[', ']', '"', ' ']);
    program.rsplit('/').next().is_some_and(|name| SHELLS.contains(&name)) && !program.contains(' ')
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// A step that begins with `+` made a layer.
    fn builds(steps: &[&str], layers: usize) -> Vec<(usize, bool)> {
        let step =
            |text: &&str| json!({"created_by": text.trim_start_matches('+'), "empty_layer": !text.starts_with('+')});
        let history: Vec<Step> = serde_json::from_value(steps.iter().map(step).collect()).unwrap();
        earlier_builds(&history, layers).iter().map(|build| (build.layers, build.is_system)).collect()
    }

    #[test]
    fn a_build_ends_at_its_command() {
        let classic = ["+/bin/sh -c #(nop) ADD file:1 in /", r#"/bin/sh -c #(nop)  CMD ["bash"]"#, "+/bin/sh -c make"];
        assert_eq!(builds(&classic, 2), [(1, true)]);
        let stacked = [
            "+ADD a /",
            r#"CMD ["/bin/sh"]"#,
            "+RUN b",
            "ENTRYPOINT [\"b\"]",
            "CMD [\"x\"]",
            "+COPY c /",
            "CMD [\"c\"]",
        ];
        assert_eq!(builds(&stacked, 3), [(1, true), (2, false)]);
        assert_eq!(builds(&["+ADD a /", r#"CMD ["/bin/sh" "-c" "/bin/sh"]"#, "+RUN b"], 2), [(1, false)]);
        assert_eq!(builds(&classic, 3), [], "the history lacks a layer");
        assert_eq!(builds(&classic[..2], 1), [], "nothing lies above it");
    }
}
