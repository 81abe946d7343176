package sqlite_test

import (
	"errors"
	"iter"
	"path/filepath"
	"testing"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/dcb/sqlite"
	. "github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/leader"
	"github.com/duly-go/duly/ops"
)

type wrapper struct{ dcb.Store }

func (w wrapper) Unwrap() dcb.Store { return w.Store }

func find[T any](t *testing.T, store dcb.Store) T {
	t.Helper()
	found, ok := dcb.As[T](store)
	if !ok {
		t.Fatalf("the store has no %T", &found)
	}
	return found
}

func only(request ops.ImportRequest) iter.Seq2[ops.ImportRequest, error] {
	return func(yield func(ops.ImportRequest, error) bool) { yield(request, nil) }
}

var importable = dcb.Record{Envelope: dcb.Envelope{Type: "Noted"}, Data: []byte(`{}`)}

func TestMaintenanceWorksThroughAWrapper(t *testing.T) {
	ctx, folder := t.Context(), t.TempDir()
	backend := openHandles(t, 1)[0].(*sqlite.Backend)
	store, want := wrapper{backend}, ops.Contents{Events: 1, Keys: 1}
	request := ops.ImportRequest{Events: []dcb.Record{importable}, Key: "k", Lines: []int64{1}}

	imported, err := find[ops.Importer](t, store).Import(ctx, only(request), nil)
	Must(t, err)
	Equal(t, "the import", imported, ops.Imported{Stored: 1})
	contents, err := find[ops.Verifier](t, store).Verify(ctx, nil)
	Must(t, err)
	Equal(t, "what was verified", contents, want)
	contents, err = find[ops.Backuper](t, store).BackupTo(ctx, filepath.Join(folder, "backup.db"), nil)
	Must(t, err)
	Equal(t, "what was backed up", contents, want)

	readOnly, err := sqlite.File(filepath.Join(folder, "backup.db")).OpenReadOnly(ctx)
	Must(t, err)
	_, err = readOnly.Import(ctx, only(request), nil)
	Equal(t, "whether a read-only backend refuses an import", errors.Is(err, dcb.ErrInvalid), true)
	_, err = readOnly.Append(ctx, dcb.AppendRequest{Events: request.Events})
	Equal(t, "whether it refuses an append", errors.Is(err, dcb.ErrInvalid), true)
	_, err = readOnly.Acquire(ctx, leader.Candidate{Lease: "Work", Instance: "a"})
	Equal(t, "whether it refuses a lease", errors.Is(err, dcb.ErrInvalid), true)
	Must(t, errors.Join(readOnly.Close(), backend.Close()))
	_, err = backend.Import(ctx, only(request), nil)
	Equal(t, "an import after Close", err, dcb.ErrClosed)
	_, err = backend.Verify(ctx, nil)
	Equal(t, "a check after Close", err, dcb.ErrClosed)
}

func TestImportRefusesMalformedRequests(t *testing.T) {
	badID := importable
	badID.ID = "no ULID"
	for name, request := range map[string]ops.ImportRequest{
		"no events":           {Key: "k"},
		"too many lines":      {Events: []dcb.Record{importable}, Lines: []int64{1, 2}},
		"a bad id":            {Events: []dcb.Record{badID}, Lines: []int64{1}},
		"several with no key": {Events: []dcb.Record{importable, importable}, Lines: []int64{1, 2}},
	} {
		_, err := sqlite.File(filepath.Join(t.TempDir(), "new.db")).Import(t.Context(), only(request), nil)
		if !errors.Is(err, dcb.ErrInvalid) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAnImportRefusesAKeyThatOnlyAnEventHas(t *testing.T) {
	backend, keyed := openHandles(t, 1)[0].(*sqlite.Backend), importable
	keyed.Key = "k/1"
	imported, err := backend.Import(t.Context(), func(yield func(ops.ImportRequest, error) bool) {
		_ = yield(ops.ImportRequest{Events: []dcb.Record{importable}}, nil) && yield(ops.ImportRequest{Events: []dcb.Record{keyed}}, nil)
	}, nil)
	refused, ok := errors.AsType[*ops.LineError](err)
	Equal(t, "whether the second event is named", ok && refused.Line == 2, true)
	Equal(t, "the import", imported, ops.Imported{})
}
