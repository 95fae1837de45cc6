//! Takes the wanted fields out of a serialised message, in ROS 1's form or in CDR.

use std::ops::Range;

use super::definition::{Count, Definition, Field, Primitive};
use crate::limits::{MAX_FIELD_VALUES, MAX_ID_BYTES};

#[derive(Clone, Debug)]
pub(super) enum Value {
    Integer(i128),
    Single(f32),
    Double(f64),
    /// Where it is in the message.
    Text(Range<usize>),
}

/// For each wanted path, its values in the last message: one, or as many as the arrays around it hold.
pub(super) struct Values {
    by_path: Vec<Option<Vec<Value>>>,
}

struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
    /// CDR aligns a number to its size, up to this; ROS 1 has 1.
    max_alignment: usize,
    is_big_endian: bool,
}

impl Values {
    pub fn new(definition: &Definition, wanted: impl IntoIterator<Item = usize>) -> Self {
        let mut by_path = vec![None; definition.paths.len()];
        wanted.into_iter().for_each(|path| by_path[path] = Some(Vec::new()));
        Self { by_path }
    }

    /// `None` if the message does not fit the definition.
    pub fn read(&mut self, definition: &Definition, bytes: &[u8], is_cdr: bool) -> Option<()> {
        self.by_path.iter_mut().flatten().for_each(Vec::clear);
        let (at, max_alignment, is_big_endian) = match *bytes {
            _ if !is_cdr => (0, 1, false),
            [0, kind @ (0 | 1), _, _, ..] => (4, 8, kind == 0),
            // The second version of CDR, in its plain form.
            [0, kind @ (6 | 7), _, _, ..] => (4, 4, kind == 6),
            _ => return None,
        };
        self.walk(&definition.fields, &mut Cursor { bytes, at, max_alignment, is_big_endian })
    }

    fn walk(&mut self, fields: &[Field], cursor: &mut Cursor) -> Option<()> {
        for field in fields {
            let (Field::Plain(count, ..) | Field::Nested(count, _)) = field;
            let count = match *count {
                Count::One => 1,
                Count::Fixed(count) => count,
                Count::Stated => cursor.bits(4)? as usize,
            };
            match *field {
                Field::Nested(_, ref inner) => {
                    for _ in 0..count {
                        let before = cursor.at;
                        self.walk(inner, cursor)?;
                        if cursor.at == before {
                            break;
                        }
                    }
                }
                Field::Plain(_, primitive, path) => match (&mut self.by_path[path], primitive) {
                    (Some(values), _) if values.len().saturating_add(count) > MAX_FIELD_VALUES => return None,
                    (Some(values), _) => {
                        (0..count).try_for_each(|_| cursor.value(primitive).map(|value| values.push(value)))?
                    }
                    (None, Primitive::Text) => (0..count).try_for_each(|_| cursor.value(primitive).map(drop))?,
                    (None, _) if count == 0 => {}
                    (None, Primitive::Signed(size) | Primitive::Unsigned(size) | Primitive::Float(size)) => {
                        cursor.take(size, size.checked_mul(count)?)?;
                    }
                },
            }
        }
        Some(())
    }

    pub fn count(&self, path: usize) -> usize {
        self.by_path[path].as_ref().map_or(0, Vec::len)
    }

    /// A lone value stands for every index.
    fn get(&self, path: usize, index: usize) -> Option<&Value> {
        match self.by_path[path].as_deref()? {
            [only] => Some(only),
            values => values.get(index),
        }
    }

    pub fn number(&self, path: usize, index: usize) -> Option<f64> {
        let number = match *self.get(path, index)? {
            Value::Integer(value) => value as f64,
            // 3.23 as a single is 3.2300000190734863 as a double; its shortest decimal is what the device meant.
            Value::Single(value) => fast_float2::parse(zmij::Buffer::new().format(value)).ok()?,
            Value::Double(value) => value,
            Value::Text(_) => return None,
        };
        number.is_finite().then_some(number)
    }

    /// The value as text, unless it is too long for an id.
    pub fn text<T>(&self, path: usize, index: usize, message: &[u8], with: impl FnOnce(&str) -> T) -> Option<T> {
        Some(match *self.get(path, index)? {
            Value::Integer(value) => with(itoa::Buffer::new().format(value)),
            Value::Text(ref place) if place.len() > MAX_ID_BYTES => return None,
            Value::Text(ref place) => with(String::from_utf8_lossy(&message[place.clone()]).trim_end_matches('\0')),
            _ => with(&self.number(path, index)?.to_string()),
        })
    }
}

impl Cursor<'_> {
    #[inline]
    fn take(&mut self, alignment: usize, length: usize) -> Option<Range<usize>> {
        // Alignment counts from the end of CDR's four-byte header.
        let start = self.at + (4usize.wrapping_sub(self.at) & (alignment.min(self.max_alignment) - 1));
        self.at = start.checked_add(length).filter(|&end| end <= self.bytes.len())?;
        Some(start..self.at)
    }

    #[inline]
    fn bits(&mut self, size: usize) -> Option<u64> {
        let bytes = self.bytes[self.take(size, size)?].iter();
        let push = |bits: u64, byte: &u8| bits << 8 | u64::from(*byte);
        Some(if self.is_big_endian { bytes.fold(0, push) } else { bytes.rev().fold(0, push) })
    }

    #[inline]
    fn value(&mut self, primitive: Primitive) -> Option<Value> {
        Some(match primitive {
            Primitive::Unsigned(size) => Value::Integer(self.bits(size)?.into()),
            Primitive::Signed(size) => {
                Value::Integer(((self.bits(size)? << (64 - 8 * size)) as i64 >> (64 - 8 * size)).into())
            }
            Primitive::Float(4) => Value::Single(f32::from_bits(self.bits(4)? as u32)),
            Primitive::Float(_) => Value::Double(f64::from_bits(self.bits(8)?)),
            Primitive::Text => {
                let length = self.bits(4)? as usize;
                Value::Text(self.take(1, length)?)
            }
        })
    }
}
