package agent

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"hotbee/internal/testkit"
)

// listening starts an agent, and returns its address.
func listening(t *testing.T, flags ...string) (agent *exec.Cmd, url string) {
	agent = testkit.Command(t, append([]string{"agent", "--listen", "127.0.0.1:0", "--interval", "1s"}, flags...)...)
	return agent, addressOf(t, agent)
}

// addressOf starts an agent that is set to listen.
func addressOf(t *testing.T, agent *exec.Cmd) string {
	stderr, err := agent.StderrPipe()
	if err != nil {
		t.Fatal(err)
	}
	testkit.Start(t, agent)
	for messages := bufio.NewScanner(stderr); messages.Scan(); {
		if url := regexp.MustCompile(`http://\S+/metrics`).FindString(messages.Text()); url != "" {
			return url
		}
		t.Log(messages.Text())
	}
	t.Fatal("the agent did not start")
	return ""
}

// await returns the sum of the series that have all the parts in their line, once that is at least so much.
func await(t *testing.T, url string, least float64, parts ...string) (sum float64) {
	t.Helper()
	var body []byte
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(300 * time.Millisecond) {
		response, err := http.Get(url)
		if err != nil {
			t.Fatal(err)
		}
		body, _ = io.ReadAll(response.Body)
		response.Body.Close()
		sum = sumOf(string(body), parts)
		if sum >= least {
			return sum
		}
	}
	t.Fatalf("%q is %v, and never came to %v:\n%s", parts, sum, least, body)
	return 0
}

func sumOf(body string, parts []string) (sum float64) {
	for line := range strings.Lines(body) {
		matches := true
		for _, part := range parts {
			matches = matches && strings.Contains(line, part)
		}
		if fields := strings.Fields(line); matches && fields[0] != "#" {
			value, _ := strconv.ParseFloat(fields[len(fields)-1], 64)
			sum += value
		}
	}
	return sum
}

func loadSteady(t *testing.T) *ebpf.Program {
	code := asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()}
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{Name: "steady", Type: ebpf.SocketFilter, Instructions: code})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { program.Close() })
	return program
}

func TestGuestAgentCountsEveryRunAcrossAReload(t *testing.T) {
	testkit.NeedGuest(t)
	_, url := listening(t, "--count-runs", "always")
	for _, total := range []float64{1000, 2000} {
		program := loadSteady(t)
		// A call that repeats starts all over when a signal interrupts it.
		for range 1000 {
			if _, err := program.Run(&ebpf.RunOptions{Data: make([]byte, 64), Repeat: 1}); err != nil {
				t.Fatal(err)
			}
		}
		if got := await(t, url, total, "hotbee_bpf_runs_total", `program="steady"`); got != total {
			t.Errorf("%v runs are counted as %v", total, got)
		}
		program.Close()
	}
}

func TestGuestAgentLeadsFromAnOwnerToALine(t *testing.T) {
	testkit.NeedGuest(t)
	folder := t.TempDir()
	idle := loadSteady(t)
	agent, url := listening(t, "--keep", folder, "-F", "199")
	const script = `cd /sys/fs/cgroup; mkdir -p web.service; echo $$ >web.service/cgroup.procs; exec "$@"`
	load := exec.Command("sh", "-ec", script, "sh",
		testkit.Workload(t, "run"), "-d", "10m", testkit.Workload(t, "split.o"), "split")
	testkit.Start(t, load)
	ours := []string{`owner="web.service"`, `program="split"`, `type="xdp"`}
	await(t, url, 0.5, append(ours, "hotbee_bpf_sampled_seconds_total")...)
	await(t, url, 1, append(ours, "hotbee_bpf_runs_total")...)
	await(t, url, 1, "hotbee_bpf_programs", `program="steady"`)
	// A window is kept after its metrics are served.
	kept := await(t, url, 1, "hotbee_agent_recordings_total", `"kept"`)
	kept = await(t, url, kept+1, "hotbee_agent_recordings_total", `"kept"`)
	for _, process := range []*exec.Cmd{agent, load} {
		_ = process.Process.Kill()
		_ = process.Wait()
	}
	_ = os.Remove("/sys/fs/cgroup/web.service")
	idle.Close()

	paths, _ := filepath.Glob(filepath.Join(folder, "*"))
	if len(paths) < int(kept) {
		t.Fatalf("of %v recordings, kill -9 left %v", kept, paths)
	}
	// A guest that stalls can have a window without samples.
	var listed string
	for _, path := range slices.Backward(paths) {
		listed = testkit.RunHotbee(t, "prog", "list", "-i", path).Stdout
		if strings.Contains(listed, "split") {
			break
		}
	}
	if !strings.Contains(listed, "split") || strings.Contains(listed, "steady") {
		t.Errorf("a window has other programs than those at work:\n%s", listed)
	}
	source := testkit.RunHotbee(t, "annotate", "-i", folder, "--since", "10m").Stdout
	if !strings.Contains(source, "heavy_stage") {
		t.Errorf("got\n%s", source)
	}
}
