package console_test

import (
	"context"
	"errors"
	"net/http"
	"testing"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/consoleapi"
	"github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops"
)

type wrapper struct{ duly.Backend }

func (w wrapper) Unwrap() dcb.Store { return w.Backend }

func TestAClusterIsFoundThroughAWrapper(t *testing.T) {
	t.Parallel()
	app, err := duly.Build(wrapper{threeNodes(t)[0]}, duly.Config{Name: "bank"})
	apptest.Must(t, err)
	t.Cleanup(func() { apptest.Must(t, app.Stop(context.Background())) })
	c := connect(t, app, asAlice)
	apptest.Equal(t, "members", len(answered[ops.Cluster](t, http.StatusOK, c.get(consoleapi.RouteCluster)).Members), 3)
	apptest.Equal(t, "the instance", answered[consoleapi.Status](t, http.StatusOK, c.get(consoleapi.RouteStatus)).Instance, "bank-1")
}

type unready struct{ duly.Backend }

func (unready) Ready(context.Context) error { return errors.New("the log went back") }

func TestABackendSaysThroughAWrapperThatItIsNotReady(t *testing.T) {
	c := connect(t, apptest.Build(t, wrapper{unready{apptest.NewStore(t)}}, duly.Config{}).App, asAlice)
	health := answered[consoleapi.Health](t, http.StatusServiceUnavailable, c.get(consoleapi.RouteReady))
	apptest.Equal(t, "the problem", health.Problem, "the log went back")
}
