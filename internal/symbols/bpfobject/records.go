package bpfobject

import "hotbee/internal/format/annex"

// InlinedCalls returns the calls around one of a function's line records, innermost first. Records count from 0.
func (o *Object) InlinedCalls(function string, record int) []annex.InlinedCall {
	if records := o.functions[function]; 0 <= record && record < len(records) {
		return records[record].calls
	}
	return nil
}
