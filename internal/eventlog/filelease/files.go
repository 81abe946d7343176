package filelease

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/duly-go/duly/internal/eventlog"
	"github.com/duly-go/duly/leader"
)

// These are as open as SQLite's own files; the umask narrows them.
const (
	folderMode = 0o755
	fileMode   = 0o644
)

// files is the path that all files of one lease start with.
type files string

// filesOf hashes the name, which may be any text of up to 1 KiB.
func (e *Elector) filesOf(lease string) files {
	sum := sha256.Sum256([]byte(lease))
	return files(filepath.Join(e.folder, hex.EncodeToString(sum[:16])))
}

func (f files) claim() string  { return string(f) + ".lock" }
func (f files) report() string { return string(f) + ".report" }

func (f files) presence(token int64) string { return fmt.Sprintf("%s.%d.held", f, token) }
func (f files) draft(token int64) string    { return fmt.Sprintf("%s.%d.draft", f, token) }

// clearAfter removes what the holder of an outdated token left behind.
func (f files) clearAfter(token int64) {
	_ = os.Remove(f.presence(token))
	_ = os.Remove(f.draft(token))
}

func (f files) replaceReport(token int64, report []byte) error {
	if err := os.WriteFile(f.draft(token), report, fileMode); err != nil {
		return err
	}
	return os.Rename(f.draft(token), f.report())
}

func newLock(path string) *flock.Flock { return flock.New(path, flock.SetPermissions(fileMode)) }

func (f files) describe(granted eventlog.Lease) (leader.Holder, error) {
	holder := leader.Holder{Lease: granted.Name, Token: granted.Token}
	probe := flock.New(f.presence(granted.Token), flock.SetFlag(os.O_RDONLY))
	free, err := probe.TryRLock()
	switch {
	case free:
		err = probe.Unlock()
	case err == nil:
		holder.Instance = granted.Holder
	}
	if err == nil || errors.Is(err, os.ErrNotExist) {
		holder.Report, err = os.ReadFile(f.report())
	}
	if errors.Is(err, os.ErrNotExist) {
		err = nil
	}
	return holder, err
}
