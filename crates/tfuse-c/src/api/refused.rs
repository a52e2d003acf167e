//! The functions outside inference, which exist so that any program links, and those that have nothing to do here.

use super::prelude::*;
use crate::boundary::{Cleared, Unread};

/// Exports functions that read no argument but their status.
macro_rules! unread {
    ($outcome:tt $($name:ident $parameters:tt $(-> $result:ty)?;)+) => {
        $(unread!(@one $outcome $name $parameters $($result)?);)+
    };
    (@one $outcome:tt $name:ident $parameters:tt) => { unread!(@one $outcome $name $parameters ()); };
    (@one [$outcome:expr] $name:ident ($($parameter:ident: $type:ty),*) $result:ty) => {
        #[c_function]
        #[allow(unused_variables)]
        fn $name($($parameter: $type),*) -> Result<$result> {
            $outcome
        }
    };
}

fn refuse<T>(what: &str) -> Result<T> {
    fail!(Unimplemented, "tfuse implements the inference part of TensorFlow's C API, which does not include {what}")
}

unread! { [refuse("gradients")]
    TF_AddGradients(graph: Unread, y: Unread, ny: i32, x: Unread, nx: i32, dx: Unread, status: StatusOut, dy: Unread);
    TF_AddGradientsWithPrefix(
        graph: Unread, prefix: Unread, y: Unread, ny: i32, x: Unread, nx: i32, dx: Unread, status: StatusOut, dy: Unread
    );
    TF_AddWhileInputHack(graph: Unread, tensor: Result<Port>, operation: Unread, status: StatusOut);
}

unread! { [refuse("servers and other machines")]
    TF_NewServer(proto: Unread, length: usize, status: StatusOut) -> Unread;
    TF_ServerStart(server: Unread, status: StatusOut);
    TF_ServerStop(server: Unread, status: StatusOut);
    TF_ServerJoin(server: Unread, status: StatusOut);
    TF_ServerTarget(server: Unread) -> Unread;
    TF_Reset(options: Unread, containers: Unread, count: i32, status: StatusOut);
    TFE_ContextSetServerDef(context: Unread, seconds: i32, proto: Unread, length: usize, status: StatusOut);
    TFE_GetServerDef(text_proto: Unread, status: StatusOut) -> Unread;
    TFE_EnableCollectiveOps(context: Unread, proto: Unread, length: usize, status: StatusOut);
    TFE_AbortCollectiveOps(context: Unread, status: StatusOut);
    TFE_CollectiveOpsCheckPeerHealth(context: Unread, task: Unread, timeout: i64, status: StatusOut);
    TFE_ContextUpdateServerDef(context: Unread, seconds: i32, proto: Unread, length: usize, status: StatusOut);
    TFE_ContextUpdateServerDefWithTimeout(
        context: Unread, seconds: i32, proto: Unread, length: usize, timeout: i64, status: StatusOut
    );
    TFE_ContextSetServerDefWithTimeout(
        context: Unread, seconds: i32, proto: Unread, length: usize, timeout: i64, status: StatusOut,
        clears: bool
    );
    TFE_ContextSetServerDefWithTimeoutAndRetries(
        context: Unread, seconds: i32, proto: Unread, length: usize, timeout: i64, retries: i32, status: StatusOut,
        clears: bool
    );
    TFE_ContextCheckAlive(context: Unread, worker_name: Unread, status: StatusOut) -> bool;
    TFE_InsertConfigKeyValue(context: Unread, key: Unread, value: Unread, status: StatusOut);
    TFE_GetConfigKeyValue(context: Unread, key: Unread, timeout: i64, value_buf: Unread, status: StatusOut);
    TFE_DeleteConfigKeyValue(context: Unread, key: Unread, status: StatusOut);
    TFE_ReportErrorToCluster(context: Unread, error_code: i32, error_message: Unread, status: StatusOut);
    TFE_WaitAtBarrier(context: Unread, barrier_id: Unread, timeout: i64, status: StatusOut);
    TFE_InitializeLocalOnlyContext(context: Unread, seconds: i32, proto: Unread, length: usize, status: StatusOut);
}

unread! { [refuse("other devices and their queues")]
    TFE_CreatePackedTensorHandle(context: Unread, handles: Unread, num_handles: Unread, status: StatusOut) -> Unread;
    TFE_SetLogicalCpuDevices(context: Unread, num_cpus: i32, prefix: Unread, status: StatusOut);
    TF_DequeueNamedTensor(session: Unread, tensor_id: i32, status: StatusOut) -> Unread;
    TF_EnqueueNamedTensor(session: Unread, tensor_id: i32, tensor: Unread, status: StatusOut);
}

unread! { [refuse("plugins and libraries of custom ops")]
    TF_LoadLibrary(path: Unread, status: StatusOut) -> Unread;
    TF_GetOpList(library: Unread) -> Buffer;
    TF_LoadPluggableDeviceLibrary(path: Unread, status: StatusOut) -> Unread;
    TF_RegisterFilesystemPlugin(path: Unread, status: StatusOut);
}

unread! { [refuse("the documentation of ops")]
    TF_NewApiDefMap(ops: Unread, status: StatusOut) -> Unread;
    TF_ApiDefMapPut(map: Unread, text: Unread, length: usize, status: StatusOut);
    TF_ApiDefMapGet(map: Unread, name: Unread, length: usize, status: StatusOut) -> Unread;
}

unread! { [refuse("traces of runs")]
    TFE_ContextExportRunMetadata(context: Unread, out: Unread, status: StatusOut);
    TFE_GetExecutedOpNames(context: Unread, buf: Unread, status: StatusOut);
    TFE_ContextGetGraphDebugInfo(context: Unread, function_name: Unread, buf: Unread, status: StatusOut);
}

unread! { [refuse("what TensorFlow's Python package shares with its C++ library")]
    TF_GraphImportGraphDefWithResultsNoSerialization(
        graph: Unread, file: Unread, options: Unread, status: StatusOut
    ) -> Unread;
    TF_GetHandleShapeAndType(graph: Unread, tensor: Result<Port>) -> Unread;
    TF_SetHandleShapeAndType(graph: Unread, tensor: Result<Port>, proto: Unread, length: usize, status: StatusOut);
}

/// Each row is the two functions of a partial run, for a session that takes operations or names.
macro_rules! partial_runs {
    ($($set_up:ident, $run:ident;)+) => {$(
        #[c_function]
        fn $set_up(
            _session: Unread, _feeds: Unread, _feed_count: i32, _fetches: Unread, _fetch_count: i32,
            _targets: Unread, _target_count: i32, handle: Result<Out<Unread>>, status: StatusOut,
        ) -> Result<()> {
            handle.into_iter().for_each(|handle| handle.set(std::ptr::null()));
            refuse("partial runs")
        }

        #[c_function]
        fn $run(
            _session: Unread, _handle: Unread, _feeds: Unread, _values: Unread, _feed_count: i32, _fetches: Unread,
            #[length(fetch_count)] _results: Result<Cleared<Box<Tensor>>>, fetch_count: i32,
            _targets: Unread, _target_count: i32, status: StatusOut,
        ) -> Result<()> {
            refuse("partial runs")
        }
    )+};
}

partial_runs! {
    TF_SessionPRunSetup, TF_SessionPRun;
    TF_PRunSetup, TF_PRun;
}

// These free what is never made, or steer logs, traces, devices and queues of work that do not exist.
unread! { [Ok(())]
    TF_DeleteServer(server: Unread);
    TF_DeleteLibraryHandle(library: Unread);
    TF_DeletePluggableDeviceLibraryHandle(library: Unread);
    TF_DeleteApiDefMap(map: Unread);
    TF_DeletePRunHandle(handle: Unread);
    TF_RegisterLogListener(listener: Unread);
    TF_SetFullType(graph: Unread, operation: Unread, proto: Unread);
    TF_SetRequireShapeInferenceFns(graph: Unread, is_required: bool);
    TF_EnableXLACompilation(options: Unread, is_on: bool);
    TF_ImportGraphDefOptionsSetValidateColocationConstraints(options: Unread, is_on: bool);
    TF_InitMain(usage: Unread, count: Unread, arguments: Unread);
    TFE_ContextOptionsSetAsync(options: Unread, is_on: bool);
    TFE_ContextEnableRunMetadata(context: Unread);
    TFE_ContextDisableRunMetadata(context: Unread);
    TFE_ContextStartStep(context: Unread);
    TFE_ContextEndStep(context: Unread);
    TFE_ContextSetSoftDevicePlacement(context: Unread, is_on: bool, status: StatusOut);
    TFE_ContextSetLogDevicePlacement(context: Unread, is_on: bool, status: StatusOut);
    TFE_ContextEnableGraphCollection(context: Unread);
    TFE_ContextDisableGraphCollection(context: Unread);
    TFE_ContextSetRunEagerOpAsFunction(context: Unread, enable: bool, status: StatusOut);
    TFE_ContextSetJitCompileRewrite(context: Unread, enable: bool, status: StatusOut);
    TF_SetXlaAutoJitMode(mode: Unread);
    TF_SetXlaMinClusterSize(size: i32);
    TFE_ContextAsyncWait(context: Unread, status: StatusOut);
    TFE_ContextSetExecutorForThread(context: Unread, executor: Unread);
    TFE_ExecutorWaitForAllPendingNodes(executor: Unread, status: StatusOut);
    TFE_ExecutorClearError(executor: Unread);
}
