package tracetest

import (
	"math/rand/v2"

	"pgregory.net/rapid"
)

// Seeded returns a source of random numbers that always gives the same ones.
func Seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 1)) }

// DrawTracing chooses settings for tracing a program, without overflows.
func DrawTracing(t *rapid.T, p *Program) Tracing {
	odds := rapid.SampledFrom([]int{0, 10, 200})
	tracing := Tracing{
		Syncs:           odds.Draw(t, "syncs"),
		Interrupts:      odds.Draw(t, "interrupts"),
		CompressReturns: rapid.Bool().Draw(t, "compress"),
	}
	if rapid.Bool().Draw(t, "filter") {
		tracing.Hidden, tracing.HiddenEnd = p.Funcs[functions-2], p.Funcs[functions]
	}
	return tracing
}

// Cut parts data at random places.
func Cut(random *rand.Rand, data []byte) (pieces [][]byte) {
	for len(data) > 0 {
		size := 1 + random.IntN(min(len(data), 200))
		pieces, data = append(pieces, data[:size]), data[size:]
	}
	return pieces
}
