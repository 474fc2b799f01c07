//! Inside: a network path, between the service's namespace and a new one for the generator.
//!
//! Only the keeper and its children hold either namespace, so every interface and rule ends with them.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddrV4};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, setns, unshare};
use serde_json::{Value, json};

use super::blueprint::Path;
use crate::fence::backend::network_path::NetworkPath;
use crate::fence::backend::os::namespaces::inside::raise_loopback;
use crate::fence::hosting::vigil::Vigil;
use crate::fence::wire::{Refusal, quote};
use crate::sys::process::die_with_parent;

const OUTER: Ipv4Addr = Ipv4Addr::new(10, 88, 0, 1);
const INNER: Ipv4Addr = Ipv4Addr::new(10, 88, 0, 2);
/// The address that slirp4netns gives its guest.
const SLIRPS_GUEST: Ipv4Addr = Ipv4Addr::new(10, 0, 2, 100);
const INNER_MAC: &str = "02:00:0a:58:00:02";
const PUBLISHED_PORT: u16 = 8080;
const LONGEST_START: Duration = Duration::from_secs(20);
/// Files in the instance's directory.
const NAMESPACE: &str = "netns";
const LOG: &str = "relay.log";
const RELAY_PID: &str = "relay.pid";
const RELAY_SOCKET: &str = "relay.sock";

pub struct Route {
    /// Where the generator connects.
    pub address: SocketAddrV4,
    /// Where that leads.
    pub inside: SocketAddrV4,
    pub relay: Option<i32>,
}

impl Route {
    pub fn on_loopback(port: u16) -> Self {
        let address = SocketAddrV4::new(Ipv4Addr::LOCALHOST, port);
        Self { address, inside: address, relay: None }
    }
}

/// The namespace that this process is in.
pub fn current() -> std::io::Result<File> {
    File::open("/proc/self/ns/net")
}

pub fn enter(namespace: &File) -> nix::Result<()> {
    setns(namespace, CloneFlags::CLONE_NEWNET)
}

pub fn enter_a_new_one() -> std::io::Result<()> {
    unshare(CloneFlags::CLONE_NEWNET)?;
    raise_loopback()
}

/// Leaves this process in the generator's namespace.
pub fn build(path: &Path, inner: &File, port: u16, vigil: &mut Vigil) -> Result<Route> {
    enter_a_new_one()?;
    let name = give_a_name(inner)?;
    let published = SocketAddrV4::new(OUTER, PUBLISHED_PORT);
    let program = || path.program.as_ref().map(Command::new).context("the path has no program");
    match path.kind {
        NetworkPath::Veth | NetworkPath::Nat => {
            bridge(path, inner)?;
            let inside = SocketAddrV4::new(INNER, port);
            if path.kind == NetworkPath::Veth {
                return Ok(Route { address: inside, inside, relay: None });
            }
            feed(program()?.args(["-f", "-"]), &nat_rules(inside))?;
            Ok(Route { address: published, inside, relay: None })
        }
        NetworkPath::Pasta => {
            uplink(path)?;
            let mut pasta = program()?;
            pasta.args(["--foreground", "--quiet", "--config-net", "--ipv4-only", "--runas", "0:0", "--no-netns-quit"]);
            pasta.args(["--tcp-ports", &format!("{PUBLISHED_PORT}:{port}")]);
            pasta.args(["--udp-ports", "none", "--tcp-ns", "none", "--udp-ns", "none", "--log-file", LOG]);
            pasta.args(["--pid", RELAY_PID, "--netns"]).arg(name).arg("--netns-only");
            let is_ready = || fs::metadata(RELAY_PID).is_ok_and(|file| file.len() > 0).then_some(());
            let (relay, ()) = start_relay(pasta, path, vigil, is_ready)?;
            // It gives the inside the address that it has outside.
            Ok(Route { address: published, inside: SocketAddrV4::new(OUTER, port), relay: Some(relay) })
        }
        NetworkPath::Slirp => {
            uplink(path)?;
            let mut slirp = program()?;
            slirp.args(["--configure", "--mtu=65520", "--disable-host-loopback", "--api-socket", RELAY_SOCKET]);
            slirp.arg("--netns-type=path").arg(name).arg("tap0");
            let (relay, api) = start_relay(slirp, path, vigil, || UnixStream::connect(RELAY_SOCKET).ok())?;
            forward(api, port)?;
            Ok(Route { address: published, inside: SocketAddrV4::new(SLIRPS_GUEST, port), relay: Some(relay) })
        }
        NetworkPath::Epair => bail!("epair exists only on FreeBSD"),
    }
}

/// Programs take a namespace by a path. Its mount is seen by this process and its later children alone.
fn give_a_name(namespace: &File) -> Result<PathBuf> {
    unshare(CloneFlags::CLONE_NEWNS)?;
    mount(None::<&str>, "/", None::<&str>, MsFlags::MS_REC | MsFlags::MS_SLAVE, None::<&str>)?;
    File::create(NAMESPACE)?;
    let source = format!("/proc/self/fd/{}", namespace.as_raw_fd());
    mount(Some(source.as_str()), NAMESPACE, None::<&str>, MsFlags::MS_BIND, None::<&str>)?;
    Ok(std::path::absolute(NAMESPACE)?)
}

fn bridge(path: &Path, inner: &File) -> Result<()> {
    let outer = current()?;
    // A lost ARP request is repeated after a second, which would pass for a slow start.
    let outside = format!(
        "link add br0 type bridge
         link add veth0 type veth peer name eth0 address {INNER_MAC} netns ./{NAMESPACE}
         link set veth0 master br0 up
         address add {OUTER}/24 dev br0
         link set br0 up
         neighbour add {INNER} lladdr {INNER_MAC} dev br0 nud permanent"
    );
    ip(path, &outside)?;
    enter(inner)?;
    let configured = ip(path, &format!("address add {INNER}/24 dev eth0\nlink set eth0 up"));
    enter(&outer)?;
    configured
}

/// A relay copies the interface that has the default route. This one leads to its own other end, and so nowhere.
fn uplink(path: &Path) -> Result<()> {
    let commands = format!(
        "link add uplink type veth peer name nowhere
         address add {OUTER}/24 dev uplink
         link set nowhere up
         link set uplink up
         route add default via 10.88.0.254"
    );
    ip(path, &commands)
}

/// What `docker run -p` sets up for a client on the same machine.
fn nat_rules(inside: SocketAddrV4) -> String {
    format!(
        "table ip isoprof {{
            chain published {{
                type nat hook output priority -100
                ip daddr {OUTER} tcp dport {PUBLISHED_PORT} dnat to {inside}
            }}
            chain outbound {{
                type nat hook postrouting priority 100
                ip saddr {INNER} oifname != \"br0\" masquerade
            }}
        }}"
    )
}

fn ip(path: &Path, commands: &str) -> Result<()> {
    feed(Command::new(&path.ip).args(["-batch", "-"]), commands)
}

fn feed(command: &mut Command, input: &str) -> Result<()> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
    // If it leaves early, its own words say why.
    let _ = child.stdin.take().context("it has no input")?.write_all(format!("{input}\n").as_bytes());
    let output = child.wait_with_output()?;
    let reason = format!("{} failed: {}", command.get_program().display(), quote(&output.stderr));
    ensure!(output.status.success(), Refusal::unavailable(reason, "load the kernel modules veth, bridge and nft_nat"));
    Ok(())
}

/// Returns its id, and what `is_ready` gave.
fn start_relay<T>(
    mut relay: Command,
    path: &Path,
    vigil: &mut Vigil,
    is_ready: impl Fn() -> Option<T>,
) -> Result<(i32, T)> {
    let log = File::options().create(true).append(true).open(LOG)?;
    relay.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log);
    // SAFETY: the hook makes one system call.
    unsafe { relay.pre_exec(|| die_with_parent(true)) };
    let pid = relay.spawn()?.id() as i32;
    vigil.follow(pid);
    let began = Instant::now();
    while vigil.status(pid).is_none() && began.elapsed() < LONGEST_START {
        if let Some(ready) = is_ready() {
            return Ok((pid, ready));
        }
        vigil.pause(Duration::from_millis(1), None)?;
    }
    let reason = format!("{} did not start: {}", path.kind.name(), quote(&fs::read(LOG)?));
    Err(Refusal::unavailable(reason, "see that /dev/net/tun exists, and that you may read and write it").into())
}

fn forward(mut api: UnixStream, port: u16) -> Result<()> {
    let rule = json!({ "proto": "tcp", "host_addr": OUTER, "host_port": PUBLISHED_PORT, "guest_port": port });
    api.set_read_timeout(Some(LONGEST_START))?;
    api.write_all(json!({ "execute": "add_hostfwd", "arguments": rule }).to_string().as_bytes())?;
    api.shutdown(Shutdown::Write)?;
    let mut answer = Vec::new();
    api.read_to_end(&mut answer)?;
    let is_done = serde_json::from_slice::<Value>(&answer).is_ok_and(|answer| answer.get("return").is_some());
    ensure!(is_done, "slirp4netns does not forward the port: {}", quote(&answer));
    Ok(())
}
