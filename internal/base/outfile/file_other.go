//go:build !linux

package outfile

import (
	"errors"
	"io/fs"
	"os"
)

// Only Linux has unnamed files.

func createUnnamed(string, fs.FileMode) (*os.File, error) { return nil, errors.ErrUnsupported }

func linkUnnamed(*os.File, string) error { return errors.ErrUnsupported }
