//! A bound on the memory of all the replies that an instance is reading.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::platform::Clock;
use crate::sync::{lock, pauses};

/// A reply this small is not counted, so that large ones never delay it.
const FREE_BYTES: usize = 128 << 10;
/// A Worker may end a request without dropping it, so a share that has not grown for this long lapses.
const LAPSES_AFTER: Duration = Duration::from_secs(10);

/// Grows `buffer` by powers of two, so that it never outgrows its limit, and what one reply frees fits the next.
/// Wasm's memory never shrinks, and buffers of odd sizes leave holes in it.
pub(crate) fn append(buffer: &mut Vec<u8>, bytes: &[u8]) {
    if !buffer.is_empty() {
        buffer.reserve_exact((buffer.len() + bytes.len()).next_power_of_two() - buffer.len());
    }
    buffer.extend_from_slice(bytes);
}

/// The room for replies that have not been read to their end. The default has no limit.
#[derive(Clone, Default)]
pub struct ReplyMemory(Option<Arc<Pool>>);

struct Pool {
    limit: usize,
    clock: Arc<dyn Clock>,
    holdings: Mutex<Holdings>,
}

#[derive(Default)]
struct Holdings {
    last_id: u64,
    /// The reply that was the largest when the room ran out.
    leader: u64,
    each: Vec<Holding>,
}

struct Holding {
    id: u64,
    bytes: usize,
    seen: Duration,
}

impl ReplyMemory {
    /// Past `bytes` in all, only the largest reply is read on, so that there is always one that can end.
    pub fn limited(bytes: usize, clock: Arc<dyn Clock>) -> Self {
        Self(Some(Arc::new(Pool { limit: bytes, clock, holdings: Mutex::default() })))
    }

    pub(crate) fn share(&self) -> Share {
        Share { pool: self.0.clone(), id: None }
    }
}

/// One reader's part. Dropping it makes room.
pub(crate) struct Share {
    pool: Option<Arc<Pool>>,
    id: Option<u64>,
}

impl Share {
    /// Notes that the reader holds `bytes`, and ends when it may read more. Its upstream waits meanwhile.
    pub(crate) async fn hold(&mut self, bytes: usize) {
        let Some(pool) = self.pool.as_ref().filter(|_| bytes > FREE_BYTES) else { return self.release() };
        for pause in pauses() {
            if pool.admits(&mut self.id, bytes) {
                return;
            }
            pool.clock.sleep(pause).await;
        }
    }

    fn release(&mut self) {
        if let (Some(pool), Some(id)) = (&self.pool, self.id.take()) {
            lock(&pool.holdings).each.retain(|holding| holding.id != id);
        }
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.release();
    }
}

impl Pool {
    fn admits(&self, id: &mut Option<u64>, bytes: usize) -> bool {
        let (seen, holdings) = (self.clock.now(), &mut *lock(&self.holdings));
        let id = *id.get_or_insert_with(|| {
            holdings.last_id += 1;
            holdings.last_id
        });
        let others = &mut holdings.each;
        others.retain(|holding| holding.id != id && holding.seen + LAPSES_AFTER > seen);
        let fits = others.iter().map(|other| other.bytes).sum::<usize>() + bytes <= self.limit;
        // The lead does not change hands, or replies of one size would pass it round and all grow.
        let may_lead = others.iter().all(|other| other.id != holdings.leader)
            && (holdings.leader == id || others.iter().all(|other| other.bytes <= bytes));
        if may_lead && !fits {
            holdings.leader = id;
        }
        others.push(Holding { id, bytes, seen });
        fits || may_lead
    }
}
