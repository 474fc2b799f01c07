//! The least that any tool must do: fetch, hash, inflate and walk each layer, on a thread of its own.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::thread;

use anyhow::{Context, Result, ensure};
use ring::digest;
use serde_json::Value;

const BUFFER: usize = 256 << 10;

struct Hashing<R>(R, digest::Context);

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&count| self.1.update(&buffer[..count]))
    }
}

pub fn pull(image: &str) -> Result<()> {
    let (host, name) = image.split_once('/').context("no host")?;
    let manifest: Value = serde_json::from_reader(get(host, &format!("{name}/manifests/latest"))?)?;
    let layers = manifest["layers"].as_array().context("no layers")?;
    let digests = layers.iter().map(|layer| layer["digest"].as_str()?.strip_prefix("sha256:"));
    let digests: Vec<_> = digests.collect::<Option<_>>().context("a layer has no SHA-256")?;
    thread::scope(|scope| {
        let start = |digest| scope.spawn(move || walk(get(host, &format!("{name}/blobs/sha256:{digest}"))?, digest));
        let threads: Vec<_> = digests.into_iter().map(start).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("no thread panics"))
    })
}

/// On a bare socket, so that an HTTP library's cost counts against isoprof.
fn get(host: &str, path: &str) -> Result<impl Read + use<>> {
    let mut socket = TcpStream::connect(host)?;
    socket.write_all(format!("GET /v2/{path} HTTP/1.0\r\nAccept: {}\r\n\r\n", crate::rig::MANIFEST).as_bytes())?;
    let mut answer = BufReader::new(socket);
    answer.by_ref().lines().map_while(Result::ok).find(String::is_empty).context("no answer")?;
    Ok(answer)
}

fn walk(blob: impl Read, expected: &str) -> Result<()> {
    let mut blob = Hashing(blob, digest::Context::new(&digest::SHA256));
    let inflated = flate2::bufread::MultiGzDecoder::new(BufReader::with_capacity(BUFFER, &mut blob));
    let mut archive = tar::Archive::new(BufReader::with_capacity(BUFFER, inflated));
    // umoci leaves the last file unpadded, which the tar crate takes for a fault.
    ensure!(archive.entries()?.map_while(Result::ok).count() > 0, "an empty layer");
    drop(archive);
    io::copy(&mut blob, &mut io::sink())?;
    ensure!(hex::encode(blob.1.finish()) == expected, "a damaged layer");
    Ok(())
}
