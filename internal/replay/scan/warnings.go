package scan

import (
	"fmt"
	"slices"
	"strings"

	"hotbee/internal/base/wording"
	"hotbee/internal/format/perfdata"
	"hotbee/internal/replay/records"
)

// describe words everything that a reader of the recording must know, worst first.
func (s *scanner) describe(programProblems []error) []string {
	warnings := slices.Concat(s.describeDamage(programProblems), s.describeLosses())
	for _, note := range s.notes {
		if !slices.Contains(warnings, note) && len(warnings) < records.MaxWarnings {
			warnings = append(warnings, note)
		}
	}
	if s.newerFormat > 0 {
		newer := wording.Counted(s.newerFormat, "hotbee record is", "hotbee records are")
		warnings = append(warnings, newer+" in a newer format and skipped; upgrade hotbee to read the recording whole")
	}
	if s.file.SamplesHave(perfdata.SampleAux) {
		warnings = append(warnings,
			"the pieces of hardware trace inside samples (--aux-sample) are not decoded; the samples themselves are read")
	}
	if skipped := s.skipped(); skipped != "" {
		warnings = append(warnings, "skipped what is newer than this hotbee: "+skipped)
	}
	return warnings
}

func (s *scanner) describeDamage(programProblems []error) (warnings []string) {
	for _, damage := range s.file.Damage {
		warnings = append(warnings, damage.Error())
	}
	if s.unfinished() && (s.file.Unfinished || len(s.file.Damage) == 0) {
		warnings = append(warnings,
			"the recording is unfinished: its recorder was killed or is still running, so its last moments may be missing")
	}
	warnings = append(warnings, s.malformed.Warnings()...)
	if len(programProblems) > 0 {
		pieces := wording.Counted(len(programProblems), "piece of BPF data is", "pieces of BPF data are")
		warnings = append(warnings, fmt.Sprintf("%s damaged and not used, first %v", pieces, programProblems[0]))
	}
	return warnings
}

func (s *scanner) describeLosses() (warnings []string) {
	losses := s.Losses
	if losses.Samples > 0 {
		samples := wording.Counted(losses.Samples, "sample was", "samples were")
		percent := 100 * float64(losses.Samples) / (float64(losses.Samples) + float64(s.samples))
		warnings = append(warnings, fmt.Sprintf(
			"%s lost (%.1f%%) because the recorder fell behind; record with a larger -m or a lower -F", samples, percent))
	}
	if losses.Throttles > 0 {
		times := wording.Counted(losses.Throttles, "time", "times")
		warnings = append(warnings,
			"the kernel throttled sampling "+times+", so some time went unsampled; record with a lower -F")
	}
	if losses.Programs > 0 {
		programs := wording.Counted(losses.Programs, "BPF program", "BPF programs")
		warnings = append(warnings,
			"the code of "+programs+" is not in the recording, so there is a name but no source or instructions")
	}
	if losses.ProgramEvents > 0 {
		events := wording.Counted(losses.ProgramEvents, "load or unload", "loads or unloads")
		warnings = append(warnings, events+" of BPF programs went unseen, so some programs may be missing altogether")
	}
	return warnings
}

func (s *scanner) skipped() string {
	var unknown uint64
	for kind, count := range s.Counts {
		// simpleperf numbers its own records from here, and they hold no samples.
		const vendorRecords perfdata.RecordType = 1 << 15
		if !kind.Known() && kind < vendorRecords {
			unknown += count
		}
	}
	var parts []string
	add := func(count uint64, one, many string) {
		if count > 0 {
			parts = append(parts, wording.Counted(count, one, many))
		}
	}
	add(unknown+uint64(s.newerAnnexes), "record", "records")
	add(uint64(s.file.NewerFeatures), "header feature", "header features")
	add(uint64(s.file.NewerAttrs), "event's last attributes", "events' last attributes")
	return strings.Join(parts, ", ")
}
