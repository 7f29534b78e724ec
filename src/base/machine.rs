//! What tells two machines apart whose disks are clones of one.

/// Names that belong to this machine and not to its disk. They can come and go, and there may be none, as in a container.
#[cfg(target_os = "linux")]
pub fn hardware_ids() -> Vec<String> {
    use std::{fs, path::Path};

    use super::paths_in;

    let read = |path: &Path| fs::read_to_string(path).ok();
    // WSL makes up an address at each start, and has the name of its Windows.
    if read("/proc/sys/kernel/osrelease".as_ref()).is_some_and(|release| release.contains("microsoft")) {
        return Vec::from_iter(read("/proc/sys/kernel/hostname".as_ref()));
    }
    // A dock's or a stick's network card moves between machines.
    let is_built_in =
        |card: &Path| card.join("device").canonicalize().is_ok_and(|at| !at.to_string_lossy().contains("/usb"));
    let has_factory_address = |card: &Path| read(&card.join("addr_assign_type")).is_some_and(|kind| kind.trim() == "0");
    let cards = paths_in("/sys/class/net".as_ref()).filter(|card| is_built_in(card) && has_factory_address(card));
    let radios = paths_in("/sys/class/ieee80211".as_ref()).filter(|radio| is_built_in(radio));
    let addresses = cards.map(|card| card.join("address")).chain(radios.map(|radio| radio.join("macaddress")));
    addresses.filter_map(|address| read(&address)).collect()
}

#[cfg(target_os = "macos")]
pub fn hardware_ids() -> Vec<String> {
    let (mut uuid, patience) = ([0u8; 16], libc::timespec { tv_sec: 1, tv_nsec: 0 });
    // SAFETY: it writes 16 bytes.
    let is_known = unsafe { libc::gethostuuid(uuid.as_mut_ptr(), &patience) } == 0;
    Vec::from_iter(is_known.then(|| format!("{uuid:x?}")))
}

/// Windows wants a name of its own for each machine in a network.
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
pub fn hardware_ids() -> Vec<String> {
    Vec::from_iter(std::env::var("COMPUTERNAME"))
}
