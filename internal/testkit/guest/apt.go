package guest

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"hotbee/internal/testkit/artifact"
)

// archive is the machine's own apt sources, seen as another architecture
// would. Its state is private, so it needs no root and dpkg stays as it is.
type archive struct {
	arch, state string
}

func openArchive(arch string) (archive, error) {
	state, err := artifact.Cached("apt-"+arch+"-"+time.Now().Format(time.DateOnly), func(dir string) error {
		if err := errors.Join(
			os.MkdirAll(filepath.Join(dir, "lists", "partial"), 0o755),
			os.MkdirAll(filepath.Join(dir, "cache", "archives", "partial"), 0o755),
			os.WriteFile(filepath.Join(dir, "status"), nil, 0o644),
		); err != nil {
			return err
		}
		a := archive{arch, dir}
		// One source out of reach does not matter, as long as Debian's own answered.
		_, updateErr := a.run("", "apt-get", "update")
		if _, err := a.run("", "apt-cache", "show", "busybox-static"); err != nil {
			return errors.Join(updateErr, err)
		}
		return nil
	})
	return archive{arch, state}, err
}

func (a archive) run(dir, tool string, args ...string) (string, error) {
	return artifact.Run(dir, nil, tool, append([]string{
		"-o", "APT::Architecture=" + a.arch,
		"-o", "APT::Architectures=" + a.arch,
		"-o", "Acquire::Retries=3",
		"-o", "Dir::State::Lists=" + filepath.Join(a.state, "lists"),
		"-o", "Dir::State::status=" + filepath.Join(a.state, "status"),
		"-o", "Dir::Cache=" + filepath.Join(a.state, "cache"),
	}, args...)...)
}

// unpack downloads packages and unpacks them into dir.
func (a archive) unpack(dir string, packages ...string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if _, err := a.run(dir, "apt-get", append([]string{"download"}, packages...)...); err != nil {
		return err
	}
	debs, err := filepath.Glob(filepath.Join(dir, "*.deb"))
	if err != nil {
		return err
	}
	for _, deb := range debs {
		if _, err := artifact.Run(dir, nil, "dpkg-deb", "-x", deb, "."); err != nil {
			return err
		}
	}
	return nil
}
