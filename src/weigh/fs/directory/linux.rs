//! What a directory's reader asks of Linux.

use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use nix::dir::Dir;
use nix::sys::statfs::fstatfs;
use xattr::FileExt;

use crate::weigh::fs::layer::Capabilities;
use crate::weigh::io::confined;

const CAPABILITY_ATTRIBUTE: &str = "security.capability";

/// File systems that show the kernel's state and store no files, by the numbers that `statfs` gives. devtmpfs has the
/// number of tmpfs and is walked, which is harmless because a device has no size.
const KERNEL_VIEWS: [u32; 23] = [
    0x5a3c_69f0, // apparmorfs
    0x0000_0187, // autofs
    0x6c6f_6f70, // binder
    0x4249_4e4d, // binfmt_misc
    0xcafe_4a11, // bpf
    0x0027_e0eb, // cgroup
    0x6367_7270, // cgroup2
    0x6265_6570, // configfs
    0x6462_6720, // debugfs
    0x0000_1cd1, // devpts
    0xde5e_81e4, // efivarfs
    0x6573_5543, // fusectl
    0x1980_0202, // mqueue
    0x6e66_7364, // nfsd
    0x0000_9fa0, // proc
    0x6165_676c, // pstore
    0x0765_5821, // resctrl
    0x6759_6969, // rpc_pipefs
    0x7363_6673, // securityfs
    0xf97c_ff8c, // selinuxfs
    0x4341_5d53, // smackfs
    0x6265_6572, // sysfs
    0x7472_6163, // tracefs
];

pub(super) fn is_kernel_view(directory: &OwnedFd) -> io::Result<bool> {
    let number = fstatfs(directory)?.filesystem_type().0;
    Ok(KERNEL_VIEWS.contains(&(number as u32)))
}

pub(super) fn capabilities(directory: &Dir, name: &[u8]) -> io::Result<Capabilities> {
    let attribute = match confined::file_in(directory, name) {
        Ok(file) => file.get_xattr(CAPABILITY_ATTRIBUTE),
        // Anyone may read the attribute of a program that only its owner may open, but only by a path.
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            let directory = PathBuf::from(format!("/proc/self/fd/{}", directory.as_raw_fd()));
            if !directory.exists() {
                return Err(error);
            }
            xattr::get(directory.join(OsStr::from_bytes(name)), CAPABILITY_ATTRIBUTE)
        }
        Err(error) => return Err(error),
    };
    match attribute {
        Ok(value) => Ok(Capabilities::parse(&value.unwrap_or_default())),
        // The file system has no attributes, or this one is for a user namespace that ours cannot name.
        Err(error) if matches!(error.raw_os_error(), Some(libc::EOPNOTSUPP | libc::EOVERFLOW)) => {
            Ok(Capabilities::default())
        }
        Err(error) => Err(error),
    }
}
