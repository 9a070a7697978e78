package testkit

import (
	"flag"
	"os"

	_ "pgregory.net/rapid" // defines the flags set below
)

// In any test binary that imports testkit, rapid tries the same hundred cases
// on every run and leaves no files. To search further:
//
//	RAPID_SEED=0 RAPID_CHECKS=100000 go test ./internal/format/...
func init() {
	for _, setting := range []struct{ variable, flag, value string }{
		{"RAPID_SEED", "rapid.seed", "1"},
		{"RAPID_NOFAILFILE", "rapid.nofailfile", "true"},
		{"RAPID_SHRINKTIME", "rapid.shrinktime", "5s"},
	} {
		if os.Getenv(setting.variable) != "" {
			continue
		}
		if err := flag.Set(setting.flag, setting.value); err != nil {
			panic(err)
		}
	}
}
