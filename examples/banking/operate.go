package main

import (
	"fmt"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/ops/console"
	"github.com/duly-go/duly/ops/dulyotel"
)

type consoleFlags struct {
	Token *string `env:"DULY_TOKEN" placeholder:"SECRET" help:"${token_help}"`
}

// authorizer takes an empty token for a mistake, not for the wish to have none.
func (f consoleFlags) authorizer() (console.Authorizer, error) {
	if f.Token == nil {
		return console.Loopback(), nil
	}
	authorize, err := console.Token(*f.Token)
	if err != nil {
		return nil, fmt.Errorf("--token or DULY_TOKEN: %w", err)
	}
	return authorize, nil
}

// prometheusMetrics returns the feature that measures an app, and the page that shows the result.
func prometheusMetrics() (duly.Feature, http.Handler, error) {
	registry := prometheus.NewRegistry()
	exporter, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo())
	if err != nil {
		return nil, nil, err
	}
	feature := dulyotel.Feature(dulyotel.Config{MeterProvider: sdkmetric.NewMeterProvider(sdkmetric.WithReader(exporter))})
	return feature, promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), nil
}
