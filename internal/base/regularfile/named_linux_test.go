package regularfile_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"hotbee/internal/base/regularfile"
	"hotbee/internal/testkit"
)

func TestANamedFileMustBeOpenToThoseConcerned(t *testing.T) {
	testkit.NeedRoot(t)
	root := t.TempDir()
	t.Chdir(root)
	err := errors.Join(
		os.Mkdir("closed", 0o700),
		os.WriteFile("closed/inside", nil, 0o644),
		os.WriteFile("public", nil, 0o644),
		os.WriteFile("private", nil, 0o600),
		os.WriteFile("theirs", nil, 0o600),
		os.Symlink("private", "link"),
		os.Chown("theirs", 1234, 1234),
		os.Chmod("public", 0o644),
		os.Chmod(".", 0o755),
	)
	if err != nil {
		t.Fatal(err)
	}
	const rootsOwn, theirs = "public", "theirs"
	for _, c := range []struct {
		namer, sudoer, path string
		opens               bool
	}{
		{rootsOwn, "", "closed/inside", true},
		{rootsOwn, "", "theirs", true},
		{theirs, "", "public", true},
		{theirs, "", "theirs", true},
		{theirs, "", "private", false},
		{theirs, "", "link", false},
		{theirs, "", "closed/inside", false},
		{rootsOwn, "1234", "private", false},
		{theirs, "1235", "theirs", false},
		{theirs, "1235", "public", true},
		{rootsOwn, "", "private", true},
	} {
		t.Setenv("SUDO_UID", c.sudoer)
		t.Setenv("SUDO_GID", c.sudoer)
		namer, _ := os.Stat(filepath.Join(root, c.namer))
		file, err := regularfile.OpenNamedBy(namer, root, c.path)
		if err == nil {
			file.Close()
		}
		if c.opens && err != nil || !c.opens && !errors.Is(err, fs.ErrPermission) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
