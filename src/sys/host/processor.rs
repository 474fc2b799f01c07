//! What the processor itself reports, whatever the operating system. Only x86-64 can be asked.

pub(super) use ask::{describe, hides_its_capabilities};

#[cfg(target_arch = "x86_64")]
mod ask {
    use raw_cpuid::{CpuId, Hypervisor};

    use crate::record::Host;

    pub fn describe(host: &mut Host) {
        let cpuid = CpuId::new();
        host.cpu = cpuid.get_processor_brand_string().map(|brand| brand.as_str().trim().to_owned());
        let hypervisor = cpuid.get_hypervisor_info().map(|info| info.identify());
        // QEMU only gives its own name when no hardware runs the guest.
        host.emulated = hypervisor == Some(Hypervisor::QEMU);
        host.hypervisor = Some(match hypervisor {
            None => Host::BARE_METAL.to_owned(),
            Some(Hypervisor::Unknown(b, c, d)) => {
                let name = [b, c, d].map(u32::to_le_bytes).concat();
                String::from_utf8_lossy(&name).trim_matches(['\0', ' ']).to_owned()
            }
            Some(known) => format!("{known:?}"),
        });
    }

    /// An Intel guest that cannot read `IA32_ARCH_CAPABILITIES` must assume that the processor has every flaw.
    pub fn hides_its_capabilities() -> bool {
        const ARCH_CAPABILITIES: u32 = 1 << 29;
        let cpuid = CpuId::new();
        let is_a_guest = cpuid.get_hypervisor_info().is_some();
        let is_intel = cpuid.get_vendor_info().is_some_and(|vendor| vendor.as_str() == "GenuineIntel");
        let has_leaf_7 = cpuid.get_extended_feature_info().is_some();
        let shows_them = has_leaf_7 && raw_cpuid::cpuid!(7, 0).edx & ARCH_CAPABILITIES != 0;
        is_a_guest && is_intel && !shows_them
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod ask {
    pub fn describe(_: &mut crate::record::Host) {}

    pub fn hides_its_capabilities() -> bool {
        false
    }
}
