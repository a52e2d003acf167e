//! The requests that a version brings, to be run before it goes live.

use super::Version;
use crate::Server;
use crate::api::{self, Exchange};
use crate::metrics::{METRICS, micros};
use crate::proto::serving::PredictionLog;
use crate::refusal::{Code, Refusal, Result, code_name, require};
use bytes::Bytes;
use prost::Message;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;
use tfuse_format::{Records, WARM_UP_FILE};

const MAX_RECORDS: usize = 1000;

pub fn run(server: &'static Server, version: &Arc<Version>, folder: &Path) -> Result<()> {
    let (path, started, mut count) = (folder.join(WARM_UP_FILE), Instant::now(), 0);
    if !path.exists() {
        return Ok(());
    }
    let result = Records::open(&path).map_err(Refusal::from).and_then(|mut records| {
        records.try_for_each(|record| {
            count += 1;
            require!(count <= MAX_RECORDS, "there are more than {MAX_RECORDS} records");
            let replayed = record.map_err(Refusal::from).and_then(|record| replay(server, version, record));
            replayed.map_err(|error| error.at(format_args!("record {count}")))
        })
    });
    let labels = [&version.place, code_name(result.as_ref().map_or_else(|error| error.code, |()| Code::Ok))];
    METRICS.warmup_latency.with_label_values(&labels).observe(micros(started.elapsed()));
    METRICS.warmup_records.with_label_values(&labels).inc_by(count as u64);
    result.map_err(|error| error.at(path.display()))
}

fn replay(server: &'static Server, version: &Arc<Version>, record: Bytes) -> Result<()> {
    let log = PredictionLog::decode(record).map_err(Refusal::invalid)?;
    for _ in 0..server.settings.flags.num_request_iterations_for_warmup.max(1) {
        api::answer(&mut Exchange::warm_up(server, Arc::clone(version)), log.clone())?;
    }
    Ok(())
}
