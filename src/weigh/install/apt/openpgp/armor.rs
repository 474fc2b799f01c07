//! OpenPGP's forms in ASCII.

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};

const BOM: &[u8] = b"\xef\xbb\xbf";
const BEGIN: &[u8] = b"-----BEGIN PGP ";
const END: &[u8] = b"-----END PGP ";
const BEGIN_MESSAGE: &[u8] = b"-----BEGIN PGP SIGNED MESSAGE-----";
const BEGIN_SIGNATURE: &[u8] = b"-----BEGIN PGP SIGNATURE-----";
/// Every packet's first byte has this bit.
const PACKET_MARK: u8 = 0x80;

/// The packets in a file, which may be binary or have any number of armored blocks.
pub(super) fn decode(file: &[u8]) -> Result<Vec<u8>> {
    let file = file.strip_prefix(BOM).unwrap_or(file);
    if file.first().is_none_or(|byte| byte & PACKET_MARK != 0) {
        return Ok(file.to_vec());
    }
    let mut packets = Vec::new();
    let mut lines = file.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    while lines.any(|line| line.starts_with(BEGIN)) {
        let block = lines.by_ref().take_while(|line| !line.starts_with(END));
        // Headers hold a colon, and the optional checksum begins with an equals sign.
        let is_header = |line: &[u8]| line.contains(&b':');
        let is_checksum = |line: &[u8]| line.len() == 5 && line.starts_with(b"=");
        let data = block.filter(|line| !is_header(line) && !is_checksum(line));
        let encoded: Vec<u8> = data.flatten().copied().collect();
        packets.extend(BASE64_STANDARD.decode(encoded).context("its armor is damaged")?);
    }
    ensure!(!packets.is_empty(), "it holds no OpenPGP data");
    Ok(packets)
}

/// A message that comes with its signatures.
pub(crate) struct ClearSigned<'a> {
    /// Exactly what was signed, but with bare line feeds.
    pub text: Vec<u8>,
    pub signatures: &'a [u8],
}

/// `None` if the file does not begin as a signed message.
pub(crate) fn clear_signed(file: &[u8]) -> Result<Option<ClearSigned<'_>>> {
    let mut rest = file.strip_prefix(BOM).unwrap_or(file).trim_ascii_start();
    if !rest.starts_with(BEGIN_MESSAGE) {
        return Ok(None);
    }
    while !take_line(&mut rest).is_empty() {}
    let mut text = Vec::new();
    while !rest.starts_with(BEGIN_SIGNATURE) {
        if rest.is_empty() {
            bail!("it ends before its signature");
        }
        let line = take_line(&mut rest);
        text.extend_from_slice(line.strip_prefix(b"- ").unwrap_or(line));
        text.push(b'\n');
    }
    // The last line end belongs to the armor.
    text.pop();
    Ok(Some(ClearSigned { text, signatures: rest }))
}

/// White space at the end of a line is not signed.
fn take_line<'a>(text: &mut &'a [u8]) -> &'a [u8] {
    let (line, rest) = text.split_at(memchr::memchr(b'\n', text).map_or(text.len(), |end| end + 1));
    *text = rest;
    line.trim_ascii_end()
}
