//! The two sides of a comparison.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The host, or the baseline that stands in its place.
    Host,
    Fenced,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Host, Self::Fenced];

    /// Whatever going first is worth, chance gives it to both sides alike.
    pub fn random(rng: &mut fastrand::Rng) -> Self {
        if rng.bool() { Self::Host } else { Self::Fenced }
    }
}

/// One value for each side.
#[derive(Clone, Copy)]
pub struct Sides<T> {
    pub host: T,
    pub fenced: T,
}

impl<T> Sides<T> {
    /// Makes the value of `first`, and then the other side's.
    pub fn make<E>(first: Side, mut make: impl FnMut(Side) -> Result<T, E>) -> Result<Self, E> {
        Ok(match first {
            Side::Host => Self { host: make(Side::Host)?, fenced: make(Side::Fenced)? },
            Side::Fenced => Self { fenced: make(Side::Fenced)?, host: make(Side::Host)? },
        })
    }

    pub fn get(&self, side: Side) -> &T {
        match side {
            Side::Host => &self.host,
            Side::Fenced => &self.fenced,
        }
    }

    pub fn get_mut(&mut self, side: Side) -> &mut T {
        match side {
            Side::Host => &mut self.host,
            Side::Fenced => &mut self.fenced,
        }
    }
}
