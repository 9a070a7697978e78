package flow

import "slices"

// Path gathers a decoder's steps. Damaged trace often reads as a plausible series of branches, and shows
// only some way on. So steps are held back until the trace and the code agree on an address again.
type Path struct {
	// Scene is given to the steps that follow.
	Scene Scene

	steps []Step
	// The steps before confirmed are certain, and those before taken have been handed out.
	confirmed, taken int
	// told has the faults since the last instruction.
	told []Note
}

const (
	batchSize = 256
	// maxHeld bounds memory in a loop that never gives an address.
	maxHeld = 1 << 14
)

// Run adds the first count instructions of a block, and the branch that follows them.
func (p *Path) Run(block *Block, count int, branch Branch, from, to uint64) {
	// Filling the step in place is faster than copying one in.
	p.steps = append(p.steps, Step{})
	step := &p.steps[len(p.steps)-1]
	step.Scene = p.Scene
	step.Block = block
	step.Count = int32(count)
	step.Branch = branch
	step.From = from
	step.To = to
	if count > 0 && len(p.told) > 0 {
		p.told = p.told[:0]
	}
}

// Leave adds a whole block whose last instruction branched.
func (p *Path) Leave(block *Block, also Branch, to uint64) {
	p.Run(block, block.Len(), block.Branch|also, block.End-uint64(block.Last.Len), to)
}

// Pass adds a whole block from which control fell through.
func (p *Path) Pass(block *Block) { p.Run(block, block.Len(), 0, 0, 0) }

// Begin adds the start of tracing.
func (p *Path) Begin(addr uint64) { p.Run(nil, 0, Taken|Begin, 0, addr) }

// Note adds a note.
func (p *Path) Note(addr uint64, kind NoteKind, value uint64) {
	p.steps = append(p.steps, Step{Scene: p.Scene, From: addr, Note: &Note{Kind: kind, Value: value}})
}

// Last is the newest step if it is still held back, for a decoder that learns of a branch's target later.
func (p *Path) Last() *Step {
	if len(p.steps) == p.confirmed {
		return nil
	}
	return &p.steps[len(p.steps)-1]
}

// Confirm makes the steps so far certain.
func (p *Path) Confirm() { p.confirmed = len(p.steps) }

// ConfirmEarlier makes all steps but the newest certain.
func (p *Path) ConfirmEarlier() { p.confirmed = max(p.confirmed, len(p.steps)-1) }

// Fail adds a fault. One that casts doubt on the steps held back drops them.
// A fault is left out if one like it was told and nothing has run since.
func (p *Path) Fail(addr uint64, fault Fault, cause string) {
	if fault == FaultBadPacket || fault == FaultMismatch || fault == FaultEndlessLoop {
		p.steps = p.steps[:p.confirmed]
	}
	if last := p.Last(); len(p.told) > 0 && last != nil && last.Branch&Begin != 0 {
		p.steps = p.steps[:len(p.steps)-1]
	}
	isAlike := func(told Note) bool { return told.Fault == fault && (fault != FaultNoCode || told.Cause == cause) }
	if !slices.ContainsFunc(p.told, isAlike) {
		note := Note{Fault: fault, Cause: cause}
		p.steps = append(p.steps, Step{Scene: p.Scene, From: addr, Note: &note})
		p.told = append(p.told, note)
	}
	p.Confirm()
}

// Fill calls advance until there is a batch of steps, or it returns false, and hands those steps out.
func (p *Path) Fill(advance func() bool) []Step {
	p.steps = p.steps[:copy(p.steps, p.steps[p.taken:])]
	for p.confirmed -= p.taken; p.confirmed < batchSize; {
		if !advance() {
			p.Confirm()
			break
		}
		if len(p.steps) > maxHeld {
			p.confirmed = max(p.confirmed, len(p.steps)-maxHeld/2)
		}
	}
	p.taken = p.confirmed
	return p.steps[:p.taken]
}

// ReturnStack mirrors the stack by which hardware leaves out the targets of returns. When full it forgets the oldest.
type ReturnStack struct {
	addrs [64]uint64
	top   uint
	depth int
}

// Push adds the address after a call.
func (s *ReturnStack) Push(addr uint64) {
	s.top++
	s.addrs[s.top%uint(len(s.addrs))], s.depth = addr, min(s.depth+1, len(s.addrs))
}

// Pop takes the newest address.
func (s *ReturnStack) Pop() (uint64, bool) {
	if s.depth == 0 {
		return 0, false
	}
	addr := s.addrs[s.top%uint(len(s.addrs))]
	s.top, s.depth = s.top-1, s.depth-1
	return addr, true
}

// PopIf takes the newest address if it is this one.
func (s *ReturnStack) PopIf(addr uint64) {
	if s.addrs[s.top%uint(len(s.addrs))] == addr {
		s.Pop()
	}
}

// Clear forgets all.
func (s *ReturnStack) Clear() { s.depth = 0 }
