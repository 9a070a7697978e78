package revision

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
)

// blob is a file of a commit.
type blob struct {
	path   string // from the top of the repository
	hash   string
	isLink bool
}

func git(folder, input string, arguments ...string) ([]byte, error) {
	command := exec.Command("git", append([]string{"-C", folder}, arguments...)...)
	command.Stdin = strings.NewReader(input)
	output, err := command.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return nil, errors.New("git: " + cmp.Or(strings.TrimSpace(string(exit.Stderr)), exit.Error()))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot run git: %w", err)
	}
	return output, nil
}

// listBlobs leaves out submodules, whose files are in other repositories.
func listBlobs(top, revision string) ([]blob, error) {
	tree, err := git(top, "", "rev-parse", "--verify", "--quiet", revision+"^{tree}")
	if err != nil || strings.HasPrefix(revision, "-") {
		return nil, fmt.Errorf("the repository at %s has no revision %q; "+
			"a shallow clone must fetch it first, and a remote's branch has a name such as origin/main", top, revision)
	}
	listing, err := git(top, "", "ls-tree", "-r", "-z", strings.TrimSpace(string(tree)))
	if err != nil {
		return nil, err
	}
	var blobs []blob
	for line := range strings.SplitSeq(string(listing), "\x00") {
		about, path, _ := strings.Cut(line, "\t")
		if fields := strings.Fields(about); len(fields) == 3 && fields[1] == "blob" {
			blobs = append(blobs, blob{path: path, hash: fields[2], isLink: fields[0] == "120000"})
		}
	}
	return blobs, nil
}

// readBlobs returns the contents of each.
func readBlobs(top string, blobs []blob) ([][]byte, error) {
	var request strings.Builder
	for _, b := range blobs {
		request.WriteString(b.hash + "\n")
	}
	answer, err := git(top, request.String(), "cat-file", "--batch")
	if err != nil {
		return nil, err
	}
	var contents [][]byte
	for _, b := range blobs {
		heading, rest, _ := bytes.Cut(answer, []byte("\n"))
		size, err := strconv.Atoi(strings.TrimPrefix(string(heading), b.hash+" blob "))
		if err != nil || size < 0 || size >= len(rest) {
			return nil, fmt.Errorf("git cannot read %s: %q", b.path, heading)
		}
		contents = append(contents, rest[:size])
		answer = rest[size+1:]
	}
	return contents, nil
}
