// Package run loads programs from source, feeds them packets, times them and records where the time goes.
package run

import (
	"time"

	"hotbee/internal/compile/clang"
	"hotbee/internal/profile"
	"hotbee/internal/workflow/record"
)

// Options describe a run. The zero value of each field but Files is its default.
type Options struct {
	// Files are C sources or objects.
	// Programs has no name, one for all files, one for each file, or several for one file.
	Files, Programs []string
	Compiler        clang.Options
	Globals         []string // NAME=VALUE
	MapFiles        []string

	// Capture is a pcap or pcapng file, and Data a file with one packet. Either may be "-" for standard input.
	Capture, Data string
	// Context has a file of raw bytes, and assignments such as mark=7.
	Context []string

	// Duration is for each version.
	Duration time.Duration
	// Record is the start of the recording's options.
	// Its target and programs are filled in, and its rate if it has none.
	Record record.Options
	// Notify gets what the user should know at once, and Progress the compiler's own output and news of a watch.
	// Both must be set.
	Notify   func(profile.Notice)
	Progress func(message string)
}

// DefaultDuration leaves time to compile and report within three seconds.
const DefaultDuration = 1500 * time.Millisecond
