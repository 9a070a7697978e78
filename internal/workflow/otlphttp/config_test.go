package otlphttp

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"
)

// variables reads "NAME=value" lines, where NAME is short for OTEL_EXPORTER_OTLP_NAME unless it starts with OTEL.
func variables(lines ...string) func(string) string {
	values := map[string]string{}
	for _, line := range lines {
		name, value, _ := strings.Cut(line, "=")
		if !strings.HasPrefix(name, "OTEL") {
			name = "OTEL_EXPORTER_OTLP_" + name
		}
		values[name] = value
	}
	return func(name string) string { return values[name] }
}

func configure(t *testing.T, endpoint string, lines ...string) *Config {
	t.Helper()
	c, err := Configure(endpoint, variables(lines...))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestEndpoints(t *testing.T) {
	for _, c := range []struct {
		flag string
		env  []string
		want string
	}{
		{"http://a.test:4318", nil, "http://a.test:4318/v1development/profiles"},
		{"https://u:p@a.test/base/?key=k", []string{"PROFILES_ENDPOINT=http://b.test"},
			"https://a.test/base/v1development/profiles"},
		{"http://a.test/v1development/profiles", nil, "http://a.test/v1development/profiles"},
		{"", []string{"ENDPOINT=http://a.test/base"}, "http://a.test/base/v1development/profiles"},
		{"", []string{"ENDPOINT=http://a.test", "PROFILES_ENDPOINT=http://b.test/as/is"}, "http://b.test/as/is"},
		{"", []string{"PROFILES_ENDPOINT=http://b.test"}, "http://b.test/"},
	} {
		if got := configure(t, c.flag, c.env...).Endpoint(); got != c.want {
			t.Errorf("%q %q: got %s, want %s", c.flag, c.env, got, c.want)
		}
	}
	if _, err := Configure("", variables()); !errors.Is(err, ErrNoEndpoint) {
		t.Errorf("without an endpoint: %v", err)
	}
}

func TestVariables(t *testing.T) {
	c := configure(t, "http://a.test",
		"HEADERS=ignored=1", "PROFILES_HEADERS= api-key = a%2Cb+c== ,x=1,", "TIMEOUT=250", "COMPRESSION=none",
		"OTEL_RESOURCE_ATTRIBUTES=zone=a%20b,service.name=old", "OTEL_SERVICE_NAME=new")
	if len(c.headers) != 2 || c.headers.Get("Api-Key") != "a,b+c==" || c.timeout != 250*time.Millisecond || c.gzip {
		t.Errorf("got %+v", c)
	}
	if want := map[string]string{"zone": "a b", "service.name": "new"}; !maps.Equal(c.Resource, want) {
		t.Errorf("resource %v, want %v", c.Resource, want)
	}
}

func TestBadSettingsAreNamedButNotQuoted(t *testing.T) {
	for _, line := range []string{
		"ENDPOINT=http://user:s3cret@[", "ENDPOINT=s3cret.test:4318",
		"HEADERS=Bearer s3cret", "HEADERS=a=s3cret%", "HEADERS=a=s3cret%0d%0aEvil: 1",
		"HEADERS=Authorization: s3cret==", "CERTIFICATE=/s3cret", "CERTIFICATE=config_test.go", "CLIENT_KEY=s3cret",
		"PROTOCOL=grpc", "COMPRESSION=zstd", "TIMEOUT=10s", "TIMEOUT=-1",
	} {
		name, _, _ := strings.Cut(line, "=")
		_, err := Configure("", variables("ENDPOINT=http://a.test", line))
		message := fmt.Sprint(err)
		if err == nil || !strings.Contains(message, "OTEL_EXPORTER_OTLP_"+name) || strings.Contains(message, "s3cret") {
			t.Errorf("%s: %v", line, err)
		}
	}
}
