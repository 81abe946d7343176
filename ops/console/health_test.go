package console_test

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/consoleapi"
	"github.com/duly-go/duly/internal/eventlog"
	"github.com/duly-go/duly/internal/testsupport/apptest"
)

func TestReadyFailsWhileAnotherWriterHangs(t *testing.T) {
	t.Parallel()
	store := apptest.NewStore(t)
	public := connect(t, apptest.Build(t, store, duly.Config{}).App, behindToken(t))
	reader := public.with("Authorization", "Bearer "+secret)
	hanging := make(chan struct{})
	hang, release := context.WithCancel(t.Context())
	defer release()
	go func() {
		_ = store.Write(t.Context(), func(*eventlog.Tx) error { close(hanging); <-hang.Done(); return nil })
	}()
	<-hanging

	notReady := answered[consoleapi.Health](t, http.StatusServiceUnavailable, reader.get(consoleapi.RouteReady))
	if notReady.OK || !strings.Contains(notReady.Problem, "disk") {
		t.Errorf("a reader is told %+v", notReady)
	}
	told := answered[consoleapi.Health](t, http.StatusServiceUnavailable, public.get(consoleapi.RouteReady))
	apptest.Equal(t, "what others are told", told, consoleapi.Health{})
	apptest.Equal(t, "health", public.get(consoleapi.RouteHealth).Code, http.StatusOK)
	apptest.Equal(t, "status", reader.get(consoleapi.RouteStatus).Code, http.StatusOK)

	release()
	eventually(t, "readiness", func() bool { return public.get(consoleapi.RouteReady).Code == http.StatusOK })
}

func TestProbesAreSharedAndStoreNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var probes atomic.Int64
		store := &apptest.Faulty{Backend: apptest.NewStore(t)}
		store.OnAppend = func(ctx context.Context, requests []dcb.AppendRequest, next apptest.AppendFunc) ([]dcb.Result, error) {
			probes.Add(1)
			return next(ctx, requests...)
		}
		c := connect(t, apptest.Build(t, store, duly.Config{}).App, asReader)
		for range 20 {
			apptest.Equal(t, "status", c.get(consoleapi.RouteReady).Code, http.StatusOK)
			apptest.Pass(100 * time.Millisecond)
		}
		apptest.Equal(t, "probes in two seconds", probes.Load(), 2)
		apptest.Equal(t, "head", c.events(consoleapi.EventsRequest{}).Head, 0)
	})
}

func TestRequestsEndInTimeOnAStoreThatIgnoresDeadlines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		store := &apptest.Faulty{Backend: apptest.NewStore(t)}
		store.AfterRead = func(dcb.ReadRequest) error { <-release; return dcb.ErrClosed }
		store.AfterHead = func(context.Context) error { <-release; return dcb.ErrClosed }
		apptest.Put(t, store.Backend, apptest.Noise{})
		c, start := connect(t, apptest.Build(t, store, duly.Config{}, apptest.Work(apptest.Finish)).App, asAlice), time.Now()

		refused(t, c.get(consoleapi.RouteEvents), consoleapi.Unavailable, "no answer in time")
		refused(t, c.post(consoleapi.RouteInstructions, stopWork), consoleapi.OutcomeUnknown, "may or may not")
		apptest.Equal(t, "ready", c.get(consoleapi.RouteReady).Code, http.StatusServiceUnavailable)
		apptest.Equal(t, "time taken", time.Since(start), 2*10500*time.Millisecond+2500*time.Millisecond)
	})
}
