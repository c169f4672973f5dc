//! Connections that wait for the user. Those to one host and port share a question.

use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Duration;

use kule_policy::HostName;
use kule_proxy::Answer;
use tokio::sync::watch;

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

pub(crate) async fn ask(
    shared: Arc<Shared>,
    host: HostName,
    port: u16,
    patience: Duration,
    owner: Sender<Option<Notice>>,
) -> Answer {
    if patience.is_zero() {
        return Answer::NobodyToAsk;
    }
    let mut place = Place { answer: join(&shared, host, port, owner), shared };
    let Some(answer) = &mut place.answer else { return Answer::TooManyQuestions };
    match tokio::time::timeout(patience, answer.wait_for(Option::is_some)).await {
        Ok(Ok(answer)) if *answer == Some(true) => Answer::Yes,
        Ok(_) => Answer::No,
        Err(_) => Answer::TimedOut,
    }
}

fn join(
    shared: &Shared,
    host: HostName,
    port: u16,
    owner: Sender<Option<Notice>>,
) -> Option<watch::Receiver<Option<bool>>> {
    let mut questions = shared.questions.lock();
    if let Some(same) = questions
        .iter()
        .find(|waiting| (&waiting.question.host, waiting.question.port) == (&host, port))
    {
        return Some(same.answer.subscribe());
    }
    let id =
        format!("{:06x}", getrandom::u32().ok().filter(|_| questions.len() < MAX_QUESTIONS)? >> 8);
    let (question, (answer, answered)) = (Question { id, host, port }, watch::channel(None));
    let _ = owner.send(Some(Notice::Asked(question.clone())));
    questions.push(Waiting { question, answer, owner });
    Some(answered)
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
