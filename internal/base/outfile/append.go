package outfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"hotbee/internal/base/sudo"
)

// Append is Open for a result that goes after what the file has. The file exists at once, and is written in place,
// so that several writers can share it.
func Append(path string, mode fs.FileMode, isRecording Recognizer) (*Output, error) {
	if IsStream(path) {
		return Open(path, mode, isRecording)
	}
	target, err := Resolve(path)
	if err != nil {
		return nil, err
	}
	if isRecording(target) {
		return nil, fmt.Errorf("%s is a recording, and would be damaged; name another file", path)
	}
	// O_CREATE is there both times for the reason that checkWritable gives.
	const flags = os.O_WRONLY | os.O_APPEND | os.O_CREATE
	file, err := os.OpenFile(target, flags|os.O_EXCL, mode)
	if err == nil {
		sudo.HandOver(file)
	} else if errors.Is(err, fs.ErrExist) {
		file, err = os.OpenFile(target, flags, mode)
	}
	if err != nil {
		return nil, CannotWrite(path, err)
	}
	return &Output{File: file, path: path}, nil
}
