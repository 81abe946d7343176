package sqlite

import (
	"context"
	"iter"

	"github.com/duly-go/duly/internal/eventlog"
	"github.com/duly-go/duly/internal/eventlog/maintenance"
	"github.com/duly-go/duly/ops"
)

// Backup copies one moment of the store, with its keys and bookmarks, to a new
// file while appends go on. The file is whole and synced when Backup returns
// nil, and never stands there in part. A path that exists is refused with
// [dcb.ErrRejected]. Put a backup to use with `duly restore`.
func (b *Backend) Backup(ctx context.Context, path string) error {
	_, err := b.BackupTo(ctx, path, nil)
	return err
}

// BackupTo implements [ops.Backuper]. It is [Backend.Backup] with progress and counts.
func (b *Backend) BackupTo(ctx context.Context, path string, progress ops.ProgressFunc) (ops.Contents, error) {
	return maintenance.Backup(ctx, b.log, path, progress)
}

// Verify implements [ops.Verifier].
func (b *Backend) Verify(ctx context.Context, progress ops.ProgressFunc) (ops.Contents, error) {
	if err := b.log.Admit(ctx); err != nil {
		return ops.Contents{}, err
	}
	return File(b.log.Path()).Verify(ctx, progress)
}

// Import implements [ops.Importer]. It writes as another process would, so
// closing the backend does not end one that is under way.
func (b *Backend) Import(
	ctx context.Context, requests iter.Seq2[ops.ImportRequest, error], progress ops.ProgressFunc,
) (ops.Imported, error) {
	if err := b.log.Admit(ctx); err != nil {
		return ops.Imported{}, err
	}
	if b.readOnly {
		return ops.Imported{}, errReadOnly
	}
	return File(b.log.Path()).Import(ctx, requests, progress)
}

// A File is the path of a store, for tools. Its methods need no open [Backend],
// so they can deal with a store that is damaged or does not exist yet. Those that
// only read also take a cluster node's folder; the others refuse one.
type File string

// OpenReadOnly never creates or changes a store, and every write through the backend fails.
func (f File) OpenReadOnly(ctx context.Context) (*Backend, error) {
	log, err := eventlog.OpenReadOnly(ctx, string(f))
	if err != nil {
		return nil, err
	}
	return newBackend(ctx, log, true)
}

// OpenExisting is [Open], but creates no store.
func (f File) OpenExisting(ctx context.Context) (*Backend, error) {
	log, err := eventlog.OpenExisting(ctx, string(f))
	if err != nil {
		return nil, err
	}
	return newBackend(ctx, log, false)
}

// BackupTo implements [ops.Backuper].
func (f File) BackupTo(ctx context.Context, path string, progress ops.ProgressFunc) (ops.Contents, error) {
	log, err := eventlog.OpenReadOnly(ctx, string(f))
	if err != nil {
		return ops.Contents{}, err
	}
	defer log.Close()
	return maintenance.Backup(ctx, log, path, progress)
}

// Verify implements [ops.Verifier].
func (f File) Verify(ctx context.Context, progress ops.ProgressFunc) (ops.Contents, error) {
	return maintenance.Verify(ctx, string(f), progress)
}

// Import implements [ops.Importer]. It creates the store if need be, once the requests have passed their check.
func (f File) Import(ctx context.Context, requests iter.Seq2[ops.ImportRequest, error], progress ops.ProgressFunc) (ops.Imported, error) {
	return maintenance.Import(ctx, string(f), requests, progress)
}

// Restore verifies a backup and makes a copy of it the store at f. A store that
// is there already needs replace and must not be in use. It is kept, and replaced
// is its new path. A damaged backup gives an [*ops.DamageError].
func (f File) Restore(
	ctx context.Context, backup string, replace bool, progress ops.ProgressFunc,
) (contents ops.Contents, replaced string, err error) {
	restored, err := maintenance.Restore(ctx, backup, string(f), replace, progress)
	return restored.Contents, restored.Replaced, err
}

var errReadOnly = eventlog.Mistake("the store was opened read-only: open it with sqlite.Open to write to it")
