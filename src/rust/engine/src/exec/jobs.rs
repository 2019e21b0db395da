//! Work on the pool that makes something other than batches.

use std::collections::VecDeque;

use super::Context;
use super::task::CancelOnDrop;
use crate::error::Result;

pub type Job<T> = Box<dyn FnOnce() -> Result<T> + Send>;

impl Context {
    /// Runs jobs on the pool, at most `ahead` at a time, and yields their results in order.
    pub fn run_jobs<'a, T: Send + 'static>(
        &'a self,
        jobs: impl Iterator<Item = Result<Job<T>>> + 'a,
        ahead: usize,
    ) -> impl Iterator<Item = Result<T>> + 'a {
        let (mut jobs, mut running, cancel) =
            (jobs.fuse(), VecDeque::new(), CancelOnDrop::default());
        std::iter::from_fn(move || {
            while running.len() < ahead && !matches!(running.back(), Some(Err(_))) {
                let Some(job) = jobs.next() else { break };
                running.push_back(job.and_then(|job| self.spawn(&cancel, job)));
            }
            let next = running.pop_front()?;
            Some(next.and_then(|receiver| self.poll().and_then(|()| self.wait(&receiver))))
        })
    }
}
