/// A file's name and its old content.
pub struct File<'a>(pub &'a str, pub &'a str);

impl File<'_> {
    /// Checks the summary of replacing every `from` with `to`.
    #[track_caller]
    pub fn edit(&self, from: &str, to: &str, expected: &[&str]) {
        assert!(self.1.contains(from), "the fixture lacks {from}");
        self.becomes(&self.1.replace(from, to), expected);
    }

    #[track_caller]
    pub fn append(&self, text: &str, expected: &[&str]) {
        self.becomes(&format!("{}{text}\n", self.1), expected);
    }

    #[track_caller]
    pub fn created(&self, expected: &[&str]) {
        File(self.0, "").becomes(self.1, expected);
    }

    /// Also checks that the summary is the same if Windows saved the new file.
    #[track_caller]
    pub fn becomes(&self, after: &str, expected: &[&str]) {
        assert_eq!(self.summary(after), expected);
        assert_eq!(self.summary(&format!("\u{feff}{}", after.replace('\n', "\r\n"))), expected);
    }

    /// For errors that a parser words: checks only for the cause.
    #[track_caller]
    pub fn refuses(&self, after: &str, cause: &str) {
        let lines = self.summary(after);
        let says_why =
            |line: &str| line.starts_with("the new file does not parse: ") && line.contains(cause);
        assert!(matches!(lines.as_slice(), [line] if says_why(line)), "{lines:?}");
    }

    pub fn summary(&self, after: &str) -> Vec<String> {
        assert!(kule_manifest::is_known(self.0.as_bytes()));
        kule_manifest::summarise(self.0.as_bytes(), self.1.as_bytes(), after.as_bytes())
    }
}
