//! Why a connection went no further, for both the client and the record.

use std::error::Error;
use std::iter::successors;

use http_body_util::{BodyExt, Full};
use hyper::header::{CONNECTION, CONTENT_TYPE, HeaderValue};
use hyper::{Response, StatusCode};
use kule_policy::Verdict;

use crate::http::Body;
use crate::target::Target;
use crate::{Outcome, Record};

#[derive(Debug)]
pub(crate) struct Refusal {
    status: StatusCode,
    /// `None` for a connection that was allowed and failed.
    rule: Option<String>,
    detail: String,
    hint: Option<String>,
}

impl Refusal {
    pub fn by_policy(target: &Target, verdict: Verdict, rule: String) -> Refusal {
        let detail = match verdict {
            Verdict::Ask => format!("{target} needs approval, and there is nobody to ask"),
            Verdict::Pass | Verdict::Deny => format!("the policy denies {target}"),
        };
        let hint = format!("outside the sandbox, `kule policy explain {target}` tells why");
        Refusal { hint: Some(hint), ..Refusal::by_check(&rule, detail) }
    }

    pub fn private_address(target: &Target) -> Refusal {
        let detail = format!("{} is at a private, loopback or link-local address", target.host);
        Refusal::by_check("private-address", detail)
    }

    pub fn name_mismatch(target: &Target, what: &str) -> Refusal {
        Refusal::by_check("name-mismatch", format!("{what} does not name {target}"))
    }

    pub fn bad_request(detail: &str) -> Refusal {
        Refusal {
            status: StatusCode::BAD_REQUEST,
            ..Refusal::by_check("bad-request", detail.into())
        }
    }

    pub fn upgrade() -> Refusal {
        let detail = "a host that is sent a key cannot be asked to switch protocols".to_owned();
        Refusal { status: StatusCode::UPGRADE_REQUIRED, ..Refusal::by_check("no-upgrade", detail) }
    }

    pub fn failed(step: &str, cause: &dyn Error) -> Refusal {
        let causes = successors(Some(cause), |&cause| cause.source());
        Refusal::bad_gateway(causes.fold(step.to_owned(), |text, cause| format!("{text}: {cause}")))
    }

    pub fn bad_gateway(detail: impl Into<String>) -> Refusal {
        Refusal { status: StatusCode::BAD_GATEWAY, rule: None, detail: detail.into(), hint: None }
    }

    fn by_check(rule: &str, detail: String) -> Refusal {
        Refusal { status: StatusCode::FORBIDDEN, rule: Some(rule.to_owned()), detail, hint: None }
    }

    pub fn note_in(&self, record: &mut Record) {
        record.outcome = if self.rule.is_some() { Outcome::Refused } else { Outcome::Failed };
        record.detail = Some(self.detail.clone());
        if let Some(rule) = &self.rule {
            record.rule.clone_from(rule);
        }
    }

    /// The connection closes after it, since the request's body may be unread.
    pub fn into_response(self) -> Response<Body> {
        let rule = self.rule.as_ref().map(|rule| format!(" (rule {rule})")).unwrap_or_default();
        let hint = self.hint.map(|hint| format!("hint: {hint}\n")).unwrap_or_default();
        let text = format!("kule: {}{rule}\n{hint}", self.detail);
        let mut response = Response::new(Full::from(text).map_err(Into::into).boxed_unsync());
        *response.status_mut() = self.status;
        let headers = response.headers_mut();
        headers.insert(CONNECTION, HeaderValue::from_static("close"));
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
        // Most clients show the head of a refused CONNECT, and drop its body.
        if let Some(rule) = self.rule.and_then(|rule| HeaderValue::try_from(rule).ok()) {
            headers.insert("kule-rule", rule);
        }
        response
    }
}
