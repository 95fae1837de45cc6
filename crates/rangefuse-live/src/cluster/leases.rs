//! Which worker holds which partition: keys in a NATS bucket, which expire unless their holder renews them.
//!
//! The server's compare-and-set decides every contest, so workers never talk to each other.

use std::{
    hash::{BuildHasher, RandomState},
    time::Duration,
};

use async_nats::jetstream::{Context, kv, stream};
use bytes::Bytes;
use futures_util::{TryStreamExt, future::join_all};

use super::PARTITIONS;
use crate::error::Fault;

pub(super) const LIFETIME: Duration = Duration::from_secs(4);
pub(super) const RENEWAL: Duration = Duration::from_secs(1);

pub(super) struct Leases {
    bucket: kv::Store,
    /// This worker's own key, by which the others count it.
    worker: String,
    /// Of each lease that is ours.
    revisions: [Option<u64>; PARTITIONS],
}

impl Leases {
    pub async fn join(context: &Context, cluster: &str) -> Result<Self, Fault> {
        let name = format!("{cluster}-leases");
        // A bucket is a stream of this form. The client's own `create_key_value` fails with servers before 2.10.
        let stream = stream::Config {
            name: format!("KV_{name}"),
            subjects: vec![format!("$KV.{name}.>")],
            max_messages_per_subject: 1,
            max_age: LIFETIME,
            storage: stream::StorageType::Memory,
            allow_rollup: true,
            deny_delete: true,
            ..Default::default()
        };
        context.get_or_create_stream(stream).await?;
        let bucket = context.get_key_value(name).await?;
        let worker = format!("worker.{:016x}", RandomState::new().hash_one(()));
        Ok(Self { bucket, worker, revisions: [None; PARTITIONS] })
    }

    pub fn holds(&self, partition: usize) -> bool {
        self.revisions[partition].is_some()
    }

    /// Renews our leases, and takes free ones or gives some up until we hold an even share.
    pub async fn renew(&mut self) -> Result<(), Fault> {
        let (bucket, holder) = (&self.bucket, Bytes::from(self.worker.clone()));
        bucket.put(&self.worker, Bytes::new()).await?;
        let keys: Vec<String> = bucket.keys().await?.try_collect().await?;
        let share = PARTITIONS.div_ceil(keys.iter().filter(|key| key.starts_with("worker.")).count().max(1));
        let mut wanted = share.saturating_sub(self.revisions.iter().flatten().count());
        let mut kept = 0;
        let turns = self.revisions.iter_mut().enumerate().map(|(partition, revision)| {
            let (key, holder) = (format!("partition.{partition}"), holder.clone());
            let takes = revision.is_none() && wanted > 0 && !keys.contains(&key);
            wanted -= usize::from(takes);
            kept += usize::from(revision.is_some());
            let is_surplus = kept > share;
            async move {
                *revision = match *revision {
                    Some(ours) if is_surplus => bucket.delete_expect_revision(key, Some(ours)).await.ok().and(None),
                    Some(ours) => bucket.update(key, holder, ours).await.ok(),
                    None if takes => bucket.create(key, holder).await.ok(),
                    None => None,
                };
            }
        });
        join_all(turns.collect::<Vec<_>>()).await;
        Ok(())
    }
}
