// Package fromperf answers the flags and subcommands of perf that hotbee lacks, in one line that says what to use.
//
// Its tables are consulted only after hotbee has failed to recognise a word, so a flag that a command gains takes
// effect without a change here.
package fromperf

import (
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// refusal is the advice for some words of some commands. Both are lists with spaces between.
type refusal struct{ commands, words, advice string }

func (r refusal) isFor(command string) bool {
	return slices.Contains(strings.Fields(r.commands), command)
}

func adviceFor(command, word string) (string, bool) {
	for _, r := range refusals {
		if r.isFor(command) && slices.Contains(strings.Fields(r.words), word) {
			return r.advice, true
		}
	}
	return "", false
}

// refuse is nil for a word that the table lacks.
func refuse(command, word string) error {
	advice, ok := adviceFor(command, word)
	if !ok {
		return nil
	}
	return lacks(command, word, advice)
}

func lacks(command, word, advice string) error {
	line := strings.Replace("perf "+command+" "+word, " "+root, "", 1)
	return fmt.Errorf("'%s' is not in hotbee; %s", line, advice)
}

// nameOf is how the tables name a command.
func nameOf(cmd *cobra.Command) string {
	return strings.TrimPrefix(cmd.CommandPath(), root+" ")
}

// RefuseCommand is for a name that is none of hotbee's commands. It is nil if it is none of perf's either.
func RefuseCommand(name string) error { return refuse(root, name) }

// ExplainFlagError replaces the flag parser's error where a habit from perf is its cause.
func ExplainFlagError(cmd *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		if refusal := refuseFlag(cmd, unknown); refusal != nil {
			return refusal
		}
	}
	var misused *pflag.Flag
	if bare, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		misused = bare.GetFlag()
	} else if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		misused = invalid.GetFlag()
	}
	for _, c := range clashes {
		if misused != nil && c.command == nameOf(cmd) && c.letter == misused.Shorthand {
			return fmt.Errorf("%w; %s", err, c.difference)
		}
	}
	return err
}

func refuseFlag(cmd *cobra.Command, unknown *pflag.NotExistError) error {
	command, name := nameOf(cmd), unknown.GetSpecifiedName()
	if unknown.GetSpecifiedShortnames() != "" {
		return refuse(command, "-"+name)
	}
	if err := refuse(command, "--"+name); err != nil {
		return err
	}
	// perf also takes the opposite of each flag, and any abbreviation that is clear.
	opposite, isNegated := strings.CutPrefix(name, "no-")
	if !isNegated {
		opposite = "no-" + name
	}
	if advice, ok := adviceFor(command, "--"+opposite); ok {
		return lacks(command, "--"+name, advice)
	}
	if cmd.Flags().Lookup(opposite) != nil {
		return fmt.Errorf("there is no --%s; leave out --%s instead", name, opposite)
	}
	return refuseAbbreviation(cmd, "--"+name)
}

func refuseAbbreviation(cmd *cobra.Command, start string) error {
	var whole []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden && strings.HasPrefix("--"+flag.Name, start) {
			whole = append(whole, "--"+flag.Name)
		}
	})
	if len(whole) > 0 {
		return fmt.Errorf("flags cannot be shortened to %s; write %s", start, strings.Join(whole, " or "))
	}
	for _, r := range refusals {
		for word := range strings.FieldsSeq(r.words) {
			if r.isFor(nameOf(cmd)) && strings.HasPrefix(word, start) {
				return lacks(nameOf(cmd), word, r.advice)
			}
		}
	}
	return nil
}

// CheckArguments refuses a subcommand of perf's, such as 'stat record', that would pass for a workload.
// A program of that name, or any word after --, is left to run.
func CheckArguments(cmd *cobra.Command, args []string) error {
	if len(args) == 0 || cmd.ArgsLenAtDash() == 0 || !cmd.HasParent() {
		return nil
	}
	refusal := refuse(nameOf(cmd), args[0])
	if refusal == nil {
		return nil
	}
	if _, err := exec.LookPath(args[0]); err == nil {
		return nil
	}
	return refusal
}

// ExplainArguments replaces an error of usage where the first argument is a subcommand of perf's.
func ExplainArguments(cmd *cobra.Command, err error) error {
	if refusal := CheckArguments(cmd, cmd.Flags().Args()); refusal != nil {
		return refusal
	}
	return err
}

// clash is a letter that has another meaning than in perf.
type clash struct {
	command, letter string
	// perfsValue matches the values that are more likely meant as perf takes them. It may be nil.
	perfsValue *regexp.Regexp
	difference string
}

// Doubts warns of each letter that hotbee has accepted, but that was probably given with perf's meaning.
func Doubts(cmd *cobra.Command) (doubts []string) {
	for _, c := range clashes {
		if c.command != nameOf(cmd) || c.perfsValue == nil {
			continue
		}
		if flag := cmd.Flags().ShorthandLookup(c.letter); flag.Changed && c.perfsValue.MatchString(flag.Value.String()) {
			doubts = append(doubts, c.difference)
		}
	}
	return doubts
}
