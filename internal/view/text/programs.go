package text

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"
	"time"

	"hotbee/internal/analysis/inventory"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/view/term"
)

const unknownCell = "-"

func sizeCell[N term.Integer](size N) string {
	if size == 0 {
		return unknownCell
	}
	return term.Bytes(size)
}

func idCell(id uint32) string {
	if id == 0 {
		return unknownCell
	}
	return strconv.FormatUint(uint64(id), 10)
}

// ProgramList prints a row for each program.
func ProgramList(w io.Writer, style term.Style, programs []inventory.Program) error {
	table := term.Table{Columns: []term.Column{
		{Title: "ID", Right: true}, {Title: "Type"}, {Title: "Name"}, {Title: "Tag"},
		{Title: "JIT size", Right: true}, {Title: "Attached"},
	}}
	for _, program := range programs {
		kind := cmp.Or(program.Type, unknownCell)
		table.Add(idCell(program.ID), kind, program.Name, program.Tag, sizeCell(program.JITSize()), program.Attach())
	}
	return table.Write(w, style)
}

// ProgramDetails prints all that is known of each program, short of its code.
func ProgramDetails(w io.Writer, style term.Style, programs []inventory.Program) error {
	for i, program := range programs {
		if _, err := fmt.Fprintf(w, "%s%s\n", "\n"[:min(i, 1)], programHeading(style, program)); err != nil {
			return err
		}
		facts := term.Table{Columns: make([]term.Column, 2), Indent: "  "}
		for _, fact := range programFacts(program) {
			if fact[1] != "" {
				facts.Add(fact[:]...)
			}
		}
		if err := facts.Write(w, style); err != nil {
			return err
		}
	}
	return nil
}

func programHeading(style term.Style, program inventory.Program) string {
	origin := strings.TrimSpace(program.Type + " program " + idCell(program.ID))
	return style.Bold(term.Clean(program.Name)) + "  " + style.Dim(origin)
}

func programFacts(program inventory.Program) [][2]string {
	facts := [][2]string{{"tag", program.Tag}, {"owner", program.Owner()}, {"attached", program.Attach()}}
	if !program.LoadedAt.IsZero() {
		facts = append(facts, [2]string{"loaded", program.LoadedAt.Format(time.RFC3339)})
	}
	if program.Runs > 0 {
		perRun := term.Duration(float64(program.RunTime) / float64(program.Runs))
		facts = append(facts, [2]string{"runs", term.Count(program.Runs) + ", of " + perRun + " each"})
	}
	if program.Code == nil {
		return append(facts, [2]string{"code", "not in the recording"})
	}
	raw := program.Code.Raw
	var sizes []string
	if len(raw.Translated) > 0 {
		sizes = append(sizes, term.Plural(len(raw.Translated)/bpfprog.InsnSize, "instruction"))
	}
	if raw.VerifiedInsns > 0 {
		sizes = append(sizes, term.Count(raw.VerifiedInsns)+" verified")
	}
	if size := program.JITSize(); size > 0 {
		sizes = append(sizes, term.Plural(size, "byte")+" of machine code")
	}
	licence := "not GPL-compatible"
	if raw.GPLCompatible {
		licence = "GPL-compatible"
	}
	facts = append(facts, [][2]string{
		{"uid", strconv.FormatUint(uint64(raw.UID), 10)}, {"licence", licence}, {"size", strings.Join(sizes, ", ")},
		{"jit sha256", program.JITHash()}, {"btf", strings.TrimPrefix(idCell(raw.BTFID), unknownCell)},
	}...)
	for _, f := range program.Code.Funcs {
		about := f.Symbol()
		if f.Addr != 0 {
			about += fmt.Sprintf(", %s at %#x", term.Plural(f.Size, "byte"), f.Addr)
		}
		if lines := f.Lines(); len(lines) > 0 && lines[0].Number > 0 {
			about += ", " + recordPlace(lines[0])
		}
		facts = append(facts, [2]string{"function", about})
	}
	for _, m := range program.Maps {
		described := fmt.Sprintf("%s, %s map %d", m.Name, bpfprog.MapTypeName(m.Type), m.ID)
		facts = append(facts, [2]string{"map", strings.TrimPrefix(described, ", ")})
	}
	return facts
}

func recordPlace(line bpfprog.Line) string {
	return path.Base(line.File) + ":" + strconv.Itoa(line.Number)
}

// Listings prints programs' code in its own order, with each source line above the instructions that it became.
func Listings(w io.Writer, style term.Style, listings []*inventory.Listing, withBytes bool) error {
	out := bufio.NewWriter(w)
	for i, listing := range listings {
		if i > 0 {
			fmt.Fprintln(out)
		}
		fmt.Fprintln(out, programHeading(style, listing.Program))
		for _, f := range listing.Functions {
			fmt.Fprintf(out, "\n%s:\n", style.Bold(term.Clean(f.Label())))
			var shown bpfprog.Line
			source := func(index int) {
				line, ok := f.Sources[index]
				if !ok || line.Number == shown.Number && line.File == shown.File {
					return
				}
				shown = line
				if line.Number == 0 {
					fmt.Fprintln(out, style.Dim("; [no line]"))
					return
				}
				code := style.Good("; " + term.Clean(strings.TrimSpace(line.Text)))
				place := style.Dim("[" + term.Clean(recordPlace(line)) + "]")
				fmt.Fprintln(out, code+"  "+place)
			}
			for index, insn := range f.Insns {
				source(index)
				fmt.Fprintln(out, spellInsn(insn, withBytes))
			}
			for index, native := range f.Native {
				source(index)
				fmt.Fprintln(out, spellNative(native.Addr-f.Addr, native.Bytes, native.Text, withBytes))
			}
		}
	}
	return out.Flush()
}
