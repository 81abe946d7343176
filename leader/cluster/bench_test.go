package cluster

import (
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func defaults(c *Config, _ *environment) {
	c.Timeout, c.ElectionTimeout, c.Logger = 0, 0, slog.New(slog.DiscardHandler)
}

// BenchmarkResume measures, with default settings, the time from the loss of the
// node that leads and runs the automation until another has finished a new job.
// Run it with -benchtime 10x.
func BenchmarkResume(b *testing.B) {
	for _, loss := range []struct {
		name string
		do   func(f *fleet, name string, app *testApp)
	}{
		{"killed", func(f *fleet, name string, _ *testApp) { f.kill(name) }},
		{"silent", func(f *fleet, name string, _ *testApp) { f.isolate(name) }},
		{"stopped", func(f *fleet, name string, app *testApp) {
			f.must(app.Stop(f.ctx))
			f.close(name)
		}},
	} {
		b.Run(loss.name, func(b *testing.B) {
			var times []time.Duration
			for b.Loop() {
				f := startFleet(b, defaults)
				apps, lost := f.deployAll(), f.leader()
				apps[lost].request("before")
				apps[lost].awaitEchoed(1)
				f.awaitKeepalives(int64(startingTime/f.node(lost).config.keepaliveInterval()) + 1)
				wantEqual(b, "the node that runs the automation", f.holder(lost, "Work"), lost)

				began, survivor := time.Now(), apps[f.others(lost)[0]]
				loss.do(f, lost, apps[lost])
				survivor.request("after")
				survivor.awaitDone(2)
				times = append(times, time.Since(began))

				for _, app := range apps {
					app.abort()
				}
				for _, name := range f.running() {
					f.kill(name)
				}
			}
			slices.Sort(times)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
			b.ReportMetric(times[len(times)-1].Seconds()*1000, "worst-ms")
		})
	}
}

func eachRole(b *testing.B, run func(b *testing.B, f *fleet, n *Node)) {
	b.Run("leader", func(b *testing.B) { f := directFleet(b, defaults); run(b, f, f.node(f.leader())) })
	b.Run("follower", func(b *testing.B) { f := directFleet(b, defaults); run(b, f, f.node(f.follower())) })
}

func BenchmarkHead(b *testing.B) {
	eachRole(b, func(b *testing.B, f *fleet, n *Node) {
		for b.Loop() {
			_, err := n.Head(f.ctx)
			f.must(err)
		}
	})
}

func BenchmarkKeyedAppend(b *testing.B) {
	for _, callers := range []int{1, 64} {
		b.Run(fmt.Sprint(callers, "-callers"), func(b *testing.B) {
			eachRole(b, func(b *testing.B, f *fleet, n *Node) {
				var made atomic.Int64
				var calling sync.WaitGroup
				b.ResetTimer()
				for range callers {
					calling.Go(func() {
						for i := made.Add(1); i <= int64(b.N); i = made.Add(1) {
							if _, err := n.Append(f.ctx, keyed(strconv.FormatInt(i, 10))); err != nil {
								b.Error(err)
							}
						}
					})
				}
				calling.Wait()
				b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "appends/s")
				wantEqual(b, "the head", int(f.head(n.NodeName())), b.N)
			})
		})
	}
}

func BenchmarkLargestAppend(b *testing.B) {
	eachRole(b, func(b *testing.B, f *fleet, n *Node) {
		term, request := n.raft.CurrentTerm(), largestAppend()
		for b.Loop() {
			f.append(n.NodeName(), request)
		}
		b.ReportMetric(float64(n.raft.CurrentTerm()-term), "elections")
	})
}
