//! Mends single instructions that naga writes wrongly, and leaves one OpLine for each run of a line.

use std::collections::HashSet;

const HEADER_WORDS: usize = 5;
const SOURCE_CONTINUED: u32 = 2;
const SOURCE: u32 = 3;
const LINE: u32 = 8;
const CAPABILITY: u32 = 17;
const TYPE_IMAGE: u32 = 25;
const LOAD: u32 = 61;
const IMAGE_READ: u32 = 98;
const IMAGE_QUERY_SIZE_LOD: u32 = 103;
const IMAGE_QUERY_SIZE: u32 = 104;
const ORDERED_NOT_EQUAL: u32 = 182;
const UNORDERED_NOT_EQUAL: u32 = 183;
const LABEL: u32 = 248;
const STORAGE_IMAGE_READ_WITHOUT_FORMAT: u32 = 55;

fn instruction(opcode: u32, operands: &[u32]) -> impl Iterator<Item = u32> + '_ {
    [(operands.len() as u32 + 1) << 16 | opcode].into_iter().chain(operands.iter().copied())
}

pub fn mended(words: &[u32]) -> Vec<u32> {
    let (header, mut rest) = words.split_at(HEADER_WORDS);
    let (mut capabilities, mut body) = (Vec::new(), Vec::new());
    let (mut line, mut written) = (0, 0);
    // Both hold the ids of types, and of the values of those types.
    let (mut storage_images, mut without_format) = (HashSet::new(), HashSet::new());
    while let Some(&first) = rest.first() {
        let (mut opcode, length) = (first & 0xffff, first as usize >> 16);
        let mut operands = &rest[1..length];
        rest = &rest[length..];
        match (opcode, operands) {
            (SOURCE | SOURCE_CONTINUED, _) => continue,
            // `lines_as_columns` put the line there. What a pass added belongs to the last line.
            (LINE, &[file, _, column]) => {
                line = if column > 1 { column - 1 } else { line };
                if std::mem::replace(&mut written, line) != line {
                    body.extend(instruction(LINE, &[file, line, 0]));
                }
                continue;
            }
            // A line holds only to the end of its block.
            (LABEL, _) => written = 0,
            // In WGSL, NaN is unequal to everything.
            (ORDERED_NOT_EQUAL, _) => opcode = UNORDERED_NOT_EQUAL,
            (TYPE_IMAGE, &[ty, _, _, _, _, _, 2, format, ..]) => {
                storage_images.insert(ty);
                without_format.extend((format == 0).then_some(ty));
            }
            (LOAD, &[ty, image, ..]) if storage_images.contains(&ty) => {
                storage_images.insert(image);
                without_format.extend(without_format.contains(&ty).then_some(image));
            }
            // A storage image has no levels.
            (IMAGE_QUERY_SIZE_LOD, [_, _, image, _]) if storage_images.contains(image) => {
                (opcode, operands) = (IMAGE_QUERY_SIZE, &operands[..3]);
            }
            (IMAGE_READ, [_, _, image, ..]) if without_format.contains(image) => {
                capabilities =
                    instruction(CAPABILITY, &[STORAGE_IMAGE_READ_WITHOUT_FORMAT]).collect();
            }
            _ => {}
        }
        body.extend(instruction(opcode, operands));
    }
    [header, &capabilities, &body].concat()
}
