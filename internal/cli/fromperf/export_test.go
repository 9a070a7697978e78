package fromperf

import "strings"

// AllAdvice yields each advice with each command that gives it.
func AllAdvice(yield func(command, advice string) bool) {
	for _, r := range refusals {
		for command := range strings.FieldsSeq(r.commands) {
			if !yield(command, r.advice) {
				return
			}
		}
	}
}
