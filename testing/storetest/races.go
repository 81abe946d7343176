package storetest

import (
	"errors"
	"sync"

	"github.com/duly-go/duly/dcb"
)

const racers = 16

func raceCases() []testCase {
	return []testCase{
		{"OneRacerWinsBoundary", oneRacerWinsBoundary},
		{"OneRacerSpendsKey", oneRacerSpendsKey},
		{"OneRacerMovesBookmark", oneRacerMovesBookmark},
		{"LogAgreesWithEveryWriter", logAgreesWithEveryWriter},
	}
}

// together makes count calls, which meet at a barrier first.
func together(count int, call func(i int) error) []error {
	outcomes := make([]error, count)
	var ready, done sync.WaitGroup
	ready.Add(count)
	for i := range count {
		done.Go(func() {
			ready.Done()
			ready.Wait()
			outcomes[i] = call(i)
		})
	}
	done.Wait()
	return outcomes
}

// wantOneWinner sends the same request from every racer.
func (p *probe) wantOneWinner(request dcb.AppendRequest, losersGet error) {
	p.Helper()
	before, winners := p.head(), 0
	for _, err := range together(racers, func(i int) error {
		_, err := p.handle(i).Append(p.ctx, request)
		return err
	}) {
		if err == nil {
			winners++
		} else {
			p.wantError("a loser", err, losersGet)
		}
	}
	if stored := p.read(dcb.ReadRequest{Query: dcb.All(), After: before}); winners != 1 || len(stored) != len(request.Events) {
		p.Fatalf("%d of %d racers won and stored %d events, want 1 and %d", winners, racers, len(stored), len(request.Events))
	}
}

// The first round decides on an empty history, at position 0.
func oneRacerWinsBoundary(p *probe) {
	var after dcb.Position
	for range 4 {
		request := dcb.AppendRequest{Events: repeat(2, event("E", p.tag("a"))), Condition: unless(tagged(p.tag("a")), after)}
		p.wantOneWinner(request, dcb.ErrConflict)
		after = p.head()
	}
}

func oneRacerMovesBookmark(p *probe) {
	from := dcb.NoBookmark
	for range 3 {
		to := p.head()
		p.wantOneWinner(dcb.AppendRequest{Events: events(event("E")), Bookmark: move(p.name("bookmark"), from, to)}, dcb.ErrBookmarkMoved)
		from = to
	}
}

func oneRacerSpendsKey(p *probe) {
	answers := make([][]dcb.Result, racers)
	p.must("Append", errors.Join(together(racers, func(i int) (err error) {
		answers[i], err = p.handle(i).Append(p.ctx, dcb.AppendRequest{Events: repeat(i+1, event("E")), Key: p.name("key")})
		return err
	})...))
	first, winners := p.lookup(p.name("key")), 0
	p.wantMatches(dcb.All(), first.Events...)
	for _, results := range answers {
		for _, result := range results {
			p.must("a racer's result", sameRecords(result.Events, first.Events))
			if !result.Duplicate {
				winners++
			}
		}
	}
	if winners != 1 {
		p.Fatalf("%d of %d racers were told that they came first", winners, racers)
	}
}
