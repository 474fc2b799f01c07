//! A proxy on loopback that answers each CONNECT itself, as `https://repository.invalid`.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::repository::Repository;
use crate::signer::openssl;
use crate::support;

pub const URL: &str = "https://repository.invalid";

pub struct Tunnel {
    pub proxy_url: String,
    keys: Repository,
    /// The head of each request that came through.
    requests: Arc<Mutex<Vec<String>>>,
}

impl Tunnel {
    pub fn serving(directory: impl Into<PathBuf>) -> Option<Self> {
        let keys = support::need_programs(&["openssl"]).then(Repository::empty)?;
        let (directory, tls) = (directory.into(), Arc::new(tls(&keys)));
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy_url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::new(Mutex::new(Vec::new()));
        let log = requests.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                if let Err(error) = answer(client, &tls, &directory, &log) {
                    eprintln!("the tunnel broke: {error}");
                }
            }
        });
        Some(Self { proxy_url, keys, requests })
    }

    /// The option that makes isoprof trust the server.
    pub fn ca_option(&self) -> String {
        format!("--ca-file={}", self.keys.file("ca.pem").display())
    }

    pub fn requests_for(&self, path: &str) -> usize {
        let start = format!("GET /{path} ");
        self.requests.lock().unwrap().iter().filter(|head| head.starts_with(&start)).count()
    }
}

fn tls(keys: &Repository) -> ServerConfig {
    let new = "req -config /dev/null -x509 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256";
    openssl(keys, &format!("{new} -subj /CN=ca -addext basicConstraints=critical,CA:TRUE -keyout ca.key -out ca.pem"));
    let subject = "-subj /CN=repository.invalid -addext subjectAltName=DNS:repository.invalid";
    openssl(keys, &format!("{new} {subject} -CA ca.pem -CAkey ca.key -keyout own.key -out own.pem"));
    let certificate = CertificateDer::from_pem_file(keys.file("own.pem")).unwrap();
    let key = PrivateKeyDer::from_pem_file(keys.file("own.key")).unwrap();
    #[allow(deprecated, reason = "ring is the provider that isoprof is built with")]
    let builder = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
    builder
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate], key)
        .unwrap()
}

fn answer(
    mut client: TcpStream,
    tls: &Arc<ServerConfig>,
    directory: &Path,
    log: &Mutex<Vec<String>>,
) -> io::Result<()> {
    assert!(head(&mut client)?.starts_with("CONNECT repository.invalid:443 "));
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    let mut stream = StreamOwned::new(ServerConnection::new(tls.clone()).map_err(io::Error::other)?, client);
    let request = head(&mut stream)?;
    let path = request.split(' ').nth(1).unwrap_or_default().trim_start_matches('/');
    let (status, body) = match std::fs::read(directory.join(path)) {
        Ok(body) => ("200 OK", body),
        Err(_) => ("404 Not Found", Vec::new()),
    };
    log.lock().unwrap().push(request);
    write!(stream, "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len())?;
    stream.write_all(&body)?;
    stream.conn.send_close_notify();
    stream.flush()
}

/// A request's lines, up to the empty one. The client sends nothing more until it has an answer.
fn head(stream: impl io::Read) -> io::Result<String> {
    let mut reader = BufReader::new(stream);
    let mut head = String::new();
    while reader.read_line(&mut head)? > "\r\n".len() {}
    Ok(head)
}
