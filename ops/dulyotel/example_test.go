package dulyotel_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/dcb/sqlite"
	"github.com/duly-go/duly/ops/dulyotel"
)

type OrderPlaced struct{}

func (OrderPlaced) EventType() string { return "OrderPlaced" }

// This serves the metrics to Prometheus.
func ExampleFeature() {
	ctx := context.Background()
	folder, err := os.MkdirTemp("", "duly")
	check(err)
	defer os.RemoveAll(folder)
	backend, err := sqlite.Open(ctx, filepath.Join(folder, "shop.db"))
	check(err)
	defer backend.Close()

	registry, mux := prometheus.NewRegistry(), http.NewServeMux()
	exporter, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo())
	check(err)
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))

	telemetry := dulyotel.Feature(dulyotel.Config{MeterProvider: sdkmetric.NewMeterProvider(sdkmetric.WithReader(exporter))})
	app, err := duly.Build(backend, duly.Config{Name: "shop", Features: []duly.Feature{telemetry}})
	check(err)
	check(app.Start(ctx))
	defer func() { check(app.Stop(ctx)) }()
	_, err = app.Execute(ctx, dcb.Raise(OrderPlaced{}))
	check(err)

	page := httptest.NewRecorder()
	mux.ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(page.Body.String()) {
		if strings.HasPrefix(line, "duly_") && (strings.Contains(line, "_total") || strings.Contains(line, "_count")) {
			fmt.Print(line)
		}
	}
	// Output:
	// duly_append_conflicts_total{duly_app="shop"} 0
	// duly_append_duration_seconds_count{duly_app="shop",duly_outcome="ok"} 1
	// duly_append_events_total{duly_app="shop"} 1
	// duly_command_duration_seconds_count{duly_app="shop",duly_command="Raise",duly_outcome="ok"} 1
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
