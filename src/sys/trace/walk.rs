//! Follows a path one name at a time, as a kernel does.

/// Linux follows this many in one path, and FreeBSD fewer.
const MOST_LINKS: usize = 40;

/// What has a name.
pub enum Found {
    Directory,
    Symlink(Vec<u8>),
    Other,
}

/// Shows `look` each name on the way, as an absolute path that passes through no symlink, and returns the last if the
/// way leads anywhere. The top is the empty path. `root` is where absolute symlinks lead and `..` stops.
pub fn walk(
    path: &[u8],
    root: &[u8],
    follows_the_last: bool,
    mut look: impl FnMut(&[u8]) -> Option<Found>,
) -> Option<Vec<u8>> {
    // An empty name stays, since a slash at the end has the symlink before it followed.
    let backwards = |path: &[u8]| Vec::from_iter(path.rsplit(|&byte| byte == b'/').map(<[u8]>::to_vec));
    let mut pending = backwards(path);
    let mut here = Vec::new();
    let mut links = 0;
    while let Some(name) = pending.pop() {
        match &name[..] {
            b"" | b"." => continue,
            b".." if here == root => continue,
            b".." => {
                here.truncate(memchr::memrchr(b'/', &here).unwrap_or(0));
                continue;
            }
            _ => {}
        }
        let next = [&here[..], &name].join(&b'/');
        match look(&next)? {
            Found::Directory => here = next,
            Found::Symlink(target) if follows_the_last || !pending.is_empty() => {
                links += 1;
                if links > MOST_LINKS {
                    return None;
                }
                if target.starts_with(b"/") {
                    here = root.to_vec();
                }
                pending.extend(backwards(&target));
            }
            Found::Symlink(_) | Found::Other => return pending.is_empty().then_some(next),
        }
    }
    Some(here)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The names on the way, and then where it ends.
    fn way(path: &str, root: &str, follows_the_last: bool) -> String {
        let mut names = Vec::new();
        let end = walk(path.as_bytes(), root.as_bytes(), follows_the_last, |name| {
            names.push(String::from_utf8_lossy(name).into_owned());
            match name {
                b"/usr" | b"/usr/lib" => Some(Found::Directory),
                b"/lib" => Some(Found::Symlink(b"usr/lib".into())),
                b"/usr/lib/a" => Some(Found::Symlink(b"/lib/b".into())),
                b"/loop" => Some(Found::Symlink(b"loop".into())),
                b"/usr/lib/b" => Some(Found::Other),
                _ => None,
            }
        });
        names.dedup();
        format!("{} = {}", names.join(" "), String::from_utf8(end.unwrap_or(b"nothing".into())).unwrap())
    }

    #[test]
    fn every_symlink_on_the_way_is_seen() {
        assert_eq!(way("/lib/a", "", true), "/lib /usr /usr/lib /usr/lib/a /lib /usr /usr/lib /usr/lib/b = /usr/lib/b");
        assert_eq!(way("/lib", "", false), "/lib = /lib");
        assert_eq!(way("/lib/", "", false), "/lib /usr /usr/lib = /usr/lib");
        assert_eq!(way("/../lib/..", "", true), "/lib /usr /usr/lib = /usr");
        assert_eq!(way("/usr/none/../lib", "", true), "/usr /usr/none = nothing");
        assert_eq!(way("/loop", "", true), "/loop = nothing");
    }

    #[test]
    fn a_changed_root_holds_links_and_dots() {
        assert_eq!(way("/usr/../lib/a", "/usr", true), "/usr /usr/lib /usr/lib/a /usr/lib /usr/lib/b = /usr/lib/b");
    }
}
