//! Sharing something scarce fairly among namespaces: the next turn goes to the one that has had the least time.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use tokio::sync::oneshot;

use crate::model::Text;

#[derive(Default)]
struct Tenant {
    /// The time that its turns have taken, counted from where the queue's clock stood when it came.
    used: Duration,
    running: usize,
    waiting: VecDeque<oneshot::Sender<Turn>>,
}

#[derive(Default)]
struct Queue {
    running: usize,
    /// `used` of the last to be given a turn. Nobody starts behind it, so being idle saves nothing up.
    clock: Duration,
    tenants: HashMap<Text, Tenant>,
}

pub struct Turns {
    at_once: usize,
    at_once_per_namespace: usize,
    queue: Mutex<Queue>,
}

/// Ends when it is dropped.
pub struct Turn {
    turns: Arc<Turns>,
    namespace: Text,
    started: Instant,
}

impl Turns {
    pub fn new(at_once: usize, at_once_per_namespace: usize) -> Arc<Self> {
        Arc::new(Self { at_once, at_once_per_namespace, queue: Mutex::default() })
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Dropping the receiver gives up the place in the queue.
    pub fn ask(self: &Arc<Self>, namespace: &Text) -> oneshot::Receiver<Turn> {
        let (sender, receiver) = oneshot::channel();
        {
            let queue = &mut *self.queue();
            let tenant = queue.tenants.entry(namespace.clone()).or_default();
            tenant.used = tenant.used.max(queue.clock);
            if tenant.waiting.len() == tenant.waiting.capacity() {
                tenant.waiting.retain(|waiter| !waiter.is_closed());
            }
            tenant.waiting.push_back(sender);
        }
        self.give_a_turn();
        receiver
    }

    fn give_a_turn(self: &Arc<Self>) {
        // Outside the lock: if the waiter has only just gone, the turn ends at once, and that gives the next.
        if let Some((namespace, waiter)) = self.next() {
            let _ = waiter.send(Turn { turns: self.clone(), namespace, started: Instant::now() });
        }
    }

    fn next(&self) -> Option<(Text, oneshot::Sender<Turn>)> {
        let queue = &mut *self.queue();
        if queue.running == self.at_once {
            return None;
        }
        for tenant in queue.tenants.values_mut() {
            while tenant.waiting.pop_front_if(|waiter| waiter.is_closed()).is_some() {}
        }
        let is_idle = |tenant: &Tenant| tenant.running == 0 && tenant.waiting.is_empty();
        let all_are_idle = queue.tenants.values().all(is_idle);
        queue.tenants.retain(|_, tenant| !is_idle(tenant) || (tenant.used > queue.clock && !all_are_idle));

        let ready = queue
            .tenants
            .iter_mut()
            .filter(|(_, tenant)| !tenant.waiting.is_empty() && tenant.running < self.at_once_per_namespace);
        let (namespace, tenant) = ready.min_by_key(|(_, tenant)| (tenant.used, tenant.running))?;
        let waiter = tenant.waiting.pop_front()?;
        tenant.running += 1;
        queue.running += 1;
        // The clock always moves, so that namespaces that come once and go are forgotten in the end.
        queue.clock = queue.clock.max(tenant.used) + Duration::from_micros(10);
        Some((namespace.clone(), waiter))
    }

    fn end(self: &Arc<Self>, namespace: &Text, took: Duration) {
        {
            let queue = &mut *self.queue();
            queue.running -= 1;
            if let Some(tenant) = queue.tenants.get_mut(namespace) {
                tenant.running -= 1;
                tenant.used += took;
            }
        }
        self.give_a_turn();
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.turns.end(&self.namespace, self.started.elapsed());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Ends a turn as if it had taken this long.
    fn end(mut turn: Turn, seconds: u64) {
        turn.started -= Duration::from_secs(seconds);
    }

    #[test]
    fn a_namespace_that_has_had_less_time_goes_ahead_of_a_backlog() {
        let (turns, [hog, modest]) = (Turns::new(1, 1), ["hog", "modest"].map(Text::from));
        let mut backlog: Vec<_> = (0..3).map(|_| turns.ask(&hog)).collect();
        let mut others: Vec<_> = (0..3).map(|_| turns.ask(&modest)).collect();
        end(backlog[0].try_recv().unwrap(), 3);
        end(others[0].try_recv().unwrap(), 2);
        end(others[1].try_recv().unwrap(), 2);
        assert!(others[2].try_recv().is_err());
        end(backlog[1].try_recv().unwrap(), 3);
        assert!(backlog[2].try_recv().is_err() && others[2].try_recv().is_ok());
    }

    #[test]
    fn a_waiter_that_has_gone_gets_no_turn_and_leaves_nothing_behind() {
        let (turns, shop) = (Turns::new(1, 1), Text::from("shop"));
        let first = turns.ask(&shop).try_recv().unwrap();
        (0..10_000).for_each(|_| drop(turns.ask(&shop)));
        let mut last = turns.ask(&shop);
        assert!(turns.queue().tenants[&shop].waiting.len() < 10);
        drop(first);
        drop(last.try_recv().unwrap());
        assert!(turns.queue().tenants.is_empty());
    }

    #[test]
    fn one_namespace_cannot_take_every_turn() {
        let (turns, [hog, modest]) = (Turns::new(3, 2), ["hog", "modest"].map(Text::from));
        let given = [&hog, &hog, &hog, &modest, &modest].map(|namespace| turns.ask(namespace).try_recv().ok());
        assert_eq!(given.each_ref().map(Option::is_some), [true, true, false, true, false]);
    }
}
