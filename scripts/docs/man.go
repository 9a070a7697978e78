package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func writeManPages(root *cobra.Command, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, cmd := range documented(root) {
		if err := os.WriteFile(filepath.Join(dir, pageName(cmd)+".1"), []byte(manPage(cmd)), 0o644); err != nil {
			return err
		}
	}
	return nil
}

var roffEscapes = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "\n.", "\n\\&.")

// roff keeps text from being read as requests, and flags and quotes fit for pasting.
func roff(text string) string { return roffEscapes.Replace("\n" + strings.TrimRight(text, "\n"))[1:] }

func manPage(cmd *cobra.Command) string {
	var page strings.Builder
	fmt.Fprintf(&page, ".TH %s 1 \"\" hotbee \"hotbee manual\"\n", roff(strings.ToUpper(pageName(cmd))))
	fmt.Fprintf(&page, ".SH NAME\n%s \\- %s\n", roff(pageName(cmd)), roff(cmd.Short))
	fmt.Fprintf(&page, ".SH SYNOPSIS\n%s\n", roff(synopsis(cmd)))
	fmt.Fprintf(&page, ".SH EXAMPLES\n.nf\n%s\n.fi\n", roff(cmd.Example))
	if cmd.Long != "" {
		page.WriteString(".SH DESCRIPTION\n")
		for paragraph := range strings.SplitSeq(cmd.Long, "\n\n") {
			layout := ".PP\n%s\n"
			if strings.Contains("\n"+paragraph, "\n ") { // a table or a list
				layout = ".PP\n.nf\n%s\n.fi\n"
			}
			fmt.Fprintf(&page, layout, roff(paragraph))
		}
	}
	if cmd.HasAvailableLocalFlags() || cmd.HasAvailableInheritedFlags() {
		page.WriteString(".SH OPTIONS\n")
		for _, flags := range []*pflag.FlagSet{cmd.LocalFlags(), cmd.InheritedFlags()} {
			flags.VisitAll(func(flag *pflag.Flag) { page.WriteString(manOption(flag)) })
		}
	}
	if cmd.HasAvailableSubCommands() {
		page.WriteString(".SH COMMANDS\n")
		for _, sub := range documented(cmd)[1:] {
			fmt.Fprintf(&page, ".TP\n.BR %s (1)\n%s\n", roff(pageName(sub)), roff(sub.Short))
		}
	}
	if cmd.HasParent() {
		fmt.Fprintf(&page, ".SH SEE ALSO\n.BR %s (1)\n", roff(pageName(cmd.Parent())))
	}
	return page.String()
}

// manOption splits pflag's own line for a flag, so that it reads as in --help.
func manOption(flag *pflag.Flag) string {
	if flag.Hidden {
		return ""
	}
	alone := pflag.NewFlagSet("", pflag.ContinueOnError)
	alone.AddFlag(flag)
	spelling, meaning, _ := strings.Cut(strings.TrimSpace(alone.FlagUsages()), "  ")
	return fmt.Sprintf(".TP\n\\fB%s\\fP\n%s\n", roff(spelling), roff(strings.Join(strings.Fields(meaning), " ")))
}
