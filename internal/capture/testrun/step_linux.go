package testrun

// Step runs the program once on one of its Inputs, and names what it returned.
func (d *Driver) Step(input int) (verdict string, err error) {
	d.next = input
	if _, err := d.call(&d.inputs[input], 1); err != nil {
		return "", d.refused(err)
	}
	return d.kind.verdictName(int32(d.attr.returned)), nil
}
