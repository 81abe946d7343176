package sqlite

import "context"

// Backup copies one moment of the store, with its keys and bookmarks, to a new
// file while appends go on. The file is whole and synced when Backup returns
// nil, and never stands there in part. A path that exists is refused with
// [dcb.ErrRejected]. Put a backup to use with `duly restore`.
func (b *Backend) Backup(ctx context.Context, path string) error {
	_, err := b.log.Backup(ctx, path, nil)
	return err
}
