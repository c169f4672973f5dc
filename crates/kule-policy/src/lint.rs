//! Checks the user's files. A rule that can never match is an error, since its author believes
//! that it protects them.

use std::collections::HashMap;

use cedar_policy::{PolicySet, ValidationMode, ValidationWarning, Validator};

use crate::facts::{FILE_KINDS, GIT_PARTS};
use crate::file::File;
use crate::fold::fold;
use crate::probe::{Probe, Test};
use crate::rule::{self, Parsed, with_deep_stack};
use crate::source::SCHEMA;
use crate::{DEFAULT_POLICY, HostName, NO_RULE, PolicyError, Source, Sources, Verdict};

const MAX_FILE: usize = 1 << 20;

/// What is wrong with a rule, and the hint.
type Fault = (String, String);

pub(crate) fn checked_rules(sources: &Sources) -> Result<Vec<Parsed>, PolicyError> {
    if *sources == Sources::default() {
        return Ok(Vec::new());
    }
    let validator = Validator::new(SCHEMA.parse().map_err(PolicyError::internal)?);
    let mut rules = Vec::new();
    for source in sources.main.iter().chain(&sources.added) {
        rules.extend(check_file(source, &validator)?);
    }
    if let Some(source) = &sources.workspace {
        let from_workspace = check_file(source, &validator)?;
        if let Some(permit) = from_workspace.iter().find(|p| p.rule.verdict == Verdict::Pass) {
            let hint = "remove the `permit`, or move it to policy.d in Kule's home";
            return Err(PolicyError::new(&permit.place, "a workspace may only forbid", hint));
        }
        rules.extend(from_workspace);
    }
    check_names(&rules, sources.main.is_none())?;
    Ok(rules)
}

fn check_file(source: &Source, validator: &Validator) -> Result<Vec<Parsed>, PolicyError> {
    if source.text.len() > MAX_FILE {
        let problem = "it is larger than 1 MiB, the limit for a policy file";
        return Err(PolicyError::new(&source.name, problem, "split it into several files"));
    }
    let file = File { name: &source.name, text: source.text.trim_start_matches('\u{feff}') };
    let rules = rule::parse(file)?;
    with_deep_stack(|| {
        validate(file, &rules, validator)?;
        rules.iter().try_for_each(|parsed| {
            check_rule(parsed).map_err(|(what, hint)| PolicyError::new(&parsed.place, what, hint))
        })
    })?;
    Ok(rules)
}

fn validate(file: File<'_>, rules: &[Parsed], validator: &Validator) -> Result<(), PolicyError> {
    const HINT: &str = "check that the rule's action and attributes are those of its `resource is File`, \
                        `Git` or `Host`";
    let set = PolicySet::from_policies(rules.iter().map(|parsed| parsed.cedar.clone()))
        .map_err(PolicyError::internal)?;
    let result = validator.validate(&set, ValidationMode::Strict);
    let errors = result.validation_errors().map(|error| error as &dyn miette::Diagnostic);
    let never_match = result.validation_warnings().filter_map(|warning| match warning {
        ValidationWarning::ImpossiblePolicy(_) | ValidationWarning::InvalidActionApplication(_) => {
            Some(warning as &dyn miette::Diagnostic)
        }
        _ => None,
    });
    // Cedar reports in hash order; the same file must give the same message each time.
    let order = |report: &&dyn miette::Diagnostic| {
        let offset = report.labels().and_then(|mut labels| labels.next()).map(|l| l.offset());
        (offset, report.to_string())
    };
    match errors.min_by_key(order).or_else(|| never_match.min_by_key(order)) {
        Some(report) => Err(file.diagnose(report, HINT)),
        None => Ok(()),
    }
}

fn check_rule(parsed: &Parsed) -> Result<(), Fault> {
    for (key, value) in parsed.cedar.annotations() {
        check_annotation(key, value, parsed.rule.verdict)?;
    }
    let entities = parsed.cedar.entity_literals();
    if let Some(entity) = entities.iter().find(|uid| uid.type_name().basename() != "Action") {
        let hint = r#"compare an attribute instead, as in `resource.host == "example.com"`"#;
        return Err((format!("{entity} never matches"), hint.to_owned()));
    }
    parsed.probes.iter().try_for_each(check_probe)
}

fn check_annotation(key: &str, value: &str, verdict: Verdict) -> Result<(), Fault> {
    let (problem, hint) = match key {
        "ask" if verdict == Verdict::Pass => ("is on a `permit`", "write `forbid` to ask"),
        "ask" if !value.is_empty() => ("takes no value", "put the explanation in `@reason`"),
        "id" if value.is_empty() || value.contains(char::is_control) => {
            ("is not a usable name", r#"name the rule as in `@id("no-migrations")`"#)
        }
        "ask" | "id" | "reason" => return Ok(()),
        _ => ("is unknown", "the annotations are `@id`, `@ask` and `@reason`"),
    };
    Err((format!("`@{key}` {problem}"), hint.to_owned()))
}

fn check_probe(Probe { attribute, test }: &Probe) -> Result<(), Fault> {
    let check = |text: &str, advice: Option<String>| match advice {
        Some(hint) => Err((format!("`{attribute}` never matches {text:?}"), hint)),
        None => Ok(()),
    };
    match test {
        Test::OneOf(texts) => texts.iter().try_for_each(|text| {
            check(text, advise_on_text(attribute, text).or(advise_on_value(attribute, text)))
        }),
        Test::Like(pattern) => {
            let text = pattern.0.join("*");
            check(&text, advise_on_text(attribute, &text))
        }
        Test::Other => Ok(()),
    }
}

/// Why neither a value nor a pattern with this text can match.
fn advise_on_text(attribute: &str, text: &str) -> Option<String> {
    let folded = fold(text.as_bytes());
    let advice = match attribute {
        _ if folded != text => return Some(format!("names are case-folded: write {folded:?}")),
        "path" if text.starts_with('/') || text.starts_with("./") || text.ends_with('/') => {
            r#"paths are relative to the workspace, as in `like "docs/*"`"#
        }
        "extension" if text.contains('.') => "an extension is what follows the last dot",
        "folders" if text.contains('/') => "`folders` holds single names; use `path like` for more",
        _ => return None,
    };
    Some(advice.to_owned())
}

/// Why the attribute never has exactly this value.
fn advise_on_value(attribute: &str, text: &str) -> Option<String> {
    let one_of = |values: &[&str]| {
        (!values.contains(&text)).then(|| format!("it is one of: {}", values.join(", ")))
    };
    match attribute {
        "kind" => one_of(&FILE_KINDS),
        "part" => one_of(&GIT_PARTS),
        "host" => match text.parse::<HostName>() {
            Ok(host) => (host.as_str() != text).then(|| format!("write \"{host}\"")),
            Err(_) => Some("give only the name; use `port` for a port and `like` for `*`".into()),
        },
        _ => None,
    }
}

/// Reports and history name rules, so a name must mean one rule.
fn check_names(rules: &[Parsed], has_default: bool) -> Result<(), PolicyError> {
    let mut taken = HashMap::new();
    for Parsed { rule, place, .. } in rules {
        let built_in = rule.name == NO_RULE
            || has_default && DEFAULT_POLICY.contains(&format!("@id({:?})", rule.name));
        let other = taken.insert(&rule.name, place.as_str());
        if let Some(other) = other.or(built_in.then_some("the built-in policy")) {
            let problem = format!("the name {:?} is already used in {other}", rule.name);
            return Err(PolicyError::new(place, problem, "give this rule an `@id` of its own"));
        }
    }
    Ok(())
}
