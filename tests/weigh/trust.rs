//! Which servers are trusted, and what a user is told about those that are not.

use std::fs;

use crate::rig::*;
use crate::support::need_programs;

const FOR_LOOPBACK: &str = "-addext subjectAltName=IP:127.0.0.1";

fn registry(home: &Home, certificate: &str) -> Server {
    let store = Store::of(&Image::weighing(7));
    Server::with_tls(home, certificate, move |request| store.answer(request))
}

#[test]
fn a_self_signed_certificate_is_trusted_wherever_the_user_puts_it() {
    if !need_programs(&["openssl"]) {
        return;
    }
    let home = Home::new();
    certificate(&home, "own", &format!("{FOR_LOOPBACK} -addext basicConstraints=CA:TRUE"));
    let server = registry(&home, "own");
    let name = server.image();
    home.weigh(&[&name]).failed("name that very certificate with --ca-file");
    home.weigh(&[&name, "--ca-file=own.crt"]).parcel();
    Weighed::of(home.command(&[&name]).env("SSL_CERT_FILE", "own.crt")).parcel();

    let pem = fs::read_to_string(home.path("own.crt")).unwrap();
    home.write("system/own.pem", &pem);
    Weighed::of(home.command(&[&name]).env("SSL_CERT_DIR", "system")).parcel();
    for place in [".docker", ".config/docker", ".config/containers"] {
        let (home, directory) = (Home::new(), format!("{place}/certs.d/{}", server.host()));
        home.write(&format!("{directory}/ca.crt"), format!("\u{feff}{}", pem.replace('\n', "\r\n")));
        home.write(&format!("{directory}/empty.crt"), "");
        let run = home.weigh(&[&name]);
        assert_eq!(run.parcel()["installed_bytes"], 7);
        assert!(run.shows("empty.crt holds no PEM certificate"));
    }
}

#[test]
fn a_trusted_certificate_still_needs_the_right_key_name_and_dates() {
    if !need_programs(&["openssl"]) {
        return;
    }
    let home = Home::new();
    certificate(&home, "own", FOR_LOOPBACK);
    fs::rename(home.path("own.crt"), home.path("namesake.crt")).unwrap();
    certificate(&home, "own", FOR_LOOPBACK);
    home.weigh(&[&registry(&home, "own").image(), "--ca-file=namesake.crt"]).failed("cannot trust");

    let weigh = || home.weigh(&[&registry(&home, "own").image(), "--ca-file=own.crt"]);
    certificate(&home, "own", "-addext subjectAltName=DNS:other.test");
    weigh().failed("other.test");
    certificate(&home, "own", "");
    weigh().failed("it needs a subjectAltName");

    // Of OpenSSL's commands, only `ca` takes dates in every release.
    home.write("issued", "");
    home.write(
        "ca.cnf",
        "[ca]\ndefault_ca=own\n[own]\ndatabase=issued\nnew_certs_dir=.\nrand_serial=yes\nserial=serial\n\
         default_md=sha256\nunique_subject=no\npolicy=names\nx509_extensions=marks\n[names]\ncommonName=supplied\n\
         [marks]\nbasicConstraints=CA:TRUE\nsubjectAltName=IP:127.0.0.1\n",
    );
    home.run("openssl", &["req", "-new", "-key", "own.key", "-subj", "/CN=own", "-out", "own.csr"]);
    for (from, to, words) in [(2001, 2002, "has expired"), (2201, 2202, "is not valid yet")] {
        let command = format!(
            "ca -batch -config ca.cnf -selfsign -keyfile own.key -in own.csr -out own.crt \
             -startdate {from}0101000000Z -enddate {to}0101000000Z"
        );
        home.run("openssl", &command.split_whitespace().collect::<Vec<_>>());
        weigh().failed(words);
    }
}

#[test]
fn a_registrys_authority_serves_for_its_token_service_and_storage_and_for_no_other_registry() {
    if !need_programs(&["openssl"]) {
        return;
    }
    let home = Home::new();
    certificate(&home, "ca", "");
    certificate(&home, "server", SIGNED_BY_CA);
    let issuer = Server::with_tls(&home, "server", |_| Reply::new(200, r#"{"token":"t"}"#));
    let storage = registry(&home, "server");
    let (realm, elsewhere) = (format!(r#"Bearer realm="https://{}/token""#, issuer.host()), storage.host());
    let front = Server::with_tls(&home, "server", move |request| match request.header("authorization") {
        "" => Reply::new(401, "").header("WWW-Authenticate", &realm),
        _ => Reply::new(307, "").header("Location", format!("https://{elsewhere}{}", request.path)),
    });
    home.write(&format!(".docker/certs.d/{}/ca.crt", front.host()), fs::read(home.path("ca.crt")).unwrap());
    let run = home.weigh(&[&front.image(), &storage.image()]);
    assert_eq!(run.failed("name a private authority with --ca-file")["installed_bytes"], 7);
    assert!(run.record["parcels"][1]["download_bytes"].is_null());

    // A server's own certificate does as well as its authority's.
    home.weigh(&[&storage.image(), "--ca-file=server.crt"]).parcel();
}

#[test]
fn only_a_registry_marked_insecure_goes_unchecked_and_the_record_says_so() {
    if !need_programs(&["openssl"]) {
        return;
    }
    let home = Home::new();
    certificate(&home, "own", "");
    let [marked, other] = [registry(&home, "own"), registry(&home, "own")];
    let plain = Server::of(Store::of(&Image::weighing(7)));
    let table = |server: &Server| format!("[[registry]]\nlocation = '{}'\ninsecure = true\n", server.host());
    let conf = home.write("r.conf", table(&marked) + &table(&plain));
    let weigh =
        |server: &Server| Weighed::of(home.command(&[&server.image()]).env("CONTAINERS_REGISTRIES_CONF", &conf));
    for server in [&marked, &plain] {
        assert!(weigh(server).parcel()["gaps"].to_string().contains("marked as insecure"));
    }
    weigh(&other).failed("cannot trust");
}

#[test]
fn a_server_without_tls_is_named_as_such() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let repository = format!("--pkg-repo=https://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        std::io::Write::write_all(&mut stream, b"HTTP/1.1 400 Bad Request\r\n\r\n").unwrap();
        std::io::copy(&mut stream, &mut std::io::sink())
    });
    Home::new().weigh(&["pkg:nginx", &repository]).failed("does not speak TLS");
}
