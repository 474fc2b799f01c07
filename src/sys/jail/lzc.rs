//! Safe calls into libzfs_core. Each is one atomic request to the kernel.

use std::ffi::{CStr, CString, c_int};
use std::io;
use std::ptr::null_mut;

use nvpair_sys as nv;
use zfs_core_sys as sys;

/// Proof that the library is initialised.
pub(super) struct Zfs(());

impl Zfs {
    pub fn open() -> io::Result<Self> {
        // SAFETY: it takes no argument, and counts its callers under a lock.
        checked(unsafe { sys::libzfs_core_init() }).map(|()| Self(()))
    }

    pub fn exists(&self, name: &str) -> io::Result<bool> {
        // SAFETY: the name is a C string that outlives the call.
        Ok(unsafe { sys::lzc_exists(CString::new(name)?.as_ptr()) } != 0)
    }

    pub fn create(&self, name: &str, properties: &List) -> io::Result<()> {
        let kind = sys::lzc_dataset_type::LZC_DATSET_TYPE_ZFS;
        // SAFETY: the name and the list outlive the call, and a null key of length zero means no key.
        checked(unsafe { sys::lzc_create(CString::new(name)?.as_ptr(), kind, properties.0, null_mut(), 0) })
    }

    pub fn clone_of(&self, origin: &str, name: &str, properties: &List) -> io::Result<()> {
        // SAFETY: the names and the list outlive the call.
        checked(unsafe { sys::lzc_clone(CString::new(name)?.as_ptr(), CString::new(origin)?.as_ptr(), properties.0) })
    }

    pub fn snapshot(&self, name: &str) -> io::Result<()> {
        let names = List::new()?.flag(name)?;
        let mut errors = List(null_mut());
        // SAFETY: the list outlives the call, properties may be null, and `errors` frees what is stored in it.
        checked(unsafe { sys::lzc_snapshot(names.0, null_mut(), &mut errors.0) })
    }

    /// Fails unless `snapshot` is the dataset's latest.
    pub fn roll_back(&self, dataset: &str, snapshot: &str) -> io::Result<()> {
        // SAFETY: the names outlive the call.
        checked(unsafe { sys::lzc_rollback_to(CString::new(dataset)?.as_ptr(), CString::new(snapshot)?.as_ptr()) })
    }

    /// A snapshot that does not exist counts as destroyed.
    pub fn destroy_snapshot(&self, name: &str) -> io::Result<()> {
        let names = List::new()?.flag(name)?;
        let mut errors = List(null_mut());
        // SAFETY: the list outlives the call, and `errors` frees what is stored in it.
        checked(unsafe { sys::lzc_destroy_snaps(names.0, 0, &mut errors.0) })
    }

    /// Fails while the dataset is mounted, or has a snapshot or a child.
    pub fn destroy(&self, name: &str) -> io::Result<()> {
        // SAFETY: the name outlives the call.
        checked(unsafe { sys::lzc_destroy(CString::new(name)?.as_ptr()) })
    }
}

impl Drop for Zfs {
    fn drop(&mut self) {
        // SAFETY: it matches the successful call in `open`.
        unsafe { sys::libzfs_core_fini() }
    }
}

/// An owned nvlist.
pub(super) struct List(*mut nv::nvlist_t);

impl List {
    pub fn new() -> io::Result<Self> {
        let mut list = Self(null_mut());
        // SAFETY: the pointer is to a place for the new list.
        checked(unsafe { nv::nvlist_alloc(&mut list.0, nv::NV_UNIQUE_NAME, 0) }).map(|()| list)
    }

    fn flag(self, name: &str) -> io::Result<Self> {
        // SAFETY: the list is live, and copies the name.
        checked(unsafe { nv::nvlist_add_boolean(self.0, CString::new(name)?.as_ptr()) }).map(|()| self)
    }

    pub fn text(self, name: &str, value: &str) -> io::Result<Self> {
        let name = CString::new(name)?;
        let value = CString::new(value)?;
        // SAFETY: the list is live, and copies both strings.
        checked(unsafe { nv::nvlist_add_string(self.0, name.as_ptr(), value.as_ptr()) }).map(|()| self)
    }

    /// The kernel takes `on` and `off` as numbers.
    pub fn switch(self, name: &CStr, on: bool) -> io::Result<Self> {
        // SAFETY: the list is live, and copies the name.
        checked(unsafe { nv::nvlist_add_uint64(self.0, name.as_ptr(), on.into()) }).map(|()| self)
    }
}

impl Drop for List {
    fn drop(&mut self) {
        // SAFETY: the list is ours alone, and freeing null does nothing.
        unsafe { nv::nvlist_free(self.0) }
    }
}

fn checked(errno: c_int) -> io::Result<()> {
    if errno == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(errno)) }
}
