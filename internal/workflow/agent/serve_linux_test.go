package agent

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"hotbee/internal/view/metrics"
)

func TestSlowScrapersHoldUpNeitherWindowsNorOtherScrapers(t *testing.T) {
	const programs = 2000
	a := &agent{options: Options{Listen: "127.0.0.1:0", Interval: time.Hour}, store: metrics.NewStore(2*programs, 1)}
	server, err := a.serve()
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	window := newTally()
	for i := range programs {
		// Long names make an answer of megabytes, which no socket's buffers take whole.
		long := strings.Repeat("x", 120)
		window.add(metrics.Labels{Program: fmt.Sprint(i, long), Type: long, Hook: long, Owner: long}, metrics.Usage{Runs: 1})
	}
	window.update.At = time.Now()
	a.store.Apply(&window.update)

	const slowScrapers = 5
	for range slowScrapers {
		stall(t, a.address)
	}
	a.store.Apply(&window.update)
	await(t, "http://"+a.address+"/metrics", 2*programs, "hotbee_bpf_runs_total")
	response, err := http.Get("http://" + a.address + "/healthz")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Errorf("the health check says %s", response.Status)
	}
}

// stall asks for the metrics, and reads no more than the answer's first line.
func stall(t *testing.T, address string) {
	connection, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { connection.Close() })
	if _, err := io.WriteString(connection, "GET /metrics HTTP/1.1\r\nHost: agent\r\n\r\n"); err != nil {
		t.Fatal(err)
	}
	const accepted = "HTTP/1.1 200"
	status := make([]byte, len(accepted))
	if _, err := io.ReadFull(connection, status); err != nil || string(status) != accepted {
		t.Fatalf("behind slow scrapers, another gets %q: %v", status, err)
	}
}
