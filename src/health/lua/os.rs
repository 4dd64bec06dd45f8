//! The part of Lua's `os` that scripts get: dates and times, in UTC.

use std::{cell::Cell, rc::Rc};

use jiff::{SignedDuration, Span, Timestamp, civil::Date, fmt::strtime, tz::TimeZone};
use mlua::{Error, IntoLua, Lua, Result, Table, Value};

#[derive(Clone)]
pub struct Clock {
    pub now: Timestamp,
    pub was_read: Rc<Cell<bool>>,
}

impl Clock {
    fn read(&self) -> i64 {
        self.was_read.set(true);
        self.now.as_second()
    }
}

pub fn library(lua: &Lua, clock: Clock) -> Result<Table> {
    let os = lua.create_table()?;
    let own_clock = clock.clone();
    let time = move |_: &Lua, date: Option<Table>| date.map_or_else(|| Ok(own_clock.read()), |date| seconds(&date));
    os.set("time", lua.create_function(time)?)?;
    let date = move |lua: &Lua, (format, at): (Option<String>, Option<i64>)| {
        date(lua, format.as_deref().unwrap_or("%c"), at.unwrap_or_else(|| clock.read()))
    };
    os.set("date", lua.create_function(date)?)?;
    os.set("difftime", lua.create_function(|_, (end, start): (f64, f64)| Ok(end - start))?)?;
    Ok(os)
}

/// Fields may be strings, as `string.match` gives them, and may overflow into the next unit.
fn seconds(date: &Table) -> Result<i64> {
    let field = |name: &str, default: Option<i32>| {
        let value =
            date.get::<Option<i32>>(name).map_err(|_| Error::runtime(format!("field '{name}' is not a number")));
        value?.or(default).map(i64::from).ok_or_else(|| Error::runtime(format!("field '{name}' missing in date table")))
    };
    let months = (field("year", None)? - 1970) * 12 + field("month", None)? - 1;
    let hours = (field("day", None)? - 1) * 24 + field("hour", Some(12))?;
    let seconds = (hours * 60 + field("min", Some(0))?) * 60 + field("sec", Some(0))?;
    let epoch = Date::constant(1970, 1, 1);
    let month = Span::new().try_months(months).and_then(|span| epoch.checked_add(span)).map_err(Error::runtime)?;
    Ok((month.duration_since(epoch) + SignedDuration::from_secs(seconds)).as_secs())
}

fn date(lua: &Lua, format: &str, seconds: i64) -> Result<Value> {
    let time = Timestamp::from_second(seconds).map_err(Error::runtime)?.to_zoned(TimeZone::UTC);
    let format = format.strip_prefix('!').unwrap_or(format);
    if !format.starts_with("*t") {
        return strtime::format(format, &time).map_err(Error::runtime)?.into_lua(lua);
    }
    let table = lua.create_table_from([
        ("year", time.year()),
        ("month", time.month().into()),
        ("day", time.day().into()),
        ("hour", time.hour().into()),
        ("min", time.minute().into()),
        ("sec", time.second().into()),
        ("wday", time.weekday().to_sunday_one_offset().into()),
        ("yday", time.day_of_year()),
    ])?;
    table.set("isdst", false)?;
    Ok(Value::Table(table))
}
