package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"hotbee/internal/cli"
	"hotbee/internal/testkit"
)

func TestEveryHelpOpensWithExamples(t *testing.T) {
	var visit func(cmd *cobra.Command)
	visit = func(cmd *cobra.Command) {
		words := strings.Fields(cmd.CommandPath())[1:]
		help := testkit.RunHotbee(t, append(words, "--help")...).Stdout
		opening := regexp.MustCompile(`\A.+\n\nExamples:\n(.+\n)*?.*` + regexp.QuoteMeta(cmd.CommandPath()))
		if !opening.MatchString(help) {
			t.Errorf("the help of %s does not open with a summary and an example of it:\n%s", cmd.CommandPath(), help)
		}
		for _, sub := range cmd.Commands() {
			if !sub.Hidden {
				visit(sub)
			}
		}
	}
	visit(cli.Tree())
}
