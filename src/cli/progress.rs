//! Shows a running gate: redrawn in place on a terminal, and as a log anywhere else.

use std::{fmt::Write, time::Duration};

use console::{Term, measure_text_width, truncate_str};
use jiff::Timestamp;
use tokio::time::{Instant, sleep_until};

use super::{
    ci_commands::{self, Syntax},
    output::{self, Format},
    render::{self, Detail, Style},
};
use crate::{api::Gate, text};

const REDRAW: Duration = Duration::from_millis(200);
const HEARTBEAT: Duration = Duration::from_mins(1);
const LINE_BYTES: usize = 4096;

pub struct ProgressView {
    terminal: Term,
    is_live: bool,
    detail: Detail,
    /// The gate as last shown.
    gate: Option<Gate>,
    /// What blocks the command itself.
    notice: Option<String>,
    drawn: Vec<String>,
    next_tick: Instant,
}

impl ProgressView {
    /// With `-o json` it all goes to standard error, which leaves standard output to the JSON.
    pub fn new(format: Format, detail: Detail) -> Self {
        let terminal = if format == Format::Text { Term::stdout() } else { Term::stderr() };
        // A redraw would wipe out what Helm has printed.
        let is_live = output::style_of(&terminal).width.is_some() && detail != Detail::BesideHelm;
        let next_tick = Instant::now() + if is_live { REDRAW } else { HEARTBEAT };
        Self { terminal, is_live, detail, gate: None, notice: None, drawn: Vec::new(), next_tick }
    }

    pub fn show(&mut self, gate: &Gate) {
        if !self.is_live {
            self.log(&render::changes(self.gate.as_ref(), gate, Timestamp::now(), self.detail));
        }
        self.gate = Some(gate.clone());
    }

    /// The gate as it was last shown.
    pub fn gate(&self) -> Option<&Gate> {
        self.gate.as_ref()
    }

    pub fn set_notice(&mut self, notice: Option<String>) {
        if !self.is_live && notice != self.notice {
            self.log(notice.as_slice());
        }
        self.notice = notice;
    }

    /// Lines that stay, above the picture.
    pub fn note(&mut self, lines: &[String]) {
        if !self.is_live {
            return self.log(lines);
        }
        for line in lines {
            self.write(&format!("{}\x1b[J{}\n", self.back_to_top(), text::line(line, LINE_BYTES)));
            self.drawn.clear();
        }
    }

    /// For the end, once nothing else writes to the screen.
    pub fn with_detail(self, detail: Detail) -> Self {
        Self { detail, ..self }
    }

    /// Waits until the next redraw or heartbeat is due, and makes it. Safe to cancel.
    pub async fn tick(&mut self) {
        sleep_until(self.next_tick).await;
        self.next_tick = Instant::now() + if self.is_live { REDRAW } else { HEARTBEAT };
        if self.is_live {
            self.draw();
        } else {
            let held_up = self.notice.as_ref().map(|notice| format!("still waiting: {notice}"));
            self.log(held_up.or_else(|| render::heartbeat(self.gate.as_ref()?, Timestamp::now())).as_slice());
        }
    }

    /// Leaves the last picture on the screen, followed by where the gate stands.
    pub fn finish(mut self) {
        let is_current = self.notice.take().is_none();
        if self.is_live {
            self.draw();
        }
        if let Some(gate) = self.gate.as_ref().filter(|_| is_current) {
            self.write(&render::outcome(gate, Timestamp::now(), self.detail, self.style()));
        }
    }

    fn style(&self) -> Style {
        output::style_of(&self.terminal)
    }

    fn log(&mut self, lines: &[String]) {
        for line in lines {
            self.write(&format!("{} {}\n", Timestamp::now().strftime("%TZ"), text::line(line, LINE_BYTES)));
            self.next_tick = Instant::now() + HEARTBEAT;
        }
    }

    fn draw(&mut self) {
        let (rows, columns) = self.terminal.size();
        // The last row is the cursor's, and a line that fills the last column may wrap.
        let (height, width) = (usize::from(rows).saturating_sub(1), usize::from(columns).max(2));
        let style = Style { width: Some(width - 1), ..self.style() };
        let frame = render::frame(self.gate.as_ref(), self.notice.as_deref(), Timestamp::now(), style, height);
        // An escape makes a line longer, and a line that wraps would break the next redraw.
        let fit = |line: &String| truncate_str(&ci_commands::escape(line, Syntax::Text), width - 1, "").into_owned();
        let frame: Vec<_> = frame.iter().map(fit).collect();
        if frame == self.drawn {
            return;
        }
        let mut text = self.back_to_top();
        for line in &frame {
            let _ = writeln!(text, "{line}\x1b[K");
        }
        self.write(&(text + "\x1b[J"));
        self.drawn = frame;
    }

    /// Moves the cursor to the first line of the picture.
    fn back_to_top(&self) -> String {
        // Lines drawn before the window was narrowed have wrapped since.
        let width = usize::from(self.terminal.size().1).max(2);
        let above: usize = self.drawn.iter().map(|line| measure_text_width(line).div_ceil(width).max(1)).sum();
        if above > 0 { format!("\r\x1b[{above}A") } else { String::new() }
    }

    /// Losing the progress report must not change the verdict.
    fn write(&self, text: &str) {
        let _ = output::write(&self.terminal, text, Syntax::Text);
    }
}
