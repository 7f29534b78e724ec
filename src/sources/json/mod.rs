//! Reads JSON whose fields may have any type: a value of the wrong type is absent, and never fails its line.

use derive_more::Deref;

mod ends;
#[cfg(test)]
mod properties;
pub mod records;
mod scanner;

use std::{borrow::Cow, collections::BTreeMap, fmt};

use serde::{Deserializer, de::Visitor};

pub use scanner::{Scanned, Scanner};

pub type Text<'a> = Loose<Cow<'a, str>>;
pub type Flag = Loose<bool>;
pub type Number = Loose<f64>;
/// An object with the fields of `T`.
pub type Object<T> = Loose<Fields<T>>;

pub struct Loose<T>(pub Option<T>);

#[derive(Deref)]
pub struct Fields<T>(pub T);

/// A value that is put aside undecoded.
#[derive(Clone, Copy)]
pub struct Raw<'a>(&'a str);

/// A value, with the size of its JSON.
#[derive(Default, Deref)]
pub struct Measured<T> {
    #[deref]
    pub value: T,
    pub bytes: usize,
}

/// A message's content: one string, or a list of blocks.
pub enum Content<'a, T> {
    Text(Cow<'a, str>),
    Blocks(Vec<T>),
}

/// Declares a struct that an object is read into. Each field stands behind its key, and other keys are passed over.
macro_rules! fields {
    ($($(#[$doc:meta])* $visibility:vis struct $name:ident $(<$own:lifetime>)? {
        $($(#[$field_doc:meta])* $key:literal $field:ident: $kind:ty),* $(,)?
    })*) => {$(
        $(#[$doc])*
        #[derive(Default)]
        $visibility struct $name $(<$own>)? { $($(#[$field_doc])* pub $field: $kind),* }

        impl<'j $(: $own, $own)?> $crate::sources::json::Members<'j> for $name $(<$own>)? {
            #[inline(always)]
            fn member(&mut self, key: &[u8], json: &mut $crate::sources::json::Scanner<'j>) -> $crate::sources::json::Scanned {
                $(if key == $key.as_bytes() {
                    json.pass_key($key.len())?;
                    return $crate::sources::json::Value::read(&mut self.$field, json);
                })*
                json.pass_key(key.len())?;
                json.skip()
            }
        }
    )*};
}
pub(super) use fields;

/// Filled in place, since a line has many fields and few are set.
pub trait Value<'j>: Default {
    fn read(&mut self, json: &mut Scanner<'j>) -> Scanned;
}

pub trait Members<'j>: Default {
    fn member(&mut self, key: &[u8], json: &mut Scanner<'j>) -> Scanned;
}

/// Reads a whole text, such as a value that was put aside.
pub fn decode<'j, T>(text: &'j str) -> Loose<T>
where
    Loose<T>: Value<'j>,
{
    let (mut value, mut json) = (Loose(None), Scanner::new(text));
    if value.read(&mut json).is_ok() && json.peek() == 0 { value } else { Loose(None) }
}

impl Text<'_> {
    /// `None` for an empty string too.
    pub fn get(&self) -> Option<&str> {
        self.0.as_deref().filter(|text| !text.is_empty())
    }

    pub fn is(&self, word: &str) -> bool {
        self.get() == Some(word)
    }
}

impl Flag {
    pub fn is_set(&self) -> bool {
        self.0 == Some(true)
    }
}

impl Number {
    pub fn count(&self) -> u32 {
        self.0.unwrap_or(0.0) as u32
    }
}

impl<T> Object<T> {
    pub fn get(&self) -> Option<&T> {
        self.0.as_deref()
    }
}

impl<T> Loose<Vec<T>> {
    pub fn items(&self) -> &[T] {
        self.0.as_deref().unwrap_or_default()
    }
}

impl<'a> Raw<'a> {
    pub fn get(self) -> &'a str {
        self.0
    }

    /// A string's lines as they are written, with their escapes. There are none unless it is a string.
    pub fn lines(self) -> impl Iterator<Item = &'a str> {
        let text = self.0.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or_default();
        let is_escape = move |at: usize, letter: u8| {
            text.as_bytes().get(at..at + 2) == Some(&[b'\\', letter]) && !ends::is_escaped(text.as_bytes(), at)
        };
        let breaks = memchr::memchr_iter(b'\\', text.as_bytes()).filter(move |&at| is_escape(at, b'n'));
        breaks.chain([text.len()]).scan(0, move |next, end| {
            let start = std::mem::replace(next, end + 2);
            let has_return = end >= start + 2 && end < text.len() && is_escape(end - 2, b'r');
            (start < text.len()).then(|| &text[start..if has_return { end - 2 } else { end }])
        })
    }

    /// 0 unless it is a list.
    pub fn item_count(self) -> usize {
        let mut count = 0;
        let _ = Scanner::new(self.0).array(|json| json.skip().map(|()| count += 1));
        count
    }
}

impl<T> Default for Loose<T> {
    fn default() -> Self {
        Loose(None)
    }
}

impl<'j: 'a, 'a> Value<'j> for Option<Raw<'a>> {
    fn read(&mut self, json: &mut Scanner<'j>) -> Scanned {
        json.value().map(|value| *self = (value != "null").then_some(Raw(value)))
    }
}

impl<'j: 'a, 'a> Value<'j> for Text<'a> {
    #[inline]
    fn read(&mut self, json: &mut Scanner<'j>) -> Scanned {
        // The two cases store their text themselves: a common copy would wait for these very stores.
        match json.plain_text() {
            Some(text) => self.0 = Some(Cow::Borrowed(text)),
            None => return self.read_with_escapes(json),
        }
        Ok(())
    }
}

impl<'a> Text<'a> {
    #[inline(never)]
    fn read_with_escapes<'j: 'a>(&mut self, json: &mut Scanner<'j>) -> Scanned {
        json.value().map(|value| self.0 = unquoted(value))
    }
}

impl<'j, T: Value<'j>> Value<'j> for Measured<T> {
    fn read(&mut self, json: &mut Scanner<'j>) -> Scanned {
        let start = json.at;
        self.value.read(json).map(|()| self.bytes = json.at - start)
    }
}

impl<'j> Value<'j> for Flag {
    fn read(&mut self, json: &mut Scanner<'j>) -> Scanned {
        if json.word(b"false") {
            self.0 = Some(false);
            return Ok(());
        }
        json.value().map(|value| self.0 = value.parse().ok())
    }
}

impl<'j> Value<'j> for Number {
    fn read(&mut self, json: &mut Scanner<'j>) -> Scanned {
        self.0 = match json.small_count() {
            Some(count) => Some(count.into()),
            None => json.value()?.trim_matches('"').parse().ok().filter(|number: &f64| number.is_finite()),
        };
        Ok(())
    }
}

impl<'j, T: Members<'j>> Value<'j> for Object<T> {
    fn read(&mut self, json: &mut Scanner<'j>) -> Scanned {
        if json.peek() != b'{' {
            return json.skip();
        }
        let Fields(fields) = self.0.insert(Fields(T::default()));
        json.object(|key, json| fields.member(key, json))
    }
}

impl<'j, T: Value<'j>> Value<'j> for Loose<Vec<T>> {
    fn read(&mut self, json: &mut Scanner<'j>) -> Scanned {
        /// Bounds the memory of one line. No list that we read comes near it.
        const MOST_ITEMS: usize = 100_000;
        if json.peek() != b'[' {
            return json.skip();
        }
        let items = self.0.insert(Vec::with_capacity(1));
        json.array(|json| {
            let index = items.len();
            items.extend((index < MOST_ITEMS).then(T::default));
            match items.get_mut(index) {
                Some(item) => item.read(json),
                None => json.skip(),
            }
        })
    }
}

impl<'j: 'a, 'a, T: Value<'j>> Value<'j> for Loose<Content<'a, T>> {
    fn read(&mut self, json: &mut Scanner<'j>) -> Scanned {
        if json.peek() == b'"' {
            return json.value().map(|text| self.0 = unquoted(text).map(Content::Text));
        }
        let mut blocks: Loose<Vec<T>> = Loose(None);
        blocks.read(json).map(|()| self.0 = blocks.0.map(Content::Blocks))
    }
}

impl<'j, T: Value<'j>> Members<'j> for BTreeMap<String, T> {
    fn member(&mut self, key: &[u8], json: &mut Scanner<'j>) -> Scanned {
        json.pass_key(key.len())?;
        self.entry(unquoted(&format!("\"{}\"", String::from_utf8_lossy(key))).unwrap_or_default().into_owned())
            .or_default()
            .read(json)
    }
}

/// `None` if the value is no string.
#[inline]
fn unquoted(value: &str) -> Option<Cow<'_, str>> {
    let inner = value.strip_prefix('"')?.strip_suffix('"')?;
    if memchr::memchr(b'\\', inner.as_bytes()).is_none() {
        return Some(Cow::Borrowed(inner));
    }
    // As bytes, the half of an emoji that a cut leaves behind does not fail the string.
    let any_escapes = || serde_json::Deserializer::from_str(value).deserialize_bytes(Lossy).ok();
    without_usual_escapes(inner).or_else(any_escapes).map(Cow::Owned)
}

/// `None` if the text has another escape. The general parser takes three times as long, since its buffer must grow.
fn without_usual_escapes(mut rest: &str) -> Option<String> {
    let mut text = String::with_capacity(rest.len());
    while let Some(at) = memchr::memchr(b'\\', rest.as_bytes()) {
        text.push_str(&rest[..at]);
        text.push(match rest.as_bytes().get(at + 1)? {
            b'n' => '\n',
            b't' => '\t',
            b'"' => '"',
            b'\\' => '\\',
            _ => return None,
        });
        rest = &rest[at + 2..];
    }
    Some(text + rest)
}

struct Lossy;

impl Visitor<'_> for Lossy {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
        Ok(records::decode(bytes).into_owned())
    }
}

#[test]
fn a_raw_string_has_the_lines_of_its_text() {
    let mut random = fastrand::Rng::with_seed(0);
    for _ in 0..2000 {
        let text: String =
            (0..random.usize(..8)).filter_map(|_| random.choice(['\n', '\r', '\\', 'n', 'r', 'é'])).collect();
        let written = serde_json::to_string(&text).unwrap();
        let decoded = Raw(&written).lines().map(|line| serde_json::from_str::<String>(&format!("\"{line}\"")).unwrap());
        assert_eq!(decoded.collect::<Vec<_>>(), text.lines().collect::<Vec<_>>(), "{written}");
    }
}
