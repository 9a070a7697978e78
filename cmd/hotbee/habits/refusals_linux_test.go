// Package habits holds hotbee to what perf's users type, with both perfs as the reference.
package habits

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"hotbee/internal/cli"
	"hotbee/internal/testkit"
)

// helpLine is a flag in perf's help: its letter, its name, and the start of a value that it needs.
var helpLine = regexp.MustCompile(`(?m)^    (?:-(\w)(?:, |\b)|    )(?:--([\w-]+))?( <)?`)

type perfFlag struct {
	letter, name string
	needsValue   bool
}

func flagsOf(t *testing.T, perf testkit.Perf, command string) (flags []perfFlag) {
	t.Helper()
	help := testkit.Run(t, perf.Command(t, command, "-h"))
	for _, match := range helpLine.FindAllStringSubmatch(help.Stdout+help.Stderr, -1) {
		if match[1]+match[2] != "" {
			flags = append(flags, perfFlag{match[1], match[2], match[3] != ""})
		}
	}
	if len(flags) == 0 {
		t.Fatalf("found no flag in the help of %s:\n%s%s", command, help.Stdout, help.Stderr)
	}
	return flags
}

func wordsOf(t *testing.T, perf testkit.Perf, args ...string) []string {
	t.Helper()
	words := strings.Fields(testkit.Run(t, perf.Command(t, args...)).Stdout) // its status is not 0
	if len(words) == 0 {
		t.Fatalf("perf %s lists nothing", args)
	}
	return words
}

// sharedCommands are those that both have, by hotbee's definition.
func sharedCommands(t *testing.T, perf testkit.Perf) []*cobra.Command {
	t.Helper()
	names := wordsOf(t, perf, "--list-cmds")
	return slices.DeleteFunc(cli.Tree().Commands(), func(cmd *cobra.Command) bool {
		return !slices.Contains(names, cmd.Name())
	})
}

// checkRecognised ends the line with --help, twice since a flag may take one as its value. So nothing runs.
func checkRecognised(t *testing.T, args ...string) {
	t.Helper()
	result := testkit.Run(t, testkit.Command(t, append(args, "--help", "--help")...))
	isRefusal := result.Status == 2 && strings.Count(result.Stderr, "\n") == 1 && result.Stdout == ""
	// It must be known as itself, and not as the start of another flag.
	isKnown := regexp.MustCompile(`is not in hotbee|leave out|invalid argument`).MatchString(result.Stderr) &&
		regexp.MustCompile(args[len(args)-1]+`[',";]`).MatchString(result.Stderr)
	if result.Status != 0 && (!isRefusal || !isKnown) {
		t.Errorf("hotbee %s exits with %d: %s", strings.Join(args, " "), result.Status, result.Stderr)
	}
}

func TestEveryFlagOfPerfsIsRecognised(t *testing.T) {
	tried := map[[2]string]bool{}
	testkit.EachPerf(t, func(t *testing.T, perf testkit.Perf) {
		for _, cmd := range sharedCommands(t, perf) {
			for _, flag := range flagsOf(t, perf, cmd.Name()) {
				for _, word := range []string{"-" + flag.letter, "--" + flag.name} {
					if line := [2]string{cmd.Name(), word}; strings.Trim(word, "-") != "" && !tried[line] {
						tried[line] = true
						checkRecognised(t, line[:]...)
					}
				}
			}
		}
		for _, word := range wordsOf(t, perf, "--list-opts") {
			checkRecognised(t, word)
		}
	})
}

func TestEveryCommandOfPerfsIsRecognised(t *testing.T) {
	testkit.EachPerf(t, func(t *testing.T, perf testkit.Perf) {
		lines := [][]string{{"bench", "sched", "pipe"}}
		for _, command := range []string{"stat", "script"} {
			for _, word := range wordsOf(t, perf, command, "--list-cmds") {
				lines = append(lines, []string{command, word})
			}
		}
		for _, name := range wordsOf(t, perf, "--list-cmds") {
			if cmd, _, _ := cli.Tree().Find([]string{name}); !cmd.HasParent() && name != "help" {
				lines = append(lines, []string{name, "record", "-a"})
			}
		}
		refusal := regexp.MustCompile(`\Ahotbee: 'perf [^']+' is not in hotbee; .+\n\z`)
		for _, line := range lines {
			result := testkit.Run(t, testkit.Command(t, line...))
			if result.Status != 2 || !refusal.MatchString(result.Stderr) {
				t.Errorf("hotbee %s exits with %d: %s", line, result.Status, result.Stderr)
			}
		}
	})
}

// TestLettersMeanWhatTheyDoInPerf fails when a command takes one of perf's letters for something else.
func TestLettersMeanWhatTheyDoInPerf(t *testing.T) {
	known := []string{
		"stat -r", "script -d", "diff -o", "top -n", // docs/from-perf.md lists these
		"bench -r", // --runs for --repeat
	}
	testkit.EachPerf(t, func(t *testing.T, perf testkit.Perf) {
		for _, cmd := range sharedCommands(t, perf) {
			for _, theirs := range flagsOf(t, perf, cmd.Name()) {
				ours := cmd.Flags().ShorthandLookup(theirs.letter)
				if ours == nil || slices.Contains(known, cmd.Name()+" -"+theirs.letter) {
					continue
				}
				// Where perf needs a value, hotbee may have a default.
				if theirs.name != "" && ours.Name != theirs.name || ours.NoOptDefVal == "" && !theirs.needsValue {
					t.Errorf("%s -%s is --%s, but in perf %+v", cmd.Name(), theirs.letter, ours.Name, theirs)
				}
			}
		}
	})
}
