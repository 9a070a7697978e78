package tui

import (
	"errors"
	"strconv"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/profile"
)

// linksOf starts with the zoom that Enter stands for in a row without a function.
func (l *list) linksOf(e entry) (links []link) {
	if e.tid != "" {
		open := func() (*page, error) { return l.inThreadOf(e).listPage(e.thread()), nil }
		links = append(links, link{"t", "this thread", open})
	}
	if e.object != "" {
		open := func() (*page, error) { return l.inObjectOf(e).listPage(e.object), nil }
		links = append(links, link{"d", "this object", open})
	}
	if e.function != "" {
		links = append(links, link{"+", "unfold", func() (*page, error) { return nil, l.toggleChain(e) }})
	}
	return links
}

// inThreadOf returns the browser itself for an entry of all threads.
func (b *browser) inThreadOf(e entry) *browser {
	tid, err := strconv.ParseInt(e.tid, 10, 32)
	if err != nil {
		return b
	}
	filter := b.Filter()
	filter.Comms = []string{e.comm}
	filter.Tids = []int32{int32(tid)}
	return b.narrowed(filter)
}

func (b *browser) inObjectOf(e entry) *browser {
	filter := b.Filter()
	filter.Objects = []string{e.object}
	return b.narrowed(filter)
}

// narrowed keeps the whole that shares are of.
func (b *browser) narrowed(filter profile.Filter) *browser {
	narrow := *b
	narrow.Account = cost.New(b.Profile, b.Event, filter)
	return &narrow
}

func (l *list) toggleChain(e entry) error {
	if _, isUnfolded := l.chains[e.key()]; isUnfolded {
		delete(l.chains, e.key())
		return nil
	}
	b := l.inThreadOf(e)
	of, err := b.rowWithGraph(e.function, e.object, nil, true)
	if err != nil {
		return err
	}
	// The graph starts with the function itself.
	callers := of.Graph
	if len(callers) == 1 && callers[0].Name == e.function {
		callers = callers[0].Children
	}
	if len(callers) == 0 {
		return errors.New("no caller of it was recorded")
	}
	l.chains[e.key()] = chain{b.newTree(of), callers}
	return nil
}
