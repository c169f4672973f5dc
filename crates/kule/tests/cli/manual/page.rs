//! What the tests read of a Markdown page.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

#[derive(Default)]
pub struct Page {
    /// From the top of the repository, as are the links.
    pub path: &'static str,
    pub blocks: Vec<Block>,
    /// Code within a line.
    pub spans: Vec<String>,
    pub anchors: Vec<String>,
    /// Those that stay in the repository.
    pub links: Vec<String>,
}

pub struct Block {
    pub language: String,
    /// The rest of the opening line, which is not rendered.
    pub marks: String,
    pub text: String,
}

impl Page {
    pub fn parse(path: &'static str, text: &[u8]) -> Page {
        let mut page = Page { path, ..Page::default() };
        let (mut opening, mut inside) = (String::new(), String::new());
        for event in Parser::new_ext(str::from_utf8(text).unwrap(), Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(line))) => {
                    opening = line.into_string();
                    inside.clear();
                }
                Event::Start(Tag::CodeBlock(_) | Tag::HtmlBlock | Tag::Heading { .. }) => {
                    opening.clear();
                    inside.clear();
                }
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. })
                    if !dest_url.contains("://") =>
                {
                    page.links.push(resolve(path, &dest_url))
                }
                Event::Text(text) | Event::Html(text) => inside += &text,
                Event::Code(code) => {
                    inside += &code;
                    page.spans.push(code.into_string());
                }
                Event::End(TagEnd::Heading(_)) => page.add_anchor(&inside),
                Event::End(TagEnd::CodeBlock) => page.blocks.push(Block::new(&opening, &inside)),
                Event::End(TagEnd::HtmlBlock) => {
                    let script = inside.trim().strip_circumfix("<!-- given:", "-->");
                    page.blocks.extend(script.map(|script| Block::new("sh", script)));
                }
                _ => {}
            }
        }
        page
    }

    /// Names it as GitHub does.
    fn add_anchor(&mut self, heading: &str) {
        let mut name = heading.to_lowercase().replace(' ', "-");
        name.retain(|letter| letter.is_alphanumeric() || "-_".contains(letter));
        let mut names = [name.clone()].into_iter().chain((1..).map(|n| format!("{name}-{n}")));
        self.anchors.extend(names.find(|name| !self.anchors.contains(name)));
    }
}

impl Block {
    fn new(opening: &str, text: &str) -> Block {
        let (language, marks) = opening.split_once(' ').unwrap_or((opening, ""));
        Block { language: language.into(), marks: marks.into(), text: text.into() }
    }

    pub fn mark(&self, name: &str) -> Option<&str> {
        self.marks.strip_prefix(name)?.strip_prefix(": ")
    }
}

fn resolve(page: &str, link: &str) -> String {
    if link.starts_with('#') {
        return format!("{page}{link}");
    }
    let mut path: Vec<&str> = page.split('/').collect();
    path.pop();
    for name in link.split('/') {
        if name != ".." || path.pop().is_none() {
            path.push(name);
        }
    }
    path.join("/")
}
