package event

import (
	"reflect"
	"strings"
	"testing"
)

func TestStaticProbesAndFields(t *testing.T) {
	const list = "usdt:/bin/db:pg:query*/name=arg0:string,period=2,arg1:s16,n=arg1/,usdt:libc:setjmp," +
		"kretprobe:f/retval:x8,name=retval/"
	events, err := ParseWithFilters(list, catalogOf(server))
	if err != nil || len(events) != 3 || events[0].Attr.SamplePeriod != 2 || events[2].Name != "retval" {
		t.Fatalf("got %s, %v", describe(events), err)
	}
	for i, want := range []Probe{
		{User: true, Static: true, Path: "/bin/db", Provider: "pg", Function: "query*", Fields: []Field{
			{"name", "arg0", String, 0}, {"arg1", "arg1", Signed, 2}, {"n", "arg1", Native, 0},
		}},
		{User: true, Static: true, Path: "libc", Function: "setjmp"},
		{Return: true, Function: "f", Fields: []Field{{"retval", "retval", Hex, 1}}},
	} {
		if got := *events[i].Probe; !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestMistakesInStaticProbesAndFields(t *testing.T) {
	for list, want := range map[string]string{
		"usdt:app":                   "spell it usdt:FILE:PROVIDER:NAME",
		"usdt:app::name":             "spell it usdt:FILE:PROVIDER:NAME",
		"kprobe:f/arg0:str/":         `unknown type "str"; the types are string, `,
		"kprobe:f/arg0:/":            `unknown type ""`,
		"kprobe:f/arg0,arg0:string/": "two fields are named arg0",
		"kprobe:f/a%s=arg0/":         "cannot name a field",
		"kprobe:f/common_pid=arg0/":  "cannot name a field",
		"kprobe:f/arg0=string/":      "spell a field [NAME=]ARGUMENT[:TYPE]",
		"cs/arg0/":                   `unknown term "arg0"`,
	} {
		if _, err := ParseWithFilters(list, catalogOf(server)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", list, err, want)
		}
	}
}
