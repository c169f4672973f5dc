//! Remembers judgements, keyed on only what the rules can tell apart. Cedar takes about 100 µs
//! for each, and to the default rules nearly every `.c` file in a tree looks the same.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::RwLock;
use serde::{Deserialize, Serialize};

use crate::facts::{Facts, Value};
use crate::probe::{Pattern, Probe, Test};
use crate::{Judgement, PolicyError};

/// A task chooses the names and ports that it asks about, so it must not be able to fill memory.
const MAX_ENTRIES: usize = 16_384;

/// Reading more back would take as long as parsing the rules.
const MAX_SAVED: usize = 512;

/// With one from an earlier process, a policy need not even be parsed until something new comes up.
#[derive(Serialize, Deserialize)]
pub struct Memo {
    /// Each rule's reason, by its name.
    pub(crate) reasons: BTreeMap<String, String>,
    views: BTreeMap<String, View>,
    known: RwLock<HashMap<Vec<u8>, Judgement>>,
    #[serde(skip)]
    has_learned: AtomicBool,
}

/// All that the rules can see of one text attribute.
#[derive(Default, Serialize, Deserialize)]
struct View {
    whole: bool,
    literals: HashMap<String, usize>,
    patterns: Vec<Pattern>,
}

impl Memo {
    pub(crate) fn new(
        reasons: BTreeMap<String, String>,
        probes: impl Iterator<Item = Probe>,
    ) -> Memo {
        let mut views = BTreeMap::<String, View>::new();
        for probe in probes {
            views.entry(probe.attribute).or_default().add(probe.test);
        }
        Memo { reasons, views, known: RwLock::default(), has_learned: false.into() }
    }

    /// Itself, cut to size, if it knows more than it started with.
    pub(crate) fn if_learned(&self) -> Option<&Memo> {
        let mut known = self.known.write();
        if known.len() > MAX_SAVED {
            known.clear();
        }
        self.has_learned.load(Relaxed).then_some(self)
    }

    pub(crate) fn recall_or(
        &self,
        facts: &Facts<'_>,
        judge: impl FnOnce() -> Result<Judgement, PolicyError>,
    ) -> Result<Judgement, PolicyError> {
        let key = self.key(facts);
        if let Some(known) = self.known.read().get(&key) {
            return Ok(known.clone());
        }
        let judgement = judge()?;
        let mut known = self.known.write();
        if known.len() >= MAX_ENTRIES {
            known.clear();
        }
        known.insert(key, judgement.clone());
        self.has_learned.store(true, Relaxed);
        Ok(judgement)
    }

    /// The action fixes the list of attributes, and each one's encoding shows where it ends.
    fn key(&self, facts: &Facts<'_>) -> Vec<u8> {
        let mut key = Vec::with_capacity(128);
        push_text(&mut key, facts.action);
        for (attribute, value) in facts.attributes.iter().chain(&facts.context) {
            match (*value, self.views.get(*attribute)) {
                (Value::Flag(flag), _) => key.push(flag.into()),
                (Value::Number(number), _) => key.extend(number.to_le_bytes()),
                (Value::Text(text), Some(view)) => view.push(&mut key, text),
                (Value::Folders(path), Some(view)) => view.push_folders(&mut key, path),
                (Value::Text(_) | Value::Folders(_), None) => {}
            }
        }
        key
    }
}

impl View {
    fn add(&mut self, test: Test) {
        match test {
            Test::OneOf(texts) => {
                for text in texts {
                    let number = self.literals.len() + 1;
                    self.literals.entry(text).or_insert(number);
                }
            }
            Test::Like(pattern) if self.patterns.contains(&pattern) => {}
            Test::Like(pattern) => self.patterns.push(pattern),
            Test::Other => self.whole = true,
        }
    }

    fn push(&self, key: &mut Vec<u8>, text: &str) {
        if self.whole {
            return push_text(key, text);
        }
        key.extend(self.number(text).to_le_bytes());
        key.extend(self.patterns.iter().map(|pattern| u8::from(pattern.matches(text))));
    }

    fn push_folders(&self, key: &mut Vec<u8>, path: &str) {
        if self.whole {
            return push_text(key, path);
        }
        // Zero stays in the set: `folders == ["src"]` depends on whether there are others.
        let mut numbers: Vec<usize> = Value::folders(path).map(|name| self.number(name)).collect();
        numbers.sort_unstable();
        numbers.dedup();
        key.extend(numbers.len().to_le_bytes());
        key.extend(numbers.iter().flat_map(|number| number.to_le_bytes()));
    }

    /// Zero for every text that no rule names.
    fn number(&self, text: &str) -> usize {
        self.literals.get(text).copied().unwrap_or(0)
    }
}

fn push_text(key: &mut Vec<u8>, text: &str) {
    key.extend(text.len().to_le_bytes());
    key.extend(text.as_bytes());
}
