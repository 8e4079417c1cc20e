//! Printing what other people wrote.
//!
//! A name or a log could otherwise retitle a terminal, or pass itself off as a row of a table.

use std::fmt::{Display, Write as _};
use std::io::{self, Write};

use crate::{FAILED, Result};

/// Where a command prints.
pub struct Screen<'a> {
    /// For results.
    pub out: &'a mut dyn Write,
    /// For errors and remarks.
    pub err: &'a mut dyn Write,
    /// Whether a person is looking at `out`.
    pub is_terminal: bool,
}

impl Screen<'_> {
    pub(crate) fn reborrow(&mut self) -> Screen<'_> {
        Screen { out: self.out, err: self.err, is_terminal: self.is_terminal }
    }

    /// Prints lines, whose only control characters are tabs.
    pub(crate) fn say(&mut self, text: impl Display) -> Result {
        Ok(writeln!(self.out, "{}", printable(text, "\n\t"))?)
    }

    /// Says why there is no result, on standard output as Hadoop does, and gives the exit code.
    pub(crate) fn refuse(&mut self, text: impl Display) -> Result<u8> {
        self.say(text).map(|()| FAILED)
    }

    /// Prints on standard error, and gives the usual exit code of a failure.
    pub(crate) fn complain(&mut self, text: impl Display) -> u8 {
        let _ = writeln!(self.err, "{}", printable(text, "\n\t"));
        FAILED
    }

    /// Prints a row of a table: cells that are padded on the left, with tabs between them.
    pub(crate) fn row<const N: usize>(
        &mut self,
        widths: [usize; N],
        cells: [&dyn Display; N],
    ) -> Result {
        let cells =
            cells.iter().zip(widths).map(|(cell, width)| format!("{:>width$}", one_line(cell)));
        self.say(Vec::from_iter(cells).join("\t"))
    }

    /// Prints a table's first row.
    pub(crate) fn heading<const N: usize>(
        &mut self,
        widths: [usize; N],
        names: [&str; N],
    ) -> Result {
        self.row(widths, names.each_ref().map(|name| name as &dyn Display))
    }

    /// Prints the lines of a report. Only diagnostics may take several lines.
    pub(crate) fn fields(&mut self, fields: &[(&str, &dyn Display)]) -> Result {
        let mut text = String::new();
        for (name, value) in fields {
            let kept = if *name == "Diagnostics" { "\n\t" } else { "" };
            write!(text, "\n\t{name} : {}", printable(value, kept))?;
        }
        text.strip_prefix('\n').map_or(Ok(()), |text| self.say(text))
    }
}

/// Text that can stand in a cell.
pub(crate) fn one_line(text: impl Display) -> String {
    printable(text, "")
}

fn printable(text: impl Display, kept: &str) -> String {
    let shown = |c: char| match c {
        _ if kept.contains(c) => c,
        '\n' | '\r' | '\t' => ' ',
        // These reorder the text around them.
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => '?',
        _ if c.is_control() => '?',
        _ => c,
    };
    text.to_string().chars().map(shown).collect()
}

/// Passes bytes on, but for control characters other than line ends and tabs.
pub(crate) struct Tamed<W> {
    out: W,
    last: u8,
}

impl<W> Tamed<W> {
    pub fn new(out: W) -> Self {
        Self { out, last: 0 }
    }
}

impl<W: Write> Write for Tamed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let shown = |&byte: &u8| match (std::mem::replace(&mut self.last, byte), byte) {
            (_, b'\n' | b'\t') => byte,
            (_, b'\r') => b' ',
            (_, ..0x20 | 0x7f) => b'?',
            // The first byte has already gone, and this makes it `¿`.
            (0xc2, 0x80..0xa0) => 0xbf,
            _ => byte,
        };
        let tame = Vec::from_iter(bytes.iter().map(shown));
        self.out.write_all(&tame).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_control_character_is_caught_between_two_writes() {
        let mut tamed = Tamed::new(Vec::new());
        for byte in "é\u{9b}2J\x1b]0;x\x07\t£\n".bytes() {
            tamed.write_all(&[byte]).unwrap();
        }
        assert_eq!(tamed.out, "é¿2J?]0;x?\t£\n".as_bytes());
    }
}
