// Package otlp encodes a profile as OpenTelemetry's ProfilesData, which is also the body of an OTLP export request.
package otlp

import (
	"crypto/rand"
	"maps"
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pprofile"

	"hotbee/internal/analysis/cost"
	"hotbee/internal/format/annex"
	"hotbee/internal/format/release"
	"hotbee/internal/profile"
	"hotbee/internal/view/term"
)

// request is a message under construction.
type request struct {
	*dictionary
	all     pprofile.Profiles
	account *cost.Account
	// span is on the events' clock.
	span    profile.Span
	samples map[identity]pprofile.Sample
}

// identity makes one of the samples that differ only in what is left out here.
type identity struct {
	profile pprofile.Profile
	stack   int32
	labels  labels
}

func newRequest(account *cost.Account, span profile.Span) *request {
	all := pprofile.NewProfiles()
	return &request{
		dictionary: newDictionary(account.Profile, all.Dictionary()),
		all:        all, account: account, span: span, samples: map[identity]pprofile.Sample{},
	}
}

// Encode writes a whole recording as one profile, whose values are the event's periods.
func Encode(account *cost.Account) ([]byte, error) {
	p := account.Profile
	r := newRequest(account, profile.Span{Start: p.Start, End: p.End})
	out := r.addProfile(nil, 0)
	for _, entry := range account.Entries {
		labels := r.labelsOf(entry)
		labels.thread = r.label("thread.name", p.Threads[entry.Thread].Comm)
		values := r.sample(out, r.stack(entry.Stack), labels).Values()
		if values.Len() == 0 {
			values.Append(0)
		}
		values.SetAt(0, values.At(0)+int64(entry.Period))
	}
	return r.marshal()
}

func (r *request) marshal() ([]byte, error) {
	return new(pprofile.ProtoMarshaler).MarshalProfiles(r.all)
}

// sample returns the one with a stack and labels. A new one has no value yet.
func (r *request) sample(out pprofile.Profile, stack int32, labels labels) pprofile.Sample {
	key := identity{out, stack, labels}
	sample, known := r.samples[key]
	if !known {
		sample = out.Samples().AppendEmpty()
		sample.SetStackIndex(stack)
		sample.AttributeIndices().FromRaw(labels.indices())
		r.samples[key] = sample
	}
	return sample
}

func describeHost(to pcommon.Map, p *profile.Profile, more map[string]string) {
	arch := map[string]string{"x86_64": "amd64", "aarch64": "arm64"}[p.Header.Arch]
	attributes := map[string]string{
		"service.name": "hotbee",
		"host.name":    p.Header.Hostname,
		"host.arch":    arch,
		"os.type":      "linux",
		"os.version":   p.Header.OSRelease,
	}
	maps.Copy(attributes, more)
	for _, key := range slices.Sorted(maps.Keys(attributes)) {
		if attributes[key] != "" {
			to.PutStr(term.Clean(key), term.Clean(attributes[key]))
		}
	}
}

// addProfile starts an empty profile in a resource of its own, which is the host with some more attributes.
func (r *request) addProfile(attributes map[string]string, dropped uint64) pprofile.Profile {
	resource := r.all.ResourceProfiles().AppendEmpty()
	describeHost(resource.Resource().Attributes(), r.p, attributes)
	scope := resource.ScopeProfiles().AppendEmpty()
	scope.Scope().SetName("hotbee")
	scope.Scope().SetVersion(release.Current().Version)
	out := scope.Profiles().AppendEmpty()

	event := r.account.Event
	kind, unit := event.ValueType()
	r.setType(out.SampleType(), kind, unit)
	r.setType(out.PeriodType(), kind, unit)
	out.SetPeriod(int64(r.account.Weight.Period / max(event.Unit().Of(r.account.Weight), 1)))

	out.SetDurationNano(r.span.End - r.span.Start)
	if r.span.Start != 0 {
		out.SetTime(pcommon.Timestamp(r.wallTime(r.span.Start)))
	}
	// The ID lets a store tell a request that was sent twice.
	var id pprofile.ProfileID
	rand.Read(id[:])
	out.SetProfileID(id)

	losses := r.p.Losses
	out.AttributeIndices().Append(
		r.number("hotbee.lost_samples", losses.Samples),
		r.number("hotbee.throttles", losses.Throttles),
		r.number("hotbee.missed_programs", uint64(losses.Programs)+losses.ProgramEvents),
		r.number("hotbee.dropped_profiles", dropped),
	)
	return out
}

func (r *request) setType(to pprofile.ValueType, kind, unit string) {
	to.SetTypeStrindex(r.text(kind))
	to.SetUnitStrindex(r.text(unit))
}

// wallTime is 0 if the recording does not tell.
func (r *request) wallTime(at uint64) uint64 {
	clock := r.p.Header.Clock
	if clock == nil {
		return 0
	}
	return at + clock.Offset()
}

// labels are a sample's attributes, with 0 for each that it lacks.
type labels struct{ cgroup, hook, program, kind, attachedTo, owner, deferred, basis, thread int32 }

func (l labels) indices() []int32 {
	all := []int32{l.cgroup, l.hook, l.program, l.kind, l.attachedTo, l.owner, l.deferred, l.basis, l.thread}
	return slices.DeleteFunc(all, func(index int32) bool { return index == 0 })
}

func (d *dictionary) labelsOf(entry cost.Entry) labels {
	found := d.labelsOfLoad(entry.Charge.Load)
	found.cgroup = d.label("process.linux.cgroup", d.p.Threads[entry.Thread].Cgroup)
	found.hook = d.label("bpf.hook", entry.Charge.Hook)
	if d.p.Deferred(entry.Sample) {
		found.deferred = d.label("hotbee.deferred", "interrupts were off")
	}
	return found
}

func (d *dictionary) labelsOfLoad(load *profile.Load) labels {
	if load == nil {
		return labels{}
	}
	owner := ownerOf(load)
	found := labels{
		program: d.label("bpf.program.name", load.Name),
		kind:    d.label("bpf.program.type", load.Type),
		owner:   d.label("bpf.program.owner", owner.Name()),
	}
	if len(load.Attachments) > 0 {
		found.attachedTo = d.label("bpf.program.hook", load.Attachments[0].Hook)
	}
	return found
}

// ownerOf is the zero Owner without a load, or for one that nothing is known to hold.
func ownerOf(load *profile.Load) (owner annex.Owner) {
	if load != nil {
		owner, _ = annex.Principal(load.Owners)
	}
	return owner
}
