package coresight

// Config is a trace unit's registers, without the TRC that starts their names. Its packets cannot be read without them.
type Config struct {
	ConfigR, IDR0, IDR2, IDR8 uint64
	ETE                       bool
	// Nanoseconds converts a timestamp. If it is nil, steps have no times.
	Nanoseconds func(timestamp uint64) uint64
}

func bit(register uint64, number int) bool { return register>>number&1 != 0 }

func (c *Config) contextIDSize() int { return min(int(c.IDR2>>5&31), 4) }
func (c *Config) vmidSize() int      { return min(int(c.IDR2>>10&31), 4) }
func (c *Config) returnStack() bool  { return bit(c.ConfigR, 12) }

// waitsAreBranches says that wfi and wfe get atoms.
func (c *Config) waitsAreBranches() bool { return bit(c.IDR2, 31) }

// cyclesCommit says that cycle count packets also commit elements.
func (c *Config) cyclesCommit() bool { return !bit(c.IDR0, 29) }

// maxSpeculation is the most elements that can be uncommitted. The bound is far above that of any CPU.
func (c *Config) maxSpeculation() int { return int(min(c.IDR8, 1<<12)) }

// threadOf returns the thread that a context names, or -1. A kernel at EL2 keeps it where the VMID would be.
func (c *Config) threadOf(context Context) int32 {
	switch {
	case bit(c.ConfigR, 7) && bit(c.ConfigR, 15):
		if context.HasVMID {
			return int32(context.VMID)
		}
	case context.HasID:
		return int32(context.ID)
	}
	return -1
}
