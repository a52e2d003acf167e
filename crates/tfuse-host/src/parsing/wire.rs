//! The protobuf wire format, read in place. `None` means that the bytes are malformed.

pub const VARINT: u8 = 0;
const FIXED_64: u8 = 1;
pub const DELIMITED: u8 = 2;
pub const FIXED_32: u8 = 5;

/// For field numbers below 16, whose tags take one byte.
pub const fn tag(field: u8, wire_type: u8) -> u8 {
    field << 3 | wire_type
}

#[derive(Clone, Copy)]
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    /// Steps over the tag, if it is next.
    #[inline]
    pub fn accept(&mut self, tag: u8) -> bool {
        let is_next = self.0.first() == Some(&tag);
        if is_next {
            self.0 = &self.0[1..];
        }
        is_next
    }

    #[inline]
    pub fn varint(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = *self.0.split_off_first()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    #[inline]
    pub fn fixed<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    #[inline]
    pub fn delimited(&mut self) -> Option<Reader<'a>> {
        let length = usize::try_from(self.varint()?).ok()?;
        self.0.split_off(..length).map(Reader)
    }

    /// The next field, which must be a delimited one with this number.
    #[inline]
    pub fn field(&mut self, number: u8) -> Option<Reader<'a>> {
        if self.accept(tag(number, DELIMITED)) { self.delimited() } else { None }
    }

    pub fn skip_field(&mut self) -> Option<()> {
        match self.varint()? as u8 & 7 {
            VARINT => self.varint().map(drop),
            FIXED_64 => self.fixed::<8>().map(drop),
            DELIMITED => self.delimited().map(drop),
            FIXED_32 => self.fixed::<4>().map(drop),
            _ => None,
        }
    }

    /// The next key and value of a message whose only field is a map.
    #[inline]
    pub fn map_entry(&mut self) -> Option<(&'a [u8], Reader<'a>)> {
        let mut entry = self.field(1)?;
        let (key, value) = if entry.accept(tag(1, DELIMITED)) {
            (entry.delimited()?, entry.field(2)?)
        } else {
            let value = entry.field(2)?;
            (entry.field(1)?, value)
        };
        entry.is_empty().then_some((key.0, value))
    }
}
