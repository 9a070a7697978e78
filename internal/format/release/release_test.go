package release

import (
	"runtime/debug"
	"testing"
)

func TestBuildNamesItsCommit(t *testing.T) {
	fromGo := &debug.BuildInfo{
		Main: debug.Module{Version: "v1.1.0+dirty"},
		Settings: []debug.BuildSetting{
			{Key: "vcs.revision", Value: "fedcba9876543210"},
			{Key: "vcs.modified", Value: "true"},
		},
	}
	for _, c := range []struct {
		stamp string
		info  *debug.BuildInfo
		want  string
	}{
		{"1.2.0,0123456789abcdef", fromGo, "hotbee 1.2.0 (commit 0123456789ab)"},
		{"1.2.0,0123456789abcdef,modified", fromGo, "hotbee 1.2.0 (commit 0123456789ab, modified)"},
		{"", fromGo, "hotbee 1.1.0 (commit fedcba987654, modified)"},
		{"", &debug.BuildInfo{Main: debug.Module{Version: "(devel)"}}, "hotbee devel (commit unknown)"},
	} {
		if got := describe(c.stamp, c.info).String(); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
