// Package features finds out what the running kernel allows by trying it.
// A probe enables no event, touches no other process and leaves nothing behind.
package features

import (
	"errors"
	"io/fs"

	"hotbee/internal/capture/host"
)

// Outcome is the answer of a probe.
type Outcome int

// A probe is Unknown when something else stopped it from trying.
const (
	Unknown Outcome = iota
	Present
	Absent
)

// Result is an outcome with its reason.
type Result struct {
	Outcome Outcome
	Detail  string
	Fix     string // what would change it, if anything would
}

func present(detail string) Result { return Result{Outcome: Present, Detail: detail} }

func absent(reason, fix string) Result { return Result{Absent, reason, fix} }

// tried interprets the error of an attempt at an operation.
func tried(err error, op host.Operation) Result {
	if err == nil {
		return present("")
	}
	if denied, ok := errors.AsType[*host.DeniedError](host.Explain(err, op)); ok {
		return absent(denied.Reason, denied.Fix)
	}
	return absent(err.Error(), "")
}

// unlessDenied is for a probe whose first step may be refused, which says nothing of the feature itself.
func unlessDenied(err error, op host.Operation) Result {
	result := tried(err, op)
	if errors.Is(err, fs.ErrPermission) {
		result.Outcome = Unknown
	}
	return result
}
