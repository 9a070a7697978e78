package sentence

import (
	"fmt"

	"hotbee/internal/profile"
)

func ofHints(n *profile.Notice) string {
	switch n.Kind {
	case profile.NoFramePointers:
		return fmt.Sprintf("%d%% of the samples lack their callers, since %s has no frame pointers; "+
			"record with --call-graph dwarf", int(n.Percent), name(n, 0))
	case profile.UnnamedJava:
		return fmt.Sprintf("%d%% of the samples are in Java code without names; start java with "+
			"-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer, "+
			"or while it still runs, use 'jcmd PID Compiler.perfmap'", int(n.Percent))
	case profile.UnnamedNode:
		return fmt.Sprintf("%d%% of the samples are in JavaScript without names; start node with --perf-prof",
			int(n.Percent))
	}
	return ""
}
