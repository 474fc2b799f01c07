//! ECDSA and EdDSA, with keys and signatures encoded as pkg encodes them.

use der::asn1::{AnyRef, BitStringRef, ObjectIdentifier, UintRef, Utf8StringRef};
use der::{Decode, Reader, SliceReader, Tag};
use ecdsa::elliptic_curve::array::typenum::Unsigned;
use ecdsa::elliptic_curve::bigint::{NonZero, U256};
use ecdsa::elliptic_curve::sec1::{FromSec1Point, ModulusSize, ToSec1Point};
use ecdsa::elliptic_curve::{AffinePoint, CurveArithmetic, FieldBytesSize};
use ecdsa::signature::hazmat::PrehashVerifier;
use ecdsa::{EcdsaCurve, Signature, VerifyingKey};
use ring::digest::{SHA256, digest};
use ring::signature::{ECDSA_P384_SHA256_ASN1, ED25519, UnparsedPublicKey};

/// Whether a signature by a point holds for a message.
type Verifier = fn(point: &[u8], message: &[u8], signature: &[u8]) -> bool;

/// The curves that pkg takes for ECDSA, by name and object identifier.
const CURVES: [(&str, &str, Option<Verifier>); 11] = [
    ("secp256k1", "1.3.132.0.10", Some(holds_on::<k256::Secp256k1>)),
    ("secp384r1", "1.3.132.0.34", Some(holds_on_p384)),
    ("secp521r1", "1.3.132.0.35", Some(holds_on::<p521::NistP521>)),
    ("brainpoolP256r1", "1.3.36.3.3.2.8.1.1.7", Some(holds_on::<bp256::BrainpoolP256r1>)),
    ("brainpoolP256t1", "1.3.36.3.3.2.8.1.1.8", Some(holds_on::<bp256::BrainpoolP256t1>)),
    ("brainpoolP320r1", "1.3.36.3.3.2.8.1.1.9", None),
    ("brainpoolP320t1", "1.3.36.3.3.2.8.1.1.10", None),
    ("brainpoolP384r1", "1.3.36.3.3.2.8.1.1.11", Some(holds_on::<bp384::BrainpoolP384r1>)),
    ("brainpoolP384t1", "1.3.36.3.3.2.8.1.1.12", Some(holds_on::<bp384::BrainpoolP384t1>)),
    ("brainpoolP512r1", "1.3.36.3.3.2.8.1.1.13", None),
    ("brainpoolP512t1", "1.3.36.3.3.2.8.1.1.14", None),
];

/// The first byte of a point that has both its coordinates.
const UNCOMPRESSED: u8 = 4;

/// 2^255 - 19.
const PRIME: NonZero<U256> =
    NonZero::<U256>::new_unwrap(U256::from_be_hex("7fffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffed"));
/// 486662 / 3, by which x on Wei25519 exceeds u on Curve25519.
const SHIFT: U256 = U256::from_be_hex("2aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaad2451");
/// The square root of -486664 that takes the generator of Wei25519 to that of Ed25519.
const SCALE: U256 = U256::from_be_hex("70d9120b9f5ff9442d84f723fc03b0813a5e2c2eb482e57d3391fb5500ba81e7");

pub(super) struct UnsupportedCurve(pub String);

struct PublicKey<'a> {
    /// An object identifier, or a name in capitals.
    curve: String,
    point: &'a [u8],
}

/// pkg hashes the message with SHA-256 on every curve.
pub(super) fn ecdsa_holds(key: &[u8], message: &[u8], signature: &[u8]) -> Result<bool, UnsupportedCurve> {
    let (Ok(key), Ok(signature)) = (public_key(key), first_element(signature)) else { return Ok(false) };
    let curve = CURVES.iter().find(|(name, id, _)| key.curve == *id || key.curve.eq_ignore_ascii_case(name));
    match curve {
        Some((_, _, Some(holds))) => Ok(holds(key.point, message, signature)),
        Some((name, _, None)) => Err(UnsupportedCurve(name.to_string())),
        None => Err(UnsupportedCurve(key.curve)),
    }
}

/// The scheme is Ed25519, but pkg writes the key as a point on the equivalent curve Wei25519.
pub(super) fn eddsa_holds(key: &[u8], message: &[u8], signature: &[u8]) -> bool {
    let key = public_key(key).ok().filter(|key| key.curve == "WEI25519");
    let Some(key) = key.and_then(|key| ed25519_key(key.point)) else { return false };
    let Some(signature) = halves_joined(signature, 32) else { return false };
    UnparsedPublicKey::new(&ED25519, key).verify(message, &signature).is_ok()
}

fn holds_on<C>(point: &[u8], message: &[u8], signature: &[u8]) -> bool
where
    C: EcdsaCurve + CurveArithmetic,
    AffinePoint<C>: FromSec1Point<C> + ToSec1Point<C>,
    FieldBytesSize<C>: ModulusSize,
{
    let Ok(key) = VerifyingKey::<C>::from_sec1_bytes(point) else { return false };
    let Some(signature) = halves_joined(signature, FieldBytesSize::<C>::USIZE) else { return false };
    let Ok(signature) = Signature::<C>::from_slice(&signature) else { return false };
    // A signature has two equivalent forms. pkg takes both, and the k256 crate only one.
    key.verify_prehash(digest(&SHA256, message).as_ref(), &signature.normalize_s()).is_ok()
}

fn holds_on_p384(point: &[u8], message: &[u8], signature: &[u8]) -> bool {
    UnparsedPublicKey::new(&ECDSA_P384_SHA256_ASN1, point).verify(message, signature).is_ok()
}

/// Maps a point on Wei25519 to Ed25519, and encodes it as RFC 8032 does.
fn ed25519_key(point: &[u8]) -> Option<[u8; 32]> {
    let coordinates = point.strip_prefix(&[UNCOMPRESSED]).filter(|coordinates| coordinates.len() == 64)?;
    let x = U256::from_be_slice(&coordinates[..32]);
    let v = U256::from_be_slice(&coordinates[32..]);
    if x >= *PRIME || v >= *PRIME {
        return None;
    }
    let divide = |above: U256, below: U256| Some(above.mul_mod(&below.invert_mod(&PRIME).into_option()?, &PRIME));
    let u = x.sub_mod(&SHIFT, &PRIME);
    let edwards_x = divide(SCALE.mul_mod(&u, &PRIME), v)?;
    let edwards_y = divide(u.sub_mod(&U256::ONE, &PRIME), u.add_mod(&U256::ONE, &PRIME))?;
    let mut encoded: [u8; 32] = edwards_y.to_le_bytes().into();
    encoded[31] |= (edwards_x.to_le_bytes()[0] & 1) << 7;
    Some(encoded)
}

/// Reads OpenSSL's SubjectPublicKeyInfo, or pkg's own form.
fn public_key(encoded: &[u8]) -> der::Result<PublicKey<'_>> {
    AnyRef::from_der(first_element(encoded)?)?.sequence(|fields| {
        let curve = if Tag::peek(fields)? == Tag::Sequence {
            let [_key_type, curve] = pair::<ObjectIdentifier>(fields.tlv_bytes()?)?;
            curve.to_string()
        } else {
            let _application: Utf8StringRef = fields.decode()?;
            let _version: UintRef = fields.decode()?;
            let _signer: Utf8StringRef = fields.decode()?;
            let curve: Utf8StringRef = fields.decode()?;
            let _is_public: AnyRef = fields.decode()?;
            curve.as_str().to_owned()
        };
        let point: BitStringRef = fields.decode()?;
        Ok(PublicKey { curve, point: point.raw_bytes() })
    })
}

/// The two integers of a signature, one after the other, each padded to `width` bytes.
fn halves_joined(signature: &[u8], width: usize) -> Option<Vec<u8>> {
    let halves = pair::<UintRef>(signature).ok()?;
    let mut joined = Vec::new();
    for half in halves {
        let padding = width.checked_sub(half.as_bytes().len())?;
        joined.resize(joined.len() + padding, 0);
        joined.extend_from_slice(half.as_bytes());
    }
    Some(joined)
}

/// A sequence of two elements.
fn pair<'a, T: Decode<'a, Error = der::Error>>(encoded: &'a [u8]) -> der::Result<[T; 2]> {
    AnyRef::from_der(first_element(encoded)?)?.sequence(|fields| Ok([fields.decode()?, fields.decode()?]))
}

/// pkg ignores what follows it, such as a line end from a signing script.
fn first_element(encoded: &[u8]) -> der::Result<&[u8]> {
    SliceReader::new(encoded)?.tlv_bytes()
}
