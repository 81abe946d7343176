package maintenance

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/internal/eventlog"
)

// A target is the place of a restore, with whatever stands there.
type target struct {
	path     string
	occupied bool
	// vacant says that no file stood there to be locked, so an app may make one meanwhile.
	vacant bool
	// lock keeps all others out of the old file. It is nil if there is none, or
	// if it is too damaged for anyone to open.
	lock   *eventlog.Conn
	leases []eventlog.Lease
}

func claimTarget(path string, replace bool) (*target, error) {
	if err := checkOutsideCluster(path); err != nil {
		return nil, err
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		if path, err = eventlog.CheckPath(path); err != nil {
			return nil, err
		}
		journal, found := leftJournal(path)
		if found && !replace {
			return nil, dcb.Reject("%q is left from an earlier store: add --replace to set it aside", journal)
		}
		return &target{path: path, occupied: found, vacant: true}, checkAbandoned(path)
	}
	if !replace {
		return nil, dcb.Reject("the target exists: stop the app and add --replace, which keeps the old file under another name")
	}
	path, err := filepath.EvalSymlinks(path)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return nil, err
	}
	t := &target{path: path, occupied: true}
	if err := t.take(); err != nil {
		t.release()
		return nil, err
	}
	return t, nil
}

// take locks the old file. Damage is no obstacle: it is why one restores.
func (t *target) take() (err error) {
	if eventlog.InNodeFolder(t.path) {
		return eventlog.ReplicaRefusal()
	}
	if info, err := os.Stat(t.path); err != nil || info.Size() < eventlog.SmallestDatabase {
		t.vacant = true
		return checkAbandoned(t.path) // SQLite would take it for new, and delete its write-ahead log.
	}
	t.lock, err = eventlog.Connect(t.path, url.Values{
		"mode": {"rw"}, "_locking_mode": {"EXCLUSIVE"}, "_sync": {"FULL"}, "_busy_timeout": {strconv.Itoa(20 * eventlog.BusyMillis)},
	})
	if err == nil {
		err = t.lock.Script("BEGIN EXCLUSIVE; ROLLBACK") // in this mode the lock stays
	}
	if err == nil {
		_, err = t.lock.Identify()
	}
	switch eventlog.FaultOf(err) {
	case eventlog.FaultBusy:
		return dcb.Reject("the target is in use: stop every process that has it open")
	case eventlog.FaultNotADatabase:
		return checkAbandoned(t.path)
	case eventlog.FaultCorrupt:
		return nil
	}
	if err != nil {
		return eventlog.Explain(err)
	}
	if replica, _ := t.lock.IsReplica(t.path); replica {
		return eventlog.ReplicaRefusal()
	}
	t.leases, _ = t.lock.Leases()
	return nil
}

// checkAbandoned stands in for the lock on a file that is gone or destroyed,
// which a process may have open from before.
func checkAbandoned(path string) error {
	if eventlog.Exists(path + "-shm") {
		return dcb.Reject("the target is gone or destroyed, and may still be in use: "+
			"stop every process that had it open, then delete %q", path+"-shm")
	}
	return nil
}

func (t *target) release() {
	if t.lock != nil {
		_ = t.lock.Close()
	}
}

// replaceWith puts the draft in the target's place, and returns the old store's new
// name. A crash at any step leaves one whole store there, and never the new
// file beside the old one's journal.
func (t *target) replaceWith(d draft) (aside string, err error) {
	if info, err := os.Stat(t.path); t.vacant && err == nil && info.Size() >= eventlog.SmallestDatabase {
		return "", dcb.Reject("a store has appeared at the target meanwhile: stop the app that made it, and add --replace")
	}
	// The reports in it describe a log that is about to be gone.
	if err := os.RemoveAll(t.path + "-leases"); err != nil {
		return "", err
	}
	if t.occupied {
		if aside, err = t.setAside(d); err != nil {
			return "", err
		}
	}
	if err := ignoreMissing(os.Remove(t.path + "-shm")); err != nil {
		return "", err
	}
	if !t.occupied {
		return "", d.publish()
	}
	if err := errors.Join(eventlog.SyncFolderOf(t.path), os.Rename(d.path, t.path), eventlog.SyncFolderOf(t.path)); err != nil {
		return "", err
	}
	// An app that is starting may be waiting for the old file's lock. It must not
	// get that, but give up and open the path again.
	time.Sleep(10 * eventlog.BusyMillis * time.Millisecond)
	return aside, nil
}

func (t *target) setAside(d draft) (string, error) {
	aside := t.path + ".replaced-" + time.Now().UTC().Format("20060102T150405.000Z")
	if t.lock != nil {
		_ = t.lock.Exec("PRAGMA wal_checkpoint(TRUNCATE)") // what it cannot fold in moves with the file
	}
	if info, err := os.Stat(t.path); err == nil {
		if err := os.Chmod(d.path, info.Mode().Perm()|0o600); err != nil {
			return "", err
		}
		if err := linkOrRename(t.path, aside); err != nil {
			return "", err
		}
	}
	for _, suffix := range journalSuffixes() {
		var err error
		if info, statErr := os.Stat(t.path + suffix); statErr == nil && info.Size() == 0 {
			err = os.Remove(t.path + suffix)
		} else {
			err = os.Rename(t.path+suffix, aside+suffix)
		}
		if err = ignoreMissing(err); err != nil {
			return "", err
		}
	}
	return aside, nil
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
