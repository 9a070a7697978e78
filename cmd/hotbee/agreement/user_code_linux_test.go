package agreement

import (
	"maps"
	"os"
	"path/filepath"
	"testing"

	"hotbee/internal/testkit"
)

const inliningProgram = `#include <sys/mman.h>
enum { PAGE = 1 << 16, PAGES = 100 };

static inline __attribute__((always_inline)) void touch(volatile char *page) { *page = 1; }

static inline __attribute__((always_inline)) void fill(volatile char *memory)
{
	for (long i = 0; i < PAGES; i++)
		touch(memory + i * PAGE);
}

int main(void)
{
	char *memory = mmap(0, PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(memory, PAGES * PAGE, MADV_NOHUGEPAGE);
	fill(memory);
}
`

func TestAPagesInlinedCallsLeadToTheirSource(t *testing.T) {
	testkit.NeedRoot(t)
	source := filepath.Join(t.TempDir(), "main.c")
	if err := os.WriteFile(source, []byte(inliningProgram), 0o600); err != nil {
		t.Fatal(err)
	}
	binary := testkit.CompileC(t, source, "-O1", "-g")
	path := filepath.Join(t.TempDir(), "perf.data")
	testkit.RunHotbee(t, "record", "-e", "page-faults", "-c", "1", "-o", path, "--", binary)

	page, _ := subject{path: path}.page(t)
	got := map[string]string{}
	for _, function := range page.Sources {
		for _, line := range function.Lines {
			for _, call := range line.Calls {
				if function.Within == filepath.Base(binary) && call.Source != nil {
					got[call.Text] = page.Sources[*call.Source].Name
				}
			}
		}
	}
	if want := map[string]string{"fill, inlined": "fill", "touch, inlined": "touch"}; !maps.Equal(got, want) {
		t.Errorf("the calls lead to %v, and not to %v", got, want)
	}
}
