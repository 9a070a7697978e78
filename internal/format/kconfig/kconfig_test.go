package kconfig

import (
	"maps"
	"testing"

	"github.com/cilium/ebpf/btf"
)

var (
	boolean  = &btf.Int{Name: "_Bool", Size: 1, Encoding: btf.Bool}
	char     = &btf.Int{Name: "char", Size: 1, Encoding: btf.Signed}
	short    = &btf.Int{Name: "short", Size: 2, Encoding: btf.Signed}
	long     = &btf.Int{Name: "long", Size: 8, Encoding: btf.Signed}
	tristate = &btf.Enum{Size: 4}
	text     = &btf.Array{Type: char, Nelems: 4}
)

func TestParse(t *testing.T) {
	got := Parse("# CONFIG_A is not set\nCONFIG_B=y\n\nCONFIG_C=\"a=b\"")
	if !maps.Equal(got, map[string]string{"CONFIG_B": "y", "CONFIG_C": `"a=b"`}) {
		t.Errorf("got %v", got)
	}
}

func TestEncode(t *testing.T) {
	const refused = ""
	for _, c := range []struct {
		declared    btf.Type
		value, want string
	}{
		{boolean, "y", "\x01"},
		{boolean, "m", refused},
		{char, "m", "m"},
		{tristate, "m", "\x02\x00\x00\x00"},
		{tristate, "5", refused},
		{short, "-2", "\xfe\xff"},
		{short, "0x8000", refused},
		{short, "y", refused},
		{long, "0xdead000000000000", "\x00\x00\x00\x00\x00\x00\xad\xde"},
		{text, `"cubic"`, "cub\x00"},
		{text, "1", refused},
	} {
		size, _ := btf.Sizeof(c.declared)
		variable := make([]byte, size)
		err := Encode(variable, c.declared, c.value)
		if (err != nil) != (c.want == refused) || err == nil && string(variable) != c.want {
			t.Errorf("%s as %v: got %q, %v", c.value, c.declared, variable, err)
		}
	}
}

func FuzzOptions(f *testing.F) {
	f.Add("CONFIG_A=y\nCONFIG_B=\"\nCONFIG_C=0x10\n", uint8(4))
	f.Fuzz(func(_ *testing.T, options string, size uint8) {
		for _, value := range Parse(options) {
			for _, declared := range []btf.Type{boolean, char, short, long, tristate, text} {
				_ = Encode(make([]byte, size), declared, value)
			}
		}
	})
}
