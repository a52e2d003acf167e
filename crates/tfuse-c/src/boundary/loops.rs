//! `TF_WhileParams`, which owns two graphs and three arrays from `TF_NewWhile` until the loop is finished or aborted.

use super::arguments::{elements, non_null};
use super::{Argument, RawPort, Value};
use crate::error::Result;
use crate::graph::{Graph, Port};
use std::ffi::c_char;
use std::ptr::{null, null_mut};
use std::sync::Arc;

/// A loop that is being built.
pub struct Loop {
    pub condition: Arc<Graph>,
    pub condition_inputs: Vec<Port>,
    pub goes_on: Option<Port>,
    pub body: Arc<Graph>,
    pub body_inputs: Vec<Port>,
    pub body_outputs: Vec<Option<Port>>,
    pub name: Option<String>,
}

#[repr(C)]
pub struct RawLoop {
    count: i32,
    condition: *const Graph,
    condition_inputs: *mut RawPort,
    goes_on: RawPort,
    body: *const Graph,
    body_inputs: *mut RawPort,
    body_outputs: *mut RawPort,
    name: *const c_char,
}

fn lend<V: Value<Raw = RawPort>>(ports: Vec<V>) -> *mut RawPort {
    Box::into_raw(ports.into_iter().map(V::into_raw).collect::<Box<[_]>>()).cast()
}

impl Value for Loop {
    type Raw = RawLoop;
    const FAILED: RawLoop = RawLoop {
        count: 0,
        condition: null(),
        condition_inputs: null_mut(),
        goes_on: <Port as Value>::FAILED,
        body: null(),
        body_inputs: null_mut(),
        body_outputs: null_mut(),
        name: null(),
    };

    fn into_raw(self) -> RawLoop {
        RawLoop {
            count: self.body_outputs.len() as i32,
            condition: Arc::into_raw(self.condition),
            condition_inputs: lend(self.condition_inputs),
            goes_on: self.goes_on.into_raw(),
            body: Arc::into_raw(self.body),
            body_inputs: lend(self.body_inputs),
            body_outputs: lend(self.body_outputs),
            name: null(),
        }
    }
}

impl Argument for Loop {
    type Raw = *const RawLoop;

    /// Takes back all that was lent.
    unsafe fn from_raw(raw: Self::Raw) -> Result<Self> {
        // SAFETY: by the contract, `into_raw` made it, it comes back once, and C has set only its outputs and its name.
        unsafe {
            let raw = non_null(raw)?.as_ref();
            let graph = |graph| non_null(graph).map(|graph| Arc::from_raw(graph.as_ptr()));
            let (condition, body) = (graph(raw.condition)?, graph(raw.body)?);
            let take = |ports: *mut RawPort| -> Result<Vec<_>> {
                let ports = Box::from_raw(elements(ports, raw.count)?.as_ptr());
                Ok(ports.iter().map(|&port| Port::from_raw(port).ok()).collect())
            };
            Ok(Self {
                condition,
                condition_inputs: take(raw.condition_inputs)?.into_iter().flatten().collect(),
                goes_on: Port::from_raw(raw.goes_on).ok(),
                body,
                body_inputs: take(raw.body_inputs)?.into_iter().flatten().collect(),
                body_outputs: take(raw.body_outputs)?,
                name: <Option<&str> as Argument>::from_raw(raw.name)?.map(str::to_owned),
            })
        }
    }
}
