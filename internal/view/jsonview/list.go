package jsonview

import (
	"io"

	"hotbee/internal/analysis/eventlist"
)

type offerDocument struct {
	Events   []offeredEvent `json:"events"`
	Warnings []string       `json:"warnings"`
}

type offeredEvent struct {
	Name     string         `json:"name"`
	Kind     eventlist.Kind `json:"kind"`
	Aliases  []string       `json:"aliases"`
	PMUs     []string       `json:"pmus"`
	Encoding *string        `json:"encoding"`
	Unit     *string        `json:"unit"`
	Fields   []eventField   `json:"fields"`
	Sites    []probeSite    `json:"sites"`
}

type eventField struct {
	Name       string `json:"name"`
	Type       string `json:"type"`
	IsReadable bool   `json:"readable"`
}

type probeSite struct {
	Address   Address `json:"address"`
	Function  *string `json:"function"`
	Semaphore bool    `json:"semaphore"`
	Arguments string  `json:"arguments"`
}

// OfferedEvents prints what -e can name.
func OfferedEvents(w io.Writer, list *eventlist.List) error {
	return Write(w, offerDocument{mapList(list.Events, newOfferedEvent), List(list.Warnings)})
}

func newOfferedEvent(e eventlist.Event) offeredEvent {
	return offeredEvent{
		Name:     e.Name,
		Kind:     e.Kind,
		Aliases:  List(e.Aliases),
		PMUs:     List(e.PMUs),
		Encoding: Known(e.Encoding),
		Unit:     Known(e.Unit),
		Fields:   mapList(e.Fields, func(field eventlist.Field) eventField { return eventField(field) }),
		Sites: mapList(e.Sites, func(site eventlist.Site) probeSite {
			return probeSite{Address(site.Address), Known(site.Function), site.HasSemaphore, site.Arguments}
		}),
	}
}
