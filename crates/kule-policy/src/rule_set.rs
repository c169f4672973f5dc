//! Asks Cedar, and turns its two decisions into three verdicts.

use std::collections::HashSet;
use std::error::Error;

use cedar_policy::{
    AuthorizationError, Authorizer, Context, Entities, Entity, EntityId, EntityUid, PolicyId,
    PolicySet, Request, RestrictedExpression,
};

use crate::facts::{Attributes, Facts, Value};
use crate::memo::Memo;
use crate::rule::{Parsed, with_deep_stack};
use crate::{Judgement, NO_RULE, PolicyError, Verdict};

pub(crate) struct RuleSet {
    /// A rule's id in `cedar` is its index here.
    rules: Vec<Parsed>,
    cedar: PolicySet,
    pub memo: Memo,
}

impl RuleSet {
    pub fn new(mut rules: Vec<Parsed>) -> Result<RuleSet, PolicyError> {
        let numbered = (rules.iter().enumerate())
            .map(|(index, parsed)| parsed.cedar.new_id(PolicyId::new(index.to_string())));
        let cedar = PolicySet::from_policies(numbered).map_err(PolicyError::internal)?;
        let reasons = rules
            .iter()
            .rev()
            .filter_map(|Parsed { rule, .. }| Some((rule.name.clone(), rule.reason.clone()?)));
        let memo = Memo::new(
            reasons.collect(),
            rules.iter_mut().flat_map(|parsed| parsed.probes.drain(..)),
        );
        Ok(RuleSet { rules, cedar, memo })
    }

    pub fn judge(&self, facts: &Facts<'_>) -> Result<Judgement, PolicyError> {
        with_deep_stack(|| self.evaluate(facts))
    }

    fn evaluate(&self, facts: &Facts<'_>) -> Result<Judgement, PolicyError> {
        let (request, entities) = request(facts).map_err(PolicyError::internal)?;
        let response = Authorizer::new().is_authorized(&request, &self.cedar, &entities);
        // Cedar skips a rule that fails, which would let through what the rule forbids.
        if let Some(AuthorizationError::PolicyEvaluationError(error)) =
            response.diagnostics().errors().next()
        {
            let failed = &self.rules[index(error.policy_id())?];
            let problem = format!("rule {} failed: {}", failed.rule.name, error.inner());
            return Err(PolicyError::new(&failed.place, problem, "correct or remove the rule"));
        }
        let mut matched: Vec<usize> =
            response.diagnostics().reason().map(index).collect::<Result<_, _>>()?;
        matched.sort_unstable();
        let matched = matched.iter().map(|&index| &self.rules[index].rule);
        let Some(verdict) = matched.clone().map(|rule| rule.verdict).max() else {
            return Ok(Judgement { verdict: Verdict::Ask, rules: vec![NO_RULE.to_owned()] });
        };
        let deciding = matched.filter(|rule| rule.verdict == verdict);
        Ok(Judgement { verdict, rules: deciding.map(|rule| rule.name.clone()).collect() })
    }
}

fn index(id: &PolicyId) -> Result<usize, PolicyError> {
    AsRef::<str>::as_ref(id).parse().map_err(PolicyError::internal)
}

fn request(facts: &Facts<'_>) -> Result<(Request, Entities), Box<dyn Error>> {
    let resource = uid(facts.resource, "")?;
    let entity = Entity::new(resource.clone(), pairs(&facts.attributes).collect(), HashSet::new())?;
    let context = Context::from_pairs(pairs(&facts.context))?;
    let request =
        Request::new(uid("Task", "")?, uid("Action", facts.action)?, resource, context, None)?;
    Ok((request, Entities::from_entities([entity], None)?))
}

fn uid(entity_type: &str, id: &str) -> Result<EntityUid, Box<dyn Error>> {
    Ok(EntityUid::from_type_name_and_id(entity_type.parse()?, EntityId::new(id)))
}

fn pairs(attributes: &Attributes<'_>) -> impl Iterator<Item = (String, RestrictedExpression)> {
    let string = |text: &str| RestrictedExpression::new_string(text.to_owned());
    attributes.iter().map(move |&(name, value)| {
        let value = match value {
            Value::Flag(flag) => RestrictedExpression::new_bool(flag),
            Value::Number(number) => RestrictedExpression::new_long(number),
            Value::Text(text) => string(text),
            Value::Folders(path) => RestrictedExpression::new_set(Value::folders(path).map(string)),
        };
        (name.to_owned(), value)
    })
}
