//! Following the file of `--policy`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use crate::cluster::Store;
use crate::files::{self, Source};

const POLICY_FILE_INTERVAL: Duration = Duration::from_millis(500);

/// Reads the file by its path each time, because a mounted ConfigMap changes by a swap of links that a watch on the
/// file would miss. `text` is what it held at the start.
pub async fn follow_policy_file(store: Arc<Store>, path: PathBuf, text: String, berth_namespace: String) {
    // A pipe has been read to its end, and a second read would find nothing, or wait for ever.
    if !path.is_file() {
        return;
    }
    let (mut applied, mut previous) = (Ok(text.clone()), Ok(text));
    loop {
        sleep(POLICY_FILE_INTERVAL).await;
        let read = Source::read(&path).map(|source| source.text);
        // Half of a file that is being written can be a valid policy, so only what two reads agree on counts.
        if std::mem::replace(&mut previous, read.clone()) != read || read == applied {
            continue;
        }
        applied = read.clone();
        let policy = read
            .and_then(|text| files::policy::parse(&Source::new(path.display().to_string(), text), &berth_namespace));
        store.offer_policy(policy);
    }
}
