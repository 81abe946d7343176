package eventlog

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/duly-go/duly/dcb"
)

const benchmarkHistory = 100_000

func openWithHistory(b *testing.B) *Log {
	l := openAt(b, newPath(b), Options{})
	store(b, l, history(benchmarkHistory)...)
	return l
}

// command makes the calls of one keyed command on an entity.
func command(ctx context.Context, l *Log, n int, entity dcb.Tag) error {
	head, err := l.Head(ctx)
	if err != nil {
		return err
	}
	key := fmt.Sprintf("command:%012d", n)
	if _, err := l.Lookup(ctx, key, ""); err != nil {
		return err
	}
	query := dcb.Query{{Types: []string{"Common0", "Common1", "Common2", "Common3", "Common4"}, Tags: []dcb.Tag{entity}}}
	if _, err := l.Read(ctx, dcb.ReadRequest{Query: query, UpTo: head}); err != nil {
		return err
	}
	event := recordOf("Common1", entity, "x-actor:teller", "x-command:Deposit", dcb.Correlation.Tag(key))
	_, err = l.Append(ctx, dcb.AppendRequest{Events: []dcb.Record{event}, Key: key, Condition: &dcb.Condition{Query: query, After: head}})
	return err
}

func BenchmarkCommand(b *testing.B) {
	l := openWithHistory(b)
	var commands atomic.Int64
	known := func(n int) dcb.Tag { return accountTag(n * 7919 % (benchmarkHistory / 5)) }
	rising := func(n int) dcb.Tag { return dcb.Tag(fmt.Sprintf("order:%012d", n)) }
	for _, c := range []struct {
		name    string
		writers int
		entity  func(int) dcb.Tag
	}{{"1 writer", 1, known}, {"64 writers", 64, known}, {"64 writers, new entities", 64, rising}} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			last := commands.Load() + int64(b.N)
			var writers sync.WaitGroup
			for range c.writers {
				writers.Go(func() {
					for n := commands.Add(1); n <= last; n = commands.Add(1) {
						if err := command(b.Context(), l, int(n), c.entity(int(n))); err != nil {
							b.Error(err)
						}
					}
				})
			}
			writers.Wait()
		})
	}
}

func BenchmarkChainOf1000(b *testing.B) {
	l := openWithHistory(b)
	var fence dcb.Fence
	succeed(b, l.Write(b.Context(), func(tx *Tx) (err error) {
		fence, err = tx.Grant("policy", "a")
		return err
	}))
	requests, at := make([]dcb.AppendRequest, 1000), dcb.NoBookmark
	b.ReportAllocs()
	for b.Loop() {
		for i := range requests {
			entity := dcb.Tag(fmt.Sprintf("card:%012d", at))
			requests[i] = dcb.AppendRequest{
				Events: []dcb.Record{recordOf("Blocked", entity)}, Key: string(entity), Fence: fence,
				Condition: &dcb.Condition{Query: dcb.Query{{Tags: []dcb.Tag{entity}}}, After: benchmarkHistory},
				Bookmark:  &dcb.BookmarkMove{Name: "policy", From: at, To: at + 1},
			}
			at++
		}
		_, err := l.Append(b.Context(), requests...)
		succeed(b, err)
	}
}

func BenchmarkRead(b *testing.B) {
	l := openWithHistory(b)
	for _, s := range shapes() {
		b.Run(s.name, func(b *testing.B) {
			b.ReportAllocs()
			events := 0
			for b.Loop() {
				for _, err := range dcb.ReadAll(b.Context(), l, dcb.ReadRequest{Query: s.query, Limit: s.limit}) {
					if events++; err != nil {
						b.Fatal(err)
					}
				}
			}
			b.ReportMetric(float64(events)/float64(b.N), "events/op")
		})
	}
}

func BenchmarkOpenThrowaway(b *testing.B) {
	for b.Loop() {
		l, err := Open(b.Context(), newPath(b), Options{NoSync: true, SoleWriter: true})
		succeed(b, err)
		succeed(b, l.Close())
	}
}
