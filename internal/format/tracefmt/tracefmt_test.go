package tracefmt

import (
	"encoding/binary"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "hotbee/internal/testkit" // seeds rapid
)

const sampleFields = `name: sample
ID: 7
format:
	field:unsigned short common_type;	offset:0;	size:2;	signed:0;

	field:short small;	offset:2;	size:2;	signed:1;
	field:unsigned int flags;	offset:4;	size:4;	signed:0;
	field:const char * label;	offset:8;	size:8;	signed:0;
	field:char comm[8];	offset:16;	size:8;	signed:1;
	field:u16 ports[2];	offset:24;	size:4;	signed:0;
	field:__data_loc char[] path;	offset:28;	size:4;	signed:1;
	field:__rel_loc u8[] address;	offset:32;	size:4;	signed:0;

print fmt: `

func sampleRecord(order binary.AppendByteOrder) []byte {
	b := order.AppendUint16(order.AppendUint16(nil, 7), 0xfffe)
	b = order.AppendUint64(order.AppendUint32(b, 0x15), 0xc0001000)
	b = order.AppendUint16(order.AppendUint16(append(b, "bee\x00junk"...), 80), 443)
	b = order.AppendUint32(order.AppendUint32(b, 4<<16|36), 4<<16|4)
	return append(b, "/ab\x00\x0a\x00\x00\x01"...)
}

// stored passes a format through tracing data, as a recording from another machine would.
func stored(t testing.TB, printFormat string, bigEndian bool, longSize int) *Format {
	t.Helper()
	format, err := ParseFormat("test", sampleFields+printFormat+"\n")
	if err != nil {
		t.Fatal(err)
	}
	data := &TracingData{
		BigEndian:     bigEndian,
		LongSize:      longSize,
		Formats:       []*Format{format},
		PrintkFormats: `0xc0001000 : "Start"` + "\n",
	}
	data, err = ParseTracingData(data.Append(nil))
	if err != nil {
		t.Fatal(err)
	}
	return data.ByID(7)
}

func symbols(address uint64) (string, uint64) { return "do_work", address & 0xffff }

const byFields = "small=-2 flags=21 label=0xc0001000 comm=bee ports=ARRAY["

var printCases = []struct{ format, want string }{
	{
		`"%d %u %hx %hhu|%5d|%-5d|%05d|%.3d|%+d", REC->small, REC->small, REC->small, REC->small, 1, 2, -3, 4, 5`,
		"-2 4294967294 fffe 254|    1|2    |-0003|004|+5",
	},
	{
		`"%#x %#x %#06x %X %#o %c%c 100%%\n", 0, REC->flags, 10, 171, 8, 'o', 107`,
		"0 0x15 0x000a AB 010 ok 100%",
	},
	{
		`"%s|%6s|%-6s|%.2s|%.*s|%*s", REC->comm, REC->comm, __get_str(path), "four", 1, "ab", 3, "x"`,
		"bee|   bee|/ab   |fo|a|  x",
	},
	{
		`"%s %ps %pS %p %p", REC->label, REC->label, (void *)REC->label, REC->label, ((void *)0)`,
		"Start do_work do_work+0x1000 0xc0001000 (nil)",
	},
	{
		`"%d %d %d", 1 + 2 * 3 << 1, 7 - 2 - 1, 1 | 2 == 2`,
		"14 4 1",
	},
	{
		`"%d %d %d %d", REC->small < 0, REC->small < 0U, REC->small / 2, REC->flags / (REC->small + 2)`,
		"1 0 -1 0",
	},
	{
		`"%llx %llx %u", (unsigned long long)~REC->flags, (u64)REC->small, (u8)0x1234`,
		"ffffffea fffffffffffffffe 52",
	},
	{
		`"%s" "%s", REC->flags & 2 ? "a" : REC->flags & 4 ? "b" : "c", (REC)->small ? REC->comm : ""`,
		"bbee",
	},
	{
		`"%u %u %u", REC->ports[1], REC->ports[REC->flags & 2], REC->ports[9]`,
		"443 80 0",
	},
	{
		`"%s", __print_flags(REC->flags, "|", { 3, "NO" }, { 1 << 0, "A" }, { UNKNOWN, "U" }, { (gfp_t)4, "C" })`,
		"A|C|0x10",
	},
	{
		`"%s %s", __print_symbolic(REC->small, { -2, "ENOENT" }, { -1, ((void *)0) }), __print_symbolic(9, { })`,
		"ENOENT 0x9",
	},
	{
		`"%pI4 %s", __get_rel_dynamic_array(address), __print_hex(__get_rel_dynamic_array(address), 99)`,
		"10.0.0.1 0a 00 00 01",
	},
	{
		`"%s %d", __print_array(REC->ports, 2, sizeof(u16)), __get_dynamic_array_len(path)`,
		"{0x50,0x1bb} 4",
	},
	{
		`"%s %pM %3phC", __print_dynamic_array(address, 1), REC->comm, REC->comm`,
		"{0xa,0x0,0x0,0x1} 62:65:65:00:6a:75 62:65:65",
	},
}

func TestPrintFormatsInEitherByteOrder(t *testing.T) {
	for _, order := range []binary.AppendByteOrder{binary.LittleEndian, binary.BigEndian} {
		record := sampleRecord(order)
		for _, c := range printCases {
			printFormat, want := c.format, c.want
			format := stored(t, printFormat, order == binary.BigEndian, 8)
			buffer := make([]byte, 0, 256)
			if got := string(format.AppendText(buffer, record, symbols)); got != want {
				t.Errorf("%v %s:\n got %q (%v)\nwant %q", order, printFormat, got, format.PrintError(), want)
			}
			if n := testing.AllocsPerRun(3, func() { format.AppendText(buffer, record, symbols) }); n > 0 {
				t.Errorf("%s allocates %v times", printFormat, n)
			}
		}
	}
}

func TestLongsHaveTheRecordedMachinesSize(t *testing.T) {
	for longSize, want := range map[int]string{4: "fffffffe 4", 8: "fffffffffffffffe 8"} {
		format := stored(t, `"%lx %zu", (unsigned long)REC->small, sizeof(long)`, false, longSize)
		if got := string(format.AppendText(nil, sampleRecord(binary.LittleEndian), nil)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestWhatOnlyTheKernelKnowsPrintsAsFields(t *testing.T) {
	record := sampleRecord(binary.LittleEndian)
	for _, printFormat := range []string{
		`"%lu", jiffies - REC->flags`, `"%s", decode(REC->flags)`, `"%d %d", 1`, `"%d", REC->absent`, `"%pD", REC->label`,
		`"%s", ({ int x; })`, `"%d", REC->comm + 1`, `"open`, `"%d", ` + strings.Repeat("(", 5000), ``,
	} {
		format := stored(t, printFormat, false, 8)
		want := byFields + "50, 00, bb, 01] path=/ab address=ARRAY[0a, 00, 00, 01]"
		if got := string(format.AppendText(nil, record, nil)); got != want || format.PrintError() == nil {
			t.Errorf("%.40s gave %q", printFormat, got)
		}
	}
	got := string(stored(t, `"%s", __get_str(path)`, false, 8).AppendText(nil, record[:38], nil))
	if !strings.HasSuffix(got, "path=[truncated] address=[truncated]") {
		t.Errorf("a short record gave %q", got)
	}
}

func TestCutTracingDataIsAnError(t *testing.T) {
	whole := (&TracingData{LongSize: 8, Formats: []*Format{stored(t, `"x"`, false, 8)}}).Append(nil)
	const lastSection = 8 // which version 0.5 lacks
	for size := range len(whole) - lastSection {
		if _, err := ParseTracingData(whole[:size]); err == nil {
			t.Fatalf("%d of %d bytes were accepted", size, len(whole))
		}
	}
}

func TestAnyTokensPrintSomething(t *testing.T) {
	tokens := strings.Fields(`( ) , ? : [ ] { } - ~ & << / "|" 0 1 8 (u8) sizeof
		REC->small REC->comm REC->ports address unknown
		__print_flags( __print_symbolic( __print_hex( __print_array( __get_str( __get_cpumask( __get_bitmask(`)
	rapid.Check(t, func(t *rapid.T) {
		conversion := rapid.SampledFrom([]string{"%d", "%s", "%*d", "%p", "%pI6c", "%*ph", "%c"}).Draw(t, "conversion")
		arguments := rapid.SliceOfN(rapid.SampledFrom(tokens), 1, 8).Draw(t, "arguments")
		format, _ := ParseFormat("test", sampleFields+`"<`+conversion+`", `+strings.Join(arguments, " "))
		got := string(format.AppendText(nil, sampleRecord(binary.LittleEndian), nil))
		if want := map[bool]string{true: "<", false: byFields}[format.PrintError() == nil]; !strings.HasPrefix(got, want) {
			t.Fatalf("got %q", got)
		}
	})
}

func FuzzFormat(f *testing.F) {
	for _, c := range printCases {
		f.Add(sampleFields+c.format, sampleRecord(binary.LittleEndian))
	}
	f.Fuzz(func(_ *testing.T, text string, record []byte) {
		if format, err := ParseFormat("test", text); err == nil {
			format.AppendText(nil, record, symbols)
			for i := range format.Fields {
				format.PrinterOf(&format.Fields[i])(nil, record, symbols)
			}
		}
	})
}

func FuzzPrintFormat(f *testing.F) {
	for _, c := range printCases {
		f.Add(c.format)
	}
	f.Fuzz(func(_ *testing.T, printFormat string) {
		if format, err := ParseFormat("test", sampleFields+printFormat); err == nil {
			format.AppendText(nil, sampleRecord(binary.LittleEndian), symbols)
		}
	})
}

func FuzzTracingData(f *testing.F) {
	f.Add((&TracingData{LongSize: 4, BigEndian: true, Formats: []*Format{stored(f, `"x"`, false, 8)}}).Append(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		if parsed, err := ParseTracingData(data); err == nil {
			if _, err := ParseTracingData(parsed.Append(nil)); err != nil {
				t.Fatal(err)
			}
		}
	})
}
