package cli

import "strconv"

// Exit statuses. record and stat also pass on their workload's.
const (
	exitFailure   = 1
	exitUsage     = 2
	exitThreshold = 3
)

// exitError ends the process with a status, after printing the cause if there is one.
type exitError struct {
	status int
	cause  error
}

func (e *exitError) Error() string {
	if e.cause == nil {
		return "exit status " + strconv.Itoa(e.status)
	}
	return e.cause.Error()
}

func (e *exitError) Unwrap() error { return e.cause }

// usageError marks a mistake on the command line.
func usageError(cause error) error { return &exitError{exitUsage, cause} }

// thresholdError marks a result that crossed a limit the user set.
func thresholdError(cause error) error { return &exitError{exitThreshold, cause} }

// workloadStatus passes on a workload's exit status without a message.
func workloadStatus(status int) error {
	if status == 0 {
		return nil
	}
	return &exitError{status: status}
}
