//! Translates a regular expression from RE2's syntax, as Go reads it, to that of the regex crate.
//!
//! The two look alike and differ in many details, so each token is read and written anew. None is passed on unread.

use regex::Regex;

const MAX_REPEAT: u32 = 1000;
const POSIX_CLASSES: &str = "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";

pub fn compile(pattern: &str) -> Result<Regex, String> {
    // The crate's error quotes the translation. Its last line gives the reason.
    let reason = |error: regex::Error| error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
    let compiled = Reader(pattern).translate().and_then(|it| Regex::new(&it).map_err(reason));
    compiled.map_err(|why| format!("the regular expression is not valid RE2: {why}"))
}

/// What is left of the pattern.
struct Reader<'a>(&'a str);

impl<'a> Reader<'a> {
    fn translate(mut self) -> Result<String, String> {
        let (mut out, mut was_repeat) = (String::new(), false);
        while !self.0.is_empty() {
            let repeat = self.repeat()?;
            if was_repeat && repeat.is_some() {
                return Err("one repetition follows another".into());
            }
            was_repeat = repeat.is_some();
            out += &repeat.map_or_else(|| self.atom(), Ok)?;
        }
        Ok(out)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.0.strip_prefix(prefix).map(|rest| self.0 = rest).is_some()
    }

    fn eat_any(&mut self, prefixes: &[&'static str]) -> Option<&'static str> {
        prefixes.iter().copied().find(|prefix| self.eat(prefix))
    }

    /// The text before `end`. Both are consumed.
    fn until(&mut self, end: &str) -> Result<&'a str, String> {
        let (text, rest) = self.0.split_once(end).ok_or_else(|| format!("{end} is missing"))?;
        self.0 = rest;
        Ok(text)
    }

    fn next(&mut self) -> Result<char, String> {
        let next = self.0.chars().next().ok_or("it ends within a class or an escape")?;
        self.0 = &self.0[next.len_utf8()..];
        Ok(next)
    }

    fn repeat(&mut self) -> Result<Option<String>, String> {
        let operator = match (self.eat_any(&["*", "+", "?"]), counts(self.0)) {
            (Some(operator), _) => operator.to_owned(),
            (None, Some(counts)) if counts.iter().all(|it| *it <= MAX_REPEAT) => format!("{}}}", self.until("}")?),
            (None, Some(_)) => return Err(format!("a repetition is over {MAX_REPEAT}")),
            (None, None) => return Ok(None),
        };
        Ok(Some(operator + self.eat_any(&["?"]).unwrap_or_default()))
    }

    fn atom(&mut self) -> Result<String, String> {
        Ok(if self.eat_any(&["(?P<", "(?<"]).is_some() {
            let is_name =
                |name: &str| !name.is_empty() && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
            if !self.until(">").is_ok_and(is_name) {
                return Err("a group has a bad name, or looks behind".into());
            }
            "(".into()
        } else if self.eat("(?") {
            let (flags, rest) = self.0.split_at(self.0.find(|it| !"imsU-".contains(it)).unwrap_or(0));
            self.0 = rest;
            format!("(?{flags}{}", self.eat_any(&[":", ")"]).ok_or("(? takes only the flags i, m, s and U")?)
        } else if let Some(same) = self.eat_any(&["(", ")", "|", "^", "$", ".", r"\A", r"\z"]) {
            same.into()
        } else if let Some(boundary) = self.eat_any(&[r"\b", r"\B"]) {
            format!("(?-u:{boundary})")
        } else if self.eat(r"\Q") {
            self.until(r"\E").unwrap_or_else(|_| std::mem::take(&mut self.0)).chars().map(literal).collect()
        } else if self.eat("[") {
            self.class()?
        } else {
            self.named_class()?.map_or_else(|| self.character().map(literal), Ok)?
        })
    }

    fn class(&mut self) -> Result<String, String> {
        let (negation, mut items) = (self.eat_any(&["^"]).unwrap_or_default(), Vec::new());
        // A bracket that comes first is a member.
        while items.is_empty() || !self.eat("]") {
            items.push(if self.0.get(2..).is_some_and(|rest| rest.contains(":]")) && self.eat("[:") {
                let name = self.until(":]")?;
                if !POSIX_CLASSES.split(' ').any(|known| known == name.strip_prefix('^').unwrap_or(name)) {
                    return Err(format!("there is no class [:{name}:]"));
                }
                format!("[:{name}:]")
            } else if let Some(class) = self.named_class()? {
                class
            } else {
                let low = literal(self.character()?);
                let is_range = !self.0.starts_with("-]") && self.eat("-");
                if is_range { format!("{low}-{}", literal(self.character()?)) } else { low }
            });
        }
        Ok(format!("[{negation}{}]", items.concat()))
    }

    /// `\d`, `\s` and `\w`, which are ASCII, `\p`, and their opposites.
    fn named_class(&mut self) -> Result<Option<String>, String> {
        let Some(escape) = self.eat_any(&[r"\d", r"\D", r"\s", r"\S", r"\w", r"\W", r"\p", r"\P"]) else {
            return Ok(None);
        };
        let mut is_negated = escape.ends_with(char::is_uppercase);
        let members = match escape {
            r"\d" | r"\D" => "0-9".into(),
            r"\s" | r"\S" => r"\t\n\f\r ".into(),
            r"\w" | r"\W" => "0-9A-Za-z_".into(),
            _ => {
                let is_braced = self.eat("{");
                is_negated ^= is_braced && self.eat("^");
                let name = if is_braced { self.until("}")?.to_owned() } else { self.next()?.to_string() };
                // Of Unicode's properties, RE2 has only the general categories and the scripts.
                let is_category = name == "Any" || (name.len() <= 2 && name != "Yi");
                format!(r"\p{{{}={name}}}", if is_category { "gc" } else { "sc" })
            }
        };
        Ok(Some(format!("[{}{members}]", if is_negated { "^" } else { "" })))
    }

    /// One character, which may be escaped.
    fn character(&mut self) -> Result<char, String> {
        if !self.eat(r"\") {
            return self.next();
        }
        let octal = self.0.bytes().take(3).take_while(|it| (b'0'..=b'7').contains(it)).count();
        // A single digit other than 0 would be a backreference.
        let (digits, radix) = if octal > 1 || self.0.starts_with('0') {
            ((0..octal).map(|_| self.next()).collect::<Result<String, _>>()?, 8)
        } else if self.eat("x{") {
            (self.until("}")?.to_owned(), 16)
        } else if self.eat("x") {
            ([self.next()?, self.next()?].iter().collect(), 16)
        } else {
            return match self.next()? {
                'a' => Ok('\x07'),
                'f' => Ok('\x0c'),
                'n' => Ok('\n'),
                'r' => Ok('\r'),
                't' => Ok('\t'),
                'v' => Ok('\x0b'),
                sign if sign.is_ascii() && !sign.is_alphanumeric() => Ok(sign),
                other => Err(format!(r"there is no escape \{other}")),
            };
        };
        let code = u32::from_str_radix(&digits, radix).ok().filter(|_| !digits.starts_with('+'));
        code.and_then(char::from_u32).ok_or_else(|| format!("{digits} is not the code of a character"))
    }
}

/// The numbers of a leading `{2}`, `{2,}` or `{2,5}`. Any other brace is a plain character.
fn counts(text: &str) -> Option<Vec<u32>> {
    let (inner, _) = text.strip_prefix('{')?.split_once('}')?;
    let count = |digits: &str| {
        let is_number = digits == "0" || (digits.bytes().all(|it| it.is_ascii_digit()) && digits >= "1");
        is_number.then(|| digits.parse().unwrap_or(u32::MAX))
    };
    match inner.split_once(',') {
        Some((min, "")) => Some(vec![count(min)?]),
        Some((min, max)) => Some(vec![count(min)?, count(max)?]),
        None => Some(vec![count(inner)?]),
    }
}

fn literal(character: char) -> String {
    regex::escape(character.encode_utf8(&mut [0; 4]))
}
