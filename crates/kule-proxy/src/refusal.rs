//! Why a connection went no further, for both the client and the record.

use std::error::Error;
use std::iter::successors;

use http_body_util::{BodyExt, Full};
use hyper::ext::ReasonPhrase;
use hyper::header::{CONNECTION, CONTENT_TYPE, HeaderValue};
use hyper::{Response, StatusCode};
use kule_policy::HostName;

use crate::http::Body;
use crate::target::Target;
use crate::{Answer, Outcome, Record, checks};

#[derive(Debug)]
pub(crate) struct Refusal {
    status: StatusCode,
    /// `None` for a connection that was allowed and failed.
    rule: Option<String>,
    detail: String,
    hint: Option<String>,
    /// A yes from the user would have let it through.
    asks: bool,
}

impl Refusal {
    pub fn denied(target: &Target, rule: &str) -> Refusal {
        let hint = format!("outside the sandbox, `kule policy explain {target}` tells why");
        Refusal {
            hint: Some(hint),
            ..Refusal::by_check(rule, format!("the policy denies {target}"))
        }
    }

    /// `rule` is the one that asks.
    pub fn without_yes(target: &Target, answer: Answer, rule: &str) -> Refusal {
        let (rule, why) = match answer {
            Answer::Yes | Answer::NobodyToAsk => (rule, "there is nobody to ask"),
            Answer::No => (checks::REFUSED, "the user refused it"),
            Answer::TimedOut => (checks::TIMED_OUT, "nobody answered in time"),
            Answer::TooManyQuestions => {
                (checks::TOO_MANY_QUESTIONS, "the task is at its limit of 64 waiting questions")
            }
        };
        Refusal::asking(target, rule, why)
    }

    pub fn unanswered(target: &Target) -> Refusal {
        Refusal::asking(target, checks::UNANSWERED, "it ended before anyone answered")
    }

    fn asking(target: &Target, rule: &str, why: &str) -> Refusal {
        let hint = format!("outside the sandbox, `kule rules allow {target}` opens it");
        Refusal {
            hint: Some(hint),
            asks: true,
            ..Refusal::by_check(rule, format!("{target} needs approval, and {why}"))
        }
    }

    pub fn private_address(target: &Target) -> Refusal {
        let detail = format!("{} is at a private, loopback or link-local address", target.host);
        let hint = format!("outside the sandbox, `kule rules allow {target} --private` opens it");
        Refusal { hint: Some(hint), ..Refusal::by_check(checks::PRIVATE_ADDRESS, detail) }
    }

    pub fn downloads_only(target: &Target) -> Refusal {
        Refusal::by_check(
            checks::DOWNLOADS_ONLY,
            format!("{target} is a package registry, which a task may only download from"),
        )
    }

    pub fn fetch_only(host: &HostName) -> Refusal {
        Refusal::by_check(
            checks::FETCH_ONLY,
            format!("the secret for {host} may only be used to fetch"),
        )
    }

    pub fn unusable_secret(host: &HostName, obstacle: &str) -> Refusal {
        Refusal::by_check("unusable-secret", format!("cannot sign in to {host}: {obstacle}"))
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
        let detail = "the only protocol that can be switched to here is WebSocket".to_owned();
        Refusal { status: StatusCode::UPGRADE_REQUIRED, ..Refusal::by_check("no-upgrade", detail) }
    }

    pub fn failed(step: &str, cause: &dyn Error) -> Refusal {
        let causes = successors(Some(cause), |&cause| cause.source());
        Refusal::bad_gateway(causes.fold(step.to_owned(), |text, cause| format!("{text}: {cause}")))
    }

    pub fn bad_gateway(detail: impl Into<String>) -> Refusal {
        Refusal {
            status: StatusCode::BAD_GATEWAY,
            rule: None,
            detail: detail.into(),
            hint: None,
            asks: false,
        }
    }

    fn by_check(rule: &str, detail: String) -> Refusal {
        Refusal {
            status: StatusCode::FORBIDDEN,
            rule: Some(rule.to_owned()),
            detail,
            hint: None,
            asks: false,
        }
    }

    pub fn note_in(&self, record: &mut Record) {
        record.outcome = if self.rule.is_some() { Outcome::Refused } else { Outcome::Failed };
        (record.detail, record.asks) = (Some(self.detail.clone()), self.asks);
        if let Some(rule) = &self.rule {
            record.rule.clone_from(rule);
        }
    }

    pub fn text(&self) -> String {
        let rule = self.rule.as_ref().map(|rule| format!(" (rule {rule})")).unwrap_or_default();
        let hint = self.hint.as_ref().map(|hint| format!("hint: {hint}\n")).unwrap_or_default();
        format!("kule: {}{rule}\n{hint}", self.detail)
    }

    /// The connection closes after it, since the request's body may be unread.
    pub fn into_response(self) -> Response<Body> {
        let mut response =
            Response::new(Full::from(self.text()).map_err(Into::into).boxed_unsync());
        // Most clients show only this line of a refused CONNECT.
        let reason = self
            .rule
            .as_ref()
            .and_then(|_| ReasonPhrase::try_from(format!("Kule: {}", self.detail)).ok());
        reason.map(|reason| response.extensions_mut().insert(reason));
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
