//! Reading a request's body within the limits.

use std::future::poll_fn;
use std::io::{self, Write};
use std::pin::Pin;
use std::task::Poll;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use memmap2::MmapMut;

use crate::server::limits;
use crate::server::memory::{Hold, Memory};
use crate::server::refusal::Refusal;

/// `hold` is charged as bytes arrive, not by the declared length, which costs a client nothing to claim. A body that
/// its connection has paid for needs none.
pub async fn read(mut body: Body, memory: &Memory, hold: Option<&Hold>) -> Result<Bytes, Refusal> {
    let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    if declared > limits::BODY {
        return Err(Refusal::BodySize);
    }
    let mut buffer = Buffer::Heap(Vec::new());
    loop {
        let frame = poll_fn(|context| {
            // The pause is short: it lasts until the tasks that were evicted have had a turn to run.
            if hold.is_some() && memory.is_full() {
                context.waker().wake_by_ref();
                return Poll::Pending;
            }
            Pin::new(&mut body).poll_frame(context)
        });
        let Some(frame) = frame.await else { return Ok(Bytes::from_owner(buffer)) };
        let Ok(data) = frame.map_err(|_| Refusal::BrokenBody)?.into_data() else { continue };
        if hold.is_none() && buffer.as_ref().is_empty() && data.len() == declared {
            return Ok(data);
        }
        if buffer.as_ref().len() + data.len() > limits::BODY {
            return Err(Refusal::BodySize);
        }
        buffer.append(&data, declared).map_err(|_| Refusal::Memory)?;
        if let Some(hold) = hold {
            hold.resize(limits::REQUEST_BYTES + buffer.resident());
        }
    }
}

/// An allocator keeps freed blocks for each thread, so long bodies on the heap would take several times what is
/// counted. Pages of their own go back to the system with the body.
enum Buffer {
    Heap(Vec<u8>),
    Pages { pages: MmapMut, length: usize },
}

impl Buffer {
    fn resident(&self) -> usize {
        match self {
            Self::Heap(bytes) => bytes.capacity(),
            Self::Pages { length, .. } => *length,
        }
    }

    fn append(&mut self, data: &[u8], declared: usize) -> io::Result<()> {
        match self {
            Self::Heap(bytes) if bytes.len() + data.len() <= limits::QUICK_BODY => bytes.extend_from_slice(data),
            Self::Heap(bytes) => {
                // A page takes no memory until it is written to.
                let mut pages = MmapMut::map_anon(if declared > 0 { declared } else { limits::BODY })?;
                #[cfg(target_os = "linux")]
                let _ = pages.advise(memmap2::Advice::NoHugePage);
                let mut free = &mut pages[..];
                free.write_all(bytes)?;
                free.write_all(data)?;
                *self = Self::Pages { pages, length: bytes.len() + data.len() };
            }
            Self::Pages { pages, length } => {
                (&mut pages[*length..]).write_all(data)?;
                *length += data.len();
            }
        }
        Ok(())
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        match self {
            Self::Heap(bytes) => bytes,
            Self::Pages { pages, length } => &pages[..*length],
        }
    }
}
