//go:build !unix

package artifact

import "os"

// lock does nothing here: run test packages one at a time, with go test -p 1.
func lock(string) (unlock func(), err error) { return func() {}, nil }

func makeOwnDir(path string) error { return os.MkdirAll(path, 0o755) }
