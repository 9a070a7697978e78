package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/base/spelling"
	"hotbee/internal/profile"
	"hotbee/internal/replay"
	"hotbee/internal/view/folded"
	"hotbee/internal/view/otlp"
	"hotbee/internal/view/pprof"
	"hotbee/internal/view/term"
	"hotbee/internal/view/text"
)

// exportFormat is one thing that a recording can become.
type exportFormat struct {
	name       string
	extensions []string
	binary     bool
	// hasAllEvents says that it holds the profile's other events beside the account's.
	hasAllEvents bool
	// hasTotals says that it shows what a function costs with its callees, which a filter must then keep.
	hasTotals bool
	// refine adds to a query for stacks what the format needs.
	refine func(*replay.Query)
	// exactIn, if set, picks the only user functions whose addresses the format needs.
	exactIn func(*cost.Account) func(*profile.Function) bool
	write   func(io.Writer, *exportJob) error
}

// exportJob is what a format is given.
type exportJob struct {
	set     *replay.Set
	account *cost.Account
	flags   *exportFlags
	// exactIn is the query's.
	exactIn func(*profile.Function) bool
}

var exportFormats = []exportFormat{htmlFormat, {
	name: "pprof", extensions: []string{".pb.gz", ".pprof", ".pgo", ".pprof.gz", ".prof", ".pb"}, binary: true,
	refine: func(q *replay.Query) { q.UserLines = true },
	write:  func(w io.Writer, job *exportJob) error { return pprof.Write(w, job.account) },
}, {
	name: "folded", extensions: []string{".folded", ".collapsed", ".txt"},
	refine: func(q *replay.Query) {
		q.WholeFunctions = true
		q.OnlyNames = true
	},
	write: func(w io.Writer, job *exportJob) error {
		return folded.Write(w, job.account)
	},
}, {
	name: "otlp", extensions: []string{".otlp"}, binary: true,
	refine: func(q *replay.Query) { q.UserLines = true },
	write: func(w io.Writer, job *exportJob) error {
		data, err := otlp.Encode(job.account)
		if err != nil {
			return err
		}
		_, err = w.Write(data)
		return err
	},
}, trimmedFormat}

type exportFlags struct {
	input          inputFlags
	selection      selectionFlags
	inline         inlineFlags
	event          eventFlags
	output, format string
}

func newExportCommand(a *app) *cobra.Command {
	var f exportFlags
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Write a recording as an HTML report, or for other tools",
		Example: `  hotbee export -o profile.html             one page that works offline
  hotbee export -o profile.pb.gz            for go tool pprof
  hotbee export -o shared.data              the recording, without the BPF programs that have no samples
  hotbee export --format folded | flamegraph.pl > flame.svg`,
		Long: "The format follows --format, or else the file's extension:\n" + describeFormats(),
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(a, cmd) },
	}
	f.input.register(cmd)
	f.selection.register(cmd)
	f.inline.register(cmd, "the default, except for user code in html and folded without dwarf stacks")
	flags := cmd.Flags()
	flags.StringVarP(&f.output, "output", "o", "-", "write to this `file`")
	declareFiles(cmd, writesResult, "output")
	flags.StringVar(&f.format, "format", "", "the `format`: "+strings.Join(formatNames(), ", "))
	f.event.register(cmd, "export", "all for html, or else the first that has samples")
	return cmd
}

func formatNames() (names []string) {
	for _, format := range exportFormats {
		names = append(names, format.name)
	}
	return names
}

func describeFormats() (text string) {
	for _, format := range exportFormats {
		text += fmt.Sprintf("  %-10s %s\n", format.name, strings.Join(format.extensions, " "))
	}
	return text
}

// asksFor reports whether --format, or else the output's extension, names a format.
func (f *exportFlags) asksFor(format exportFormat) bool {
	if f.format != "" {
		return format.name == f.format
	}
	return slices.ContainsFunc(format.extensions, func(extension string) bool {
		return strings.HasSuffix(strings.ToLower(f.output), extension)
	})
}

func (f *exportFlags) chooseFormat(a *app) (exportFormat, error) {
	at := slices.IndexFunc(exportFormats, f.asksFor)
	choices := "--format is one of " + strings.Join(formatNames(), ", ")
	switch {
	case at < 0 && f.format != "":
		hint := cmp.Or(spelling.Hint(f.format, formatNames()), "; "+choices)
		return exportFormat{}, fmt.Errorf("unknown format %q%s", f.format, hint)
	case at < 0:
		return exportFormat{}, errors.New("name a file such as -o profile.html, or a format: " + choices)
	case isStdout(f.output) && exportFormats[at].binary && term.IsTerminal(a.stdout):
		return exportFormat{}, fmt.Errorf("%s is not text; name a file with -o", exportFormats[at].name)
	}
	return exportFormats[at], nil
}

func (f *exportFlags) run(a *app, cmd *cobra.Command) error {
	format, err := f.chooseFormat(a)
	if err != nil {
		return usageError(err)
	}
	if format.name == trimmedFormat.name {
		return f.exportTrimmed(a, cmd)
	}
	set, err := f.input.open(a, &f.selection)
	if err != nil {
		return err
	}
	defer set.Close()
	return f.export(a, set, format)
}

func (f *exportFlags) export(a *app, set *replay.Set, format exportFormat) error {
	query, err := f.selection.query()
	if err != nil {
		return err
	}
	query.Stacks = true
	query.UserLines = f.inline.wanted(set.First.CopiesStacks())
	format.refine(&query)
	query.ExactIn = f.glance(set, query, format)
	account, err := f.account(set, query, format)
	if err != nil {
		return err
	}
	p, event := account.Profile, account.Event
	job := &exportJob{set: set, account: account, flags: f, exactIn: query.ExactIn}
	if err := a.writeOutput(f.output, func(w io.Writer) error { return format.write(w, job) }); err != nil {
		return err
	}
	a.warn(p.Warnings)
	if f.output != "-" {
		written := text.AmountOf(&event, account.Weight)
		if others := len(p.SampledEvents()) - 1; others > 0 && format.hasAllEvents {
			written += " and " + term.Plural(others, "more event")
		}
		a.note("wrote " + written + " to " + term.Clean(f.output))
	}
	return nil
}

func (f *exportFlags) account(set *replay.Set, query replay.Query, format exportFormat) (*cost.Account, error) {
	p, _, err := f.selection.profile(set, query, f.inline)
	if err != nil {
		return nil, err
	}
	p, err = f.event.apply(p)
	if err != nil {
		return nil, err
	}
	filter := f.selection.filter
	filter.WithCallees = format.hasTotals
	return cost.New(p, p.MainEvent(), filter), nil
}

// glance reads some of a long recording, to learn where the format needs exact addresses. That takes less than it
// saves. It leaves errors to the full reading.
func (f *exportFlags) glance(set *replay.Set, query replay.Query, format exportFormat) func(*profile.Function) bool {
	if format.exactIn == nil || !allowsGlance(set, query, &f.selection.filter) {
		return nil
	}
	query = glanceOf(query)
	query.AboutSamples = longRecording
	query.Buckets = 0
	query.Threads = f.selection.filter.ChoosesThreads()
	account, err := f.account(set, query, format)
	// Too few of the chosen samples would tell nothing.
	if err != nil || account.Weight.Count < longRecording/10 {
		return nil
	}
	return format.exactIn(account)
}
