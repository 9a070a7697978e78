package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

const referenceHead = `# Commands

<!-- Written by 'make docs' from the commands' help. -->

Results go to stdout and messages to stderr. The exit status is 0, 1 for a failure, 2 for wrong usage and 3 for a
failed threshold; ` + "`record` and `stat`" + ` pass on their workload's.

| Command | Job |
| --- | --- |
`

func reference(root *cobra.Command) string {
	var page strings.Builder
	page.WriteString(referenceHead)
	commands := documented(root)[1:]
	for _, cmd := range commands {
		if cmd.Parent() == root {
			fmt.Fprintf(&page, "| [`%s`](#%s) | %s |\n", cmd.Name(), pageName(cmd), cmd.Short)
		}
	}
	for _, cmd := range commands {
		fmt.Fprintf(&page, "\n## %s\n\n%s.\n\n```\n%s\n", cmd.CommandPath(), cmd.Short, synopsis(cmd))
		// Help is laid out for a terminal, so it stays in a fixed-width block.
		flags := cmd.LocalFlags().FlagUsages() + cmd.InheritedFlags().FlagUsages()
		for _, part := range []string{cmd.Example, cmd.Long, flags} {
			if part != "" {
				fmt.Fprintf(&page, "\n%s\n", strings.TrimRight(part, "\n"))
			}
		}
		page.WriteString("```\n")
	}
	return page.String()
}

func pageName(cmd *cobra.Command) string { return strings.ReplaceAll(cmd.CommandPath(), " ", "-") }
