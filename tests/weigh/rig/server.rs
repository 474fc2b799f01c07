//! A registry on loopback that misbehaves to order. It writes to the socket itself, so that it can break off.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::json;

use super::{Home, Store, TAG, digest};

trait Stream: Read + Write {}
impl<T: Read + Write> Stream for T {}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// With its query, percent-decoded.
    pub path: String,
    /// By lower-case name.
    pub headers: HashMap<String, String>,
    pub body: String,
    /// How many requests for the same path came before it.
    pub repeats: usize,
}

pub struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
    pub delivery: Delivery,
}

pub enum Delivery {
    Whole,
    DropAfter(usize),
    StallAfter(usize),
    Silence,
    Trickle,
    Endless,
}

pub struct Server {
    address: SocketAddr,
    log: Arc<Mutex<Vec<Request>>>,
    closed: Arc<AtomicBool>,
}

impl Request {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    fn read(stream: &mut dyn Stream) -> Option<Self> {
        let mut reader = BufReader::new(stream);
        let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let path = percent_encoding::percent_decode_str(head.first()?.split(' ').nth(1)?).decode_utf8_lossy().into();
        let headers = head.iter().filter_map(|line| line.split_once(": "));
        let headers = headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
        let method = head[0].split(' ').next()?.to_owned();
        let mut request = Self { method, path, headers, body: String::new(), repeats: 0 };
        reader.take(request.header("content-length").parse().unwrap_or(0)).read_to_string(&mut request.body).ok()?;
        Some(request)
    }
}

impl Reply {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), body: body.into(), delivery: Delivery::Whole }
    }

    pub fn header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    /// Adds the header in which a registry states the digest of what it sends.
    pub fn with_digest(self) -> Self {
        let stated = digest(&self.body);
        self.header("Docker-Content-Digest", stated)
    }

    pub fn by(self, delivery: Delivery) -> Self {
        Self { delivery, ..self }
    }

    fn send(self, request: &Request, stream: &mut dyn Stream) -> io::Result<()> {
        let wait_for_hang_up = |stream: &mut dyn Stream| io::copy(stream, &mut io::sink()).map(drop);
        let mut head = format!("HTTP/1.1 {} X\r\nConnection: close\r\n", self.status);
        head.extend(self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
        match self.delivery {
            Delivery::Silence => return wait_for_hang_up(stream),
            Delivery::Endless => head += "\r\n",
            _ => head += &format!("Content-Length: {}\r\n\r\n", self.body.len()),
        }
        stream.write_all(head.as_bytes())?;
        if request.method == "HEAD" {
            return Ok(());
        }
        match self.delivery {
            Delivery::Whole | Delivery::Silence => stream.write_all(&self.body),
            Delivery::DropAfter(count) => stream.write_all(&self.body[..count.min(self.body.len())]),
            Delivery::StallAfter(count) => {
                stream.write_all(&self.body[..count]).and_then(|()| wait_for_hang_up(stream))
            }
            Delivery::Trickle => self.body.chunks(1).try_for_each(|byte| {
                thread::sleep(Duration::from_millis(100));
                stream.write_all(byte)
            }),
            Delivery::Endless => io::copy(&mut self.body.as_slice().chain(io::repeat(b' ')), stream).map(drop),
        }
    }
}

impl Store {
    /// What a sound registry would say. It sends no digest header.
    pub fn answer(&self, request: &Request) -> Reply {
        let name = request.path.split('?').next().unwrap().rsplit('/').next().unwrap();
        if name == "list" {
            let tags: Vec<_> = self.entries.iter().map(|entry| &entry["annotations"][TAG]).collect();
            return Reply::new(200, json!({"tags": tags}).to_string());
        }
        let tagged = self.entries.iter().find(|entry| entry["annotations"][TAG] == name);
        let Some(blob) = self.blobs.get(tagged.map_or(name, |entry| entry["digest"].as_str().unwrap())) else {
            return Reply::new(404, "");
        };
        match request.header("range").trim_start_matches("bytes=").trim_end_matches('-').parse::<usize>() {
            Ok(start) => Reply::new(206, &blob[start..])
                .header("Content-Range", format!("bytes {start}-{}/{}", blob.len() - 1, blob.len())),
            Err(_) => Reply::new(200, blob.clone()),
        }
    }
}

impl Server {
    pub fn start(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::listen(None, answer)
    }

    /// With the home's `NAME.crt` and `NAME.key`.
    pub fn with_tls(home: &Home, name: &str, answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let certificate = CertificateDer::from_pem_file(home.path(&format!("{name}.crt"))).unwrap();
        let key = PrivateKeyDer::from_pem_file(home.path(&format!("{name}.key"))).unwrap();
        #[allow(deprecated, reason = "ring is the one provider that the project builds")]
        let config = ServerConfig::builder().with_no_client_auth().with_single_cert(vec![certificate], key).unwrap();
        Self::listen(Some(Arc::new(config)), answer)
    }

    fn listen(tls: Option<Arc<ServerConfig>>, answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { address: listener.local_addr().unwrap(), log: Arc::default(), closed: Arc::default() };
        let (log, closed, answer) = (server.log.clone(), server.closed.clone(), Arc::new(answer));
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !closed.load(Ordering::SeqCst)) {
                let (log, answer, tls) = (log.clone(), answer.clone(), tls.clone());
                thread::spawn(move || {
                    let mut stream: Box<dyn Stream> = match tls {
                        Some(config) => Box::new(StreamOwned::new(ServerConnection::new(config).unwrap(), stream)),
                        None => Box::new(stream),
                    };
                    let mut request = Request::read(&mut stream)?;
                    let mut log = log.lock().unwrap();
                    request.repeats = log.iter().filter(|earlier| earlier.path == request.path).count();
                    log.push(request.clone());
                    drop(log);
                    answer(&request).send(&request, &mut stream).ok()
                });
            }
        });
        server
    }

    pub fn of(store: Store) -> Self {
        Self::start(move |request| store.answer(request))
    }

    /// Serves `store`, but `meddle` has the last word on requests whose path holds `part`.
    pub fn meddling(
        store: Store,
        part: &str,
        meddle: impl Fn(&Request, Reply) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let part = part.to_owned();
        Self::start(move |request| {
            let reply = store.answer(request);
            if request.path.contains(&part) { meddle(request, reply) } else { reply }
        })
    }

    pub fn host(&self) -> String {
        self.address.to_string()
    }

    pub fn image(&self) -> String {
        format!("{}/team/app", self.address)
    }

    /// The requests so far whose path holds `part`.
    pub fn requests(&self, part: &str) -> Vec<Request> {
        self.log.lock().unwrap().iter().filter(|request| request.path.contains(part)).cloned().collect()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.closed.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(self.address);
    }
}
