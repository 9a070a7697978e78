// Package debuginfod fetches binaries and debug files by build ID, from the servers in DEBUGINFOD_URLS.
// It shares its cache with gdb and the other clients of elfutils.
package debuginfod

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"hotbee/internal/base/outfile"
	"hotbee/internal/format/elffile"
)

// Kind is what to fetch, as the protocol spells it.
type Kind string

// The kinds of files.
const (
	DebugInfo  Kind = "debuginfo"
	Executable Kind = "executable"
)

const (
	defaultPatience = 90 * time.Second
	defaultLargest  = 16 << 30
	// missFor is how long an empty file in the cache says that no server has it.
	missFor = 10 * time.Minute
)

var errNotThere = errors.New("the server does not have it")

// Client fetches one file at a time. Goroutines may share it.
type Client struct {
	cache    string
	patience time.Duration
	largest  int64
	tell     func(message string)

	mutex sync.Mutex
	// servers loses one that fails, so that it is waited for only once.
	servers    []*url.URL
	hasFailure bool
}

// FromEnvironment returns nil unless DEBUGINFOD_URLS names a server. tell hears of each download and each failure.
func FromEnvironment(getenv func(string) string, tell func(message string)) (*Client, error) {
	c := &Client{cache: getenv("DEBUGINFOD_CACHE_PATH"), patience: defaultPatience, largest: defaultLargest, tell: tell}
	for word := range strings.FieldsSeq(getenv("DEBUGINFOD_URLS")) {
		if strings.HasPrefix(word, "ima:") { // a policy for signatures
			continue
		}
		if !strings.Contains(word, "://") {
			word = "http://" + word
		}
		server, err := url.Parse(word)
		if err != nil || server.Host == "" || server.Scheme != "http" && server.Scheme != "https" {
			return nil, errors.New("DEBUGINFOD_URLS has something other than http and https URLs with spaces between")
		}
		c.servers = append(c.servers, server)
	}
	if len(c.servers) == 0 {
		return nil, nil
	}
	if seconds, err := strconv.ParseInt(getenv("DEBUGINFOD_TIMEOUT"), 10, 32); err == nil && seconds > 0 {
		c.patience = time.Duration(seconds) * time.Second
	}
	if size, err := strconv.ParseInt(getenv("DEBUGINFOD_MAXSIZE"), 10, 64); err == nil && size > 0 {
		c.largest = size
	}
	if c.cache == "" {
		caches, err := os.UserCacheDir()
		if err != nil {
			return nil, fmt.Errorf("DEBUGINFOD_URLS needs a DEBUGINFOD_CACHE_PATH, since %w", err)
		}
		c.cache = filepath.Join(caches, "debuginfod_client")
	}
	return c, nil
}

// Fetch returns the path of a file with that build ID, or "" if no server has one.
func (c *Client) Fetch(buildID []byte, kind Kind) string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	path := filepath.Join(c.cache, hex.EncodeToString(buildID), string(kind))
	if info, err := os.Stat(path); err == nil && info.Size() > 0 {
		return path
	} else if err == nil && time.Since(info.ModTime()) < missFor {
		return ""
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		c.giveUp(c.servers, err)
	}
	for _, server := range slices.Clone(c.servers) {
		err := c.download(server, buildID, kind, path)
		if err == nil {
			return path
		}
		if !errors.Is(err, errNotThere) {
			c.giveUp([]*url.URL{server}, err)
		}
	}
	if !c.hasFailure {
		_ = os.WriteFile(path, nil, outfile.Private) // without it, the next command only asks again
	}
	return ""
}

func (c *Client) giveUp(servers []*url.URL, cause error) {
	for _, server := range slices.Clone(servers) {
		c.tell(fmt.Sprintf("warning: no more files are fetched from %s: %v", server.Host, cause))
		c.servers = slices.DeleteFunc(c.servers, func(other *url.URL) bool { return other == server })
	}
	c.hasFailure = true
}

func (c *Client) download(server *url.URL, buildID []byte, kind Kind, path string) error {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	stalled := time.AfterFunc(c.patience, func() { cancel(fmt.Errorf("it was silent for %s", c.patience)) })
	defer stalled.Stop()
	address := server.JoinPath("buildid", hex.EncodeToString(buildID), string(kind))
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), http.NoBody)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return cmp.Or(context.Cause(ctx), errors.Unwrap(err), err)
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode == http.StatusNotFound:
		return errNotThere
	case response.StatusCode != http.StatusOK:
		return fmt.Errorf("it answers with the status %d", response.StatusCode)
	}
	c.tell(fmt.Sprintf("fetching the %s of %x from %s", kind, buildID, server.Host))
	file, err := outfile.Create(path, outfile.Private)
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := io.Copy(file, io.LimitReader(&watched{response.Body, stalled, c.patience}, c.largest))
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	if size == c.largest {
		return fmt.Errorf("a file is over the limit of %d bytes (DEBUGINFOD_MAXSIZE)", c.largest)
	}
	if fetched, err := elffile.New(file, size); err != nil || !bytes.HasPrefix(fetched.BuildID(), buildID) {
		return fmt.Errorf("what it sent for the build ID %x is another file", buildID)
	}
	_ = os.Remove(path) // the mark of an earlier miss
	return file.Link(path)
}

// watched puts off a timer for as long as bytes arrive.
type watched struct {
	io.Reader
	timer    *time.Timer
	patience time.Duration
}

func (w *watched) Read(p []byte) (int, error) {
	w.timer.Reset(w.patience)
	return w.Reader.Read(p)
}
