package sentence

import "hotbee/internal/profile"

// ofLive words what the commands that touch the kernel have to tell.
func ofLive(n *profile.Notice) string {
	topics := []func(*profile.Notice) string{
		ofDepartures, ofOldKernel, ofHost, ofMisses, ofLosses, ofFilters, ofVersions, ofMapContents, ofWaits,
		ofPackets, ofTestRun, ofAttached,
		ofMeasurement, ofTarget, ofCalls,
		ofBench,
	}
	for _, topic := range topics {
		if text := topic(n); text != "" {
			return text
		}
	}
	return ""
}
