package annotate

import (
	"slices"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/profile"
)

// sheet deals the blocks of some hosts out to listings, and gives those their costs.
type sheet struct {
	focus      focus
	asCompiled bool
	listings   []*listing
	byKey      map[listingKey]*listing
}

type listingKey struct {
	name   string
	object *profile.Object
}

func (a Annotator) newSheet(on focus, hosts []*host, breakdown *cost.Breakdown) *sheet {
	s := &sheet{focus: on, asCompiled: a.options.AsCompiled, byKey: map[listingKey]*listing{}}
	for _, h := range hosts {
		if h.isNamed {
			s.add(h.key, h.Function)
		}
	}
	for _, h := range hosts {
		for _, block := range h.Blocks {
			s.addBlock(h, block)
			for i := range block.Native {
				native := &block.Native[i]
				native.Series = breakdown.SeriesOf[&native.Cost]
			}
		}
	}
	tree := &breakdown.Written
	if s.asCompiled {
		tree = &breakdown.Compiled
	}
	for key, l := range s.byKey {
		if function := tree.Find(key.name, key.object); function != nil {
			l.addCosts(function, s.asCompiled)
		}
	}
	// The function that was asked for comes first.
	if at := slices.IndexFunc(s.listings, func(l *listing) bool { return l.Name == on.inlined }); at > 0 {
		named := s.listings[at]
		s.listings = slices.Insert(slices.Delete(s.listings, at, at+1), 0, named)
	}
	return s
}

func (s *sheet) add(name string, function Function) *listing {
	key := listingKey{name, function.Object}
	if s.byKey[key] == nil {
		s.byKey[key] = newListing(function)
		s.listings = append(s.listings, s.byKey[key])
	}
	return s.byKey[key]
}

func (s *sheet) addBlock(h *host, block *Block) {
	frames := slices.Collect(profile.SourceFrames(h.key, block.source, block.Inlined))
	frames = frames[:h.depth(s.focus, block.Inlined)]
	// From the outermost in, so that a function's own file comes first, and callers before what they call.
	for i, frame := range slices.Backward(frames) {
		l := s.listingFor(h, frame)
		if i == 0 {
			l.addBlock(frame, block)
		} else if frame.Source.Line != 0 {
			l.addLine(frame)
		}
	}
}

func (s *sheet) listingFor(h *host, frame profile.SourceFrame) *listing {
	if s.asCompiled || !frame.Inlined {
		return s.add(h.key, h.Function)
	}
	return s.add(frame.Name, Function{
		Name: frame.Name, Label: frame.Name, Inlined: true, Load: h.Load, Loads: h.Loads, Object: h.Object,
	})
}
