package storetest

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/leader"
)

// A fault breaks a sound store in one way, which each of the named cases must catch.
type fault struct {
	name     string
	store    func(*memory) dcb.Store
	caughtBy []string
}

func faults() []fault {
	const random = "AgreesWithModel"
	return []fault{
		{"condition at 0 is ignored", altersRequests(func(r *dcb.AppendRequest) {
			if r.Condition != nil && r.Condition.After == 0 {
				r.Condition = nil
			}
		}), []string{"ConditionAtZeroIsNotNoCondition", "OneRacerWinsBoundary", random}},
		{"condition includes its position", altersRequests(func(r *dcb.AppendRequest) {
			if r.Condition != nil {
				r.Condition = unless(r.Condition.Query, max(r.Condition.After-1, 0))
			}
		}), []string{"ConditionLooksAfterItsPosition", random}},
		{"condition sees one item", altersRequests(func(r *dcb.AppendRequest) {
			if r.Condition != nil {
				r.Condition = unless(r.Condition.Query[:1], r.Condition.After)
			}
		}), []string{"ItemsAreOrAndTagsAreAnd", random}},
		{"fence is ignored", altersRequests(func(r *dcb.AppendRequest) { r.Fence = dcb.Fence{} }),
			[]string{"FenceIsCurrentUntilNextAcquisition", "FenceComesFirst", random}},
		{"fingerprint is ignored", altersRequests(func(r *dcb.AppendRequest) { r.Fingerprint = "" }),
			[]string{"FingerprintsMustNotContradict", random}},
		{"query ignores streams", altersReads(func(r *dcb.ReadRequest) {
			for i, item := range r.Query {
				if len(item.Types) > 0 {
					r.Query[i].Stream = ""
				}
			}
		}), []string{"StreamsShareOneOrder", random}},
		{"query folds case", altersReads(func(r *dcb.ReadRequest) {
			for i, item := range r.Query {
				if len(item.Types) > 0 {
					r.Query[i].Types = append(slices.Clone(item.Types), strings.ToLower(item.Types[0]))
				}
			}
		}), []string{"NamesMatchByteForByte", random}},
		{"read ignores UpTo", altersReads(func(r *dcb.ReadRequest) { r.UpTo = 0 }), []string{"RangesDirectionsAndLimits", random}},
		{"read ignores Limit", altersReads(func(r *dcb.ReadRequest) { r.Limit = 0 }), []string{"RangesDirectionsAndLimits", random}},
		{"short page ends the read", func(m *memory) dcb.Store { return lastPage{m} }, []string{"PagesCoverLongLog", random}},
		{"chain goes on after a failure", func(m *memory) dcb.Store { return unchained{m} },
			[]string{"ChainStopsAtFirstFailure", "MalformedRequests", "SizeLimits", "EventLimit", random}},
		{"repeat leaves the bookmark", func(m *memory) dcb.Store { return keyFirst{m} },
			[]string{"RepeatMovesBookmark", "BookmarkComesBeforeKeyAndCondition", "FenceComesFirst", random}},
		{"check and write are two steps", func(m *memory) dcb.Store { return checkThenWrite{m} },
			[]string{"OneRacerWinsBoundary", "LogAgreesWithEveryWriter"}},
		{"refusal spends its positions", func(m *memory) dcb.Store { return drawsFrom(new(atomic.Int64), 0)(m) },
			[]string{"RefusalsLeaveNoGap", "FailuresTouchNoOtherCaller"}},
		{"Wait returns at the head", func(m *memory) dcb.Store { return shiftedWait{m, -1} }, []string{"WaitBlocksUntilContextEnds"}},
		{"Wait sleeps through an append", func(m *memory) dcb.Store { return shiftedWait{m, 1} }, []string{"AppendWakesEveryWaiter"}},
		{"lease ends with its context", func(m *memory) dcb.Store { return leaseOfContext{m} }, []string{"LeaseHasOneHolder"}},
	}
}

type altered struct {
	*memory
	request func(*dcb.AppendRequest)
	read    func(*dcb.ReadRequest)
}

func altersRequests(alter func(*dcb.AppendRequest)) func(*memory) dcb.Store {
	return func(m *memory) dcb.Store { return altered{m, alter, func(*dcb.ReadRequest) {}} }
}

func altersReads(alter func(*dcb.ReadRequest)) func(*memory) dcb.Store {
	return func(m *memory) dcb.Store { return altered{m, func(*dcb.AppendRequest) {}, alter} }
}

func (s altered) Append(ctx context.Context, requests ...dcb.AppendRequest) ([]dcb.Result, error) {
	requests = slices.Clone(requests)
	for i := range requests {
		s.request(&requests[i])
	}
	return s.memory.Append(ctx, requests...)
}

func (s altered) Read(ctx context.Context, request dcb.ReadRequest) (dcb.Page, error) {
	request.Query = slices.Clone(request.Query)
	s.read(&request)
	return s.memory.Read(ctx, request)
}

type lastPage struct{ *memory }

func (s lastPage) Read(ctx context.Context, request dcb.ReadRequest) (dcb.Page, error) {
	page, err := s.memory.Read(ctx, request)
	page.More = len(page.Records) == request.Limit
	return page, err
}

type unchained struct{ *memory }

func (s unchained) Append(ctx context.Context, requests ...dcb.AppendRequest) (results []dcb.Result, failure error) {
	for _, request := range requests {
		result, err := s.memory.Append(ctx, request)
		if failure = cmp.Or(failure, err); failure == nil {
			results = append(results, result...)
		}
	}
	return results, failure
}

type keyFirst struct{ *memory }

func (s keyFirst) Append(ctx context.Context, requests ...dcb.AppendRequest) ([]dcb.Result, error) {
	if first, _ := s.Lookup(ctx, requests[0].Key, requests[0].Fingerprint); first.Duplicate && len(requests) == 1 {
		return []dcb.Result{first}, nil
	}
	return s.memory.Append(ctx, requests...)
}

type checkThenWrite struct{ *memory }

func (s checkThenWrite) Append(ctx context.Context, requests ...dcb.AppendRequest) ([]dcb.Result, error) {
	request := requests[0]
	if _, err := s.memory.Append(ctx, dcb.AppendRequest{Condition: request.Condition}); errors.Is(err, dcb.ErrConflict) {
		return nil, err
	}
	time.Sleep(time.Second) // in fake time: every other writer gets this far too
	request.Condition = nil
	return s.memory.Append(ctx, request)
}

// sequenced draws positions before it commits, as from a database's sequence, and
// orders only the appends of its own handle. It takes one request a call.
type sequenced struct {
	*memory
	sequence *atomic.Int64
	latency  time.Duration
	lock     chan struct{} // fake time would stand still behind a mutex
}

func drawsFrom(sequence *atomic.Int64, latency time.Duration) func(*memory) dcb.Store {
	return func(m *memory) dcb.Store { return sequenced{m, sequence, latency, make(chan struct{}, 1)} }
}

func (s sequenced) Append(ctx context.Context, requests ...dcb.AppendRequest) (results []dcb.Result, err error) {
	s.lock <- struct{}{}
	defer func() { <-s.lock }()
	request := requests[0]
	last := dcb.Position(s.sequence.Add(int64(len(request.Events))))
	time.Sleep(s.latency) // in fake time
	err = s.locked(ctx, func() error {
		defer s.wake()
		result, err := s.state.judge(request)
		if err != nil {
			return err
		}
		if !result.Duplicate {
			result = s.stamp(request, last-dcb.Position(len(request.Events)))
		}
		s.state.commit(request, result)
		slices.SortFunc(s.state.log, func(a, b dcb.Record) int { return cmp.Compare(a.Position, b.Position) })
		results = append(results, result)
		return nil
	})
	return results, err
}

type shiftedWait struct {
	*memory
	by dcb.Position
}

func (s shiftedWait) Wait(ctx context.Context, after dcb.Position) (dcb.Position, error) {
	return s.memory.Wait(ctx, after+s.by)
}

type leaseOfContext struct{ *memory }

func (s leaseOfContext) Acquire(ctx context.Context, candidate leader.Candidate) (leader.Lease, error) {
	lease, err := s.memory.Acquire(ctx, candidate)
	if err == nil {
		context.AfterFunc(ctx, lease.Release)
	}
	return lease, err
}
