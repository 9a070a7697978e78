package main

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"hotbee/internal/testkit/artifact"
)

// suite is the guest tests of one architecture, built.
type suite struct {
	files    map[string]string // that every boot needs
	packages []testPackage
}

type testPackage struct {
	dir    string // below the top of the source tree
	binary string
	tests  []string
}

// guestSource is where a guest has the source tree, for the sake of testdata.
const guestSource = "/src"

var guestTest = regexp.MustCompile(`(?m)^func (TestGuest\w*)\(`)

// buildSuite builds, in scratch, the packages that have a guest test whose name matches.
func buildSuite(target artifact.Target, patterns []string, match *regexp.Regexp, scratch string) (suite, error) {
	root, err := artifact.Root()
	if err != nil {
		return suite{}, err
	}
	var s suite
	s.files, err = commonFiles(target)
	if err != nil {
		return suite{}, err
	}
	for _, dir := range []string{"cmd", "internal", "examples", "packaging"} {
		if _, err := os.Stat(filepath.Join(root, dir)); err == nil {
			s.files[path.Join(guestSource, dir)] = filepath.Join(root, dir)
		}
	}
	const format = "{{.Dir}}{{range .TestGoFiles}}\t{{.}}{{end}}{{range .XTestGoFiles}}\t{{.}}{{end}}"
	listing, err := artifact.Run("", target.GoEnv(), "go", append([]string{"list", "-f", format}, patterns...)...)
	if err != nil {
		return suite{}, err
	}
	for line := range strings.Lines(listing) {
		fields := strings.Split(strings.TrimSpace(line), "\t")
		dir := fields[0]
		pkg := testPackage{binary: filepath.Join(scratch, target.Arch+"-"+artifact.Digest(dir))}
		pkg.tests, err = findTests(dir, fields[1:], match)
		if err != nil {
			return suite{}, err
		}
		if len(pkg.tests) == 0 {
			continue
		}
		pkg.dir, err = filepath.Rel(root, dir)
		if err != nil {
			return suite{}, err
		}
		if _, err := artifact.Run(dir, target.GoEnv(), "go", "test", "-c", "-vet=off", "-o", pkg.binary); err != nil {
			return suite{}, err
		}
		compiled, err := compileTestdata(target, filepath.Join(dir, "testdata"), path.Join(guestSource, pkg.dir, "testdata"))
		if err != nil {
			return suite{}, err
		}
		maps.Copy(s.files, compiled)
		s.packages = append(s.packages, pkg)
	}
	return s, nil
}

func findTests(dir string, files []string, match *regexp.Regexp) (tests []string, err error) {
	for _, file := range files {
		source, err := os.ReadFile(filepath.Join(dir, file))
		if err != nil {
			return nil, err
		}
		for _, found := range guestTest.FindAllSubmatch(source, -1) {
			if match.Match(found[1]) {
				tests = append(tests, string(found[1]))
			}
		}
	}
	return tests, nil
}

// compileTestdata compiles every C file below dir, and returns the files that
// testkit looks for below guestDir. Some sources are meant not to compile, so a
// compiler's complaint is kept for the test that asks for its output.
func compileTestdata(target artifact.Target, dir, guestDir string) (map[string]string, error) {
	var sources []string
	contents := []string{target.String()}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, err error) error {
		extension := path.Ext(name)
		if err != nil || (extension != ".c" && extension != ".h") {
			return err
		}
		if extension == ".c" {
			sources = append(sources, name)
		}
		text, err := os.ReadFile(filepath.Join(dir, name))
		contents = append(contents, name, string(text))
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	built, err := artifact.Cached("testdata-"+artifact.Digest(contents...), func(out string) error {
		for _, source := range sources {
			output := filepath.Join(out, source+artifact.GuestSuffix)
			if err := os.MkdirAll(filepath.Dir(output), 0o755); err != nil {
				return err
			}
			compile, flags := artifact.CompileC, []string{"-pthread"}
			if strings.HasSuffix(source, ".bpf.c") {
				compile, flags = artifact.CompileBPF, nil
			}
			if complaint := compile(target, filepath.Join(dir, source), output, flags...); complaint != nil {
				if err := os.WriteFile(output+artifact.GuestErrorSuffix, []byte(complaint.Error()), 0o644); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return map[string]string{guestDir: built}, err
}
