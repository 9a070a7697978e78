package annotate

import (
	"sync"

	"hotbee/internal/profile"
)

// sourceFile is a path as one binary has it.
type sourceFile struct {
	object *profile.Object
	path   string
}

// FillSourceTexts gives the lines of a profile's user code their text, from the files that are as they were built.
func FillSourceTexts(p *profile.Profile, files Files) {
	texts := map[sourceFile][]string{}
	fill := func(f *profile.Function, line *profile.SourceLine) {
		key := sourceFile{f.Object, line.File}
		lines, known := texts[key]
		if !known {
			lines = FreshLines(files, f, line.File)
			texts[key] = lines
		}
		if 0 < line.Line && line.Line <= len(lines) {
			line.Text = lines[line.Line-1]
		}
	}
	for i := range p.Locations {
		location := &p.Locations[i]
		f := location.Function
		if f.Object.Kind != profile.KindUser || location.Source.Line == 0 {
			continue
		}
		fill(f, &location.Source)
		for call := range location.Inlined {
			fill(f, &location.Inlined[call].Caller)
		}
	}
}

// WorthLines returns a test, for any goroutine, of whether a user function's addresses could tell more than its name
// does: calls that were inlined there, or lines of a file that is at hand.
func (d Disk) WorthLines() func(*profile.Function) bool {
	var mutex sync.Mutex
	isAtHand := map[sourceFile]bool{}
	return func(f *profile.Function) bool {
		binary, err := d.Open(f.Object)
		if err != nil {
			return false
		}
		if binary.HasDWARF() {
			return true
		}
		start, _ := binary.Source(f.Start)
		key := sourceFile{f.Object, start.File}
		mutex.Lock()
		defer mutex.Unlock()
		if _, isKnown := isAtHand[key]; !isKnown {
			isAtHand[key] = start.File != "" && FreshLines(d, f, start.File) != nil
		}
		return isAtHand[key]
	}
}

// FreshLines returns the lines of a file that a function was built from, or nil if it is missing or has changed.
func FreshLines(files Files, f *profile.Function, path string) []string {
	var binary Binary
	var err error
	if f.Object.Kind == profile.KindKernel {
		binary, err = files.Kernel(f)
	} else {
		binary, err = files.Binary(f.Object)
	}
	if err != nil {
		return nil
	}
	lines, stale, err := files.Source(binary, path)
	if stale || err != nil {
		return nil
	}
	return lines
}
