package apptest

import (
	"context"
	"sync"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/leader"
)

// Faulty is one instance's view of a backend, with hooks around its calls. Set
// them before the app starts.
type Faulty struct {
	duly.Backend
	// OnAppend runs in place of Append, which it may call as next.
	OnAppend func(ctx context.Context, requests []dcb.AppendRequest, next AppendFunc) ([]dcb.Result, error)
	// AfterHead, AfterRead and BeforeBookmarks may delay their call, or fail it.
	AfterHead       func(ctx context.Context) error
	AfterRead       func(request dcb.ReadRequest) error
	BeforeBookmarks func() error

	leases List[*revocable]
}

// AppendFunc is a store's Append.
type AppendFunc func(context.Context, ...dcb.AppendRequest) ([]dcb.Result, error)

// Append implements dcb.Store.
func (f *Faulty) Append(ctx context.Context, requests ...dcb.AppendRequest) ([]dcb.Result, error) {
	if f.OnAppend != nil {
		return f.OnAppend(ctx, requests, f.Backend.Append)
	}
	return f.Backend.Append(ctx, requests...)
}

// Head implements dcb.Store.
func (f *Faulty) Head(ctx context.Context) (dcb.Position, error) {
	head, err := f.Backend.Head(ctx)
	if err == nil && f.AfterHead != nil {
		err = f.AfterHead(ctx)
	}
	return head, err
}

// Read implements dcb.Store.
func (f *Faulty) Read(ctx context.Context, request dcb.ReadRequest) (dcb.Page, error) {
	page, err := f.Backend.Read(ctx, request)
	if err == nil && f.AfterRead != nil {
		err = f.AfterRead(request)
	}
	return page, err
}

// Bookmarks implements dcb.Store.
func (f *Faulty) Bookmarks(ctx context.Context) (map[string]dcb.Position, error) {
	if f.BeforeBookmarks != nil {
		if err := f.BeforeBookmarks(); err != nil {
			return nil, err
		}
	}
	return f.Backend.Bookmarks(ctx)
}

// Acquire implements leader.Elector.
func (f *Faulty) Acquire(ctx context.Context, candidate leader.Candidate) (leader.Lease, error) {
	lease, err := f.Backend.Acquire(ctx, candidate)
	if err != nil {
		return nil, err
	}
	r := &revocable{Lease: lease, lost: make(chan struct{})}
	f.leases.Add(r)
	return r, nil
}

// Revoke frees this instance's leases for others. Unless it is told, the
// instance carries on like a process that was paused.
func (f *Faulty) Revoke(tell bool) {
	for _, lease := range f.leases.All() {
		if tell {
			lease.Release()
		} else {
			lease.Lease.Release()
		}
	}
}

type revocable struct {
	leader.Lease
	lost chan struct{}
	once sync.Once
}

func (r *revocable) Lost() <-chan struct{} { return r.lost }

func (r *revocable) Release() {
	r.once.Do(func() { close(r.lost) })
	r.Lease.Release()
}
