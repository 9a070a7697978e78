//go:build !linux

package tracefs

import "errors"

// Open fails: only Linux has tracepoints.
func Open() (*FS, error) { return nil, errors.New("tracepoints need Linux") }
