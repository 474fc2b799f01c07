//! Options that cannot work are refused before anything is fetched or run.

use crate::scene::Scene;
use crate::support::stderr;

#[test]
fn wrong_usage_names_its_cause() {
    let scene = Scene::new();
    for (arguments, cause) in [
        ("serve -- sleep 9", "{port}"),
        ("serve --load redis", "speaks HTTP"),
        ("serve --load http://example.org/", "http:/PATH"),
        ("serve --port 0", "--port"),
        ("serve --connections 0", "from 1 to 256"),
        ("serve --instances 100000", "from 3 to 500"),
        ("serve --rate NaN", "requests a second"),
        ("serve --env TOKEN", "NAME=VALUE"),
        ("serve --mount /tmp:/data", "is for a parcel"),
        ("serve oci:none --mount /no/such:/data", "cannot mount /no/such"),
        ("serve oci:none --mount /tmp:data", "a full path"),
        ("serve oci:none --mount /tmp:/a/../..", "a full path"),
        ("serve oci:none --baseline host", "never run outside a fence"),
        ("serve --fence nat+pasta", "two network paths"),
        ("serve --fence slirp", "did you mean slirp4netns"),
        ("fence --fence runc+nat", "see isoprof serve"),
        ("weigh-in oci:none --fence nat", "see isoprof serve"),
        ("weigh-in oci:none --port 80", "--serve"),
        ("weigh-in - --serve", "standard input"),
    ] {
        let output = scene.command(&Vec::from_iter(arguments.split(' '))).output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{arguments}: {output:?}");
        assert!(stderr(&output).contains(cause), "{arguments}: {}", stderr(&output));
    }
    scene.assert_nothing_left();
}
