package browsertest

import (
	"strings"
	"sync"
)

// faultLog gathers what a browser reports between its answers.
type faultLog struct {
	mutex sync.Mutex
	found []string
}

func (l *faultLog) add(fault string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.found = append(l.found, fault)
}

func (l *faultLog) addRequest(url string) {
	isPage := strings.HasPrefix(url, "file://") && strings.Contains(url, ".html")
	if !isPage && !strings.HasPrefix(url, "data:") && url != "about:blank" {
		l.add("request for " + url)
	}
}

func (l *faultLog) faults() []string {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	found := l.found
	l.found = nil
	return found
}
