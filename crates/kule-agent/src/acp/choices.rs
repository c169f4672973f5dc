//! The models, modes and efforts that an agent offers for a session.

use serde_json::{Value, json};

use crate::AgentError;

/// What the user asks for, each by its id or its name.
#[derive(Clone, Debug, Default)]
pub struct Choices {
    pub model: Option<String>,
    pub mode: Option<String>,
    pub effort: Option<String>,
}

/// What an agent answered when it opened a session, with its later changes.
pub(super) struct Offer(pub Value);

#[derive(Clone, Copy)]
pub(super) enum Setting {
    Model,
    Mode,
    Effort,
}

impl Offer {
    /// The method that makes a choice, and its parameters but for the session.
    pub fn call(&self, setting: Setting, typed: &str) -> Result<(&'static str, Value), AgentError> {
        let (what, category) = match setting {
            Setting::Model => ("model", "model"),
            Setting::Mode => ("mode", "mode"),
            Setting::Effort => ("effort", "thought_level"),
        };
        let option =
            items(&self.0["configOptions"]).iter().find(|option| option["category"] == category);
        // An agent without config options has the older lists.
        let (method, list, id, key) = match (option, setting) {
            (Some(option), _) => {
                ("session/set_config_option", &option["options"], "value", "value")
            }
            (None, Setting::Model) => {
                ("session/set_model", &self.0["models"]["availableModels"], "modelId", "modelId")
            }
            (None, Setting::Mode) => {
                ("session/set_mode", &self.0["modes"]["availableModes"], "id", "modeId")
            }
            (None, Setting::Effort) => ("", &Value::Null, "", ""),
        };
        let ungrouped = items(list)
            .iter()
            .flat_map(|entry| std::iter::once(entry).chain(items(&entry["options"])));
        let offered: Vec<(&str, &str)> = ungrouped
            .filter_map(|entry| {
                Some((entry[id].as_str()?, entry["name"].as_str().unwrap_or_default()))
            })
            .collect();
        let is_named = |(id, name): &&(&str, &str)| {
            [id, name].iter().any(|text| text.eq_ignore_ascii_case(typed))
        };
        let found =
            offered.iter().find(|(id, _)| *id == typed).or_else(|| offered.iter().find(is_named));
        let (chosen, _) = found.ok_or_else(|| AgentError::NotOffered {
            what,
            typed: typed.into(),
            offered: offered.iter().map(|(id, _)| (*id).to_owned()).collect(),
        })?;
        let mut params = json!({key: chosen});
        if let Some(option) = option {
            params["configId"] = option["id"].clone();
        }
        Ok((method, params))
    }

    /// Another model may come with other efforts.
    pub fn revise(&mut self, mut answer: Value) {
        if let Some((offer, options)) = self.0.as_object_mut().zip(answer.get_mut("configOptions"))
        {
            offer.insert("configOptions".into(), options.take());
        }
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
