//! The package that a command would fetch and run.

use std::path::Path;

use serde::Serialize;

#[derive(Clone, Debug, PartialEq)]
pub struct Package {
    pub fetcher: Fetcher,
    /// Each with one exact version, as its installer takes it. The first has the program.
    pub pinned: Vec<String>,
    /// `None` is the first package's own.
    pub program: Option<String>,
    pub arguments: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Fetcher {
    Npm,
    Pnpm,
    Bun,
    Python,
}

const FETCHERS: [(&[&str], Fetcher); 11] = [
    (&["npx"], Fetcher::Npm),
    (&["npm", "exec"], Fetcher::Npm),
    (&["npm", "x"], Fetcher::Npm),
    (&["yarn", "dlx"], Fetcher::Npm),
    (&["pnpx"], Fetcher::Pnpm),
    (&["pnpm", "dlx"], Fetcher::Pnpm),
    (&["bunx"], Fetcher::Bun),
    (&["bun", "x"], Fetcher::Bun),
    (&["uvx"], Fetcher::Python),
    (&["uv", "tool", "run"], Fetcher::Python),
    (&["pipx", "run"], Fetcher::Python),
];

impl Package {
    /// `None` if it fetches none. An error says why the command could run something else tomorrow.
    pub fn in_command(command: &[String]) -> Result<Option<Self>, String> {
        let words: Vec<&str> = command.iter().map(String::as_str).collect();
        let Some((length, fetcher)) = fetcher_at(&words) else {
            return check_unwrapped(&words).map(|()| None);
        };
        let (mut from, mut with, mut rest) =
            (Vec::new(), Vec::new(), words[length..].iter().copied());
        let first = loop {
            let word = rest.next().ok_or("its command names no package")?;
            let (flag, value) =
                word.split_once('=').map_or((word, None), |(flag, value)| (flag, Some(value)));
            match flag {
                "-y" | "--yes" | "-q" | "--quiet" | "--silent" | "--bun" | "--" => {}
                "--package" | "--from" | "--spec" => from.extend(value.or_else(|| rest.next())),
                "-p" if fetcher != Fetcher::Python => from.extend(rest.next()),
                "--with" => with.extend(value.or_else(|| rest.next())),
                _ if word.starts_with('-') => {
                    return Err(format!("with `{flag}`, Kule cannot tell what it fetches"));
                }
                _ => break word,
            }
        };
        let program = (!from.is_empty()).then(|| first.to_owned());
        from.extend(program.is_none().then_some(first));
        let pin = |spec: &str| {
            pinned(fetcher, spec)
                .ok_or_else(|| format!("it fetches {spec}, which is not one exact version"))
        };
        let pinned = from.into_iter().chain(with).map(pin).collect::<Result<_, _>>()?;
        let mut arguments: Vec<String> = rest.map(Into::into).collect();
        // `npm exec` takes flags for its own until this.
        if words[0].ends_with("npm") && arguments.first().is_some_and(|word| word == "--") {
            arguments.remove(0);
        }
        Ok(Some(Self { fetcher, pinned, program, arguments }))
    }

    /// The first package, without its version.
    pub fn name(&self) -> &str {
        let spec = self.pinned.first().map_or("", String::as_str);
        let name = if self.fetcher == Fetcher::Python {
            spec.split_once("==")
        } else {
            spec.rsplit_once('@')
        };
        name.and_then(|(name, _)| name.split('[').next()).unwrap_or(spec)
    }
}

/// How many of the first words name a fetcher.
fn fetcher_at(words: &[&str]) -> Option<(usize, Fetcher)> {
    let program = Path::new(words.first()?).file_name()?;
    let is_it = |known: &[&str]| program == known[0] && words[1..].starts_with(&known[1..]);
    FETCHERS.iter().find(|(known, _)| is_it(known)).map(|(known, fetcher)| (known.len(), *fetcher))
}

/// Refuses a fetcher behind `env`, a shell or flags of its own.
fn check_unwrapped(words: &[&str]) -> Result<(), String> {
    let pieces = words.iter().flat_map(|word| {
        word.split(|letter: char| letter.is_whitespace() || "\"';&|()`/".contains(letter))
    });
    let pieces: Vec<&str> = pieces.collect();
    match FETCHERS.iter().find(|(known, _)| known.iter().all(|word| pieces.contains(word))) {
        Some((known, _)) => Err(format!(
            "it runs `{}` indirectly, so Kule cannot tell what it fetches",
            known.join(" ")
        )),
        None => Ok(()),
    }
}

fn pinned(fetcher: Fetcher, spec: &str) -> Option<String> {
    let is_plain = |text: &str, also: &str| {
        text.starts_with(|first: char| first.is_ascii_alphanumeric())
            && text.chars().all(|letter| {
                letter.is_ascii_alphanumeric() || "._-".contains(letter) || also.contains(letter)
            })
    };
    if fetcher == Fetcher::Python {
        let (name, version) = spec.split_once("==").or_else(|| spec.split_once('@'))?;
        let is_exact =
            is_plain(version, "+!") && version.starts_with(|first: char| first.is_ascii_digit());
        return (is_plain(name, "[],") && is_exact).then(|| format!("{name}=={version}"));
    }
    let (name, version) = spec.rsplit_once('@')?;
    let scoped = name.strip_prefix('@').and_then(|rest| rest.split_once('/'));
    let is_name = scoped
        .map_or(is_plain(name, ""), |(scope, name)| is_plain(scope, "") && is_plain(name, ""));
    let numbers: Vec<&str> = version.split(['-', '+']).next()?.split('.').collect();
    let is_exact = numbers.len() == 3 && numbers.iter().all(|number| number.parse::<u64>().is_ok());
    // npm takes a spec that ends so for a file.
    let is_file = [".tgz", ".tar", ".tar.gz"].iter().any(|end| version.ends_with(end));
    (is_name && is_exact && is_plain(version, "+") && !is_file).then(|| spec.into())
}
