package annex

// Source is what a program's object file adds to the program's line records.
type Source struct {
	ProgramID uint32 `annex:"1"`
	// Object numbers the object files of a recording. Only the first Source of each has its Files.
	Object uint32       `annex:"2"`
	Files  []SourceFile `annex:"3"`
	Lines  []InlinedAt  `annex:"4"`
}

// SourceFile is the text of a file that agrees with every line record that names it.
type SourceFile struct {
	Path string `annex:"1"` // as in the line records
	Text string `annex:"2"`
}

// InlinedAt lists the inlined calls that the code of one line record is inside, innermost first.
type InlinedAt struct {
	Insn  uint32        `annex:"1"` // the record's index in the translated instructions
	Calls []InlinedCall `annex:"2"`
}

// InlinedCall is a function that was inlined, and the line that called it.
type InlinedCall struct {
	Name string `annex:"1"`
	File string `annex:"2"`
	Line uint32 `annex:"3"`
}

// Kind implements Annex.
func (*Source) Kind() Kind { return KindSource }
