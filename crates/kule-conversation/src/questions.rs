//! A connection that waits, put as a request for permission is.

use kule_agent::{Permission, PermissionOption};
use kule_engine::{Engine, Lasting, Question, Result};

/// Each with its id, its name and its kind.
const ANSWERS: [(&str, &str, &str, bool, Lasting); 4] = [
    ("once", "Allow once", "allow_once", true, Lasting::Once),
    ("task", "Allow for this task", "allow_always", true, Lasting::Task),
    ("always", "Always allow in this folder", "allow_always", true, Lasting::Remembered),
    ("no", "Refuse", "reject_once", false, Lasting::Task),
];

pub fn as_permission(question: &Question) -> Permission {
    let option = |(id, name, kind, ..): (&str, &str, &str, bool, Lasting)| PermissionOption {
        id: id.into(),
        name: name.into(),
        kind: kind.into(),
    };
    Permission {
        request: 0,
        id: format!("kule-question-{}", question.id),
        title: format!("Connect to {}", question.host.with_port(question.port)),
        detail: None,
        options: ANSWERS.map(option).into(),
    }
}

/// Anything but the id of an option refuses the connections that wait now.
pub fn answer_question(engine: &mut Engine, question: &str, option: Option<&str>) -> Result<()> {
    let chosen = ANSWERS.iter().find(|(id, ..)| Some(*id) == option);
    let (allow, lasting) =
        chosen.map_or((false, Lasting::Once), |&(.., allow, lasting)| (allow, lasting));
    engine.answer(question, allow, lasting).map(drop)
}
