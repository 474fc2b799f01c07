//! Observes which paths a process and its descendants touch. Each system writes a trace to a file in its own way,
//! and `os::read` turns that file into [`touches`].

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(target_os = "freebsd", path = "freebsd/mod.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
pub mod os;
pub mod touches;
pub mod walk;
