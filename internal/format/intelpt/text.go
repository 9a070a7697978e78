package intelpt

import "fmt"

var kindNames = [...]string{
	"PAD", "TNT", "TNT", "TIP", "TIP.PGE", "TIP.PGD", "FUP", "MODE.Exec", "MODE.TSX", "PIP", "TSC", "MTC", "TMA",
	"CYC", "CBR", "VMCS", "OVF", "PSB", "PSBEND", "TraceSTOP", "MNT", "PTWRITE", "EXSTOP", "MWAIT", "PWRE", "PWRX",
	"BBP", "BIP", "BEP", "CFE", "EVD", "TRIG",
}

func (k Kind) String() string { return kindNames[k] }

// String spells the packet as perf's dump does.
func (p Packet) String() string { return p.Kind.String() + p.details() }

func (p Packet) details() string {
	fup := 0
	if p.HasFUP {
		fup = 1
	}
	switch v := p.Value; p.Kind {
	case PAD, OVF, PSB, PSBEnd, TraceStop:
		return ""
	case TNT, LongTNT:
		taken := make([]byte, p.Extra)
		for i := range taken {
			taken[i] = "NT"[v>>(len(taken)-1-i)&1]
		}
		return fmt.Sprintf(" %s (%d)", taken, p.Extra)
	case TIP, PGE, PGD, FUP:
		if p.Extra == Suppressed {
			return " no ip"
		}
	case ModeExec:
		return fmt.Sprintf(" IF:%d %d", v>>2&1, [4]int{16, 64, 32, 64}[v&3])
	case ModeTSX:
		return fmt.Sprintf(" TXAbort:%d InTX:%d", v>>1&1, v&1)
	case PIP:
		return fmt.Sprintf(" %#x (NR=%d)", v>>5, p.Extra)
	case TMA:
		return fmt.Sprintf(" CTC %#x FC %#x", v, p.Extra)
	case VMCS:
		return fmt.Sprintf(" %#x", v>>12)
	case PTW:
		return fmt.Sprintf(" %#x IP:%d", v, fup)
	case ExStop, BEP:
		return fmt.Sprintf(" IP:%d", fup)
	case MWait:
		return fmt.Sprintf(" %#x (Hints %#x Extensions %#x)", v, v&0xff, v>>32&3)
	case PwrE:
		return fmt.Sprintf(" %#x (HW:%d CState:%d Sub-CState:%d)", v, v>>7&1, v>>12&15, v>>8&15)
	case PwrX:
		return fmt.Sprintf(" %#x (Last CState:%d Deepest CState:%d Wake Reason %#x)", v, v>>4&15, v&15, v>>8&15)
	case BBP:
		return fmt.Sprintf(" SZ %d-byte Type %#x", 8>>p.Extra, v)
	case BIP:
		return fmt.Sprintf(" ID 0x%02x Value %#x", p.Extra, v)
	case CFE:
		return fmt.Sprintf(" IP:%d Type 0x%02x Vector %#x", fup, p.Extra, v)
	case EVD:
		return fmt.Sprintf(" Type 0x%02x Payload %#x", p.Extra, v)
	case Trig:
		return fmt.Sprintf(" IP:%d TRBV %#x ICNT %d", fup, v&0xff, v>>8)
	}
	return fmt.Sprintf(" %#x", p.Value)
}
