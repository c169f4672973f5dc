//! Connections that wait for the user. Those to one host and port share a question.

use std::sync::Arc;
use std::sync::mpsc::Sender;

use kule_policy::{HostName, Verdict};
use kule_proxy::Answer;
use tokio::sync::watch;

use crate::judge::RunJudge;
use crate::server::Shared;
use crate::{Notice, Question};

const MAX_QUESTIONS: usize = 64;

pub(crate) struct Waiting {
    pub question: Question,
    /// Each receiver is a connection.
    answer: watch::Sender<Option<bool>>,
    /// The run that asked first.
    owner: Sender<Option<Notice>>,
}

/// One connection's part in a question, which goes when its last connection does.
struct Place {
    shared: Arc<Shared>,
    answer: Option<watch::Receiver<Option<bool>>>,
}

pub(crate) fn ask(
    run: &RunJudge,
    host: &HostName,
    port: u16,
) -> impl Future<Output = Answer> + use<> {
    let patience = run.network.patience;
    let place = join(run, host, port)
        .map(|answer| Place { answer: Some(answer), shared: run.shared.clone() });
    async move {
        let mut place = match place {
            Ok(place) => place,
            Err(answer) => return answer,
        };
        let Some(answer) = &mut place.answer else { return Answer::No };
        match tokio::time::timeout(patience, answer.wait_for(Option::is_some)).await {
            Ok(Ok(answer)) if *answer == Some(true) => Answer::Yes,
            Ok(_) => Answer::No,
            Err(_) => Answer::TimedOut,
        }
    }
}

/// Fails with the answer if there is nothing to wait for.
fn join(
    run: &RunJudge,
    host: &HostName,
    port: u16,
) -> Result<watch::Receiver<Option<bool>>, Answer> {
    if run.network.patience.is_zero() {
        return Err(Answer::NobodyToAsk);
    }
    let mut questions = run.shared.questions.lock();
    // A rule that came since the connection was judged has settled only those that waited by then.
    match run.rule(host, port).judgement.verdict {
        Verdict::Pass => return Err(Answer::Yes),
        Verdict::Deny => return Err(Answer::No),
        Verdict::Ask => {}
    }
    if let Some(same) = questions
        .iter()
        .find(|waiting| (&waiting.question.host, waiting.question.port) == (host, port))
    {
        return Ok(same.answer.subscribe());
    }
    let number = getrandom::u32().ok().filter(|_| questions.len() < MAX_QUESTIONS);
    let id = format!("{:06x}", number.ok_or(Answer::TooManyQuestions)? >> 8);
    let (question, (answer, answered)) =
        (Question { id, host: host.clone(), port }, watch::channel(None));
    run.tell(Notice::Asked(question.clone()));
    questions.push(Waiting { question, answer, owner: run.notices.clone() });
    Ok(answered)
}

impl Shared {
    /// Settles each question to which `answer` has one.
    pub fn answer(&self, answer: impl Fn(&Question) -> Option<bool>) {
        self.questions.lock().retain(|waiting| {
            answer(&waiting.question)
                .map(|allow| waiting.answer.send_replace(Some(allow)))
                .is_none()
        });
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.answer = None;
        self.shared.questions.lock().retain(|waiting| !waiting.answer.is_closed());
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        let _ = self.owner.send(Some(Notice::Settled(self.question.id.clone())));
    }
}
