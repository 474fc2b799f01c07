//! Sizes as tiles that fill a rectangle.

use crate::record::Bytes;

pub(super) struct Treemap {
    /// What must travel with the picture if it is cropped out of the page.
    pub conditions: String,
    /// Largest first, and none of them empty.
    pub tiles: Vec<Tile>,
}

pub(super) struct Tile {
    pub label: String,
    pub short_label: String,
    /// The tiles of one family lie together.
    pub family: String,
    pub bytes: Bytes,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Rectangle {
    pub left: f64,
    pub top: f64,
    pub width: f64,
    pub height: f64,
}

impl Rectangle {
    /// A piece for each weight, in their order. Each cut goes across the longer side, near the middle of the weight.
    pub fn divide(self, weights: &[f64]) -> Vec<Self> {
        if weights.len() < 2 {
            return vec![self; weights.len()];
        }
        let total: f64 = weights.iter().sum();
        let mut count = 1;
        let mut first_weight = weights[0];
        while count + 1 < weights.len() && first_weight + weights[count] / 2.0 < total / 2.0 {
            first_weight += weights[count];
            count += 1;
        }
        let [first, second] = self.cut(first_weight / total);
        [first.divide(&weights[..count]), second.divide(&weights[count..])].concat()
    }

    fn cut(self, share: f64) -> [Self; 2] {
        if self.width >= self.height {
            let width = self.width * share;
            [Self { width, ..self }, Self { left: self.left + width, width: self.width - width, ..self }]
        } else {
            let height = self.height * share;
            [Self { height, ..self }, Self { top: self.top + height, height: self.height - height, ..self }]
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Rectangle;

    #[test]
    fn each_piece_has_the_area_of_its_weight_and_none_overlap() {
        let weights = [50.0, 20.0, 12.0, 10.0, 5.0, 3.0];
        let pieces = Rectangle { left: 0.0, top: 0.0, width: 20.0, height: 5.0 }.divide(&weights);
        assert_eq!(pieces.len(), weights.len());
        for (index, (piece, weight)) in pieces.iter().zip(weights).enumerate() {
            assert!((piece.width * piece.height - weight).abs() < 1e-9, "{piece:?}");
            let is_clear_of = |later: &Rectangle| {
                later.left > piece.left + piece.width - 1e-9 || later.top > piece.top + piece.height - 1e-9
            };
            assert!(pieces[index + 1..].iter().all(is_clear_of), "{pieces:?}");
        }
    }
}
