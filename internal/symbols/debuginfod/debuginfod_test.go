package debuginfod_test

import (
	"bytes"
	"encoding/hex"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"hotbee/internal/format/elffile"
	"hotbee/internal/symbols/binaries"
	"hotbee/internal/symbols/debuginfod"
	"hotbee/internal/testkit"
)

type client struct {
	*debuginfod.Client
	told []string
}

func newClient(t *testing.T, cache string, urls ...string) *client {
	t.Helper()
	env := map[string]string{
		"DEBUGINFOD_URLS": strings.Join(urls, " "), "DEBUGINFOD_CACHE_PATH": cache, "DEBUGINFOD_TIMEOUT": "1",
	}
	c := &client{}
	var err error
	c.Client, err = debuginfod.FromEnvironment(func(name string) string { return env[name] },
		func(message string) { c.told = append(c.told, message) })
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// serve counts the requests.
func serve(t *testing.T, handle http.HandlerFunc) (url string, requests *atomic.Int32) {
	requests = &atomic.Int32{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		handle(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL, requests
}

func TestWithoutURLsThereIsNoClient(t *testing.T) {
	if c := newClient(t, t.TempDir()); c.Client != nil {
		t.Error("got a client")
	}
}

func TestMissingBinaryIsNamedThroughTheSecondServer(t *testing.T) {
	path := testkit.Workload(t, "calls")
	id, err := elffile.ReadBuildID(path)
	if err != nil {
		t.Fatal(err)
	}
	empty, _ := serve(t, http.NotFound)
	full, requests := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/prefix/buildid/"+hex.EncodeToString(id)+"/executable" {
			http.NotFound(w, r)
			return
		}
		http.ServeFile(w, r, path)
	})
	cache := t.TempDir()
	for range 2 {
		c := newClient(t, cache, empty, full+"/prefix/")
		finder := binaries.NewFinder(binaries.Options{SymFS: t.TempDir(), Download: c.Fetch})
		binary, err := finder.Open(binaries.Ref{Path: "/gone", BuildID: id})
		if err != nil || len(binary.Functions("main")) != 1 {
			t.Fatalf("got %v, and was told %q", err, c.told)
		}
		binary.Close()
	}
	if requests.Load() != 1 {
		t.Errorf("the file was fetched %d times", requests.Load())
	}
}

func TestMissIsRemembered(t *testing.T) {
	url, requests := serve(t, http.NotFound)
	cache := t.TempDir()
	for range 2 {
		if c := newClient(t, cache, url); c.Fetch([]byte{1, 2}, debuginfod.DebugInfo) != "" || len(c.told) > 0 {
			t.Errorf("was told %q", c.told)
		}
	}
	if requests.Load() != 1 {
		t.Errorf("asked %d times", requests.Load())
	}
}

func TestFaultyServerIsAskedOnceAndLeavesNothing(t *testing.T) {
	for want, handle := range map[string]http.HandlerFunc{
		"status 500":   func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) },
		"another file": func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(bytes.Repeat([]byte("<p>"), 99)) },
		"silent for 1s": func(w http.ResponseWriter, r *http.Request) {
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		},
	} {
		url, requests := serve(t, handle)
		cache := t.TempDir()
		c := newClient(t, cache, strings.Replace(url, "//", "//user:s3cret@", 1))
		got := c.Fetch([]byte{1, 2}, debuginfod.DebugInfo) + c.Fetch([]byte{3, 4}, debuginfod.DebugInfo)
		told := strings.Join(c.told, "\n")
		if got != "" || requests.Load() != 1 || !strings.Contains(told, want) || strings.Contains(told, "s3cret") {
			t.Errorf("%s: got %q after %d requests, and was told %q", want, got, requests.Load(), told)
		}
		if left, _ := os.ReadDir(filepath.Join(cache, "0102")); len(left) > 0 {
			t.Errorf("%s: the cache has %v", want, left)
		}
	}
}
