package text

import (
	"fmt"
	"io"
	"strings"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/replay"
	"hotbee/internal/view/term"
)

// EventListOptions say what is shown of each event beyond its name. Groups goes with none of the others.
type EventListOptions struct {
	Rates, Attrs, Fields, Groups bool
}

// EventList prints a recording's events as perf evlist does.
func EventList(w io.Writer, r *replay.Recording, options EventListOptions) error {
	var out strings.Builder
	events := r.File.Events
	for i := 0; i < len(events); i++ {
		line := events[i].Name
		if group, ok := groupLedBy(r.File, i); ok && options.Groups {
			line = spellGroup(group, events[i:][:group.Length])
			i += int(group.Length) - 1
		} else if details := eventDetails(r, i, options); len(details) > 0 {
			line += ": " + strings.Join(details, ", ")
		}
		out.WriteString(term.Clean(line) + "\n")
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// groupLedBy passes over a group that claims more events than the file has.
func groupLedBy(file *perfdata.File, leader int) (perfdata.Group, bool) {
	for _, group := range file.Header.Groups {
		fits := group.Length > 1 && int64(group.Length) <= int64(len(file.Events)-leader)
		if int64(group.Leader) == int64(leader) && fits {
			return group, true
		}
	}
	return perfdata.Group{}, false
}

func spellGroup(group perfdata.Group, members []perfdata.Event) string {
	var names []string
	for _, member := range members {
		names = append(names, member.Name)
	}
	return strings.TrimPrefix(group.Name, "{anon_group}") + "{" + strings.Join(names, ",") + "}"
}

func eventDetails(r *replay.Recording, index int, options EventListOptions) (details []string) {
	attr := &r.File.Events[index].Attr
	if options.Attrs {
		details = attr.Settings()
	} else if options.Rates {
		details = []string{fmt.Sprintf("%s=%d", rateName(attr), attr.SamplePeriod)}
	}
	if !options.Fields {
		return details
	}
	if attr.Type != perfdata.PMUTracepoint {
		return append(details, "(not a tracepoint)")
	}
	format := r.Format(index)
	if format == nil || len(format.OwnFields()) == 0 {
		return append(details, "(no trace field)")
	}
	var names []string
	for _, field := range format.OwnFields() {
		names = append(names, field.Name)
	}
	return append(details, "trace_fields: "+strings.Join(names, ","))
}

func rateName(attr *perfdata.Attr) string {
	if attr.Has(perfdata.FlagFreq) {
		return "sample_freq"
	}
	return "sample_period"
}

// BuildIDs prints binaries as perf buildid-list does.
func BuildIDs(w io.Writer, ids []perfdata.BuildID) error {
	var out strings.Builder
	for _, id := range ids {
		fmt.Fprintf(&out, "%-40x %s\n", id.ID, term.Clean(id.Path))
	}
	_, err := io.WriteString(w, out.String())
	return err
}
