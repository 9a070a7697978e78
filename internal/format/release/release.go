// Package release says which build of hotbee this is.
package release

import (
	"cmp"
	"runtime/debug"
	"strings"
)

// stamp is "VERSION,COMMIT" or "VERSION,COMMIT,modified", from scripts/version.sh through the linker.
var stamp string

// Build names the source that this binary was made from.
type Build struct {
	Version  string
	Commit   string // "" if the build was not told
	Modified bool   // the source had changes that were not committed
}

// Current returns what make stamped, or else what the go command did.
func Current() Build {
	info, _ := debug.ReadBuildInfo()
	return describe(stamp, cmp.Or(info, &debug.BuildInfo{}))
}

func describe(stamp string, info *debug.BuildInfo) Build {
	if version, rest, ok := strings.Cut(stamp, ","); ok {
		commit, modified := strings.CutSuffix(rest, ",modified")
		return Build{version, commit, modified}
	}
	build := Build{Version: "devel"}
	if version, ok := strings.CutPrefix(info.Main.Version, "v"); ok {
		build.Version = strings.TrimSuffix(version, "+dirty")
	}
	for _, setting := range info.Settings {
		switch setting.Key {
		case "vcs.revision":
			build.Commit = setting.Value
		case "vcs.modified":
			build.Modified = setting.Value == "true"
		}
	}
	return build
}

// String is one line, such as "hotbee 1.2.0 (commit 0123456789ab)".
func (b Build) String() string {
	commit := cmp.Or(b.Commit[:min(len(b.Commit), 12)], "unknown")
	if b.Modified {
		commit += ", modified"
	}
	return "hotbee " + b.Version + " (commit " + commit + ")"
}
