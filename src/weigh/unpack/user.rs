//! Finds whom an image's `User` names, by Docker's rules.

use anyhow::{Context, Result, ensure};

use crate::spec::User;

/// Docker refuses higher ones.
const HIGHEST_ID: u32 = i32::MAX as u32;

/// One line of `/etc/passwd`.
struct Account<'a> {
    name: &'a str,
    uid: u32,
    gid: u32,
    home: &'a str,
}

/// One line of `/etc/group`.
struct Group<'a> {
    name: &'a str,
    gid: u32,
    members: &'a str,
}

/// `wanted` is `[USER][:GROUP]`. A number needs no account, and then has group 0.
pub(super) fn resolve(wanted: &str, passwd: &str, group: &str) -> Result<User> {
    let (user_text, group_text) = wanted.split_once(':').unwrap_or((wanted, ""));
    let stated_uid = if user_text.is_empty() { Some(0) } else { number(user_text)? };
    let account = accounts(passwd).find(|it| stated_uid.map_or(it.name == user_text, |uid| it.uid == uid));
    let uid = stated_uid.or(account.as_ref().map(|account| account.uid));
    let uid =
        uid.with_context(|| format!("it runs as the user {user_text:.100}, whom its /etc/passwd does not list"))?;

    let gid =
        if group_text.is_empty() { account.as_ref().map_or(0, |it| it.gid) } else { group_id(group_text, group)? };
    let mut supplementary = Vec::new();
    // Naming a group leaves out the user's other groups.
    if let Some(account) = account.as_ref().filter(|_| group_text.is_empty()) {
        let joined = groups(group).filter(|it| it.members.split(',').any(|member| member == account.name));
        supplementary.extend(joined.map(|it| it.gid).filter(|&other| other != gid));
    }
    supplementary.sort_unstable();
    supplementary.dedup();
    supplementary.insert(0, gid);
    let home = account.map(|account| account.home.to_owned()).filter(|home| !home.is_empty());
    Ok(User { uid, gid, groups: supplementary, home })
}

fn group_id(wanted: &str, file: &str) -> Result<u32> {
    let gid = number(wanted)?.or_else(|| groups(file).find(|group| group.name == wanted).map(|group| group.gid));
    gid.with_context(|| format!("it runs in the group {wanted:.100}, which its /etc/group does not list"))
}

/// `None` for a name.
fn number(text: &str) -> Result<Option<u32>> {
    let Ok(number) = text.parse::<i128>() else { return Ok(None) };
    ensure!(
        (0..=HIGHEST_ID.into()).contains(&number),
        "it runs with the id {number}, which is not from 0 to {HIGHEST_ID}"
    );
    Ok(Some(number as u32))
}

fn accounts(file: &str) -> impl Iterator<Item = Account<'_>> {
    lines(file).filter_map(|line| {
        let mut fields = line.split(':');
        let (name, uid, gid) = (fields.next()?, id(fields.nth(1)?)?, id(fields.next()?)?);
        Some(Account { name, uid, gid, home: fields.nth(1).unwrap_or_default() })
    })
}

fn groups(file: &str) -> impl Iterator<Item = Group<'_>> {
    lines(file).filter_map(|line| {
        let mut fields = line.split(':');
        let (name, gid) = (fields.next()?, id(fields.nth(1)?)?);
        Some(Group { name, gid, members: fields.next().unwrap_or_default() })
    })
}

/// A line with a damaged id is passed over, so that it cannot stand for root.
fn id(field: &str) -> Option<u32> {
    field.parse().ok().filter(|&id| id != u32::MAX)
}

fn lines(file: &str) -> impl Iterator<Item = &str> {
    file.lines().map(str::trim).filter(|line| !line.starts_with('#'))
}

#[cfg(test)]
mod tests {
    use super::*;

    const PASSWD: &str =
        "# users\r\nroot:x:0:0::/root:/bin/sh\r\nbroken:x:none:0\r\nweb:x:33:34:Web:/srv:/bin/false\r\n";
    const GROUP: &str = "root:x:0:\nadm:x:4:root,web\nweb:x:34:web\nssl:x:90:webmaster\n";

    #[test]
    fn names_and_numbers_resolve_as_in_docker() {
        for (wanted, uid, groups, home) in [
            ("", 0, &[0, 4][..], Some("/root")),
            ("web", 33, &[34, 4], Some("/srv")),
            ("33", 33, &[34, 4], Some("/srv")),
            ("web:ssl", 33, &[90], Some("/srv")),
            (":7", 0, &[7], Some("/root")),
            ("1000", 1000, &[0], None),
        ] {
            let expected = User { uid, gid: groups[0], groups: groups.to_vec(), home: home.map(String::from) };
            assert_eq!(resolve(wanted, PASSWD, GROUP).unwrap(), expected, "{wanted}");
        }
    }

    #[test]
    fn what_is_not_listed_never_becomes_root() {
        for (wanted, cause) in [
            ("app", "user app"),
            ("broken", "user broken"),
            ("web:app", "group app"),
            ("4294967296", "id"),
            ("-1", "id"),
        ] {
            assert!(resolve(wanted, PASSWD, GROUP).unwrap_err().to_string().contains(cause), "{wanted}");
        }
    }
}
