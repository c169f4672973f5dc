//! The indexes of pip and uv.

use std::path::{Path, PathBuf};

use super::{Settings, config_folder, read, variable};

impl Settings {
    pub(super) fn read_python(&mut self, home: &Path) {
        // The last file that sets a key counts.
        let files = [
            "/etc/pip.conf".into(),
            home.join(".pip/pip.conf"),
            config_folder(home).join("pip/pip.conf"),
        ];
        let text: Vec<String> = files
            .into_iter()
            .chain(variable("PIP_CONFIG_FILE").map(PathBuf::from))
            .map(|file| read(&file))
            .collect();
        let pip = |name: &str, key: &str| {
            variable(name).or_else(|| text.iter().rev().find_map(|text| setting(text, key)))
        };
        for (name, key) in
            [("PIP_INDEX_URL", "index-url"), ("PIP_EXTRA_INDEX_URL", "extra-index-url")]
        {
            self.pass_list("pip", name, pip(name, key), home);
        }
        self.env.extend(
            pip("PIP_TRUSTED_HOST", "trusted-host").map(|hosts| ("PIP_TRUSTED_HOST".into(), hosts)),
        );

        let uv: toml::Table =
            read(&config_folder(home).join("uv/uv.toml")).parse().unwrap_or_default();
        let indexes = |default: bool| {
            let tables = uv.get("index").and_then(toml::Value::as_array).into_iter().flatten();
            let wanted = tables.filter(|index| {
                index.get("default").and_then(toml::Value::as_bool).unwrap_or(false) == default
                    && index.get("explicit").is_none()
            });
            Some(
                wanted.filter_map(|index| index.get("url")?.as_str()).collect::<Vec<_>>().join(" "),
            )
            .filter(|list| !list.is_empty())
        };
        let default = variable("UV_DEFAULT_INDEX")
            .or(variable("UV_INDEX_URL"))
            .or(indexes(true))
            .or(uv.get("index-url").and_then(toml::Value::as_str).map(str::to_owned));
        self.pass_list("uv", "UV_DEFAULT_INDEX", default, home);
        self.pass_list(
            "uv",
            "UV_INDEX",
            variable("UV_INDEX").or(variable("UV_EXTRA_INDEX_URL")).or(indexes(false)),
            home,
        );
    }

    fn pass_list(&mut self, manager: &'static str, name: &str, list: Option<String>, home: &Path) {
        let list: Vec<String> = list
            .iter()
            .flat_map(|list| list.split_whitespace())
            .filter_map(|address| self.registry(manager, address, home))
            .collect();
        self.env.extend((!list.is_empty()).then(|| (name.into(), list.join(" "))));
    }
}

/// A value of `pip.conf`, with the indented lines that continue it.
fn setting(text: &str, key: &str) -> Option<String> {
    let mut lines = text.lines().filter(|line| !line.trim_start().starts_with(['#', ';']));
    let first = lines
        .find_map(|line| {
            line.split_once(['=', ':'])
                .filter(|(name, _)| name.trim().replace('_', "-").eq_ignore_ascii_case(key))
        })?
        .1;
    let more = lines.take_while(|line| line.starts_with([' ', '\t']) && !line.contains(" = "));
    Some(
        [first]
            .into_iter()
            .chain(more)
            .map(str::trim)
            .collect::<Vec<_>>()
            .join(" ")
            .trim()
            .to_owned(),
    )
}
