package testkit

import (
	"os"
	"runtime/debug"
	"slices"
)

// coverVariable names a folder. If it is set, the hotbee binary leaves its coverage there.
// GOCOVERDIR would not do, since 'go test -cover' sets that for itself.
const coverVariable = "HOTBEE_COVERDIR"

// HasRaceDetector reports whether the test was built with -race. The hotbee binary then is too.
func HasRaceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// instrumentation returns the flags that the hotbee binary is built with.
func instrumentation() []string {
	var flags []string
	if HasRaceDetector() {
		flags = append(flags, "-race")
	}
	if os.Getenv(coverVariable) != "" {
		flags = append(flags, "-cover")
	}
	return flags
}

// HotbeeEnv returns the variables that an instrumented hotbee binary needs. Command sets them.
func HotbeeEnv() []string {
	var env []string
	if HasRaceDetector() {
		env = append(env, "GORACE=atexit_sleep_ms=0") // or else each command takes a second more
	}
	if dir := os.Getenv(coverVariable); dir != "" {
		env = append(env, "GOCOVERDIR="+dir)
	}
	return env
}
