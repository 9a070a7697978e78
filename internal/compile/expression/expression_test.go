package expression

import (
	"errors"
	"strings"
	"testing"

	"hotbee/internal/compile/assembler"
	"hotbee/internal/format/tracefmt"
)

// sampleFormat fits in the 96 bytes that a raw tracepoint's test run takes as its context.
const sampleFormat = `name: sample
ID: 1
	field:int common_pid;	offset:4;	size:4;	signed:1;
	field:long a;	offset:8;	size:8;	signed:1;
	field:unsigned long b;	offset:16;	size:8;	signed:0;
	field:int c;	offset:24;	size:4;	signed:1;
	field:u8 d;	offset:28;	size:1;	signed:0;
	field:short odd;	offset:29;	size:2;	signed:1;
	field:int dfd;	offset:32;	size:8;	signed:0;
	field:const char * path;	offset:40;	size:8;	signed:0;
	field:u16 ports[2];	offset:48;	size:4;	signed:0;
	field:__data_loc char[] name;	offset:52;	size:4;	signed:1;
	field:char tag[4];	offset:56;	size:4;	signed:1;
	field:__data_loc u32[] list;	offset:60;	size:4;	signed:0;
`

func sampleScope(t testing.TB) *Scope {
	format, err := tracefmt.ParseFormat("test", sampleFormat)
	if err != nil {
		t.Fatal(err)
	}
	registers, _ := assembler.RegistersOf("amd64", false)
	scope := ForTracepoint(format, registers)
	scope.KernelFunction = func(name string) (start, end uint64, found bool) { return 0x1000, 0x1100, name == "known" }
	return scope
}

var mistakeCases = []struct {
	source string
	column int
	want   string
}{
	{"", 1, "expected a field"},
	{"a > ", 5, "not the end"},
	{"a = 1", 3, "compare with =="},
	{"(a > 1", 7, `expected ")"`},
	{"a > 1)", 6, "expected an operator"},
	{"a > 1 and b", 7, "such as &&"},
	{
		`name == "é" && nmae == "x"`, 16,
		`did you mean "name"?); the fields are a, b, c, d, odd, dfd, path, ports, name, tag, list, pid,`,
	},
	{"a > 1x", 5, "not a number"},
	{"a > 99999999999999999999", 5, "at most 64 bits"},
	{`name == "open`, 9, "no closing quote"},
	{"name == “x”", 9, "unexpected '“'"},
	{"d > 300", 5, "does not fit in d, which has 8 bits"},
	{`c == "x"`, 1, "only a string field"},
	{"name > 1", 1, "name is a string"},
	{`name < "x"`, 6, "==, != or ~"},
	{"name ~ 1", 8, "quoted string"},
	{`comm == "a_name_of_over_15_characters"`, 9, "at most 15 characters"},
	{"ports == 1", 1, "as in ports[0]"},
	{"ports[2]", 1, "has 2 elements"},
	{"a[0]", 1, "not an array"},
	{"list", 1, "varying length"},
	{"a / 0", 5, "divides by zero"},
	{"a << 64", 6, "0 to 63"},
	{"path.len", 6, "write the filter in C"},
	{"b.function == unknown", 15, "no function"},
	{`name ~ "*` + strings.Repeat("x", 64) + `"`, 8, "at most 63"},
	{strings.Repeat("(", 100), 65, "nests too deeply"},
}

func TestMistakesPointAtTheirColumn(t *testing.T) {
	for _, test := range mistakeCases {
		_, err := Compile("test", test.source, sampleScope(t))
		mistake, ok := errors.AsType[*Error](err)
		if !ok || mistake.Column() != test.column || !strings.Contains(mistake.Message, test.want) {
			t.Errorf("%s: got %v, want column %d: %s", test.source, err, test.column, test.want)
		}
	}
	_, err := Compile("test", "a >\t= 1", sampleScope(t))
	if want := "column 5: compare with ==\n  a > = 1\n      ^"; err == nil || err.Error() != want {
		t.Errorf("got\n%v\nwant\n%s", err, want)
	}
}

func FuzzCompile(f *testing.F) {
	for _, test := range mistakeCases {
		f.Add(test.source)
	}
	f.Add(`!(int)a & 1 || name ~ "[!a-c]*\?" && cpu & CPUS{1-2,4}`)
	scope := sampleScope(f)
	f.Fuzz(func(t *testing.T, source string) {
		compiled, err := Compile("test", source, scope)
		if err == nil && len(compiled.Instructions) == 0 || err != nil && err.Error() == "" {
			t.Errorf("%q gave neither code nor a cause", source)
		}
	})
}
