//! Notices when a file that was compiled changes.
//!
//! It polls a few paths, since the system's change events follow a file and not its name: they miss a
//! save by renaming, a switched symlink, a folder that does not exist yet and most shared drives.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// The files of one compilation, as they were just before it read them.
#[derive(Default)]
pub(crate) struct Inputs(Mutex<Stamps>);

/// A file that is missing has no stamp.
type Stamps = BTreeMap<PathBuf, Option<Stamp>>;

#[derive(Clone, PartialEq)]
struct Stamp {
    length: u64,
    modified: Option<SystemTime>,
    /// Tells apart files of one length whose times were copied, as by `cp -p` or `rsync`.
    #[cfg(unix)]
    inode_and_change_time: (u64, i64, i64),
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;

        let metadata = path.metadata().ok().filter(|metadata| metadata.is_file())?;
        Some(Self {
            length: metadata.len(),
            modified: metadata.modified().ok(),
            #[cfg(unix)]
            inode_and_change_time: (metadata.ino(), metadata.ctime(), metadata.ctime_nsec()),
        })
    }
}

impl Inputs {
    /// Call it before reading the file, so that a write during the read counts as a change.
    pub(crate) fn add(&self, path: &Path) {
        self.stamps().entry(path.to_owned()).or_insert_with(|| Stamp::of(path));
    }

    /// Whether `path` is one of the files, under any name.
    pub(crate) fn contains(&self, path: &Path) -> bool {
        let Ok(path) = path.canonicalize() else { return false };
        self.stamps().keys().any(|input| input.canonicalize().is_ok_and(|input| input == path))
    }

    /// Ends once a file has changed and all have been still for a moment, so that a save is not read half done.
    pub(crate) async fn changed(&self) {
        let compiled = self.stamps().clone();
        let mut previous = compiled.clone();
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let current: Stamps = compiled.keys().map(|path| (path.clone(), Stamp::of(path))).collect();
            if current != compiled && current == previous {
                return;
            }
            previous = current;
        }
    }

    fn stamps(&self) -> MutexGuard<'_, Stamps> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
