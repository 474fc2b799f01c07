//! What a parcel weighs.
