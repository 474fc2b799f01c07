#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| isoprof::fuzz::declaration(data));
