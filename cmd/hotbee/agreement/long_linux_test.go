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

// The page of a long recording tells addresses apart only in the functions that a glance finds to be hot.
func TestALongRecordingsPageHasTheLinesOfItsHottestFunctions(t *testing.T) {
	const base, shown = 0x400000, 20
	binary, functions := compileMany(t)
	s := story.New()
	s.Exec(7, 1, "many")
	s.Add(&perfdata.Mmap{
		Origin: story.At(7, 1), Misc: perfdata.ModeUser, Pid: 7, Tid: 7, Start: base, Length: 1 << 20, Path: binary,
	})
	want := map[int]uint64{}
	time := uint64(10)
	for range 100 {
		for i, function := range functions {
			first, last := base+function.Value, base+function.Value+function.Size-1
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
	path := filepath.Join(t.TempDir(), "perf.data")
	if err := os.WriteFile(path, s.Bytes(t), 0o600); err != nil {
		t.Fatal(err)
	}

	page, _ := subject{path: path}.page(t)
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
