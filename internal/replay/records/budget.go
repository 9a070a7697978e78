package records

import (
	"fmt"
	"sync/atomic"

	"hotbee/internal/base/memorysize"
)

// Budget is the memory that one pass may keep. Passes stream the records and keep what repeats once, so they spend only
// on what is new: a time, an address, a name. No compressor can store that in less than a few bytes, and a pass keeps
// a few hundred at most for it. So a recorder's file fits a budget in proportion to its size, and a bomb does not.
//
// The exceptions are large things that differ in a detail, such as deep stacks. A pass gives
// those up, with a warning, once the budget is tight. Goroutines may share a Budget.
type Budget struct {
	spent       atomic.Int64
	ample, most int64
	// isCapped says that the machine's memory sets most, and not the file's size.
	isCapped bool
}

// NewBudget returns the budget for a pass over this file.
func (f *File) NewBudget() *Budget { return newBudget(f.StoredSize(), memorysize.Bytes()) }

// newBudget stops at half the memory, since the garbage collector lets the heap grow to twice what is kept.
func newBudget(size, memory int64) *Budget {
	const leastAmple, leastMost = 128 << 20, 192 << 20
	inProportion := leastMost + 96*size
	ceiling := max(leastMost, memory/2)
	return &Budget{
		ample:    min(leastAmple+48*size, max(leastAmple, memory/3)),
		most:     min(inProportion, ceiling),
		isCapped: ceiling < inProportion,
	}
}

// Fit follows the size of a file that grows. Nobody else may use the budget meanwhile.
func (b *Budget) Fit(f *File) {
	fresh := f.NewBudget()
	b.ample, b.most = fresh.ample, fresh.most
	b.isCapped = fresh.isCapped
}

// Spend takes note of bytes that are kept.
func (b *Budget) Spend(bytes int) { b.spent.Add(int64(bytes)) }

// Ample is what may be spent before the budget is tight.
func (b *Budget) Ample() int64 { return b.ample }

// IsTight reports whether only what is needed for right counts should still be kept.
func (b *Budget) IsTight() bool { return b.spent.Load() > b.ample }

// IsSpent reports whether the file holds more than any recorder writes, or than the machine can keep.
func (b *Budget) IsSpent() bool { return b.spent.Load() > b.most }

// Refusal says why a budget that was spent on these things ends the pass.
func (b *Budget) Refusal(things string) error {
	if b.isCapped {
		return fmt.Errorf("it expands to more %s than fit in %d MB, which is what this machine's memory allows",
			things, b.most>>20)
	}
	return fmt.Errorf("it expands to more %s than a real recording of its size holds", things)
}

// FewestFrames is how much of a stack is kept however tight the budget is.
const FewestFrames = 32
