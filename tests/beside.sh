# Most tests keep only one core busy. Source this to run a command beside the next ones.

# Starts a command that takes only spare time. Its output waits for `gather`.
beside() {
    beside_log=$(mktemp)
    (renice --priority 19 --pid $BASHPID > /dev/null && "$@") > "$beside_log" 2>&1 &
    beside_job=$!
    trap 'kill $beside_job 2> /dev/null' EXIT
}

# Waits for that command, and ends as it did.
gather() {
    local status=0
    wait $beside_job || status=$?
    trap - EXIT
    cat "$beside_log" && rm "$beside_log"
    return $status
}
