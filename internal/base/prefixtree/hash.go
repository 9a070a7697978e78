package prefixtree

// HashMultiplier spreads the bits of a number upwards.
const HashMultiplier = 0x9e3779b97f4a7c15

// Hash continues a hash with some labels. Its high bits are the best.
func Hash[Label ~uint32](hash uint64, labels []Label) uint64 {
	for ; len(labels) >= 2; labels = labels[2:] {
		pair := uint64(labels[0])<<32 | uint64(labels[1])
		hash = (hash>>29 ^ hash ^ pair) * HashMultiplier
	}
	if len(labels) == 1 {
		hash = (hash>>31 ^ hash ^ uint64(labels[0])) * HashMultiplier
	}
	return hash
}
