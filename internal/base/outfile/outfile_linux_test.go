package outfile

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
)

func TestAFileAppearsOnlyWhenLinked(t *testing.T) {
	for _, isLinked := range []bool{false, true} {
		folder := t.TempDir()
		path := filepath.Join(folder, "out")
		file, err := Create(path)
		if err != nil {
			t.Fatal(err)
		}
		if isLinked {
			err = file.Link(path)
		}
		if err := errors.Join(err, file.Close()); err != nil {
			t.Fatal(err)
		}
		left, _ := filepath.Glob(folder + "/*")
		if isLinked && !slices.Equal(left, []string{path}) || !isLinked && len(left) > 0 {
			t.Errorf("linked %v: the folder has %q", isLinked, left)
		}
	}
}

func TestAFailureNamesTheUsersPath(t *testing.T) {
	path := filepath.Join(t.TempDir(), "absent", "out")
	_, err := Create(path)
	if want := "cannot write " + path + ": no such file or directory"; fmt.Sprint(err) != want {
		t.Errorf("got %v", err)
	}
}
