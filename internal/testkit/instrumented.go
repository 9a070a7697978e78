package testkit

import (
	"flag"
	"os"
	"runtime/debug"
	"slices"
)

// This is a flag because sudo drops variables.
var coverDir = flag.String("hotbee.coverdir", "", "build hotbee with -cover, and collect its coverage in this `folder`")

// hasRaceDetector reports whether the test was built with -race. The hotbee binary then is too.
func hasRaceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// instrumentation returns the flags that the hotbee binary is built with.
func instrumentation() []string {
	var flags []string
	if hasRaceDetector() {
		flags = append(flags, "-race")
	}
	if *coverDir != "" {
		flags = append(flags, "-cover")
	}
	return flags
}

// HotbeeEnv returns the variables that hotbee gets in tests, for its instruments and to keep it from the user's
// caches and servers. Command sets them.
func HotbeeEnv() []string {
	env := []string{"PERF_BUILDID_DIR=" + os.DevNull, "DEBUGINFOD_URLS="}
	if hasRaceDetector() {
		env = append(env, "GORACE=atexit_sleep_ms=0") // or else each command takes a second more
	}
	if *coverDir != "" {
		env = append(env, "GOCOVERDIR="+*coverDir)
	}
	return env
}
