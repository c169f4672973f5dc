//! An editor would fetch a picture that an agent's text names, and its address would carry data past the proxy.

use kule_conversation::Update;

/// How Markdown, and the HTML that it may hold, start what is fetched without a click. A space breaks each.
const STARTS: [&str; 12] = [
    "![", "<img", "<image", "<video", "<audio", "<source", "<track", "<iframe", "<object",
    "<embed", "<link", "<style",
];
const LONGEST: usize = 7;

/// A text that comes in pieces. A picture can start in one, and go on in the next.
#[derive(Default)]
pub(super) struct Pieces {
    end: Vec<u8>,
}

impl Pieces {
    pub fn unpictured(&mut self, piece: &str) -> String {
        let mut piece = unpictured(piece);
        let joined = [&self.end, &piece.as_bytes()[..piece.len().min(LONGEST)]].concat();
        if !piece.is_empty() && (0..self.end.len()).any(|at| starts_picture(&joined[at..])) {
            piece.insert(0, ' ');
        }
        self.end.extend(piece.as_bytes());
        self.end.drain(..self.end.len().saturating_sub(LONGEST));
        piece
    }
}

pub(super) fn imageless(update: &Update) -> Update {
    let mut update = update.clone();
    update.texts_mut().for_each(|text| *text = unpictured(text));
    update
}

pub(super) fn unpictured(text: &str) -> String {
    let (mut broken, mut done) = (String::with_capacity(text.len()), 0);
    for (at, _) in text.match_indices(['!', '<']) {
        if starts_picture(&text.as_bytes()[at..]) {
            broken.extend([&text[done..=at], " "]);
            done = at + 1;
        }
    }
    broken + &text[done..]
}

fn starts_picture(text: &[u8]) -> bool {
    let is_at_start = |start: &&str| {
        text.split_at_checked(start.len()).is_some_and(|(head, rest)| {
            // `Vec<ObjectId>` is no tag.
            let is_longer_name =
                *start != "![" && rest.first().is_some_and(u8::is_ascii_alphanumeric);
            head.eq_ignore_ascii_case(start.as_bytes()) && !is_longer_name
        })
    };
    STARTS.iter().any(is_at_start)
}
