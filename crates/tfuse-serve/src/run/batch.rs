//! Joining concurrent requests along their first dimension. Nothing is padded, so only equal shapes are joined.

use super::{Inputs, Runner, options_until, past_deadline, until};
use crate::config::Batching;
use crate::metrics::{METRICS, UNLABELLED, micros};
use crate::refusal::{Code, Refusal, Result, refuse, require};
use itertools::{Itertools, izip};
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::Instant;
use tfuse::Tensor;
use tfuse::internal::{Joinable, unwrap, wrap};
use tfuse_tensor::dispatch;
use tokio::sync::{Notify, oneshot};

pub struct Batcher {
    parameters: Batching,
    joinable: Joinable,
    /// The batches that have not started, oldest first.
    queue: Mutex<Vec<Batch>>,
}

struct Batch {
    /// Wakes the task that will run it, and is its identity.
    filled: Arc<Notify>,
    members: Vec<Member>,
    rows: usize,
}

struct Member {
    inputs: Inputs,
    rows: usize,
    deadline: Option<Instant>,
    arrived: Instant,
    reply: oneshot::Sender<Result<Vec<Tensor>>>,
}

impl Batcher {
    pub fn new(parameters: Batching, joinable: Joinable) -> Self {
        Self { parameters, joinable, queue: Mutex::default() }
    }

    pub fn waiting(&self) -> usize {
        self.queue.lock().iter().map(|batch| batch.members.len()).sum()
    }

    /// A request's rows, unless it has to run alone.
    pub fn rows_to_join(&self, inputs: &Inputs) -> Result<Option<usize>> {
        let shapes = inputs.iter().map(|input| input.as_ref().map(Tensor::shape));
        let Some(first) = shapes.clone().flatten().next().filter(|_| self.joinable.accepts(shapes)) else {
            return Ok(None);
        };
        let (rows, most) = (first[0], self.parameters.max_request_rows.unwrap_or(usize::MAX));
        require!(rows <= most, "the request has {rows} rows, which is more than max_batch_size ({most})");
        Ok((1..=self.parameters.max_rows).contains(&rows).then_some(rows))
    }

    pub async fn submit(
        &self,
        runner: &Arc<Runner>,
        inputs: Inputs,
        rows: usize,
        deadline: Option<Instant>,
    ) -> Result<Vec<Tensor>> {
        let (reply, replied) = oneshot::channel();
        let batch = self.enqueue(runner, Member { inputs, rows, deadline, arrived: Instant::now(), reply })?;
        match until(deadline, replied).await {
            Some(result) => {
                result.map_err(|_| Refusal::new(Code::Internal, "the batch was lost, which is a bug in tfuse"))?
            }
            None if self.queue.lock().iter().any(|queued| Arc::ptr_eq(&queued.filled, &batch)) => {
                refuse!(ResourceExhausted, "the request passed its deadline in the batching queue")
            }
            None => Err(past_deadline()),
        }
    }

    fn enqueue(&self, runner: &Arc<Runner>, member: Member) -> Result<Arc<Notify>> {
        let Batching { max_rows, max_queued_rows, .. } = self.parameters;
        let mut queue = self.queue.lock();
        if queue.iter().map(|batch| batch.rows).sum::<usize>() + member.rows > max_queued_rows {
            refuse!(Unavailable, "the batching queue is full, with {max_queued_rows} rows; try again later");
        }
        let latest = queue.iter().rposition(|batch| are_alike(&batch.members[0].inputs, &member.inputs));
        let position = latest.filter(|&at| queue[at].rows + member.rows <= max_rows).unwrap_or_else(|| {
            latest.inspect(|&at| queue[at].filled.notify_one());
            let filled = Arc::new(Notify::new());
            tokio::spawn(dispatch_when_due(Arc::clone(runner), Arc::clone(&filled)));
            queue.push(Batch { filled, members: Vec::new(), rows: 0 });
            queue.len() - 1
        });
        let batch = &mut queue[position];
        batch.rows += member.rows;
        batch.members.push(member);
        if batch.rows == max_rows {
            batch.filled.notify_one();
        }
        Ok(Arc::clone(&batch.filled))
    }
}

fn are_alike(a: &Inputs, b: &Inputs) -> bool {
    izip!(a.iter().flatten(), b.iter().flatten())
        .all(|(a, b)| a.dtype() == b.dtype() && a.shape()[1..] == b.shape()[1..])
}

/// A batch goes on filling while it waits for its turn.
async fn dispatch_when_due(runner: Arc<Runner>, filled: Arc<Notify>) {
    let Some(Batcher { parameters, queue, .. }) = &runner.batcher else { return };
    if !parameters.timeout.is_zero() {
        _ = tokio::time::timeout(parameters.timeout, filled.notified()).await;
    }
    let turn = runner.station.gate.turn().await;
    let due = queue.lock().extract_if(.., |batch| Arc::ptr_eq(&batch.filled, &filled)).next();
    let members =
        due.into_iter().flat_map(|batch| batch.members).filter(|member| !member.reply.is_closed()).collect_vec();
    if !members.is_empty() {
        record(&runner, parameters, &members);
        tokio::task::spawn_blocking(move || {
            let _turn = turn;
            execute(&runner, members);
        });
    }
}

fn record(runner: &Runner, parameters: &Batching, members: &[Member]) {
    for member in members {
        METRICS.queuing_latency.with_label_values(&[&parameters.pool_name]).observe(micros(member.arrived.elapsed()));
        METRICS.input_batch_size.with_label_values(UNLABELLED).observe(member.rows as f64);
    }
    let rows: usize = members.iter().map(|member| member.rows).sum();
    METRICS.processed_batch_size.with_label_values(UNLABELLED).observe(rows as f64);
    METRICS.padding_size.with_label_values(&[rows.next_power_of_two().to_string()]).observe(0.0);
    METRICS.batches_run.with_label_values(UNLABELLED).inc();
    METRICS.batch_rows.with_label_values(&runner.labels()).observe(rows as f64);
}

fn execute(runner: &Runner, members: Vec<Member>) {
    // If the batch fails, each request runs alone, so that a bad one fails only itself.
    let mut parts = (members.len() > 1).then(|| call_joined(runner, &members).ok()).flatten().into_iter().flatten();
    for Member { inputs, deadline, reply, .. } in members {
        let alone = || runner.call(&inputs, options_until(deadline).cancel_when(&|| reply.is_closed()));
        let result = parts.next().map_or_else(alone, Ok);
        // The client may have left.
        _ = reply.send(result);
    }
}

/// Each member's outputs.
fn call_joined(runner: &Runner, members: &[Member]) -> Result<Vec<Vec<Tensor>>> {
    let join = |position: usize| {
        let parts = members.iter().filter_map(|member| member.inputs[position].as_ref()).collect_vec();
        (!parts.is_empty()).then(|| concatenate(&parts)).transpose()
    };
    let inputs = (0..runner.inputs().len()).map(join).try_collect()?;
    // A request that passes its deadline leaves too.
    let all_have_left = || members.iter().all(|member| member.reply.is_closed());
    let outputs = runner.call(&inputs, options_until(None).cancel_when(&all_have_left))?;
    let mut end = 0;
    let split = |member: &Member| {
        end += member.rows;
        outputs.iter().map(|output| Ok(rows_of(output, end - member.rows, member.rows)?)).collect()
    };
    members.iter().map(split).collect()
}

fn concatenate(parts: &[&Tensor]) -> tfuse_tensor::Result<Tensor> {
    let mut shape = parts[0].shape().to_vec();
    shape[0] = parts.iter().map(|part| part.shape()[0]).sum();
    let parts = parts.iter().map(|&part| unwrap(part.clone())).collect_vec();
    dispatch!(values, parts[0].dtype(), T => {
        let elements: Vec<&[T]> = parts.iter().map(|part| part.as_slice()).try_collect()?;
        tfuse_tensor::Tensor::new(&shape, elements.concat()).map(wrap)
    })
}

fn rows_of(tensor: &Tensor, first: usize, count: usize) -> tfuse_tensor::Result<Tensor> {
    let row = &tensor.shape()[1..];
    unwrap(tensor.clone()).part(first * row.iter().product::<usize>(), &[&[count], row].concat()).map(wrap)
}
