// Package packaging has no code. Its tests check what is deployed, and try the Debian package in a guest.
package packaging

import (
	"compress/gzip"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"hotbee/internal/testkit"
	"hotbee/internal/testkit/artifact"
	"hotbee/internal/testkit/otlptest"
)

const workload = "/workloads/run -runs 5000 /workloads/split.o split"

func asRoot(t *testing.T, script string) string {
	t.Helper()
	return strings.TrimSpace(testkit.Succeed(t, exec.Command("sh", "-ec", script)).Stdout)
}

// asSudoer runs a script as alice, in her home. A whole login would take seconds of an emulated CPU each time.
func asSudoer(t *testing.T, script string) testkit.Result {
	t.Helper()
	return testkit.Run(t, exec.Command("runuser", "--user", "alice", "--", "sh", "-ec", "cd /home/alice; "+script))
}

// expect wants a sudoer's script to end with a status, and to print a text.
func expect(t *testing.T, script string, status int, text string) {
	t.Helper()
	got := asSudoer(t, script)
	if got.Status != status || !strings.Contains(got.Stdout+got.Stderr, text) {
		t.Errorf("%s: want status %d and %q, got %d and\n%s%s", script, status, text, got.Status, got.Stdout, got.Stderr)
	}
}

func TestGuestDebianPackage(t *testing.T) {
	testkit.NeedGuest(t)
	asRoot(t, `mountpoint /sys/kernel/tracing
		useradd --create-home --shell /bin/bash --groups sudo alice
		echo '%sudo ALL=(ALL:ALL) NOPASSWD: ALL' >/etc/sudoers.d/unattended`)
	expect(t, "sudo apt-get install --yes "+artifact.GuestPackage, 0, "Setting up hotbee")
	if t.Failed() {
		return
	}
	t.Run("as a sudoer", checkAsSudoer)
	t.Run("agent without an endpoint", checkAgentGivesUp)
	t.Run("agent", checkAgentDelivers)

	expect(t, "sudo dpkg --purge hotbee", 0, "Purging")
	expect(t, "pgrep hotbee", 1, "")
	if left := asRoot(t, "find /etc /usr /var/lib -xdev -name '*hotbee*'"); left != "" {
		t.Errorf("the purge left:\n%s", left)
	}
}

func checkAsSudoer(t *testing.T) {
	const mounts = "findmnt --list --types tracefs,debugfs,bpf"
	before := asRoot(t, mounts)
	expect(t, "hotbee record -- true", 1, "sudo")
	expect(t, "sudo hotbee record -F 500 -- "+workload, 0, "1 BPF program")
	expect(t, "hotbee report --stdio", 0, "heavy_stage_with_a_long_name")
	expect(t, "hotbee annotate --stdio medium_stage", 0, "hot: medium")
	expect(t, "sudo hotbee export -o page.html", 0, "")
	expect(t, "sudo hotbee export -o profile.pb.gz", 0, "")
	expect(t, "sudo hotbee stat -o counts.txt -e page-faults -- true; cat counts.txt", 0, "page-faults")
	// This one finds its event in the tracefs that systemd mounted, and puts the first recording aside.
	expect(t, "sudo hotbee record -e sched:sched_process_exec -- sh -c /bin/true; hotbee script", 0, "filename=/bin/true")

	const want = "counts.txt alice:alice\npage.html alice:alice\nperf.data alice:alice\n" +
		"perf.data.old alice:alice\nprofile.pb.gz alice:alice\n"
	listing := asSudoer(t, `find . -mindepth 1 -name .debug -prune -o ! -name '.bash*' ! -name .profile ! -name '.sudo*' \
		-printf '%P %u:%g\n' | sort`)
	if listing.Stdout != want {
		t.Errorf("the home folder has\n%swant\n%s", listing.Stdout, want)
	}
	// The build-ID cache is hers too, but for the copies, which keep their owners.
	expect(t, "find .debug ! -name elf -printf '%u\\n' | sort -u | xargs echo owners:", 0, "owners: alice\n")
	expect(t, "stat --format=%a perf.data", 0, "600")
	if after := asRoot(t, mounts); after != before {
		t.Errorf("the mounts changed from\n%s\nto\n%s", before, after)
	}
}

func agentProperty(t *testing.T, name string) string {
	t.Helper()
	return asRoot(t, "systemctl show --value --property "+name+" hotbee-agent")
}

// await fails with the agent's log if something takes far longer than it should.
func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !done(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s:\n%s", what, asRoot(t, "journalctl --unit hotbee-agent"))
		}
	}
}

func checkAgentGivesUp(t *testing.T) {
	expect(t, "systemctl is-enabled hotbee-agent", 1, "disabled")
	expect(t, "sudo systemctl start hotbee-agent", 0, "")
	// A unit that waits to be restarted is "activating".
	await(t, "the unit to fail", func() bool { return agentProperty(t, "ActiveState") == "failed" })
	if status := agentProperty(t, "ExecMainStatus"); status != "2" {
		t.Errorf("exit status %s, want 2", status)
	}
	expect(t, "sudo journalctl --sync; sudo journalctl --unit hotbee-agent", 0, "OTEL_EXPORTER_OTLP_ENDPOINT")
}

// endpoint keeps the samples that come with the right token.
type endpoint struct {
	t       *testing.T
	mutex   sync.Mutex
	pushes  int
	samples []otlptest.Sample
}

const token = "not-a-real-token"

func (e *endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var unpacked io.Reader = r.Body
	var err error
	if r.Header.Get("Content-Encoding") == "gzip" {
		unpacked, err = gzip.NewReader(r.Body)
	}
	if err != nil || r.Header.Get("Authorization") != "Bearer "+token {
		e.t.Errorf("a request with the headers %v: %v", r.Header, err)
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	body, err := io.ReadAll(unpacked)
	if err != nil {
		e.t.Error(err)
	}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.pushes++
	e.samples = append(e.samples, otlptest.Samples(otlptest.Decode(e.t, body))...)
}

func (e *endpoint) wasReached() bool {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return e.pushes > 0
}

// hasHotLine wants a frame with a line of the program, under a kernel function that has its name.
func (e *endpoint) hasHotLine() bool {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	for _, sample := range e.samples {
		stack := strings.Join(sample.Frames, ";")
		hasLine := strings.Contains(stack, "heavy_stage_with_a_long_name split.bpf.c:")
		if sample.Labels["bpf.program.name"] == "split" && hasLine && strings.Contains(stack, "bpf_test_run") {
			return true
		}
	}
	return false
}

// giveClientKey does as the manual says. An agent that cannot read its key does not start.
func giveClientKey(t *testing.T) {
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	pair := lender.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	asRoot(t, fmt.Sprintf(`echo '%s' >/etc/client.crt
		(umask 077; echo '%s' >/etc/client.key)
		mkdir -p /run/systemd/system/hotbee-agent.service.d
		printf '%%s\n' '[Service]' LoadCredential=client.key:/etc/client.key \
			Environment=OTEL_EXPORTER_OTLP_CLIENT_KEY=%%d/client.key \
			Environment=OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE=/etc/client.crt \
			>/run/systemd/system/hotbee-agent.service.d/key.conf
		systemctl daemon-reload`,
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
}

// checkAgentDelivers leaves the agent enabled and running.
func checkAgentDelivers(t *testing.T) {
	store := &endpoint{t: t}
	server := httptest.NewServer(store)
	defer server.Close()
	const path = "/etc/default/hotbee-agent"
	settings := string(testkit.ReadFile(t, path)) + "OTEL_EXPORTER_OTLP_ENDPOINT=" + server.URL + "\n" +
		"OTEL_EXPORTER_OTLP_HEADERS=Authorization=Bearer%20" + token + "\n" +
		"HOTBEE_AGENT_FLAGS=--freq 199 --interval 2s --keep /var/lib/hotbee\n"
	if err := os.WriteFile(path, []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	expect(t, "cat "+path, 1, "Permission denied")
	giveClientKey(t)

	expect(t, "sudo systemctl enable --now hotbee-agent", 0, "")
	await(t, "the greeting", store.wasReached)
	asRoot(t, workload)
	await(t, "a sample of the program", store.hasHotLine)
	await(t, "a recording", func() bool { return asRoot(t, "ls /var/lib/hotbee/") != "" })
	pid := agentProperty(t, "MainPID")
	if user := asRoot(t, "ps -o uid= -p "+pid); user == "0" {
		t.Error("the agent runs as root")
	}

	expect(t, "sudo dpkg --install "+artifact.GuestPackage, 0, "Setting up hotbee")
	if now := agentProperty(t, "MainPID"); now == pid || now == "0" {
		t.Errorf("after an upgrade the agent is process %s, and before it was %s", now, pid)
	}
	log := asRoot(t, "journalctl --sync; journalctl --unit hotbee-agent")
	stoppedWell := strings.Contains(log, "0 refused, 0 dropped") && strings.Contains(log, "Deactivated successfully")
	if !stoppedWell || strings.Contains(log, token) || strings.Contains(log, "warning") {
		t.Errorf("want a clean stop, no warning and no token in the agent's log:\n%s", log)
	}
}
