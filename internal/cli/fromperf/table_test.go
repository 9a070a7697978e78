package fromperf_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"hotbee/internal/cli"
	"hotbee/internal/cli/fromperf"
	"hotbee/internal/testkit"
)

var (
	quotedLine = regexp.MustCompile(`'(hotbee|perf) ([a-z-]+)([^']*)'`)
	namedFlag  = regexp.MustCompile(`(?:^| )(--[a-z-]+|-[a-zA-Z])\b`)
)

func find(name string) *cobra.Command {
	root := cli.Tree()
	for _, cmd := range append(root.Commands(), root) {
		if cmd.Name() == name {
			cmd.InitDefaultHelpFlag()
			return cmd
		}
	}
	return nil
}

func checkNamedFlags(t *testing.T, command, text string) {
	t.Helper()
	cmd := find(command)
	if cmd == nil {
		t.Errorf("hotbee has no command %s, for %q", command, text)
		return
	}
	for _, match := range namedFlag.FindAllStringSubmatch(text, -1) {
		name, isLong := strings.CutPrefix(match[1], "--")
		if isLong && cmd.Flags().Lookup(name) == nil || !isLong && cmd.Flags().ShorthandLookup(name[1:]) == nil {
			t.Errorf("%s has no %s, for %q", command, match[1], text)
		}
	}
}

func TestAdviceNamesOnlyWhatExists(t *testing.T) {
	testkit.NeedLinux(t)
	for command, advice := range fromperf.AllAdvice {
		for _, line := range quotedLine.FindAllStringSubmatch(advice, -1) {
			if line[1] == "hotbee" {
				checkNamedFlags(t, line[2], line[3])
			}
		}
		checkNamedFlags(t, command, quotedLine.ReplaceAllString(advice, ""))
	}
}
