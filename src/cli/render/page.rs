//! Lays text out. Every piece passes through `text` on its way in, so nothing from a cluster can steer a terminal.

use console::{measure_text_width, truncate_str};

use jiff::SignedDuration;

use crate::text;

const PIECE_BYTES: usize = 8192;
/// The width that a pipe's timelines are laid out for.
pub const PIPE_COLUMNS: usize = 120;
const GAP: usize = 2;
/// The least room in which notes read well beside a row.
const NOTE_COLUMNS: usize = 30;

/// What the reader's screen can do.
#[derive(Clone, Copy, Debug)]
pub struct Style {
    /// `None` for a pipe, whose lines are neither wrapped nor cut.
    pub width: Option<usize>,
    pub color: bool,
    pub unicode: bool,
}

impl Style {
    pub const PLAIN: Self = Self { width: None, color: false, unicode: false };

    pub fn pick(self, unicode: &'static str, ascii: &'static str) -> &'static str {
        if self.unicode { unicode } else { ascii }
    }

    /// A progress bar.
    pub fn bar(self, filled: usize, cells: usize) -> String {
        self.pick("█", "#").repeat(filled) + &self.pick("░", ".").repeat(cells - filled)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tone {
    #[default]
    Plain,
    Strong,
    Faint,
    Active,
    Good,
    Warning,
    Bad,
}

/// Harmless text on one line, in one tone.
#[derive(Clone, Debug, Default)]
pub struct Cell {
    text: String,
    tone: Tone,
}

impl Cell {
    pub fn new(text: &str, tone: Tone) -> Self {
        Self { text: text::line(text, PIECE_BYTES), tone }
    }

    pub fn plain(text: &str) -> Self {
        Self::new(text, Tone::Plain)
    }

    /// A bar from one time to another, on an axis of `cells` that stands for `length`.
    pub fn span(
        style: Style,
        (from, to): (SignedDuration, SignedDuration),
        length: SignedDuration,
        cells: usize,
        tone: Tone,
    ) -> Self {
        let cell_at =
            |time: SignedDuration| cells_of(time.div_duration_f64(length.max(SignedDuration::from_micros(1))), cells);
        let first = cell_at(from).min(cells.saturating_sub(1));
        let width = cell_at(to).saturating_sub(first).max(1);
        Self::new(&style.bar(width, width), tone).indented(first)
    }

    pub fn indented(self, columns: usize) -> Self {
        Self { text: " ".repeat(columns) + &self.text, ..self }
    }

    pub fn width(&self) -> usize {
        measure_text_width(&self.text)
    }
}

pub struct TextPage {
    pub style: Style,
    pub lines: Vec<String>,
}

impl TextPage {
    pub fn new(style: Style) -> Self {
        Self { style, lines: Vec::new() }
    }

    pub fn finish(self) -> String {
        self.lines.into_iter().map(|line| line + "\n").collect()
    }

    pub fn blank(&mut self) {
        self.lines.push(String::new());
    }

    pub fn heading(&mut self, title: &str) {
        self.blank();
        self.paragraph(0, title, Tone::Strong);
    }

    /// Text wrapped to the width, with its later lines indented a little further.
    pub fn paragraph(&mut self, indent: usize, text: &str, tone: Tone) {
        let text = text::line(text, PIECE_BYTES);
        let (mut rest, mut margin) = (text.as_str(), indent);
        while !rest.is_empty() {
            let end = self.style.width.map_or(rest.len(), |width| break_at(rest, width.saturating_sub(margin)));
            self.lines.push(" ".repeat(margin) + &self.paint(rest[..end].trim_end(), tone));
            (rest, margin) = (rest[end..].trim_start(), indent + GAP);
        }
    }

    /// Lines kept as they are, for logs.
    pub fn verbatim(&mut self, indent: usize, text: &str) {
        self.lines.extend(text::block(text).lines().map(|line| format!("{:indent$}{line}", "").trim_end().to_owned()));
    }

    /// One line of cells, each padded or cut to its column. What does not fit the screen is cut.
    pub fn row(&mut self, cells: &[Cell], widths: &[usize]) {
        let (mut line, mut used, mut column_start) = (String::new(), 0, 0);
        for (cell, width) in cells.iter().zip(widths).filter(|(_, width)| **width > 0) {
            let room = self.style.width.map_or(*width, |screen| screen.saturating_sub(column_start).min(*width));
            if room > 0 && !cell.text.is_empty() {
                let mark = self.style.pick("…", "~");
                let shown =
                    if cell.width() > room { truncate_str(&cell.text, room, mark) } else { (&cell.text).into() };
                line += &" ".repeat(column_start - used);
                line += &self.paint(&shown, cell.tone);
                used = column_start + measure_text_width(&shown);
            }
            column_start += width + GAP;
        }
        self.lines.push(line);
    }

    /// A row with wrapped notes as its last column, or under it where the screen is narrow.
    pub fn row_with_notes(&mut self, cells: &[Cell], widths: &[usize], notes: &[Cell]) {
        let margin = row_width(widths) + GAP;
        let is_beside = self.style.width.is_none_or(|width| width >= margin + NOTE_COLUMNS);
        self.row(cells, widths);
        let first_note = self.lines.len();
        for note in notes {
            self.paragraph(if is_beside { margin } else { 2 * GAP }, &note.text, note.tone);
        }
        if is_beside && self.lines.len() > first_note {
            let note = self.lines.remove(first_note);
            let row = &mut self.lines[first_note - 1];
            row.push_str(&note[measure_text_width(row)..]);
        }
    }

    fn paint(&self, text: &str, tone: Tone) -> String {
        let base = console::Style::new().force_styling(self.style.color);
        let style = match tone {
            Tone::Plain => base,
            Tone::Strong => base.bold(),
            Tone::Faint => base.dim(),
            Tone::Active => base.cyan(),
            Tone::Good => base.green(),
            Tone::Warning => base.yellow(),
            Tone::Bad => base.red(),
        };
        style.apply_to(text).to_string()
    }
}

/// The width of each column's widest cell.
pub fn column_widths(rows: &[Vec<Cell>]) -> Vec<usize> {
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    (0..columns).map(|index| rows.iter().filter_map(|row| row.get(index)).map(Cell::width).max().unwrap_or(0)).collect()
}

/// The width of a row with these columns. An empty column takes no room.
pub fn row_width(widths: &[usize]) -> usize {
    widths.iter().filter(|width| **width > 0).map(|width| width + GAP).sum::<usize>().saturating_sub(GAP)
}

/// How many of `cells` a share from 0 to 1 fills.
#[allow(
    clippy::cast_possible_truncation,
    clippy::cast_sign_loss,
    clippy::cast_precision_loss,
    reason = "at most cells"
)]
pub fn cells_of(share: f64, cells: usize) -> usize {
    (share.clamp(0.0, 1.0) * cells as f64).round() as usize
}

/// Where to end a line of at most `room` columns: at a space if there is one, and never before the first character.
fn break_at(text: &str, room: usize) -> usize {
    let (mut used, mut space) = (0, None);
    for (index, character) in text.char_indices() {
        if character == ' ' {
            space = Some(index);
        }
        used += measure_text_width(character.encode_utf8(&mut [0; 4]));
        if used > room && index > 0 {
            return space.unwrap_or(index);
        }
    }
    text.len()
}
