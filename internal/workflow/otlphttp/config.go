// Package otlphttp delivers profiles by OTLP/HTTP, with binary protobuf bodies.
// No error or message of this package contains a credential.
package otlphttp

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// ProfilesPath is where a server takes profiles, while that signal is in development.
const ProfilesPath = "/v1development/profiles"

// ErrNoEndpoint says that nothing names a server. There is no default.
var ErrNoEndpoint = errors.New("name an OTLP/HTTP endpoint with --otlp URL or OTEL_EXPORTER_OTLP_ENDPOINT")

// Config is where and how to send.
type Config struct {
	// Resource is from OTEL_RESOURCE_ATTRIBUTES and OTEL_SERVICE_NAME.
	Resource map[string]string

	url     *url.URL
	headers http.Header
	timeout time.Duration
	gzip    bool
	tls     *tls.Config
}

// environment is os.Getenv, or a test's.
type environment func(name string) string

// setting returns an exporter's variable and its value. The one for profiles wins over the one for all signals.
func (env environment) setting(suffix string) (name, value string) {
	name = "OTEL_EXPORTER_OTLP_PROFILES_" + suffix
	if env(name) == "" {
		name = "OTEL_EXPORTER_OTLP_" + suffix
	}
	return name, strings.TrimSpace(env(name))
}

// Configure reads the OTEL_* variables. An endpoint that is not "" replaces theirs.
func Configure(endpoint string, getenv func(string) string) (*Config, error) {
	env := environment(getenv)
	c := &Config{timeout: 10 * time.Second}
	if err := c.setURL(endpoint, env); err != nil {
		return nil, err
	}
	for _, read := range []func(environment) error{c.setTransfer, c.setHeaders, c.setTLS, c.setResource} {
		if err := read(env); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *Config) setURL(endpoint string, env environment) error {
	source := "--otlp"
	if endpoint == "" {
		source, endpoint = env.setting("ENDPOINT")
	}
	if endpoint == "" {
		return ErrNoEndpoint
	}
	parsed, err := url.Parse(endpoint)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" {
		// The parser's own error would quote the URL, password and all.
		return fmt.Errorf("%s is not a URL such as https://HOST:4318", source)
	}
	isWhole := strings.Contains(source, "PROFILES") || source == "--otlp" && strings.HasSuffix(parsed.Path, ProfilesPath)
	parsed.Path = cmp.Or(parsed.Path, "/")
	if !isWhole {
		parsed = parsed.JoinPath(ProfilesPath)
	}
	c.url = parsed
	return nil
}

func (c *Config) setTransfer(env environment) error {
	if name, protocol := env.setting("PROTOCOL"); protocol != "" && !strings.EqualFold(protocol, "http/protobuf") {
		return fmt.Errorf("%s is %q, but hotbee speaks only http/protobuf", name, protocol)
	}
	name, compression := env.setting("COMPRESSION")
	c.gzip = compression == "" || strings.EqualFold(compression, "gzip")
	if !c.gzip && !strings.EqualFold(compression, "none") {
		return fmt.Errorf("%s is %q; it must be gzip or none", name, compression)
	}
	if name, text := env.setting("TIMEOUT"); text != "" {
		milliseconds, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			return fmt.Errorf("%s is %q; it must be a number of milliseconds", name, text)
		}
		c.timeout = time.Duration(milliseconds) * time.Millisecond
	}
	return nil
}

var (
	headerName  = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$")
	headerValue = regexp.MustCompile(`^[^\x00-\x08\x0a-\x1f\x7f]*$`)
)

func (c *Config) setHeaders(env environment) error {
	name, text := env.setting("HEADERS")
	pairs, err := parsePairs(name, text)
	c.headers = http.Header{}
	for key, value := range pairs {
		if !headerName.MatchString(key) || !headerValue.MatchString(value) {
			return fmt.Errorf("%s has a character that HTTP does not allow in a header", name)
		}
		c.headers.Set(key, value)
	}
	return err
}

func (c *Config) setResource(env environment) (err error) {
	const name = "OTEL_RESOURCE_ATTRIBUTES"
	c.Resource, err = parsePairs(name, env(name))
	if service := env("OTEL_SERVICE_NAME"); service != "" && err == nil {
		c.Resource["service.name"] = service
	}
	return err
}

// parsePairs reads "key=value,key=value", with percent-encoding.
func parsePairs(variable, text string) (map[string]string, error) {
	pairs := map[string]string{}
	for i, pair := range strings.Split(text, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		key, value, found := strings.Cut(pair, "=")
		key, keyErr := url.PathUnescape(strings.TrimSpace(key))
		value, valueErr := url.PathUnescape(strings.TrimSpace(value))
		if !found || key == "" || keyErr != nil || valueErr != nil {
			return nil, fmt.Errorf("entry %d of %s is not KEY=VALUE; write a comma as %%2C and a percent sign as %%25",
				i+1, variable)
		}
		pairs[key] = value
	}
	return pairs, nil
}

// setTLS names variables but not their values in errors: people put a key itself where its path belongs.
func (c *Config) setTLS(env environment) error {
	c.tls = &tls.Config{}
	if name, path := env.setting("CERTIFICATE"); path != "" {
		authorities, err := os.ReadFile(path)
		if err != nil {
			return fmt.Errorf("cannot read the file that %s names: %w", name, errors.Unwrap(err))
		}
		c.tls.RootCAs = x509.NewCertPool()
		if !c.tls.RootCAs.AppendCertsFromPEM(authorities) {
			return fmt.Errorf("the file that %s names has no PEM certificate", name)
		}
	}
	certificateName, certificate := env.setting("CLIENT_CERTIFICATE")
	keyName, key := env.setting("CLIENT_KEY")
	if certificate == "" && key == "" {
		return nil
	}
	// The files are read for each connection, so that they can be renewed while hotbee runs.
	c.tls.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(certificate, key)
		if unreadable, ok := errors.AsType[*os.PathError](err); ok {
			err = unreadable.Err
		}
		if err != nil {
			return nil, fmt.Errorf("%s and %s must name a PEM certificate and its key: %w", certificateName, keyName, err)
		}
		return &pair, nil
	}
	_, err := c.tls.GetClientCertificate(nil)
	return err
}

// Endpoint is the URL without its user, password and query.
func (c *Config) Endpoint() string {
	return (&url.URL{Scheme: c.url.Scheme, Host: c.url.Host, Path: c.url.Path}).String()
}

// redact removes credentials from text that a server or a library wrote.
func (c *Config) redact(text string) string {
	var secrets []string
	if user := c.url.User; user != nil {
		password, _ := user.Password()
		basicAuth := base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
		secrets = append(secrets, cmp.Or(password, user.Username()), basicAuth)
	}
	for _, values := range c.url.Query() {
		secrets = append(secrets, values...)
	}
	for _, values := range c.headers {
		secrets = append(secrets, values[0][strings.IndexByte(values[0], ' ')+1:]) // without a scheme such as Bearer
	}
	secrets = append(secrets, c.url.RawQuery)
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	for _, secret := range secrets {
		// Anything shorter is a setting, such as a tenant's number, and hiding it would garble the text.
		if len(secret) >= 4 {
			text = strings.ReplaceAll(text, secret, "[hidden]")
		}
	}
	return text
}
