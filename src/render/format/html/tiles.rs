//! A treemap as boxes whose places are percentages, so it fits any width and its text keeps its size.

use maud::{Markup, html};

use crate::render::number;
use crate::render::text::{clip_path, printable};
use crate::render::treemap::{Rectangle, Tile, Treemap};

/// The shape that the tiles are made square for.
const CANVAS: Rectangle = Rectangle { left: 0.0, top: 0.0, width: 200.0, height: 100.0 };
/// As many as the stylesheet has.
const COLOURS: usize = 6;
const LONGEST_LABEL: usize = 120;

pub(super) fn figure(map: &Treemap) -> Markup {
    let weight = |tile: &&Tile| tile.bytes.0 as f64;
    let mut families: Vec<Vec<&Tile>> = Vec::new();
    for tile in &map.tiles {
        match families.iter_mut().find(|family| family[0].family == tile.family) {
            Some(family) => family.push(tile),
            None => families.push(vec![tile]),
        }
    }
    let family_weight = |family: &Vec<&Tile>| family.iter().map(weight).sum::<f64>();
    families.sort_by(|one, other| family_weight(other).total_cmp(&family_weight(one)));
    let areas = CANVAS.divide(&Vec::from_iter(families.iter().map(family_weight)));
    html! {
        figure.treemap {
            div.tiles role="list" {
                @for (index, (family, area)) in families.iter().zip(areas).enumerate() {
                    @for (tile, piece) in family.iter().zip(area.divide(&Vec::from_iter(family.iter().map(weight)))) {
                        (draw(tile, piece, index % COLOURS))
                    }
                }
            }
            figcaption { (printable(&map.conditions)) }
        }
    }
}

fn draw(tile: &Tile, piece: Rectangle, colour: usize) -> Markup {
    let [left, width] = [piece.left, piece.width].map(|length| length * 100.0 / CANVAS.width);
    let [top, height] = [piece.top, piece.height].map(|length| length * 100.0 / CANVAS.height);
    let place = format!("left:{left:.2}%;top:{top:.2}%;width:{width:.2}%;height:{height:.2}%");
    let [label, short_label] = [&tile.label, &tile.short_label].map(|text| printable(&clip_path(text, LONGEST_LABEL)));
    let size = number::bytes(tile.bytes);
    html! {
        div class={ "tile hue" (colour) } role="listitem" style=(place) title={ (label) ", " (size) } {
            p { b { (size) } " " span.whole { (label) } span.short { (short_label) } }
        }
    }
}
