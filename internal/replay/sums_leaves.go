package replay

import "hotbee/internal/profile"

// leafSums adds up one worker's samples without callers, as long as the same few keep coming. They are all that a
// flat report has, and so most of its samples never reach the shared table.
type leafSums [1 << 13]leafSum

type leafSum struct {
	sumKey
	leaf   [1]profile.LocationID
	weight profile.Weight
}

func (l *leafSums) add(w *worker, key sumKey, leaf profile.LocationID, weight profile.Weight) {
	slot := &l[(uint32(leaf)+uint32(key.thread)*2053)%uint32(len(l))]
	if slot.leaf[0] != leaf || slot.sumKey != key {
		slot.flush(w)
		slot.sumKey, slot.leaf[0] = key, leaf
	}
	slot.weight = slot.weight.Plus(weight)
}

func (l *leafSums) flush(w *worker) {
	for i := range l {
		l[i].flush(w)
	}
}

func (s *leafSum) flush(w *worker) {
	if s.weight.Count > 0 {
		w.batch.add(w.sums, s.sumKey, s.leaf[:], s.weight)
		s.weight = profile.Weight{}
	}
}
