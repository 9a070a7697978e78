package metrics

import (
	"io"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"hotbee/internal/format/release"
)

// Outcomes counts what became of something that the agent hands on, such as profiles.
type Outcomes struct {
	Name, Help string
	// Counts are by outcome. They are called for each scrape.
	Counts map[string]func() uint64
}

// Profiles are those for the OTLP endpoint.
func Profiles(sent, refused, dropped func() uint64) Outcomes {
	return Outcomes{
		Name: "profiles", Help: "Profiles for the OTLP endpoint, by what became of them.",
		Counts: map[string]func() uint64{"sent": sent, "refused": refused, "dropped": dropped},
	}
}

// Recordings are those for the folder.
func Recordings(kept, failed func() uint64) Outcomes {
	return Outcomes{
		Name: "recordings", Help: "Recordings for the folder, by what became of them.",
		Counts: map[string]func() uint64{"kept": kept, "failed": failed},
	}
}

// Handler serves /metrics and /healthz, and nothing else. It is healthy while updates come at most patience apart.
func Handler(store *Store, patience time.Duration, outcomes ...Outcomes) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(store, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	version := prometheus.Labels{"version": release.Current().Version}
	about := prometheus.GaugeOpts{Name: "hotbee_build_info", Help: "The agent's version.", ConstLabels: version}
	registry.MustRegister(prometheus.NewGaugeFunc(about, func() float64 { return 1 }))
	for _, kind := range outcomes {
		for outcome, count := range kind.Counts {
			options := prometheus.CounterOpts{Name: "hotbee_agent_" + kind.Name + "_total", Help: kind.Help}
			options.ConstLabels = prometheus.Labels{"outcome": outcome}
			registry.MustRegister(prometheus.NewCounterFunc(options, func() float64 { return float64(count()) }))
		}
	}
	started := time.Now()
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", inTurns(promhttp.HandlerFor(registry, promhttp.HandlerOpts{})))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if min(time.Since(started), time.Since(store.UpdatedAt())) > patience {
			http.Error(w, "the figures are stale", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	})
	return mux
}
