package record

import (
	"errors"

	"hotbee/internal/base/outfile"
)

// Save writes a recording that is in memory to a file, with the mode, the owner and the .old of any other.
func Save(path string, recording []byte) error {
	if outfile.IsStream(path) {
		return outfile.CannotWrite(path, errors.New("it is not a regular file"))
	}
	file, err := createUnnamed(path)
	if err != nil {
		return err
	}
	if _, err := file.Write(recording); err != nil {
		return errors.Join(outfile.CannotWrite(path, err), file.Close())
	}
	err = file.publish()
	return errors.Join(err, file.Close())
}
