package agreement

import (
	"debug/elf"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hotbee/internal/format/perfdata"
	"hotbee/internal/testkit"
	"hotbee/internal/testkit/story"
)

const (
	manyFunctions = 50
	// Function i starts on line 1+i*linesEach, and ends on the last of them.
	linesEach = 3
	loadedAt  = 0x400000
)

// compileMany returns a binary, and the symbols of its functions f0, f1 and so on.
func compileMany(t *testing.T) (path string, functions []elf.Symbol) {
	var text strings.Builder
	for i := range manyFunctions {
		fmt.Fprintf(&text, "int f%d(int n) {\n\treturn n + %d;\n}\n", i, i)
	}
	source := filepath.Join(t.TempDir(), "many.c")
	if err := os.WriteFile(source, []byte(text.String()+"int main(void) {}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	// In a position-independent binary, the addresses of code are its offsets.
	path = testkit.CompileC(t, source, "-O0", "-g", "-fPIE", "-pie")
	file, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	symbols, err := file.Symbols()
	if err != nil {
		t.Fatal(err)
	}
	functions = make([]elf.Symbol, manyFunctions)
	for _, symbol := range symbols {
		var i int
		if _, err := fmt.Sscanf(symbol.Name, "f%d", &i); err == nil {
			functions[i] = symbol
		}
	}
	return path, functions
}

// storyOf has the process 7 run a binary.
func storyOf(binary string) *story.Story {
	s := story.New()
	s.Exec(7, 1, "many")
	s.Add(&perfdata.Mmap{
		Origin: story.At(7, 1), Misc: perfdata.ModeUser, Pid: 7, Tid: 7, Start: loadedAt, Length: 1 << 20, Path: binary,
	})
	return s
}

// The page of a long recording tells addresses apart only in the functions that a glance finds to be hot.
func TestALongRecordingsPageHasTheLinesOfItsHottestFunctions(t *testing.T) {
	const shown = 20
	binary, functions := compileMany(t)
	s := storyOf(binary)
	want := map[int]uint64{}
	time := uint64(10)
	for range 100 {
		for i, function := range functions {
			first, last := loadedAt+function.Value, loadedAt+function.Value+function.Size-1
			for range manyFunctions - i {
				s.Sample(7, time, first)
				s.Sample(7, time+1, last)
				time += 2
			}
			if i < shown {
				want[1+i*linesEach] += uint64(manyFunctions - i)
				want[(i+1)*linesEach] += uint64(manyFunctions - i)
			}
		}
	}

	page, _ := subject{path: save(t, s)}.page(t)
	got := map[int]uint64{}
	for _, function := range page.Sources {
		for _, line := range function.Lines {
			if line.Total > 0 {
				got[line.Number] += line.Total / story.Period
			}
		}
	}
	if !maps.Equal(got, want) {
		t.Errorf("the samples by line are %v, and not %v", got, want)
	}
}

func TestAChosenFunctionHasSourceHoweverHotItsCalleesAre(t *testing.T) {
	binary, functions := compileMany(t)
	s := storyOf(binary)
	f0, f1 := loadedAt+functions[0].Value, loadedAt+functions[1].Value
	s.Sample(7, 10, f0)
	for _, callee := range functions[2:] {
		s.Sample(7, 10, loadedAt+callee.Value, f0+1)
		s.Sample(7, 10, loadedAt+callee.Value, f1+1)
	}
	chosen := subject{path: save(t, s)}
	document, _ := unpack[struct{ Events []reportPage }](t, chosen.run(t, "export", "--format", "html", "-S", "f0,f1"))
	got := map[string]uint64{}
	for _, function := range document.Events[0].Sources {
		got[function.Name] = function.Total / story.Period
	}
	const callees = manyFunctions - 2
	if got["f0"] != callees+1 || got["f1"] != callees {
		t.Errorf("the samples of the functions with source are %v", got)
	}
}
