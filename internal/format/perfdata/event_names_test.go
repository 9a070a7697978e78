package perfdata

import "testing"

func TestGenericNamesRoundTrip(t *testing.T) {
	for _, spelling := range GenericEventNames() {
		attr, known := GenericEvent(spelling)
		again, _ := GenericEvent(attr.GenericName())
		if !known || again != attr || attr.GenericName() == "" {
			t.Errorf("%s is %+v, which is named %q, which is %+v", spelling, attr, attr.GenericName(), again)
		}
	}
}

func TestNamesFromAttrs(t *testing.T) {
	for want, attr := range map[string]Attr{
		"cycles":            {Type: PMUHardware, Config: 10 << 32},
		"page-faults:u":     {Type: PMUSoftware, Config: 2, Flags: FlagExcludeKernel},
		"LLC-loads":         {Type: PMUCache, Config: 2},
		"dTLB-store-misses": {Type: PMUCache, Config: 0x10103},
		"r1a8":              {Type: PMURaw, Config: 0x1a8},
		"pmu3/config=0x7/":  {Type: PMUCache, Config: 7},
	} {
		if got := attr.Name(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
