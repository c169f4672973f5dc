//! Words findings and fits them into a few lines.

use std::collections::BTreeMap;

use crate::text::clip;

const MAX_LINES: usize = 8;
/// A list takes no further item once it is this long.
const LIST_WIDTH: usize = 70;

pub fn lines(Findings(mut topics): Findings) -> Vec<String> {
    let other_keys =
        topics.remove(&Topic::OtherKey).map(|keys| line(Topic::OtherKey, &keys, false));
    let room = MAX_LINES - other_keys.iter().count();
    let topics: Vec<_> = topics.into_iter().collect();
    let (listed, counted) =
        topics.split_at(if topics.len() > room { room - 1 } else { topics.len() });

    let mut lines = Vec::new();
    for ((topic, items), alone) in
        listed.iter().zip(share(room.saturating_sub(topics.len()), listed))
    {
        let (singles, rest) = items.split_at(alone);
        lines.extend(singles.chunks(1).map(|item| line(*topic, item, false)));
        lines.push(line(*topic, rest, alone > 0));
    }
    if !counted.is_empty() {
        let headings: Vec<_> =
            counted.iter().map(|(topic, items)| topic.heading(items.len(), false)).collect();
        lines.push(format!("also {}", headings.join(", ")));
    }
    lines.extend(other_keys);
    lines
}

#[derive(Default)]
pub struct Findings(BTreeMap<Topic, Vec<String>>);

impl Findings {
    pub fn add(&mut self, topic: Topic, item: impl AsRef<str>) {
        self.0.entry(topic).or_default().push(clip(item.as_ref()));
    }
}

/// Most important first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    NewScript,
    ChangedScript,
    ChangedChecksum,
    NewSource,
    NewHost,
    Moved,
    RemovedChecksum,
    NewFile,
    BumpedScript,
    Added,
    Bumped,
    Removed,
    Settings,
    RemovedSource,
    RemovedScript,
    OtherKey,
}

impl Topic {
    fn heading(self, count: usize, more: bool) -> String {
        let (verb, one, many) = match self {
            Self::NewScript => ("adds", "an install script", "install scripts"),
            Self::ChangedScript => ("changes", "an install script", "install scripts"),
            Self::ChangedChecksum => {
                ("changes the checksum but not the version of", "a package", "packages")
            }
            Self::NewSource => ("adds", "a source", "sources"),
            Self::NewHost => ("downloads from", "a new host", "new hosts"),
            Self::Moved => ("changes the host of", "a package", "packages"),
            Self::RemovedChecksum => ("removes the checksum of", "a package", "packages"),
            Self::NewFile => ("adds files to the same version of", "a package", "packages"),
            Self::BumpedScript => ("may change", "an install script", "install scripts"),
            Self::Added => ("adds", "a package", "packages"),
            Self::Bumped => ("bumps", "a package", "packages"),
            Self::Removed => ("removes", "a package", "packages"),
            Self::Settings => ("changes the group or settings of", "a package", "packages"),
            Self::RemovedSource => ("removes", "a source", "sources"),
            Self::RemovedScript => ("removes", "an install script", "install scripts"),
            Self::OtherKey => ("changes", "another key", "other keys"),
        };
        match count {
            1 => format!("{verb} {one}"),
            _ if more => format!("{verb} {count} more {many}"),
            _ => format!("{verb} {count} {many}"),
        }
    }

    fn deserves_own_lines(self) -> bool {
        matches!(self, Self::NewScript | Self::ChangedScript | Self::NewSource | Self::NewHost)
    }
}

/// How many items of each topic get a line to themselves. Topics take turns, so that one cannot crowd out another.
fn share(spare: usize, topics: &[(Topic, Vec<String>)]) -> Vec<usize> {
    let turns = (1..MAX_LINES).flat_map(|round| {
        let wants = move |(topic, items): &(Topic, Vec<String>)| {
            topic.deserves_own_lines() && items.len() > round
        };
        (0..topics.len()).filter(move |&index| wants(&topics[index]))
    });
    let mut shares = vec![0; topics.len()];
    turns.take(spare).for_each(|index| shares[index] += 1);
    shares
}

fn line(topic: Topic, items: &[String], more: bool) -> String {
    // Keys are short, and their names are all that is said of them.
    let (most, width) =
        if topic == Topic::OtherKey { (usize::MAX, 3 * LIST_WIDTH) } else { (3, LIST_WIDTH) };
    let mut shown = Vec::new();
    let mut length = 0;
    for item in items.iter().take(most) {
        if length >= width {
            break;
        }
        length += item.len() + ", ".len();
        shown.push(item.as_str());
    }
    let rest = match items.len() - shown.len() {
        0 => String::new(),
        hidden => format!(" and {hidden} more"),
    };
    format!("{}: {}{rest}", topic.heading(items.len(), more), shown.join(", "))
}
