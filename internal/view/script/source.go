package script

import (
	"fmt"

	"hotbee/internal/analysis/annotate"
	"hotbee/internal/profile"
	"hotbee/internal/replay"
	"hotbee/internal/view/term"
)

// sourceTexts reads each source file once.
type sourceTexts struct {
	files annotate.Files
	lines map[string][]string
}

func newSourceTexts(files annotate.Files) *sourceTexts {
	return &sourceTexts{files: files, lines: map[string][]string{}}
}

// withText returns a frame's line, with its text if that is at hand.
func (s *sourceTexts) withText(frame *replay.Frame) profile.SourceLine {
	line := frame.Source
	if frame.Function.Load != nil {
		return line
	}
	lines, known := s.lines[line.File]
	if !known {
		lines = annotate.FreshLines(s.files, frame.Function, line.File)
		s.lines[line.File] = lines
	}
	if line.Line > 0 && line.Line <= len(lines) {
		line.Text = lines[line.Line-1]
	}
	return line
}

// appendSourceCode prints the text of a frame's line, unless it is the one that was last printed for the thread.
func (p *printer) appendSourceCode(out []byte, tid int32, frame *replay.Frame, fields Fields) []byte {
	if fields&SourceCode == 0 || frame.Source.Line == 0 {
		return out
	}
	line := p.sources.withText(frame)
	if line == p.lastLine[tid] {
		return out
	}
	p.lastLine[tid] = line
	if line.Text == "" {
		return out
	}
	return fmt.Appendf(out, "|%-8d %s\n", line.Line, term.CleanSource(line.Text))
}

// place spells a line as file.c:57, or with the whole path. It is "" if unknown.
func (p *printer) place(source *profile.SourceLine) string {
	if p.options.FullPaths && source.File != "" {
		return fmt.Sprint(source.File, ":", source.Line)
	}
	return source.String()
}
