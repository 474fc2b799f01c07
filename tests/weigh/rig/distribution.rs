//! The real registry, Debian's `docker-registry`, and a small issuer of tokens for it.

use std::fs::{self, File};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command};
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use serde_json::{Value, json};

use super::{Home, Reply, Server};

pub struct Distribution {
    process: Child,
    pub host: String,
}

impl Distribution {
    /// Registries in one home share their storage, so one can take pushes while another asks for logins.
    pub fn start(home: &Home, mut config: Value) -> Self {
        let host = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        config["version"] = "0.1".into();
        config["http"]["addr"] = host.as_str().into();
        config["storage"] = json!({"filesystem": {"rootdirectory": home.path("storage")}});
        let (config, log) = (home.write(&format!("{host}.yml"), config.to_string()), home.path(&format!("{host}.log")));
        let output = File::create(&log).unwrap();
        // It takes any REGISTRY_ variable for a setting.
        let mut command = Command::new(which::which("docker-registry").unwrap());
        command.env_clear().arg("serve").arg(config).stdout(output.try_clone().unwrap()).stderr(output);
        let mut registry = Self { process: command.spawn().unwrap(), host };
        while !fs::read_to_string(&log).unwrap().contains("listening on") || TcpStream::connect(&registry.host).is_err()
        {
            assert!(registry.process.try_wait().unwrap().is_none(), "{}", fs::read_to_string(&log).unwrap());
            std::thread::sleep(Duration::from_millis(20));
        }
        registry
    }

    /// Returns the image's name here.
    pub fn push(&self, home: &Home, source: &str, name: &str, options: &[&str]) -> String {
        let name = format!("{}/{name}", self.host);
        skopeo_copy(home, source, &format!("docker://{name}"), &[&["--dest-tls-verify=false"], options].concat());
        name
    }
}

impl Drop for Distribution {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub fn skopeo_copy(home: &Home, source: &str, destination: &str, options: &[&str]) {
    home.run("skopeo", &[&["--insecure-policy", "copy", "-q"], options, &[source, destination]].concat());
}

/// Makes `NAME.key` and `NAME.crt`, signed by itself unless `options` name an authority.
pub fn certificate(home: &Home, name: &str, options: &str) {
    let command = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN={name} \
         -keyout {name}.key -out {name}.crt {options}"
    );
    home.run("openssl", &command.split_whitespace().collect::<Vec<_>>());
}

/// Options for a [`certificate`] that `ca.crt` signs for loopback.
pub const SIGNED_BY_CA: &str =
    "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";

/// An issuer that grants anyone the scope that they ask for, and the registry settings that trust it.
pub fn token_issuer(home: &Home) -> (Server, Value) {
    certificate(home, "issuer", "");
    let body = |file| {
        let pem = fs::read_to_string(home.path(file)).unwrap();
        pem.lines().filter(|line| !line.starts_with('-')).collect::<String>()
    };
    let (certificate, key) = (body("issuer.crt"), BASE64_STANDARD.decode(body("issuer.key")).unwrap());
    let key = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &key, &SystemRandom::new()).unwrap();
    let issuer = Server::start(move |request| {
        let field = |name| request.path.split(['?', '&']).find_map(|pair| pair.strip_prefix(name)).unwrap();
        let scope: Vec<_> = field("scope=").split(':').collect();
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
        let access = json!([{"type": scope[0], "name": scope[1], "actions": [scope[2]]}]);
        let claims =
            json!({"iss": "issuer", "aud": field("service="), "nbf": now - 60, "exp": now + 600, "access": access});
        let header = json!({"typ": "JWT", "alg": "ES256", "x5c": [certificate]});
        let signed = [header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let signature = BASE64_URL_SAFE_NO_PAD.encode(key.sign(&SystemRandom::new(), signed.as_bytes()).unwrap());
        Reply::new(200, json!({"token": format!("{signed}.{signature}")}).to_string())
    });
    let realm = format!("http://{}/token", issuer.host());
    let token =
        json!({"realm": realm, "service": "test", "issuer": "issuer", "rootcertbundle": home.path("issuer.crt")});
    (issuer, json!({"auth": {"token": token}}))
}

/// A login file's contents.
pub fn login(key: &str, user_and_password: &str) -> String {
    format!("{:#}", json!({"auths": {key: {"auth": BASE64_STANDARD.encode(user_and_password)}}}))
}
