//! Whether parcels ship the same program. Only then does a ratio of their sizes mean anything.

use std::collections::BTreeSet;

use super::name::{Name, last_part};
use crate::record::Parcel;

/// Shells, interpreters, their servers, wrappers and stock names, which unrelated images end in. A version or an extension may follow.
const TELLS_NOTHING: &str = "sh ash bash dash zsh busybox java node nodejs deno bun python ruby php perl dotnet \
    gunicorn uvicorn uwsgi celery flask npm npx yarn pnpm bundle puma rails php-fpm catalina \
    tini dumb-init catatonit gosu su-exec env supervisord s6-svscan sleep tail \
    app main server service run start init launcher entrypoint docker-entrypoint";

/// What a parcel's record says of its program.
#[derive(Default)]
struct Signs {
    /// What it is of.
    claimed: BTreeSet<String>,
    /// Those, and the programs that it runs on the way. Unrelated images share such wrappers.
    held: BTreeSet<String>,
}

/// The program that all of them ship, if their records show one.
pub(crate) fn common_program(parcels: &[&Parcel]) -> Option<String> {
    let signs: Vec<Signs> = parcels.iter().map(|parcel| signs(parcel)).collect();
    let mut candidates = signs.first()?.held.iter();
    let is_claimed = |program| signs.iter().any(|each| each.claimed.contains(program));
    candidates.find(|&program| signs.iter().all(|each| each.held.contains(program)) && is_claimed(program)).cloned()
}

fn signs(parcel: &Parcel) -> Signs {
    let mut signs = if parcel.kind.is_install() { of_install(parcel) } else { of_files(parcel) };
    signs.held.extend(signs.claimed.clone());
    signs
}

/// An install of several packages is like only another of the same ones.
fn of_install(parcel: &Parcel) -> Signs {
    let requested = parcel.package_items().iter().filter(|package| package.requested == Some(true));
    let requested: BTreeSet<&str> = requested.map(|package| package.name.as_str()).collect();
    let name = Name::of(parcel);
    let typed = name.subjects();
    // The base may have some of those that were typed, and the plan then leaves them out.
    let lists = [(requested.len() == typed.len()).then_some(requested), Some(typed)];
    let claimed = lists.into_iter().flatten().map(|list| Vec::from_iter(list).join(" and "));
    Signs { claimed: claimed.collect(), ..Signs::default() }
}

fn of_files(parcel: &Parcel) -> Signs {
    let roots = parcel.needed.iter().flat_map(|needed| &needed.roots);
    let way: Vec<&str> = roots.map(|path| last_part(path)).collect();
    let program = way.last().copied().filter(|program| is_telling(program));
    let name = Name::of(parcel);
    // The repository `redis` runs `redis-server`, but one named `tools` may hold a different program under each tag.
    let repository = Some(last_part(&name.source)).filter(|_| name.names_a_program);
    let repository = repository.filter(|repository| program.is_none_or(|program| program.contains(repository)));
    // `shop/app` is not `blog/app`.
    let repository = repository.map(|last| if is_telling(last) { last } else { name.source.as_str() });
    Signs {
        claimed: program.into_iter().chain(repository).map(str::to_owned).collect(),
        held: way.into_iter().filter(|program| is_telling(program)).map(str::to_owned).collect(),
    }
}

fn is_telling(program: &str) -> bool {
    let stem = program.split('.').next().unwrap_or(program).trim_end_matches(|last: char| last.is_ascii_digit());
    !stem.is_empty() && !TELLS_NOTHING.split(' ').any(|word| word == stem)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{Needed, ParcelKind};

    fn image(name: &str, roots: &[&str]) -> Parcel {
        let needed = Needed { roots: roots.iter().map(|root| format!("/bin/{root}")).collect(), ..Needed::default() };
        Parcel { name: name.into(), needed: Some(needed), ..Parcel::default() }
    }

    fn install(name: &str) -> Parcel {
        Parcel { name: name.into(), kind: ParcelKind::Pkg, ..Parcel::default() }
    }

    #[test]
    fn a_program_is_common_by_what_runs_or_by_what_is_named() {
        let nginx = image("oci:layout", &["tini", "nginx"]);
        for (one, other, expected) in [
            (&nginx, install("pkg:www/nginx"), Some("nginx")),
            (&nginx, image("nginx:alpine", &[]), Some("nginx")),
            (&image("redis:7", &["redis-server"]), install("pkg:redis"), Some("redis")),
            (&image("shop:1", &["java"]), image("shop:2", &["java"]), Some("shop")),
            (&image("shop/app:1", &["java"]), image("shop/app:2", &["java"]), Some("shop/app")),
            (&image("shop/app", &["java"]), image("blog/app", &["python3"]), None),
            (&image("oci:shop", &["gunicorn"]), image("oci:blog", &["gunicorn"]), None),
            (&nginx, install("pkg:tini"), None),
            (&nginx, install("pkg:curl"), None),
            (&nginx, install("pkg:nginx,curl"), None),
            (&nginx, image("oci:other", &["tini", "redis-server"]), None),
            (&image("shop", &["python3.12"]), image("blog", &["python3.12"]), None),
            (&image("tools:a", &["nginx"]), image("tools:b", &["curl"]), None),
            (&image("dir:a", &[]), image("dir:a", &[]), None),
        ] {
            assert_eq!(common_program(&[one, &other]).as_deref(), expected, "{} and {}", one.name, other.name);
        }
    }
}
