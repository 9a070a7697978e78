package annotate

import (
	"hotbee/internal/format/bpfasm"
	"hotbee/internal/format/bpfprog"
	"hotbee/internal/format/isa"
)

// unlocks gives, for each helper that turns interrupts off, the one that turns them back on.
var unlocks = map[string]string{
	"bpf_spin_lock":             "bpf_spin_unlock",
	"bpf_res_spin_lock_irqsave": "bpf_res_spin_unlock_irqrestore",
	"bpf_local_irq_save":        "bpf_local_irq_restore",
}

// markMasked marks the lines that lie on a path from a lock to its unlock.
func markMasked(h *host, code *bpfasm.Code, f *bpfprog.Func) {
	visited := map[uint64]bool{}
	var bounds []*Line
	for _, lock := range code.Sites() {
		unlock, ok := unlocks[lock.Helper]
		if !ok || lock.Func != f || lock.Addr == lock.End {
			continue
		}
		bounds = append(bounds, h.lineAt(lock.Addr))
		for pending := []uint64{lock.End}; len(pending) > 0; {
			addr := pending[len(pending)-1]
			pending = pending[:len(pending)-1]
			if visited[addr] || addr-f.Addr >= uint64(len(f.JIT)) {
				continue
			}
			visited[addr] = true
			if site := code.SiteAt(f, addr); site != nil && site.Helper == unlock {
				bounds = append(bounds, h.lineAt(addr))
				continue
			}
			inst, err := code.Arch.Decode(f.JIT[addr-f.Addr:], addr)
			if err != nil {
				continue
			}
			h.lineAt(addr).Masked = true
			if inst.Class == isa.Jump || inst.Class == isa.CondJump {
				pending = append(pending, inst.Target)
			}
			if inst.Class != isa.Jump && inst.Class != isa.Return && inst.Class != isa.IndirectJump {
				pending = append(pending, addr+uint64(inst.Len))
			}
		}
	}
	// The few instructions that set up an unlock's argument do not make its line a suspect.
	for _, line := range bounds {
		line.Masked = false
	}
}
