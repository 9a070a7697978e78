package tracefmt

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"hotbee/internal/format/wire"
)

const tracingMagic = "\x17\x08\x44tracing"

// TracingData is the payload of perf's TRACING_DATA feature and record.
type TracingData struct {
	BigEndian     bool
	LongSize      int // 4 or 8
	PageSize      uint32
	HeaderPage    string // events/header_page
	HeaderEvent   string // events/header_event
	PrintkFormats string // printk_formats: the kernel's constant strings, which fields may point to
	Formats       []*Format
}

// ParseTracingData reads tracing data of either byte order. Padding after it is ignored.
func ParseTracingData(data []byte) (*TracingData, error) {
	r := wire.NewReader(data, false)
	if string(r.Bytes(uint64(len(tracingMagic)))) != tracingMagic {
		return nil, errors.New("the tracing data does not start with its magic number")
	}
	r.CString() // the version: 0.6 only adds a last section, which is not needed
	t := &TracingData{BigEndian: r.U8() != 0, LongSize: int(r.U8())}
	if r.Err() == nil && t.LongSize != 4 && t.LongSize != 8 {
		return nil, fmt.Errorf("the tracing data says that a long has %d bytes", t.LongSize)
	}
	r = wire.NewReader(r.Rest(), t.BigEndian)
	t.PageSize = r.U32()
	r.CString()
	t.HeaderPage = string(r.Bytes(r.U64()))
	r.CString()
	t.HeaderEvent = string(r.Bytes(r.U64()))

	from := &origin{bigEndian: t.BigEndian, longSize: kernelLongSize(t.HeaderPage, t.LongSize)}
	if err := t.readSystem(&r, "ftrace", from); err != nil {
		return nil, err
	}
	for range r.Count(uint64(r.U32()), 5) {
		if err := t.readSystem(&r, r.CString(), from); err != nil {
			return nil, err
		}
	}
	r.Bytes(uint64(r.U32())) // kallsyms, which perf has long left empty
	t.PrintkFormats = string(r.Bytes(uint64(r.U32())))
	if err := r.Err(); err != nil {
		return nil, fmt.Errorf("the tracing data is cut short: %w", err)
	}
	from.strings = parseKernelStrings(t.PrintkFormats)
	return t, nil
}

func (t *TracingData) readSystem(r *wire.Reader, system string, from *origin) error {
	for range r.Count(uint64(r.U32()), 8) {
		text := r.Bytes(r.U64())
		if r.Err() != nil {
			break
		}
		format, err := parseFormat(system, string(text), from)
		if err != nil {
			return err
		}
		t.Formats = append(t.Formats, format)
	}
	return nil
}

// kernelLongSize prefers the size of a long in the kernel's page header to the stated one,
// which is perf's own and differs under a 32-bit perf on a 64-bit kernel.
func kernelLongSize(headerPage string, stated int) int {
	for line := range strings.Lines(headerPage) {
		field, err := parseField(line, hostOrigin)
		if err == nil && field.Name == "commit" && (field.Size == 4 || field.Size == 8) {
			return field.Size
		}
	}
	return stated
}

// parseKernelStrings reads lines such as `0xffffffff827b605d : "Start scheduler-tick"`.
func parseKernelStrings(text string) map[uint64]string {
	table := map[uint64]string{}
	for line := range strings.Lines(text) {
		address, quoted, _ := strings.Cut(strings.TrimSpace(line), " : ")
		if n, err := strconv.ParseUint(address, 0, 64); err == nil && len(quoted) >= 2 {
			table[n] = strings.TrimSuffix(quoted[1:len(quoted)-1], `\n`)
		}
	}
	return table
}

// ByID returns the format of the tracepoint with that perf_event_attr.config, or nil.
func (t *TracingData) ByID(id uint64) *Format {
	if i := slices.IndexFunc(t.Formats, func(f *Format) bool { return f.ID == id }); i >= 0 {
		return t.Formats[i]
	}
	return nil
}

// Append encodes the tracing data, each format once. It adds no padding.
func (t *TracingData) Append(dst []byte) []byte {
	var order binary.AppendByteOrder = binary.LittleEndian
	var orderFlag byte
	if t.BigEndian {
		order, orderFlag = binary.BigEndian, 1
	}
	appendFile := func(text string) { dst = append(order.AppendUint64(dst, uint64(len(text))), text...) }
	appendSystem := func(formats []*Format) {
		dst = order.AppendUint32(dst, uint32(len(formats)))
		for _, format := range formats {
			appendFile(format.Text)
		}
	}

	var systems []string
	bySystem := map[string][]*Format{}
	for _, format := range t.Formats {
		listed := bySystem[format.System]
		if listed == nil && format.System != "ftrace" {
			systems = append(systems, format.System)
		}
		if !slices.ContainsFunc(listed, func(other *Format) bool { return other.ID == format.ID }) {
			bySystem[format.System] = append(listed, format)
		}
	}

	dst = append(dst, tracingMagic+"0.6\x00"...)
	dst = order.AppendUint32(append(dst, orderFlag, byte(t.LongSize)), t.PageSize)
	dst = append(dst, "header_page\x00"...)
	appendFile(t.HeaderPage)
	dst = append(dst, "header_event\x00"...)
	appendFile(t.HeaderEvent)
	appendSystem(bySystem["ftrace"])
	dst = order.AppendUint32(dst, uint32(len(systems)))
	for _, system := range systems {
		dst = append(append(dst, system...), 0)
		appendSystem(bySystem[system])
	}
	dst = order.AppendUint32(dst, 0) // kallsyms
	dst = append(order.AppendUint32(dst, uint32(len(t.PrintkFormats))), t.PrintkFormats...)
	appendFile("") // saved_cmdlines
	return dst
}
