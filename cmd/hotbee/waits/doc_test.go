// Package waits_test holds 'record --off-cpu' to a workload that measures its own waits.
package waits_test
