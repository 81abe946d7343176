package storetest

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/idempotency"
	"github.com/duly-go/duly/leader"
)

// memory is a sound store that takes the contract's liberties: its pages are
// short, and it says More too often.
type memory struct {
	mu      sync.Mutex
	state   *model
	leases  map[string]*memoryLease
	closed  bool
	changed chan struct{}
}

func newMemory() *memory {
	return &memory{state: newModel(), leases: map[string]*memoryLease{}, changed: make(chan struct{})}
}

// when runs act under the lock as soon as ready holds.
func (m *memory) when(ctx context.Context, ready func() bool, act func() error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for {
		switch {
		case m.closed:
			return dcb.ErrClosed
		case ctx.Err() != nil:
			return ctx.Err()
		case ready():
			return act()
		}
		changed := m.changed
		m.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		m.mu.Lock()
	}
}

func (m *memory) locked(ctx context.Context, act func() error) error {
	return m.when(ctx, func() bool { return true }, act)
}

func (m *memory) wake() {
	close(m.changed)
	m.changed = make(chan struct{})
}

func (m *memory) Append(ctx context.Context, requests ...dcb.AppendRequest) (results []dcb.Result, err error) {
	if err := dcb.ValidateAppend(requests...); err != nil {
		return nil, err
	}
	err = m.locked(ctx, func() error {
		defer m.wake()
		for _, request := range requests {
			result, err := m.state.judge(request)
			if err != nil {
				return err
			}
			if !result.Duplicate {
				result = m.stamp(request, m.state.head())
			}
			m.state.commit(request, result)
			result.Events = cloneRecords(result.Events)
			results = append(results, result)
		}
		return nil
	})
	return results, err
}

func (m *memory) stamp(request dcb.AppendRequest, after dcb.Position) dcb.Result {
	result := dcb.Result{Position: after}
	for i := range request.Events {
		result.Position++
		made := dcb.Envelope{Position: result.Position, ID: dcb.EventID(ulid.Make().String()), Time: time.Now()}
		result.Events = append(result.Events, storedForm(request, i, made))
	}
	result.Events = cloneRecords(result.Events)
	return result
}

func cloneRecords(records []dcb.Record) []dcb.Record {
	records = slices.Clone(records)
	for i := range records {
		records[i].Tags, records[i].Data = slices.Clone(records[i].Tags), slices.Clone(records[i].Data)
	}
	return records
}

func (m *memory) Read(ctx context.Context, request dcb.ReadRequest) (page dcb.Page, err error) {
	if err := request.Validate(); err != nil {
		return page, err
	}
	err = m.locked(ctx, func() error {
		matches := m.state.matches(request)
		count := len(matches) - len(matches)/4
		if request.Limit > 0 {
			count = min(count, request.Limit)
		}
		page = dcb.Page{Records: cloneRecords(matches[:count]), More: count > 0}
		return nil
	})
	return page, err
}

func (m *memory) Head(ctx context.Context) (dcb.Position, error) { return m.Wait(ctx, -1) }

func (m *memory) Wait(ctx context.Context, after dcb.Position) (head dcb.Position, err error) {
	err = m.when(ctx, func() bool { return m.state.head() > after }, func() error {
		head = m.state.head()
		return nil
	})
	return head, err
}

func (m *memory) Lookup(ctx context.Context, key string, fingerprint idempotency.Fingerprint) (result dcb.Result, err error) {
	err = m.locked(ctx, func() (err error) {
		result, err = m.state.lookup(key, fingerprint)
		result.Events = cloneRecords(result.Events)
		return err
	})
	return result, err
}

func (m *memory) Bookmarks(ctx context.Context) (bookmarks map[string]dcb.Position, err error) {
	err = m.locked(ctx, func() error {
		bookmarks = maps.Clone(m.state.bookmarks)
		return nil
	})
	return bookmarks, err
}

func (m *memory) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
	for _, lease := range m.leases {
		lease.end()
	}
	m.wake()
	return nil
}

func (m *memory) Acquire(ctx context.Context, candidate leader.Candidate) (lease leader.Lease, err error) {
	name := candidate.Lease
	free := func() bool { return m.leases[name] == nil || m.leases[name].holder.Instance == "" }
	err = m.when(ctx, free, func() error {
		m.state.tokens[name]++
		holder := leader.Holder{Lease: name, Instance: candidate.Instance, Token: m.state.tokens[name]}
		m.leases[name] = &memoryLease{store: m, holder: holder, lost: make(chan struct{})}
		lease = m.leases[name]
		return nil
	})
	return lease, err
}

func (m *memory) Holders(ctx context.Context) (holders []leader.Holder, err error) {
	err = m.locked(ctx, func() error {
		for _, name := range slices.Sorted(maps.Keys(m.leases)) {
			holders = append(holders, m.leases[name].holder)
		}
		return nil
	})
	return holders, err
}

type memoryLease struct {
	store  *memory
	holder leader.Holder
	lost   chan struct{}
}

func (l *memoryLease) Fence() dcb.Fence {
	return dcb.Fence{Lease: l.holder.Lease, Token: l.holder.Token}
}
func (l *memoryLease) Lost() <-chan struct{} { return l.lost }

func (l *memoryLease) Report(ctx context.Context, report []byte) error {
	if len(report) > leader.MaxReportBytes {
		return dcb.ErrInvalid
	}
	return l.store.locked(ctx, func() error {
		l.holder.Report = slices.Clone(report)
		return nil
	})
}

func (l *memoryLease) Release() {
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	l.end()
	l.store.wake()
}

func (l *memoryLease) end() {
	if l.holder.Instance != "" {
		l.holder.Instance = ""
		close(l.lost)
	}
}
