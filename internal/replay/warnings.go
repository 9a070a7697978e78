package replay

import (
	"fmt"
	"slices"
	"strings"

	"hotbee/internal/format/perfdata"
)

// describe words everything that a reader of the recording must know, worst first.
func (s *scanner) describe(programProblems []error) []string {
	var warnings []string
	add := func(when bool, format string, count uint64, one, many string) {
		if when {
			warnings = append(warnings, fmt.Sprintf(format, counted(count, one, many)))
		}
	}
	for _, damage := range s.File.Damage {
		warnings = append(warnings, damage.Error())
	}
	if s.unfinished() && (s.File.Unfinished || len(s.File.Damage) == 0) {
		warnings = append(warnings, "the recording is unfinished: its recorder was killed or is still running, so its last moments may be missing")
	}
	warnings = append(warnings, s.malformed.warnings()...)
	if len(programProblems) > 0 {
		warnings = append(warnings, fmt.Sprintf("%s damaged and not used, first %v",
			counted(len(programProblems), "piece of BPF data is", "pieces of BPF data are"), programProblems[0]))
	}

	losses := s.losses
	share := 100 * float64(losses.Samples) / (float64(losses.Samples) + float64(s.samples))
	add(losses.Samples > 0, "%s lost "+fmt.Sprintf("(%.1f%%%%)", share)+" because the recorder fell behind; record with a larger -m or a lower -F",
		losses.Samples, "sample was", "samples were")
	add(losses.Throttles > 0, "the kernel throttled sampling %s, so some time went unsampled; record with a lower -F",
		losses.Throttles, "time", "times")
	add(losses.Programs > 0, "the code of %s is not in the recording, so there is a name but no source or instructions",
		uint64(losses.Programs), "BPF program", "BPF programs")
	add(losses.ProgramEvents > 0, "%s of BPF programs went unseen, so some programs may be missing altogether",
		losses.ProgramEvents, "load or unload", "loads or unloads")
	for _, note := range s.notes {
		if !slices.Contains(warnings, note) && len(warnings) < maxWarnings {
			warnings = append(warnings, note)
		}
	}
	add(s.newerFormat > 0, "%s in a newer format and skipped; upgrade hotbee to read the recording whole",
		uint64(s.newerFormat), "hotbee record is", "hotbee records are")
	if s.samplesHave(perfdata.SampleAux) {
		warnings = append(warnings, "the pieces of hardware trace inside samples (--aux-sample) are not decoded; the samples themselves are read")
	}
	if skipped := s.skipped(); skipped != "" {
		warnings = append(warnings, "skipped what is newer than this hotbee: "+skipped)
	}
	return warnings
}

// passWarnings adds to opening's warnings what a pass over the samples found.
func (r *Recording) passWarnings(malformed *faults) []string {
	return slices.Concat(r.warnings, malformed.warnings(), r.symbols.warnings(), r.copies.warnings())
}

const maxWarnings = 50

func (s *scanner) skipped() string {
	var records uint64
	for kind, count := range s.Counts {
		// simpleperf numbers its own records from here, and they hold no samples.
		const vendorRecords perfdata.RecordType = 1 << 15
		if !kind.Known() && kind < vendorRecords {
			records += count
		}
	}
	var parts []string
	add := func(count uint64, one, many string) {
		if count > 0 {
			parts = append(parts, counted(count, one, many))
		}
	}
	add(records+uint64(s.newerAnnexes), "record", "records")
	add(uint64(s.File.NewerFeatures), "header feature", "header features")
	add(uint64(s.File.NewerAttrs), "event's last attributes", "events' last attributes")
	return strings.Join(parts, ", ")
}

func counted[N int | uint64](count N, one, many string) string {
	if count == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", count, many)
}
