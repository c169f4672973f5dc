//! Go's list of module proxies.

use super::Settings;
use super::sources::{config_folder, read, variable};

impl Settings {
    pub(super) fn read_go(&mut self) {
        let saved = || {
            read(&config_folder(&self.home).join("go/env"))
                .lines()
                .find_map(|line| Some(line.strip_prefix("GOPROXY=")?.to_owned()))
        };
        let Some(list) = variable("GOPROXY").or_else(saved) else { return };
        let restate = |entry: &str| {
            let (address, separator) = entry.split_at(entry.trim_end_matches([',', '|']).len());
            let word = || ["direct", "off"].contains(&address).then(|| address.to_owned());
            self.registry("go", address).or_else(word).map(|address| address + separator)
        };
        let list = list.split_inclusive([',', '|']).filter_map(restate).collect();
        self.env.push(("GOPROXY".into(), list));
    }
}
