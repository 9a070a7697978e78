package endtoend

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"hotbee/internal/testkit"
)

type eventList struct {
	Events []struct {
		Name  string
		Sites []struct {
			Address, Arguments string
			Semaphore          bool
		}
	}
}

var readelfsNote = regexp.MustCompile(
	`Provider: (.*)\s+Name: (.*)\s+Location: 0x0*(\w+), Base: \w+, Semaphore: (\w+)\s+Arguments: (.*)`)

func TestListHasReadelfsProbes(t *testing.T) {
	testkit.NeedLinux(t)
	readelf := testkit.NeedTool(t, "readelf")
	binary := testkit.CompileC(t, "../testdata/marked.c")
	notes := testkit.Succeed(t, exec.Command(readelf, "--notes", binary)).Stdout
	var got, want []string
	for _, note := range readelfsNote.FindAllStringSubmatch(notes, -1) {
		semaphore, _ := strconv.ParseUint(note[4], 0, 64)
		name := strings.Join([]string{"usdt", binary, note[1], note[2]}, ":")
		want = append(want, fmt.Sprintf("%s 0x%s %v %s", name, note[3], semaphore != 0, note[5]))
	}
	for _, event := range testkit.JSON[eventList](t, "list", "--json", binary).Events {
		for _, site := range event.Sites {
			got = append(got, fmt.Sprintf("%s %s %v %s", event.Name, site.Address, site.Semaphore, site.Arguments))
		}
	}
	slices.Sort(got)
	slices.Sort(want)
	if len(want) != 6 || !slices.Equal(got, want) {
		t.Errorf("got     %q\nreadelf %q", got, want)
	}
}

func TestListHasPerfsEvents(t *testing.T) {
	testkit.NeedRoot(t)
	for _, kind := range []string{"sw", "tracepoint"} {
		args := []string{"list", "--raw-dump", kind}
		want := strings.Fields(testkit.Succeed(t, testkit.Perf("perf").Command(t, args...)).Stdout)
		got := strings.Fields(testkit.RunHotbee(t, args...).Stdout)
		slices.Sort(got)
		slices.Sort(want)
		if len(want) == 0 || !slices.Equal(got, want) {
			isShared := func(name string) bool { return slices.Contains(got, name) && slices.Contains(want, name) }
			t.Errorf("%s: only one has %q", kind, slices.DeleteFunc(slices.Concat(got, want), isShared))
		}
	}
}
