//! Decompression chosen by magic bytes, since labels and file names are often wrong.

use std::io::{self, BufRead, BufReader, Cursor, Read};

/// The most that an xz stream may ask for; zstd's default window limit is the same.
const DECODER_MEMORY: u64 = 128 << 20;
pub(super) const INPUT_BUFFER: usize = 128 << 10;
/// Enough of a stream for [`Codec::sniff`].
pub(crate) const MAGIC_BYTES: u64 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Codec {
    Gzip,
    Zstd,
    Xz,
    Bzip2,
    Plain,
}

impl Codec {
    pub(crate) fn sniff(head: &[u8]) -> Self {
        match head {
            [0x1f, 0x8b, 0x08, ..] => Self::Gzip,
            // A zstd stream may open with a skippable frame.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Self::Zstd,
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Self::Xz,
            // With the first block's magic, since a tar may begin with a file named `BZh1`.
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31, 0x41, 0x59, 0x26, 0x53, 0x59, ..] => Self::Bzip2,
            _ => Self::Plain,
        }
    }

    /// Decodes every member or frame of `stream`.
    pub(crate) fn decoder<'a>(self, stream: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
        match self {
            Self::Plain => Ok(Box::new(stream)),
            _ => self.decoder_of_buffered(BufReader::with_capacity(INPUT_BUFFER, stream)),
        }
    }

    pub(crate) fn decoder_of_buffered<'a>(self, stream: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(stream)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(stream)?),
            Self::Xz => {
                let xz = liblzma::stream::Stream::new_stream_decoder(DECODER_MEMORY, liblzma::stream::CONCATENATED)?;
                Box::new(liblzma::bufread::XzDecoder::new_stream(stream, xz))
            }
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(stream)),
            Self::Plain => Box::new(stream),
        })
    }
}

/// The codec of `stream`, and the whole stream again.
pub(crate) fn sniff(mut stream: impl Read) -> io::Result<(Codec, impl Read)> {
    let mut head = Vec::new();
    stream.by_ref().take(MAGIC_BYTES).read_to_end(&mut head)?;
    Ok((Codec::sniff(&head), Cursor::new(head).chain(stream)))
}

/// What `stream` holds, be it gzip, zstd, xz, bzip2 or not compressed at all. The result is not buffered.
pub(crate) fn decompress<'a>(stream: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let (codec, stream) = sniff(stream)?;
    codec.decoder(stream)
}
