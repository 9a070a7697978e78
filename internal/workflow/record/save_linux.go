package record

import "errors"

// Save writes a recording that is in memory to a file, with the mode, the owner and the .old of any other.
func Save(path string, recording []byte) error {
	if isStream(path) {
		return cannotWrite(path, errors.New("it is not a regular file"))
	}
	file, err := createUnnamed(path)
	if err != nil {
		return err
	}
	if _, err = file.Write(recording); err != nil {
		err = cannotWrite(path, err)
	} else {
		err = file.publish()
	}
	return errors.Join(err, file.close())
}
